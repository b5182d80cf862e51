"""Follows C++ objects that were moved from, and positions in containers that have changed."""

from typing import Final, NamedTuple, final

from fold.engine import limits
from fold.engine.models.cxx import catalog, invalidation
from fold.engine.models.cxx.invalidation import Handle
from fold.engine.proofs.history import Symbols, Written
from fold.engine.proofs.walker import Walker, number
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.arithmetic import plus, subtract
from fold.engine.symbolic.merging import merge
from fold.engine.symbolic.solver import Solver
from fold.engine.symbolic.terms import FALSE, TRUE, ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir.cfg import Loop
from fold.ir.program import Body, Declaration, Function, Program, TypeShape, symbols_among
from fold.model.text import words

MOVED: Final = "moved"
INVALID: Final = "invalid"

_MOST_STEPS: Final = 60_000
_MOST_QUERIES: Final = 30
_MOST_CASES: Final = 4
_EXACT_ITERATIONS: Final = 2
_REFILLS: Final = words("operator= clear reset assign emplace swap init open set")
_FORWARDS: Final = ("insert", "make_pair", "make_tuple", "make_optional")
_DEREFERENCES: Final = ("operator*", "operator->", "operator[]")
# The standard says what these hold after a move, so only their target is gone.
_POINTERS: Final = ("unique_ptr", "shared_ptr", "weak_ptr", "shared_ptr_access")
_STILL_USABLE: Final = ("future", "thread", "jthread", "unique_lock", "shared_lock", "promise")


class Event(NamedTuple):
    kind: str
    at: int
    name: str  # of what was moved, or of the container
    operation: str
    first: int = 0  # the places of the expression around a move
    last: int = 0
    iteration: int = 0


class Misuse(NamedTuple):
    at: int
    name: str
    cause: Event
    born: int  # where an iterator or reference was taken


class _Extent(NamedTuple):
    address: Term
    size: int


