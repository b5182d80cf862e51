"""Finds the member that a constructor forgets: it sets the others, and a method reads this one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Final, NamedTuple

from fold.detectors.base import Remark, short, spot_in
from fold.ir import instructions as ir
from fold.ir.cfg import post_order
from fold.ir.facts import Place
from fold.ir.program import Body, Function, Program, users_of_members
from fold.model.text import words, words_of

_SETS_UP: Final = words("init initialize initialise setup set open create load start begin attach")
_ANY: Final = "*"  # among the members that a function stores


class _Method(NamedTuple):
    stores: set[str]  # the members that it may write, or lets others write
    loads: set[str]
    computes: set[str]  # those that it gives a value which is no constant
    callees: set[str]  # those that it gives `this` to


class _Forgotten(NamedTuple):
    member: str
    is_optional: bool  # a pointer that its reader tests for null
    remark: Remark


def unset_members(program: Program) -> Iterator[Remark]:
    classes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for symbol, head in program.heads.items():
        declaration = program.declarations.get(symbol)
        if declaration is not None and declaration.receiver >= 0:
            # Each file may have its own class of one name in an anonymous namespace.
            classes[head.name.rpartition("::")[0], head.path * head.internal].append(symbol)
    found = [it for symbols in classes.values() for it in _Class(program, symbols).forgotten()]
    members = {it.member for it in found}
    always, sometimes = _stored_from_outside(program, members) if found else (set(), set())
    return (
        it.remark
        for it in found
        if it.member not in always and (it.is_optional or it.member not in sometimes)
    )


def _this_of(function: Function) -> int | None:
    roles = [it.role for it in function.body.parameters]
    return roles.index("this") if "this" in roles else None


def _is_constructor(name: str) -> bool:
    owner, _, own = name.rpartition("::")
    return own == owner.rpartition("::")[2]


def _stored_from_outside(program: Program, wanted: set[str]) -> tuple[set[str], set[str]]:
    """Public members, which whoever makes the object may fill in, and those of base classes.

    The second set has those that a maker fills in on some of its ways only.
    """
    found: set[str] = set()
    sometimes: set[str] = set()
    for function in map(program.functions.__getitem__, users_of_members(program, wanted)):
        this = _this_of(function)
        for step in function.body.instructions():
            if type(step) is ir.Store and not (
                step.address == this and _owns(function, step.field)
            ):
                is_passed = step.field in wanted and _is_passed_by(program, function.body, step)
                (sometimes if is_passed else found).add(step.field)
            elif type(step) is ir.Call:
                found.update(step.members or ())
    return found, sometimes


def _is_passed_by(program: Program, body: Body, store: ir.Store) -> bool:
    """Whether the function makes the object, and hands it on both with and without this store."""
    made, setting, using = set[int](), set[int](), set[int]()
    for index, block in enumerate(body.blocks):
        for step in block.instructions:
            if type(step) is ir.Store and step.field == store.field:
                setting.add(index)
            elif type(step) is ir.Call and store.address in step.arguments:
                known = program.declarations.get(body.function_named(step.callee))
                if known and _is_constructor(known.name) and step.arguments[0] == store.address:
                    made.add(index)
                elif known and "~" not in known.name:
                    using.add(index)

    def reached(starts: set[int], barriers: set[int]) -> set[int]:
        def onward(index: int) -> list[int]:
            return [it for it in body.blocks[index].successors() if it not in barriers]

        return set(post_order(sorted(starts - barriers), onward))

    return bool(using & reached(made, setting) & reached(setting, made))


def _owns(function: Function, member: str) -> bool:
    holder = member.rpartition(".")[0].partition("<")[0]
    return holder.rpartition("::")[2] == function.name.split("::")[-2:][0]


class _Class:
    def __init__(self, program: Program, symbols: list[str]) -> None:
        self._program = program
        self._constructors = [it for it in symbols if _is_constructor(program.heads[it].name)]
        self._functions = {it: program.functions[it] for it in symbols if self._constructors}
        self._offsets = {
            step.field: step.offset
            for function in self._functions.values()
            for step in function.body.instructions()
            if isinstance(step, ir.Load | ir.Store)
            and step.address == _this_of(function)
            and _owns(function, step.field)
        }
        self._methods = {it: self._scan(function) for it, function in self._functions.items()}
        self._reads: dict[tuple[str, str], Place | None] = {}
        self._reach: dict[str, _Method] = {}

    def _scan(self, function: Function) -> _Method:
        this, found, body = _this_of(function), _Method(set(), set(), set(), set()), function.body
        for step in body.instructions():
            if type(step) is ir.Store and step.address == this:
                found.stores.add(step.field)
                found.computes.update([step.field] * (step.value >= 0))
            elif type(step) is ir.Load and step.address == this:
                found.loads.add(step.field)
            elif type(step) is ir.Offset and step.base == this:
                at = body.constant_of(step.index)
                start = at.value * step.scale if type(at) is ir.Integer else None
                found.stores.update(it for it, offset in self._offsets.items() if offset == start)
            elif type(step) is ir.Call and this in step.arguments:
                callee = body.function_named(step.callee)
                known = self._program.declarations.get(callee)
                member = (step.members or [""] * len(step.arguments))[step.arguments.index(this)]
                if callee in self._functions and not step.virtual:
                    found.callees.add(callee)
                elif not (member or (known and _is_constructor(known.name.replace("~", "")))):
                    found.stores.add(_ANY)
            elif isinstance(step, ir.ZeroBytes | ir.CopyBytes | ir.Opaque):
                found.stores.update(self._overwritten(function, step))
        return found

    def _overwritten(
        self, function: Function, step: ir.ZeroBytes | ir.CopyBytes | ir.Opaque
    ) -> list[str]:
        """The members that it may write without naming them."""
        if isinstance(step, ir.Opaque):
            return [_ANY] * (_this_of(function) in step.touches)
        if step.target != _this_of(function):
            return []
        size = function.body.constant_of(step.size)
        if type(size) is not ir.Integer:
            return [_ANY]
        return [it for it, offset in self._offsets.items() if offset < size.value]

    def _with_callees(self, symbol: str) -> _Method:
        if symbol not in self._reach:
            reached = [symbol]
            for it in reached:
                reached += self._methods[it].callees.difference(reached)
            parts = zip(*(self._methods[it] for it in reached), strict=True)
            self._reach[symbol] = _Method(*(set[str]().union(*it) for it in parts))
        return self._reach[symbol]

    def _stores(self, symbol: str) -> set[str]:
        return self._with_callees(symbol).stores

    def _guards(self, member: str) -> set[str]:
        """The members that are set with it, and so may say whether it has a value."""
        setters = [
            it
            for symbol, it in self._methods.items()
            if member in it.stores - it.loads and symbol not in self._constructors
        ]
        return {other for it in setters for other in it.stores}

    def forgotten(self) -> Iterator[_Forgotten]:
        for symbol in self._constructors:
            function, stored = self._functions[symbol], self._stores(symbol)
            # An offset does not tell one instance of a template from another.
            named = (
                step.field
                for it in (symbol, *self._with_callees(symbol).callees)
                for step in self._functions[it].body.instructions()
                if type(step) is ir.Store
            )
            holders = {
                it.rpartition(".")[0] for it in named if it in stored and it in self._offsets
            }
            built = self._built_from_arguments(function)
            holders.update(it.rpartition(".")[0] for it in built)
            members = {it for it in self._offsets if it.rpartition(".")[0] in holders}
            # The members of a union share an offset.
            filled = {self._offsets[it] for it in members & stored}
            unset = {it for it in members if self._offsets[it] not in filled}
            if _ANY in stored or 2 * len(unset) > len(members | built):
                continue
            for member in sorted(unset):
                read = self._first_read(member)
                if read is None or self._is_set_later(member, self._is_tested(member, read)):
                    continue
                if not self._is_computed_later(member, read):
                    name, reader = member.rpartition(".")[2], self._functions[read[0]]
                    message = (
                        f"this constructor leaves `{name}` uninitialized, "
                        f"and `{short(reader.name)}` reads it"
                    )
                    spot = spot_in(function, self._place_to_set(function, member))
                    steps = ((spot_in(reader, read[1]), "it is read here, with no store before"),)
                    remark = Remark(spot, message, name, "heuristic", steps=steps)
                    yield _Forgotten(member, self._is_tested(member, read), remark)

    def _built_from_arguments(self, constructor: Function) -> set[str]:
        """The members of class type that it gives one of its own parameters, as it is no copy."""
        body, declarations = constructor.body, self._program.declarations
        given = {it.name for it in body.parameters[1:]} - {""}
        return {
            call.members[0]
            for call, callee in body.direct_calls()
            if call.members and callee in declarations and _owns(constructor, call.members[0])
            if _is_constructor(declarations[callee].name)
            if any(body.name_of(it).lstrip("&*") in given for it in call.arguments[1:])
        }

    def _place_to_set(self, constructor: Function, member: str) -> int:
        """Where the constructor sets the nearest member, or else its start."""
        steps, offset = constructor.body.instructions(), self._offsets[member]
        neighbours = [
            (abs(it.offset - offset), it.offset, it.at)
            for it in steps
            if type(it) is ir.Store and it.field in self._offsets and it.at >= 0
        ]
        return min(neighbours)[2] if neighbours else min(it.at for it in steps)

    def _is_set_later(self, member: str, is_optional: bool) -> bool:
        """By a method that is named for setting up, if no other constructor sets it.

        What may be null has a setter that need not be called.
        """
        verbs = _SETS_UP - {"set"} if is_optional else _SETS_UP
        setters = [
            it
            for it in self._methods
            if member in self._stores(it) and not _only_raises_flag(self._functions[it])
        ]
        return not self._is_set_by_constructor(member) and any(
            not verbs.isdisjoint(words_of(self._functions[it].name.split("::")[-1]).split())
            for it in setters
        )

    def _is_tested(self, member: str, read: Place) -> bool:
        body = self._functions[read[0]].body
        loads = [it for it in body.instructions() if type(it) is ir.Load and it.at == read[1]]
        pointers = {it.dest for it in loads if it.field == member and it.type[0] == "p"}
        return any(
            type(it) is ir.Compare and it.left in pointers and it.right < 0
            for it in body.instructions()
        )

    def _is_computed_later(self, member: str, read: Place) -> bool:
        """By a method that does not need its old value. A test for null may come before."""
        return not (self._is_tested(member, read) or self._is_set_by_constructor(member)) and any(
            member in method.computes and self._read_in(symbol, member) is None
            for symbol, method in self._methods.items()
        )

    def _is_set_by_constructor(self, member: str) -> bool:
        return any(member in self._methods[it].stores for it in self._constructors)

    def _first_read(self, member: str) -> Place | None:
        """In a method that no other one calls, and so may be the first to run."""
        helpers = {it for method in self._methods.values() for it in method.callees}
        entries = sorted(self._methods.keys() - helpers - set(self._constructors))
        return next(filter(None, (self._read_in(it, member) for it in entries)), None)

    def _read_in(self, symbol: str, member: str) -> Place | None:
        """Before any store, and before a test that may guard it."""
        if (symbol, member) not in self._reads:
            self._reads[symbol, member] = None  # for a recursive call
            self._reads[symbol, member] = self._find_read(symbol, member)
        return self._reads[symbol, member]

    def _find_read(self, symbol: str, member: str) -> Place | None:
        function = self._functions[symbol]
        this, body, pending = _this_of(function), function.body, [0]
        guards = self._guards(member)
        for block in (body.blocks[it] for it in pending):
            has_asked = False
            for step in block.instructions:
                if type(step) is ir.Load and step.address == this:
                    if step.field == member:
                        return symbol, step.at
                    has_asked = has_asked or step.field in guards
                elif type(step) is ir.Store and step.field == member:
                    break
                elif type(step) is ir.Call:
                    callee = body.function_named(step.callee)
                    has_asked = has_asked or not guards.isdisjoint(step.members or ())
                    if callee in self._methods[symbol].callees:
                        if read := self._read_in(callee, member):
                            return read
                        if member in self._stores(callee):
                            break
                        has_asked = has_asked or bool(self._with_callees(callee).loads & guards)
            else:
                if not has_asked or type(block.terminator) is ir.Jump:
                    pending += [it for it in block.successors() if it not in pending]
        return None


def _only_raises_flag(function: Function) -> bool:
    """`set_dirty()` is no setting up: the flag was meant to be false before."""
    body = function.body
    steps = [it for it in body.instructions() if isinstance(it, ir.Store | ir.Call)]
    if len(steps) != 1 or type(steps[0]) is not ir.Store or steps[0].type != "u1":
        return False
    value = body.constant_of(steps[0].value)
    is_setter = words_of(function.name.split("::")[-1]).split()[:1] == ["set"]
    return is_setter and type(value) is ir.Integer and value.value == 1
