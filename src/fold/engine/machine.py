"""The current state, and the operations on memory that instructions and library models share."""

from collections.abc import Callable, Iterable
from typing import Final, NamedTuple, final

from fold.engine import arithmetic, events, floats, logic, objects, terms
from fold.engine.arithmetic import add, plus
from fold.engine.contents import (
    ANYWHERE,
    LONGEST_STRING,
    Cell,
    Cells,
    Contents,
    Element,
    Filled,
    Joined,
    Presumed,
    Read,
    Span,
    Text,
    Uninitialized,
    Unknown,
    fresh,
    highest_address,
    read_at,
    with_cell,
)
from fold.engine.events import Event
from fold.engine.notes import Note
from fold.engine.objects import MemoryObject, Objects, Target
from fold.engine.paths import Path
from fold.engine.sites import Frame, Origin, Site
from fold.engine.state import PathEnded, State
from fold.engine.strings import end_of_string, untrusted_parts
from fold.engine.terms import CONSTANT, FALSE, TRUE, ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir.program import Function, Global, Program
from fold.ir.types import Scalar, scalar

FAR: Final = 1 << 50  # beyond any offset
TYPE_NUMBER: Final = scalar("u32")  # of the exception in flight
_LONGEST_RUN: Final = 6  # writes at unknown offsets that are kept apart


class Drop(NamedTuple):
    """A pointer was overwritten, went out of scope, or its holder was freed."""

    pointer: Callable[[], Term]
    path: Path
    site: Site
    from_variable: bool = False
    is_overwrite: bool = False  # of a pointer in memory


class Survivor(NamedTuple):
    """A block that `realloc` failed to resize, and which is thereby known to be this code's own."""

    block: MemoryObject
    condition: Term
    source: Origin
    earlier_drops: int


class Decision(NamedTuple):
    """The two ways out of a branch."""

    condition: Term
    path: Path
    site: Site
    text: str