@final
class Objects(Walker):
    """Finds uses of moved-from objects and of invalidated iterators and references.

    It looks for bugs and proves nothing, so a loop runs twice and a call changes only what it is
    given. A mark is the number of the event that spoilt an object or a handle.
    """

    def __init__(self, program: Program, body: Body, solver: Solver) -> None:
        super().__init__(program, Symbols(), "ignore", _MOST_STEPS)
        self.body = body
        self._first_term = terms.TABLE.count
        self.misuses: list[Misuse] = []
        self._solver = solver
        self._queries_left = _MOST_QUERIES
        self._events: list[Event] = []
        self._handles: dict[Term, Handle] = {}
        self._handle_symbols = 0
        self._read_from: dict[Term, Term] = {}  # per value, the element that starts with it
        self._known_cases: dict[Term, dict[Term, Term]] = {}
        self._reserved: set[Term] = set()
        self._lent: dict[Term, tuple[int, int]] = {}  # when each was last passed to be changed
        self._turn = 0
        self._place = 0  # in the function itself, while a callee runs
        self._tested = {
            block.terminator.condition
            for block in body.blocks
            if type(block.terminator) is ir.Branch
        }
        self.run(body, self.parameters(body))

    def run_loop(self, loop: Loop) -> None:
        active = self.active
        for _ in range(1 if loop.has_inner_loop and loop.size > 300 else _EXACT_ITERATIONS):
            if self._is_short_of_steps():
                break
            self._turn += 1
            self.run_schedule(loop.schedule)
        if loop.header in active.pending:
            # Later iterations repeat no misuse of the second, but may be the ones that leave.
            self._turn += 1
            self.point = merge(active.pending.pop(loop.header), active.graph.live_in(loop.header))
            active.send(loop.header, self.point)
            super().run_loop(loop)

    def _is_short_of_steps(self) -> bool:
        """Nested loops multiply the work, and the rest of the function must still be seen."""
        used = _MOST_STEPS - self.steps_left + terms.TABLE.count // 4
        return limits.OBJECT_EXACT_STEPS.is_passed_by(used)

    def widen(self, loop: Loop, live: list[int]) -> None:
        super().widen(loop, live)
        self.point.marks.clear()

    def lose_track(self, reason: str, touched: list[Term]) -> None:
        for address in touched:
            self._havoc(address, self.symbols.slots.get(address, self.pointer.size))

    def _havoc(self, address: Term, size: int) -> None:
        self.point.memory = Written(self.point.memory, address, size, None)
        self._refill(address, size)

    def _refill(self, address: Term, size: int) -> None:
        for key in list(self.point.marks):
            if isinstance(key, _Extent):
                distance = subtract(key.address, address)
                if distance.low == distance.high and -key.size < distance.low < size:
                    del self.point.marks[key]

    def _name(self, operand: int) -> str:
        return self.active.body.name_of(operand)

    def step(self, step: ir.Instruction) -> None:
        if not self.active.depth:
            self._place = step.at
        if type(step) is ir.Load:
            self._use_handle(self.value(step.address), step.address)
            self._use_object(plus(self.value(step.address), step.offset), 1)
        elif type(step) is ir.Store:
            self._use_handle(self.value(step.address), step.address)
            self._refill(plus(self.value(step.address), step.offset), 1)
        elif type(step) is ir.CopyBytes:
            self._use_handle(self.value(step.source), step.source)
            self._use_handle(self.value(step.target), step.target)
            self._refill(self.value(step.target), self.value(step.size).low)
        elif type(step) is ir.Begin:
            self._refill(self.value(step.slot), self.symbols.slots[self.value(step.slot)])
        elif type(step) is ir.Compare and not step.written and min(step.left, step.right) >= 0:
            self._use_handle(self.value(step.right), step.right)  # the end of a range-based `for`
        super().step(step)
        if type(step) is ir.Load and not step.offset and self.value(step.address) in self._handles:
            self._read_from[self.value(step.dest)] = self.value(step.address)

    def _check(self, mark: Term, given: Term, name: str, born: int) -> None:
        if self.active.depth or not mark.high:
            return
        path = self.point.path
        for index in range(max(mark.low, 1), mark.high + 1):
            event = self._events[index - 1]
            is_unordered = event.iteration == self._turn and event.first <= self.at <= event.last
            spoilt = logic.both(given, logic.equal(mark, constant(index)))
            if is_unordered or path.branch(spoilt) is None or not self._queries_left:
                continue
            if any(found.cause.at == event.at for found in self.misuses):
                continue
            self._queries_left -= 1
            if self._solver.solve([spoilt, *path.literals()]).model is not None:
                self.misuses.append(
                    Misuse(self.at, event.name if event.kind == MOVED else name, event, born)
                )

    def _mark(self, key: object, event: Event, condition: Term) -> None:
        if event not in self._events:
            self._events.append(event)
        old = self.point.marks.get(key, ZERO)
        is_first = logic.both(condition, logic.is_zero(old))
        self.point.marks[key] = logic.choose(is_first, constant(self._events.index(event) + 1), old)

    def _use_object(self, address: Term, size: int) -> None:
        for key, mark in self.point.marks.items():
            if isinstance(key, _Extent):
                distance = subtract(address, key.address)
                if distance.low == distance.high and 0 <= distance.low <= key.size - size:
                    self._check(mark, TRUE, "", 0)

    def _handles_in(self, value: Term) -> list[tuple[Term, Term]]:
        """The handles that a value may be or point behind, each with its condition."""
        return list(self._cases(self.point.path.simplify(value)).items())

    def _cases(self, value: Term) -> dict[Term, Term]:
        if not value.symbols & self._handle_symbols:
            return {}
        found = self._known_cases.get(value)
        if found is None:
            found = {value: TRUE} if value in self._handles else {}
            if value.op == terms.ITE:
                test = value.arguments[0]
                first, second = self._cases(value.arguments[1]), self._cases(value.arguments[2])
                for symbol in sorted(first | second, key=terms.by_number)[-_MOST_CASES:]:
                    found[symbol] = logic.choose(
                        test, first.get(symbol, FALSE), second.get(symbol, FALSE)
                    )
            for part in value.arguments if value.op == terms.SUM else ():
                found.update(self._cases(part))
            self._known_cases[value] = found
        return found

    def _use_handle(self, value: Term, operand: int) -> None:
        for symbol, given in self._handles_in(value):
            name = "" if self._name(operand).startswith(("__", "operator")) else self._name(operand)
            mark = self.point.marks.get(symbol, ZERO)
            self._check(mark, given, name, self._handles[symbol].born)

    def _new_handle(self, handle: Handle) -> Term:
        symbol = self.symbols.fresh(self.pointer)
        self._handles[symbol] = handle._replace(born=handle.born or self._place)
        self._handle_symbols |= symbol.symbols
        return symbol

    def _derived(self, value: Term, is_iterator: bool, moves_on: bool) -> Term:
        """What stepping or dereferencing an iterator gives."""
        result = self.symbols.fresh(self.pointer)
        for symbol, given in self._handles_in(value):
            handle = self._handles[symbol]._replace(is_iterator=is_iterator)
            if moves_on:
                handle = handle._replace(element=object(), position=None, is_end=False)
            made = self._new_handle(handle)
            if symbol in self.point.marks:
                self.point.marks[made] = self.point.marks[symbol]
            result = logic.choose(given, made, result)
        return result

    def call(
        self, call: ir.Call, symbol: str, declaration: Declaration, arguments: list[Term]
    ) -> Term:
        owner, _, method = declaration.name.rpartition("::")
        if method.startswith("~"):
            self._refill(arguments[0], max(declaration.referent_sizes[:1] or [1]))
            return ZERO
        for operand, argument in zip(call.arguments, arguments, strict=True):
            self._use_handle(argument, operand)
        iterators = self._iterators(call, declaration, arguments)
        self._use_views(call, declaration, arguments)
        self._use_arguments(call, declaration, arguments, owner, method)
        function = self.program.functions.get(symbol)
        if function is not None and not call.moves and self._is_worth_inlining(function):
            return self.inline(call, function.body, arguments[: len(function.body.parameters)])
        if owner == "std::optional" and method in ("operator*", "operator->", "value"):
            return arguments[0]
        result = self._change_arguments(call, symbol, declaration, arguments)
        self.may_throw(call)
        self._move_arguments(call, declaration, arguments, method)
        if catalog.family(owner) and declaration.receiver >= 0:
            return self._container_call(call, declaration, arguments, iterators) or result
        shapes = declaration.parameter_shapes
        if method == "span" and len(shapes) == 1 and catalog.family(shapes[0].name):
            view = self._new_handle(Handle(arguments[1], False, object(), ZERO))
            self.store(arguments[0], self.pointer.size, view)
        return self._iterator_call(declaration, arguments, iterators) or result

    def _use_views(self, call: ir.Call, declaration: Declaration, arguments: list[Term]) -> None:
        """A view is a pointer and one more word, given as a constant or in a temporary."""
        if not self._handles or declaration.name.endswith(("::size", "::length", "::empty")):
            return
        for index, size in enumerate(declaration.referent_sizes[: len(arguments)]):
            is_copy = index > max(declaration.receiver, declaration.returns_aggregate - 1) and (
                arguments[index] in self.symbols.slots and not self._name(call.arguments[index])
            )
            is_input = is_copy or declaration.access[index : index + 1] == "r"
            if size == 2 * self.pointer.size and is_input:
                self._use_handle(self.read(arguments[index], self.pointer), call.arguments[index])

    def _is_worth_inlining(self, function: Function) -> bool:
        body = function.body
        if (
            limits.OBJECT_INLINING_DEPTH.is_reached_by(self.active.depth)
            or limits.OBJECT_INLINED_BLOCKS.is_passed_by(len(body.blocks))
            or body.variadic
            or self._is_short_of_steps()
            or limits.OBJECT_INLINING_TERMS.is_passed_by(terms.TABLE.count - self._first_term)
            or body is self.body  # what it has just inserted, a recursive call finds
        ):
            return False
        declarations = self.program.declarations
        gives = body.result[:1] == "p" or any(it.role == "result" for it in body.parameters)
        gives = gives or _constructs(function.name)  # as a view's constructor does
        called = [
            declarations[it].name for it in symbols_among(body.constants) if it in declarations
        ]
        return any(
            catalog.family(owner)
            and (method in invalidation.CHANGES or (gives and method in invalidation.POSITIONS))
            for owner, _, method in (name.rpartition("::") for name in called)
        )

    def _iterators(
        self, call: ir.Call, declaration: Declaration, arguments: list[Term]
    ) -> list[Term]:
        """The values of the iterators that a library function is given, which is a use of them."""
        shapes = declaration.parameter_shapes
        leading: list[TypeShape | None] = [None] * (len(arguments) - len(shapes))
        if declaration.receiver >= 0 and not _constructs(declaration.name):
            leading[-1:] = [declaration.owner]
        found = []
        for index, shape in enumerate([*leading, *shapes][: len(arguments)]):
            if shape is not None and invalidation.is_iterator(shape.name):
                found.append(self.read(arguments[index], self.pointer))
                self._use_handle(found[-1], call.arguments[index])
        return found

    def _use_arguments(
        self,
        call: ir.Call,
        declaration: Declaration,
        arguments: list[Term],
        owner: str,
        method: str,
    ) -> None:
        moved = [move.argument for move in call.moves or ()]
        for index, size in enumerate(declaration.referent_sizes[: len(arguments)]):
            is_written = declaration.access[index : index + 1] == "w"
            if index == declaration.receiver:
                refills = is_written and any(word in method.lower() for word in _REFILLS)
                refills = refills and not method.startswith("emplace_")
                is_written = is_written and not (
                    owner == "std::optional" and method in _DEREFERENCES
                )
                is_use = not (refills or _constructs(declaration.name))
                if owner.endswith(_POINTERS):
                    is_use = method in _DEREFERENCES
            else:
                shapes = declaration.parameter_shapes
                is_written = is_written and not _only_takes(declaration, index)
                is_use = (index in moved or not is_written) and not any(
                    shape.name.endswith(_POINTERS) for shape in shapes
                )
            if is_use and size > 0 and not owner.endswith(_STILL_USABLE):
                self._use_object(arguments[index], size)
            if is_written:
                self._refill(arguments[index], max(size, 1))
            if is_written and index not in moved and index != declaration.receiver:
                self._lent[arguments[index]] = self._turn, self.at

    def _change_arguments(
        self, call: ir.Call, symbol: str, declaration: Declaration, arguments: list[Term]
    ) -> Term:
        kind = number(call.type or self.pointer.name)
        pointers = [
            it for it, t in zip(arguments, call.argument_types, strict=False) if t[0] == "p"
        ]
        if symbol and "w" not in declaration.access and arguments:
            # Asking twice gives one answer, so that `if (ready())` and `if (!ready())` exclude.
            seen = [self.read(pointer, self.pointer) for pointer in pointers]
            return self.symbols.named((symbol, *arguments, *seen), kind)
        sizes = declaration.referent_sizes
        for index, argument in enumerate(arguments):
            if argument in pointers and declaration.access[index : index + 1] != "r":
                self._havoc(argument, max(sizes[index] if index < len(sizes) else 1, 1))
        if not declaration.system:
            for slot in self.reader.escaped:  # as by a lambda that has captured it
                self._havoc(slot, self.symbols.slots[slot])
        return self.symbols.fresh(kind)

    def _move_arguments(
        self, call: ir.Call, declaration: Declaration, arguments: list[Term], method: str
    ) -> None:
        """Mark the arguments that the call moves from.

        None if its result is tested: like `try_push`, it may have declined to take them.
        """
        if self.active.depth or method.startswith("try_") or call.dest in self._tested:
            return
        sizes = declaration.referent_sizes
        for move in call.moves or ():
            index = move.argument
            iteration, lent_at = self._lent.get(arguments[index], (-1, 0))
            if iteration == self._turn and move.first <= lent_at <= move.last:
                continue  # as by `tie(x) = f(move(x))`, which fills it afterwards
            if index < len(sizes) and sizes[index] > 0 and declaration.access[index] == "w":
                name = self._name(call.arguments[index])
                event = Event(MOVED, self.at, name, method, move.first, move.last, self._turn)
                self._mark(_Extent(arguments[index], sizes[index]), event, TRUE)
                self._retire(arguments[index])

    def _retire(self, container: Term) -> None:
        """Detach the handles on a container whose elements now belong to another."""
        for symbol, handle in self._handles.items():
            if handle.container is container:
                self._handles[symbol] = handle._replace(container=ZERO)

    def _container_call(
        self, call: ir.Call, declaration: Declaration, arguments: list[Term], iterators: list[Term]
    ) -> Term | None:
        owner, _, method = declaration.name.rpartition("::")
        container, given = arguments[declaration.receiver], arguments[declaration.receiver + 1 :]
        if method == "swap" or _constructs(declaration.name):
            for swapped in (container, *given[: method == "swap"]):
                self._retire(swapped)
        victims = [
            (self._handles[symbol], condition)
            for value in (iterators[:1] or given[:1])
            for symbol, condition in self._handles_in(value)
        ]
        key = None if iterators else self._key(declaration, given)
        if key is not None and (invalidation.is_keyed(owner) or method == "remove"):
            victims += [(it, TRUE) for it in self._handles_of_key(container, key, declaration)]
        name = self._name(call.arguments[declaration.receiver]) if not self.active.depth else ""
        if name == "this" and call.members:  # the first member has its object's address
            name = call.members[declaration.receiver].rpartition(".")[2]
        event = Event(INVALID, self._place, name, method)
        operation = invalidation.operation_of(declaration)
        family, has_room = catalog.family(owner), container in self._reserved
        for symbol, handle in list(self._handles.items()):
            if handle.container is container:
                spoilt = invalidation.invalidates(family, operation, handle, victims, has_room)
                if spoilt is not FALSE:
                    self._mark(symbol, event, spoilt)
        if method == "reserve":
            self._reserved.add(container)
        made = invalidation.handle_from(declaration, container, given, key)
        return made and self._give(declaration, arguments, self._new_handle(made))

    def _key(self, declaration: Declaration, given: list[Term]) -> Term | None:
        """The value of the only argument; for an object, its address with its first word."""
        shapes = declaration.parameter_shapes
        if len(shapes) != 1 or not shapes[0].by_reference:
            return None
        if not shapes[0].scalar:
            return self.symbols.named((given[0], self.read(given[0], self.pointer)), self.pointer)
        return self.read(given[0], number(shapes[0].scalar))

    def _handles_of_key(self, container: Term, key: Term, declaration: Declaration) -> list[Handle]:
        """Those that were looked up by it, or that it was read from."""
        if not declaration.name.endswith(("::erase", "::extract", "::remove")):
            return []
        return [
            handle
            for symbol, handle in self._handles.items()
            if handle.container is container
            and (handle.element is key or self._read_from.get(key) is symbol)
        ]

    def _give(self, declaration: Declaration, arguments: list[Term], value: Term) -> Term:
        if declaration.returns_aggregate:
            self.store(arguments[0], self.pointer.size, value)
        return value

    def _iterator_call(
        self, declaration: Declaration, arguments: list[Term], iterators: list[Term]
    ) -> Term | None:
        method, result = declaration.name.rpartition("::")[2], declaration.result_shape
        if not iterators:
            return None
        old = iterators[0]
        if declaration.receiver >= 0 and method in _DEREFERENCES:
            return self._derived(old, is_iterator=False, moves_on=method == "operator[]")
        if declaration.receiver >= 0 and _constructs(declaration.name):
            self.store(arguments[0], self.pointer.size, old)
        elif method in ("operator++", "operator--", "operator+=", "operator-="):
            this = arguments[max(declaration.receiver, 0)]
            self.store(this, self.pointer.size, self._derived(old, True, moves_on=True))
            self._give(declaration, arguments, old)
            return this
        elif result is not None and invalidation.is_iterator(result.name):
            source = iterators[-1] if method in ("copy", "move", "transform") else old
            self._give(declaration, arguments, self._derived(source, True, moves_on=True))
        return None