@final
class Machine:
    def __init__(self, program: Program, function: Function) -> None:
        self.program = program
        self.pointer = scalar(program.pointer_type)
        self.objects = Objects(highest_address(self.pointer))
        self.state = State(Path(None, None), [], {}, {}, {})
        self.frame = Frame(function, None, 0, self.state.path)
        self.at = 0
        self.inner: tuple[Note, ...] = ()  # set while an obligation of a callee is judged
        self.turn = 0  # tells the turns of loops apart
        self.running_turns: dict[int, Path | None] = {}  # each with its start, if it is peeled
        self.loop_tests: set[Term] = set()  # the conditions for staying in a loop
        self.listeners: dict[str, list[Callable[[Event], None]]] = {k: [] for k in events.KINDS}
        self.assumptions: list[tuple[Path, Term]] = []
        self.presumptions: list[Term] = []
        self.tested: set[Term] = set()  # what the function itself compares with something
        self.decisions: list[Decision] = []
        self.drops: list[Drop] = []
        self.survivors: list[Survivor] = []
        self.failures: list[Term] = []  # conditions that an allocation or I/O failed
        self.last_turns: dict[Term, Term] = {}  # per loop counter, its final value
        self.input_driven: dict[Term, Origin] = {}  # counters of loops that input keeps running
        self.input_streams: set[MemoryObject] = set()
        self.result_place: Term | None = None  # of the function under analysis
        self.windows: dict[Term, tuple[int, int]] = {}  # pointers that stay within an array
        self.globals_changed = False  # on any path, also one that does not return
        # Stands for all that this function does not name: a state shows whether that has changed.
        self.world = self.objects.create(objects.OWNED, "", None, Unknown(terms.UNKNOWN, {}))
        self.read_objects: set[MemoryObject] = set()
        self.possible_exits: list[Path] = []  # calls of unknown functions that may not return
        self.call_path: Path | None = None  # where the root function made the running call
        self.statics: dict[object, MemoryObject] = {}
        # Holds the address of the exception in flight, then its index in `exception_types`.
        self.exception = self.objects.create(objects.OWNED, "", None, Unknown(terms.UNKNOWN, {}))
        self.exception_type = plus(self.exception.base, self.pointer.size)
        self.exception_types: list[list[bytes]] = []
        self.token_source: Origin | None = None  # of the string that `strtok` is cutting
        self.parameters: list[Term] = []  # of the function under analysis
        self.unrolled_turns = 0  # of every loop, before it is widened
        self.inlined_depth = 0  # of calls that are followed whatever they cost
        self.unfollowed: set[str] = set()  # callees whose bodies were not executed

    @property
    def site(self) -> Site:
        return Site(self.frame, self.at, self.inner)

    def origin(self, message: str, failure: str = "", detail: str = "") -> Origin:
        return self.origin_at(self.site, message, failure, detail)

    def origin_at(self, site: Site, message: str, failure: str = "", detail: str = "") -> Origin:
        made = Origin(site, self.state.path, message, failure, detail)
        made.moment, made.turn = len(self.decisions), self.turn
        return made

    def announce(
        self, kind: str, about: tuple[Term, ...], name: str = "", detail: str = "", callee: str = ""
    ) -> None:
        listeners = self.listeners[kind]
        if listeners:
            event = Event(kind, about, name, detail, callee)
            for listener in listeners:
                listener(event)

    def assume(self, condition: Term) -> None:
        before = self.state.path
        after = before.assume(condition)
        if after is None:
            raise PathEnded
        if after is not before:
            self.assumptions.append((before, condition))
            self.state.path = after

    def bounds(self, term: Term) -> tuple[int, int]:
        return self.state.path.bounds(term)

    def settled(self, term: Term) -> Term:
        """A constant if the path leaves it only one value."""
        if term.low == term.high:
            return term
        term = self.state.path.simplify(term)
        low, high = self.state.path.bounds(term)
        return constant(low) if low == high and term.op != terms.MARK else term

    def wrap(self, term: Term, kind: Scalar) -> Term:
        if kind.low <= term.low and term.high <= kind.high:
            return term
        low, high = self.state.path.bounds(term)
        return term if kind.low <= low and high <= kind.high else arithmetic.wrap(term, kind)

    def failure(self, what: str) -> Term:
        """The condition that an allocation or I/O fails."""
        failed = logic.truth(terms.symbol(0, 1, terms.FAILURE, self.origin(what, what)))
        self.failures.append(failed)
        return failed

    def null(self, message: str, failure: str = "") -> Term:
        return terms.mark(0, terms.NULL_LEAF, self.origin(message, failure))

    def constant(self, value: ir.Constant) -> Term:
        if type(value) is ir.Integer:
            return constant(value.value)
        if type(value) is ir.GlobalAddress:
            return plus(self.global_object(value.symbol).base, value.offset)
        if type(value) is ir.FunctionAddress:
            return self._static(value.symbol, objects.FUNCTION, None, Text(b"")).base
        if type(value) is ir.StringAddress:
            size = constant(len(value.data))
            return self._static(value.data, objects.LITERAL, size, Text(value.data)).base
        if type(value) is ir.Real:
            return floats.number(value.value, scalar("f64"))
        return ZERO

    def _static(
        self, key: str | bytes, kind: str, size: Term | None, data: Contents
    ) -> MemoryObject:
        found = self.statics.get(key)
        if found is None:
            found = self.statics[key] = self.objects.create(kind, "", size, data)
            found.symbol = key if isinstance(key, str) else ""
        return found

    def global_object(self, symbol: str) -> MemoryObject:
        found = self.statics.get(symbol)
        if found is not None:
            return found
        variable = self.program.globals.get(symbol)
        extent = constant(variable.size) if variable and variable.size > 0 else None
        found = self._static(symbol, objects.GLOBAL, extent, Text(b""))
        if variable is None:
            found.is_constant = True  # a virtual table
            return found
        found.name = variable.name
        found.is_constant = (
            variable.defined
            and not variable.volatile
            and (variable.constant or symbol not in self.program.written_globals)
        )
        if found.is_constant:
            found.initial = self._initial_value(variable, found)
            if not (variable.constant or variable.internal):
                found.initial = Presumed(found.initial, found.base, self.presumptions)
        elif self.globals_changed:
            found.initial = Unknown(terms.UNKNOWN, found.holds)
        else:
            found.initial = Unknown(terms.CALLER_MEMORY, found.holds, found.base)
        return found

    def _initial_value(self, variable: Global, owner: MemoryObject) -> Contents:
        never_set = self.origin(f"`{variable.name}` is never given another value")
        contents: Contents = Filled(ZERO, source=never_set)
        for start, data in variable.texts:
            contents = Span(
                contents, constant(start), constant(start + len(data)), Text(data), constant(-start)
            )
        cells: dict[int, Cell] = {}
        for offset, kind, value in variable.cells:
            cells[offset] = scalar(kind), self.constant(value)
            if cells[offset][1].is_pointer:
                owner.holds[cells[offset][1]] = None
        return Cells(contents, cells) if cells else contents

    def uninitialized(self, message: str) -> Contents:
        return Uninitialized(self.origin(message))

    def allocate(
        self, kind: str, name: str, extent: Term | None, message: str, zeroed: bool = False
    ) -> MemoryObject:
        source = self.origin(message)
        initial = Filled(ZERO, source=source) if zeroed else Uninitialized(source)
        created = self.objects.create(kind, name, extent, initial)
        created.origin = source
        if kind == objects.HEAP:
            self.objects.allocations.append(created)
        return created

    def targets(self, pointer: Term) -> list[Target]:
        return self.objects.targets(pointer, self.state.path)

    def owners(self, pointer: Term) -> list[MemoryObject]:
        return [target.object for target in self.targets(pointer) if target.object is not None]

    def access(self, pointer: Term, size: Term, name: str, how: str, callee: str = "") -> None:
        """Tell the detectors, and go on as if the pointer was not null."""
        self.announce(events.ACCESS, (pointer, size), name, how, callee)
        if size.low > 0 or self.bounds(size)[0] > 0:
            self.require_object(pointer)

    def require_object(self, pointer: Term) -> None:
        targets = self.targets(pointer)
        if len(targets) == 1:
            _, owner, _, leaf = targets[0]
            if owner is None:
                if leaf.high == 0:
                    raise PathEnded
            elif leaf.low <= 0 and self.bounds(leaf)[0] <= 0:
                self.assume(logic.truth(leaf))
        else:
            self.assume(logic.truth(self.without_offset(pointer)))

    def without_offset(self, pointer: Term) -> Term:
        if pointer.op == terms.SUM:
            for atom, factor in zip(pointer.arguments, pointer.coefficients, strict=True):
                if factor == 1 and atom.is_pointer:
                    return atom
        return pointer

    def _request(self, pointer: Term, owner: MemoryObject, offset: Term, kind: Scalar) -> Read:
        if offset.op == CONSTANT:
            return Read(offset, kind, offset.value, offset.value)
        low, high = self.bounds(offset)
        if low == high:
            return Read(constant(low), kind, low, low)
        variable_part = plus(pointer, -pointer.value) if pointer.op == terms.SUM else pointer
        window = self.windows.get(variable_part)
        if window is None and owner.extent is not None:
            window = 0, owner.extent.high  # an access outside it has had its finding
        if window is not None and max(low, window[0]) <= min(high, window[1] - kind.size):
            low, high = max(low, window[0]), min(high, window[1] - kind.size)
        return Read(offset, kind, low, high)

    def load(self, pointer: Term, kind: Scalar) -> Term:
        value: Term | None = None
        for condition, owner, offset, _ in reversed(self.targets(pointer)):
            if owner is not None:
                self.read_objects.add(owner)
                contents = self.state.memory.setdefault(owner, owner.initial)
                found = contents.read(self._request(pointer, owner, offset, kind))
                if offset.origin & (terms.UNTRUSTED | terms.COUNTER):
                    self._relate_to_input(found, contents, offset, kind)
                elif kind.size == 1 and owner.extent and owner.extent.origin & terms.UNTRUSTED:
                    # A copy of untrusted text has its terminator where the original does.
                    is_end = logic.equal(offset, end_of_string(contents, ZERO, 1))
                    terminated = logic.either(logic.negate(is_end), logic.is_zero(found))
                    self.assumptions.append((self.state.path, terminated))
                if found.leaves & terms.UNDEFINED_LEAF and owner.extent:
                    self._presume_room(condition, owner.extent, plus(offset, kind.size))
                value = found if value is None else logic.choose(condition, found, value)
        if value is None:
            return fresh(kind, terms.UNKNOWN)
        value = self.state.path.simplify(value)
        return fresh(kind, terms.IMPRECISE) if self.turn and self._was_unlinked(value) else value

    def _presume_room(self, reached: Term, extent: Term, end: Term) -> None:
        """What lies past the end of a block is out of bounds, and not uninitialized."""
        if extent.is_veiled or end.op != CONSTANT:
            fits = logic.either(logic.negate(reached), logic.at_most(end, extent))
            self.assumptions.append((self.state.path, fits))

    def _relate_to_input(self, value: Term, contents: Contents, offset: Term, kind: Scalar) -> None:
        if value.op != terms.SYMBOL and value.op != terms.WRAP:
            return
        if value.op == terms.SYMBOL and value.is_veiled and offset.origin & terms.UNTRUSTED:
            value.symbols |= (
                offset.symbols
            )  # testing a table's entry, as `isdigit` does, is a guard
        elif value.origin == terms.UNTRUSTED and offset.origin & terms.COUNTER and kind.size == 1:
            # A loop over untrusted text is taken to stop at its end.
            within = logic.at_most(offset, end_of_string(contents, ZERO, 1))
            self.assumptions.append((self.state.path, within))

    def _was_unlinked(self, pointer: Term) -> bool:
        """A loop that frees the head of a list has usually unlinked it through an alias."""
        if not pointer.is_pointer or not self.state.released:
            return False
        return any(
            owner is not None and not owner.is_new and owner.released_in_turn not in (0, self.turn)
            for _, owner, _, _ in self.objects.all_targets(pointer)
        )

    def _update(self, pointer: Term, change: Callable[[MemoryObject, Term], Contents]) -> None:
        targets = [target for target in self.targets(pointer) if target.object is not None]
        for condition, owner, offset, _ in targets:
            if owner is not None and not owner.is_constant:
                changed = change(owner, offset)
                if len(targets) > 1:
                    changed = Joined(condition, changed, self.state.contents(owner))
                self.state.memory[owner] = changed

    def store(self, pointer: Term, kind: Scalar, value: Term) -> None:
        def write(owner: MemoryObject, offset: Term) -> Contents:
            before = self.state.contents(owner)
            where = self._request(pointer, owner, offset, kind)
            if kind.is_pointer and (self.survivors or where.low in owner.pointer_offsets):
                drop = Drop(_reader(before, where), self.state.path, self.site, is_overwrite=True)
                self.drops.append(drop)
            if value.is_pointer:
                followed = where.low == where.high and kind.is_pointer
                self.hold(owner, value, where.low if followed else None)
            if where.low == where.high:
                return with_cell(before, where.low, kind, value)
            if type(before) is Element and before.run >= _LONGEST_RUN:
                before = self.forgotten(
                    owner, before.below, before.where.low, before.where.high + 1
                )
            return Element(before, where, value)

        self._update(pointer, write)

    def hold(self, holder: MemoryObject, pointer: Term, offset: int | None) -> None:
        """Note that `holder` now contains `pointer`."""
        is_traceable = pointer.origin & terms.ADDRESS or not pointer.origin & ~terms.INPUT
        holder.holds[pointer if is_traceable else ANYWHERE] = None
        if offset is None or holder.is_unknown:
            self.escape(pointer)
        if offset is not None:
            holder.pointer_offsets[offset] = None
        if holder.kind != objects.STACK:
            for target in self.objects.all_targets(pointer):
                if target.object is not None:
                    target.object.kept_by_callee |= self.frame.depth > 0
                    if (
                        not holder.is_new
                        or holder.is_shared
                        or target.object.kind == objects.FOREIGN
                    ):
                        self._share(target.object)

    def _share(self, owner: MemoryObject) -> None:
        owner.is_shared = True
        if owner.is_new:
            self.state.escaped.setdefault(owner, FALSE)

    def forgotten(
        self,
        owner: MemoryObject,
        below: Contents,
        low: int,
        high: int,
        origin: int = terms.IMPRECISE,
    ) -> Contents:
        for offset in owner.pointer_offsets:
            if low <= offset < high:
                self.escape(below.read(read_at(offset, self.pointer)))
        return Span(below, constant(low), constant(high), Unknown(origin, owner.holds))

    def overwrite(
        self, pointer: Term, size: Term, source: Callable[[MemoryObject, Term], Contents]
    ) -> None:
        """`source` gives the new bytes, at the offsets that they have in the object."""
        self._update(pointer, lambda o, at: self._span(o, at, size, source(o, at), ZERO))

    def scramble(
        self, pointer: Term, size: Term, origin: int, source: Origin | None = None
    ) -> None:
        """Fill a range with bytes that nothing is known about."""
        self.overwrite(pointer, size, lambda owner, _: Unknown(origin, owner.holds, source=source))

    def _span(
        self, owner: MemoryObject, start: Term, size: Term, data: Contents, shift: Term
    ) -> Span:
        start, end = self.settled(start), self.settled(add(start, size))
        span = Span(self.state.contents(owner), start, end, data, shift)
        span.low, span.high = self.bounds(start)[0], self.bounds(end)[1]
        return span

    def copy(self, target: Term, source: Term, size: Term) -> None:
        sources = [found for found in self.targets(source) if found.object is not None]
        snapshot = dict(self.state.memory)

        def write(owner: MemoryObject, offset: Term) -> Contents:
            result: Contents | None = None
            for condition, giver, start, _ in reversed(sources):
                assert giver is not None
                self.read_objects.add(giver)
                shift = self.settled(arithmetic.subtract(start, offset))
                span = self._span(owner, offset, size, snapshot.get(giver) or giver.initial, shift)
                result = span if result is None else Joined(condition, span, result)
                self._copy_pointers(owner, giver, span)
            return result or self._span(
                owner, offset, size, Unknown(terms.UNKNOWN, owner.holds), ZERO
            )

        self._update(target, write)

    def _copy_pointers(self, owner: MemoryObject, giver: MemoryObject, span: Span) -> None:
        if not giver.is_new and not giver.is_constant:
            owner.holds[giver.base] = None  # the pointers in it, read or not, are now here too
        shift = span.shift
        for offset in list(giver.pointer_offsets):
            if span.low + shift.low <= offset < span.high + shift.high:
                value = span.source.read(read_at(offset, self.pointer))
                self.hold(owner, value, offset - shift.low if shift.low == shift.high else None)

    def string_length(self, pointer: Term, width: int = 1) -> Term:
        """In bytes. It is about `NEVER` where there is no terminator."""
        length: Term | None = None
        for condition, owner, offset, _ in reversed(self.targets(pointer)):
            if owner is not None:
                self.read_objects.add(owner)
                start = self.settled(offset)
                contents = self.state.memory.setdefault(owner, owner.initial)
                end = end_of_string(contents, start, width)
                found = arithmetic.subtract(self.state.path.simplify(end), start)
                length = found if length is None else logic.choose(condition, found, length)
        return terms.symbol(0, LONGEST_STRING, terms.UNKNOWN) if length is None else length

    def untrusted_input(
        self, pointer: Term, size: Term | None = None, width: int = 1
    ) -> list[tuple[Term, Origin]]:
        """The inputs that may be among `size` bytes, or among the characters of a string."""
        found: list[tuple[Term, Origin]] = []
        for reached, owner, offset, _ in self.targets(pointer):
            if owner is not None:
                contents, start = self.state.contents(owner), self.settled(offset)
                end = end_of_string(contents, start, width) if size is None else add(start, size)
                for condition, source in untrusted_parts(contents, start, end):
                    found.append((logic.both(reached, condition), source))
        return [part for part in found if self.state.path.decide(part[0]) is not False]

    def release(self, owner: MemoryObject, source: Origin, condition: Term = TRUE) -> None:
        state = self.state
        before = state.released.get(owner, ZERO)
        inside = state.path.guard_seen_from(self.call_path) if self.call_path else TRUE
        decided = logic.both(inside, condition if source.site.inner else TRUE)
        source.is_sometimes = any(
            not value.is_pointer and value.origin & terms.OPAQUE
            for value in terms.symbols_in(decided.symbols)
        )
        state.released[owner] = logic.choose(condition, terms.mark(1, 0, source), before)
        owner.released_in_turn = self.turn
        for hidden in owner.stands_for:
            self.escape(hidden)
        owner.kept_by_callee |= self.frame.depth > 0 or bool(source.site.inner)
        contents = state.contents(owner)
        for offset in owner.pointer_offsets:
            where = read_at(offset, self.pointer)
            is_variable = owner.kind == objects.STACK and owner.extent is constant(where.kind.size)
            self.drops.append(Drop(_reader(contents, where), state.path, self.site, is_variable))

    def escape(self, pointer: Term) -> None:
        """Code out of sight may now keep, change or release what `pointer` points into."""
        escaped = self.state.escaped
        pending, seen = [pointer], {pointer}
        for held in pending:
            for condition, owner, _, _ in self.objects.all_targets(held):
                if owner is None or owner.is_constant:
                    continue
                self._share(owner)
                if owner.stands_for:
                    pending += [hidden for hidden in owner.stands_for if hidden not in seen]
                    seen.update(owner.stands_for)
                owner.kept_by_callee |= self.frame.depth > 0
                if owner.kind == objects.HEAP or owner.kind == objects.STACK:
                    escaped[owner] = logic.either(escaped.get(owner, FALSE), condition)
        terms.TABLE.charge(len(pending) - 1)

    def reachable(self, pointers: Iterable[Term]) -> list[MemoryObject]:
        """The objects that may be reached from `pointers`, on any path."""
        found: dict[MemoryObject, None] = {}
        pending = [pointer for pointer in pointers if pointer.high]
        foreign = self.objects.foreign
        seen: set[Term] = set()
        while pending:
            pointer = pending.pop()
            if pointer in seen:
                continue
            seen.add(pointer)
            owners: Iterable[MemoryObject | None]
            if pointer is ANYWHERE:
                owners = [owner for owner in self.state.memory if owner.is_unknown]
            elif pointer.op == terms.SYMBOL and pointer.origin != terms.ADDRESS:
                owners = [foreign.get(pointer)]
            else:
                owners = [target.object for target in self.objects.all_targets(pointer)]
            for owner in owners:
                if owner is not None and owner not in found:
                    found[owner] = None
                    pending += owner.holds
        terms.TABLE.charge(len(seen))
        return list(found)

    def havoc(self, owners: Iterable[MemoryObject], origin: int = terms.UNKNOWN) -> None:
        """Unknown code may have changed these objects, and taken the pointers in them."""
        for owner in owners:
            if not owner.is_constant:
                contents = self.state.memory.get(owner)
                if type(contents) is not Unknown or not contents.is_blank:
                    self.state.memory[owner] = Unknown(origin, owner.holds)
                if owner.pointer_offsets:
                    for held in owner.holds:
                        if held.origin & terms.ADDRESS:
                            self.escape(held)

    def havoc_world(self, pointers: Iterable[Term], origin: int = terms.UNKNOWN) -> None:
        """What a call into unknown code may change: its arguments' reach, and what escaped."""
        self.globals_changed = True
        roots = [*pointers, self.world.base, *(owner.base for owner in self.state.escaped)]
        roots += [
            owner.base
            for owner in self.statics.values()
            if owner.kind == objects.GLOBAL and not owner.is_constant
        ]
        self.havoc(self.reachable(roots), origin)


def _reader(contents: Contents, where: Read) -> Callable[[], Term]:
    return lambda: contents.read(where)