def may_invalidate(program: Program, body: Body) -> bool:
    """Whether it both takes a position and changes a container, itself or through a callee."""
    methods = set()
    bodies = [(body, 0)]
    for current, depth in bodies:
        for symbol in symbols_among(current.constants):
            declaration = program.declarations.get(symbol)
            if declaration and declaration.referent_sizes:
                owner, _, method = declaration.name.rpartition("::")
                callee = program.functions.get(symbol) if not depth else None
                if catalog.family(owner) or owner in catalog.VIEWS:
                    methods.add(method)
                elif callee is not None and limits.OBJECT_INLINED_BLOCKS.allows(
                    len(callee.body.blocks)
                ):
                    bodies.append((callee.body, depth + 1))
    return not (
        methods.isdisjoint(invalidation.CHANGES) or methods.isdisjoint(invalidation.POSITIONS)
    )


def _only_takes(declaration: Declaration, index: int) -> bool:
    """Whether it copies or moves from an argument that is not constant, as `emplace` does."""
    if not index and declaration.returns_aggregate:
        return False
    if _constructs(declaration.name):
        sizes = declaration.referent_sizes
        return declaration.system or (len(sizes) == 2 and sizes[0] == sizes[1])
    method = declaration.name.rpartition("::")[2]
    return "emplace" in method or (declaration.system and method.startswith(_FORWARDS))


def _constructs(name: str) -> bool:
    parts = name.split("::")
    return len(parts) > 1 and parts[-1] == parts[-2]
