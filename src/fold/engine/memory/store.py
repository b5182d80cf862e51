"""Load, store, copy, escape and havoc, on the state of the path that is running."""

from collections.abc import Callable, Iterable
from typing import Final, final

from fold.engine import events, limits
from fold.engine.events import Events
from fold.engine.memory import objects
from fold.engine.memory.contents import (
    ANYWHERE,
    LONGEST_STRING,
    TARGET,
    Contents,
    Element,
    Filled,
    Joined,
    Read,
    Span,
    Uninitialized,
    Unknown,
    fresh,
    highest_address,
    read_at,
    with_cell,
)
from fold.engine.memory.journal import Drop, Journal
from fold.engine.memory.objects import MemoryObject, Objects, Target
from fold.engine.memory.state import State
from fold.engine.memory.statics import Statics
from fold.engine.memory.strings import end_of_string
from fold.engine.records import TraceStep
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus
from fold.engine.symbolic.merging import PathEnded
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import CONSTANT, FALSE, ZERO, Term, constant
from fold.engine.trace import ORIGIN, Frame, Position, Provenance, Site
from fold.ir.facts import Place
from fold.ir.program import Function, Program
from fold.ir.types import Scalar, scalar

FAR: Final = 1 << 50  # beyond any offset


@final
class Memory:
    def __init__(self, program: Program, function: Function) -> None:
        self.program = program
        TARGET.is_big_endian = function.body.is_big_endian
        self.pointer = scalar(program.pointer_type)
        self.objects = Objects(highest_address(self.pointer))
        self.state = State(PathCondition(None, None), [], {}, {}, {})
        self.position = Position(Frame(function, None, 0, self.state.path))
        self.journal = Journal()
        self.events = Events()
        self.statics = Statics(program, self.objects, self.journal.presumptions, self.provenance)
        self.windows: dict[Term, tuple[int, int]] = {}  # pointers that stay within an array
        self.parameters: list[Term] = []  # of the function under analysis
        self.read_objects: set[MemoryObject] = set()

    def provenance(self, message: str, failure: str = "", detail: str = "") -> Provenance:
        return self.provenance_at(self.position.site, message, failure, detail)

    def provenance_at(
        self, site: Site, message: str, failure: str = "", detail: str = ""
    ) -> Provenance:
        made = Provenance(site, self.state.path, message, failure, detail)
        made.moment, made.iteration = len(self.journal.decisions), self.position.iteration
        return made

    def belief(self, message: str, place: Place | None) -> Provenance:
        """The step of a trace that shows why something is believed: at `place`, or else here."""
        position = self.position
        inner = (TraceStep(*place, message, ORIGIN),) if place and place[0] else position.inner
        return self.provenance_at(Site(position.frame, position.at, inner), message)

    def assume(self, condition: Term) -> None:
        before = self.state.path
        after = before.assume(condition)
        if after is None:
            raise PathEnded
        if after is not before:
            self.journal.assumptions.append((before, condition))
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
        failed = logic.truth(terms.symbol(0, 1, terms.FAILURE, self.provenance(what, what)))
        self.journal.failures.append(failed)
        return failed

    def null(self, message: str, failure: str = "") -> Term:
        return terms.mark(0, terms.NULL_LEAF, self.provenance(message, failure))

    def uninitialized(self, message: str) -> Contents:
        return Uninitialized(self.provenance(message))

    def allocate(
        self, kind: str, name: str, extent: Term | None, message: str, zeroed: bool = False
    ) -> MemoryObject:
        source = self.provenance(message)
        initial = Filled(ZERO, source=source) if zeroed else Uninitialized(source)
        created = self.objects.create(kind, name, extent, initial)
        created.provenance = source
        if kind == objects.HEAP:
            self.journal.allocations.append(created)
        return created

    def targets(self, pointer: Term) -> list[Target]:
        return self.objects.targets(pointer, self.state.path)

    def objects_of(self, pointer: Term) -> list[MemoryObject]:
        return [target.object for target in self.targets(pointer) if target.object is not None]

    def access(self, pointer: Term, size: Term, name: str, how: str, callee: str = "") -> None:
        """Tell the detectors, and go on as if the pointer was not null."""
        self.events.emit(events.ACCESS, (pointer, size), name, how, callee)
        if size.low > 0 or self.bounds(size)[0] > 0:
            self.require_object(pointer)

    def require_object(self, pointer: Term) -> None:
        targets = self.targets(pointer)
        if len(targets) == 1:
            _, obj, _, leaf = targets[0]
            if obj is None:
                if leaf.high == 0:
                    raise PathEnded
            elif leaf.low <= 0 and self.bounds(leaf)[0] <= 0:
                self.assume(logic.truth(leaf))
        else:
            self.assume(logic.truth(self.without_offset(pointer)))

    def without_offset(self, pointer: Term) -> Term:
        if pointer.op == terms.SUM:
            for index, atom in enumerate(pointer.arguments):
                if atom.is_pointer and pointer.coefficients[index] == 1:
                    return atom
        return pointer

    def _request(self, pointer: Term, obj: MemoryObject, offset: Term, kind: Scalar) -> Read:
        if offset.op == CONSTANT:
            return Read(offset, kind, offset.value, offset.value)
        low, high = self.bounds(offset)
        if low == high:
            return Read(constant(low), kind, low, low)
        variable_part = plus(pointer, -pointer.value) if pointer.op == terms.SUM else pointer
        window = self.windows.get(variable_part)
        if window is None and obj.extent is not None:
            window = 0, obj.extent.high  # an access outside it has had its finding
        if window is not None and max(low, window[0]) <= min(high, window[1] - kind.size):
            low, high = max(low, window[0]), min(high, window[1] - kind.size)
        return Read(offset, kind, low, high)

    def load(self, pointer: Term, kind: Scalar) -> Term:
        value: Term | None = None
        for condition, obj, offset, _ in reversed(self.targets(pointer)):
            if obj is not None:
                self.read_objects.add(obj)
                contents = self.state.layers.setdefault(obj, obj.initial)
                found = contents.read(self._request(pointer, obj, offset, kind))
                if offset.sources & (terms.UNTRUSTED | terms.COUNTER):
                    self._relate_to_input(found, contents, offset, kind)
                elif kind.size == 1 and obj.extent and obj.extent.sources & terms.UNTRUSTED:
                    # A copy of untrusted text has its terminator where the original does.
                    is_end = logic.equal(offset, end_of_string(contents, ZERO, 1))
                    terminated = logic.either(logic.negate(is_end), logic.is_zero(found))
                    self.journal.assumptions.append((self.state.path, terminated))
                if found.leaves & terms.UNDEFINED_LEAF and obj.extent:
                    self._presume_room(condition, obj.extent, plus(offset, kind.size))
                value = found if value is None else logic.choose(condition, found, value)
        if value is None:
            return fresh(kind, terms.UNKNOWN)
        value = self.state.path.simplify(value)
        return (
            fresh(kind, terms.IMPRECISE)
            if self.position.iteration and self._was_unlinked(value) and limits.UNLINKED_NODE.hit()
            else value
        )

    def _presume_room(self, reached: Term, extent: Term, end: Term) -> None:
        """What lies past the end of a block is out of bounds, and not uninitialized."""
        if extent.depends_on_unknown or end.op != CONSTANT:
            fits = logic.either(logic.negate(reached), logic.at_most(end, extent))
            self.journal.assumptions.append((self.state.path, fits))

    def _relate_to_input(self, value: Term, contents: Contents, offset: Term, kind: Scalar) -> None:
        if value.op != terms.SYMBOL and value.op != terms.WRAP:
            return
        if (
            value.op == terms.SYMBOL
            and value.depends_on_unknown
            and offset.sources & terms.UNTRUSTED
        ):
            value.symbols |= (
                offset.symbols
            )  # testing a table's entry, as `isdigit` does, is a guard
        elif value.sources == terms.UNTRUSTED and offset.sources & terms.COUNTER and kind.size == 1:
            # A loop over untrusted text is taken to stop at its end.
            within = logic.at_most(offset, end_of_string(contents, ZERO, 1))
            self.journal.assumptions.append((self.state.path, within))

    def _was_unlinked(self, pointer: Term) -> bool:
        """A loop that frees the head of a list has usually unlinked it through an alias."""
        if not pointer.is_pointer or not self.state.released:
            return False
        return any(
            obj is not None
            and not obj.is_new
            and obj.released_in_iteration not in (0, self.position.iteration)
            for _, obj, _, _ in self.objects.all_targets(pointer)
        )

    def _update(self, pointer: Term, change: Callable[[MemoryObject, Term], Contents]) -> None:
        targets = [target for target in self.targets(pointer) if target.object is not None]
        for condition, obj, offset, _ in targets:
            if obj is not None and not obj.is_constant:
                changed = change(obj, offset)
                if len(targets) > 1:
                    changed = Joined(condition, changed, self.state.contents(obj))
                self.state.layers[obj] = changed

    def store(self, pointer: Term, kind: Scalar, value: Term) -> None:
        def write(obj: MemoryObject, offset: Term) -> Contents:
            before = self.state.contents(obj)
            where = self._request(pointer, obj, offset, kind)
            if kind.is_pointer and (
                self.journal.failed_reallocs or where.low in obj.pointer_offsets
            ):
                drop = Drop(
                    reader(before, where), self.state.path, self.position.site, is_overwrite=True
                )
                self.journal.drops.append(drop)
            if value.is_pointer:
                followed = where.low == where.high and kind.is_pointer
                self.hold(obj, value, where.low if followed else None)
            if where.low == where.high:
                return with_cell(before, where.low, kind, value)
            self._lose_pointers(obj, before, where.low, where.high + 1)
            if type(before) is Element and limits.UNKNOWN_WRITES.is_reached_by(before.run):
                before = self.havocked(obj, before.below, before.where.low, before.where.high + 1)
            return Element(before, where, value)

        self._update(pointer, write)

    def hold(self, holder: MemoryObject, pointer: Term, offset: int | None) -> None:
        """Note that `holder` now contains `pointer`."""
        is_traceable = pointer.sources & terms.ADDRESS or not pointer.sources & ~terms.FROM_CALLER
        holder.holds[pointer if is_traceable else ANYWHERE] = None
        if offset is None or holder.is_unknown:
            self.escape(pointer)
        if offset is not None:
            holder.pointer_offsets[offset] = None
        if holder.kind != objects.STACK:
            for target in self.objects.all_targets(pointer):
                if target.object is not None:
                    target.object.kept_by_callee |= self.position.frame.depth > 0
                    if (
                        not holder.is_new
                        or holder.is_shared
                        or target.object.kind == objects.FOREIGN
                    ):
                        self._share(target.object)

    def _share(self, obj: MemoryObject) -> None:
        obj.is_shared = True
        if obj.is_new:
            self.state.escaped.setdefault(obj, FALSE)

    def havocked(
        self,
        obj: MemoryObject,
        below: Contents,
        low: int,
        high: int,
        origin: int = terms.IMPRECISE,
    ) -> Contents:
        self._lose_pointers(obj, below, low, high)
        return Span(below, constant(low), constant(high), Unknown(origin, obj.holds))

    def _lose_pointers(self, obj: MemoryObject, contents: Contents, low: int, high: int) -> None:
        """Those in the range may still be there, though no read will tell."""
        for offset in obj.pointer_offsets:
            if low <= offset < high:
                self.escape(contents.read(read_at(offset, self.pointer)))

    def overwrite(
        self, pointer: Term, size: Term, source: Callable[[MemoryObject, Term], Contents]
    ) -> None:
        """`source` gives the new bytes, at the offsets that they have in the object."""
        self._update(pointer, lambda o, at: self._span(o, at, size, source(o, at), ZERO))

    def havoc_range(
        self, pointer: Term, size: Term, origin: int, source: Provenance | None = None
    ) -> None:
        """Fill a range with bytes that nothing is known about."""
        self.overwrite(pointer, size, lambda obj, _: Unknown(origin, obj.holds, source=source))

    def _span(
        self, obj: MemoryObject, start: Term, size: Term, data: Contents, shift: Term
    ) -> Span:
        start, end = self.settled(start), self.settled(add(start, size))
        span = Span(self.state.contents(obj), start, end, data, shift)
        span.low, span.high = self.bounds(start)[0], self.bounds(end)[1]
        return span

    def copy(self, target: Term, source: Term, size: Term) -> None:
        sources = [found for found in self.targets(source) if found.object is not None]
        snapshot = dict(self.state.layers)

        def write(obj: MemoryObject, offset: Term) -> Contents:
            result: Contents | None = None
            for condition, giver, start, _ in reversed(sources):
                assert giver is not None
                self.read_objects.add(giver)
                shift = self.settled(arithmetic.subtract(start, offset))
                span = self._span(obj, offset, size, snapshot.get(giver) or giver.initial, shift)
                result = span if result is None else Joined(condition, span, result)
                if obj.kind == objects.STACK:
                    obj.input = obj.input or giver.input
                self._copy_pointers(obj, giver, span)
            return result or self._span(obj, offset, size, Unknown(terms.UNKNOWN, obj.holds), ZERO)

        self._update(target, write)

    def _copy_pointers(self, obj: MemoryObject, giver: MemoryObject, span: Span) -> None:
        if not giver.is_new and not giver.is_constant:
            obj.holds[giver.base] = None  # the pointers in it, read or not, are now here too
        shift = span.shift
        for offset in list(giver.pointer_offsets):
            if span.low + shift.low <= offset < span.high + shift.high:
                value = span.source.read(read_at(offset, self.pointer))
                self.hold(obj, value, offset - shift.low if shift.low == shift.high else None)

    def string_length(self, pointer: Term, width: int = 1) -> Term:
        """In bytes. It is about `NEVER` where there is no terminator."""
        length: Term | None = None
        for condition, obj, offset, _ in reversed(self.targets(pointer)):
            if obj is not None:
                self.read_objects.add(obj)
                start = self.settled(offset)
                contents = self.state.layers.setdefault(obj, obj.initial)
                end = end_of_string(contents, start, width)
                found = arithmetic.subtract(self.state.path.simplify(end), start)
                length = found if length is None else logic.choose(condition, found, length)
        return terms.symbol(0, LONGEST_STRING, terms.UNKNOWN) if length is None else length

    def escape(self, pointer: Term) -> None:
        """Code out of sight may now keep, change or release what `pointer` points into."""
        escaped = self.state.escaped
        pending, seen = [pointer], {pointer}
        for held in pending:
            for condition, obj, _, _ in self.objects.all_targets(held):
                if obj is None or obj.is_constant:
                    continue
                self._share(obj)
                if obj.stands_for:
                    pending += [hidden for hidden in obj.stands_for if hidden not in seen]
                    seen.update(obj.stands_for)
                obj.kept_by_callee |= self.position.frame.depth > 0
                if obj.kind == objects.HEAP or obj.kind == objects.STACK:
                    escaped[obj] = logic.either(escaped.get(obj, FALSE), condition)
        limits.METER.charge(len(pending) - 1)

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
            objs: Iterable[MemoryObject | None]
            if pointer is ANYWHERE:
                objs = [obj for obj in self.state.layers if obj.is_unknown]
            elif pointer.op == terms.SYMBOL and pointer.sources != terms.ADDRESS:
                objs = [foreign.get(pointer)]
            else:
                objs = [target.object for target in self.objects.all_targets(pointer)]
            for obj in objs:
                if obj is not None and obj not in found:
                    found[obj] = None
                    pending += obj.holds
        limits.METER.charge(len(seen))
        return list(found)

    def havoc(self, objs: Iterable[MemoryObject], origin: int = terms.UNKNOWN) -> None:
        """Unknown code may have changed these objects, and taken the pointers in them."""
        for obj in objs:
            if not obj.is_constant:
                contents = self.state.layers.get(obj)
                if type(contents) is not Unknown or not contents.is_blank:
                    self.state.layers[obj] = Unknown(origin, obj.holds)
                if obj.pointer_offsets:
                    for held in obj.holds:
                        if held.sources & terms.ADDRESS:
                            self.escape(held)

    def havoc_world(self, pointers: Iterable[Term], origin: int = terms.UNKNOWN) -> None:
        """What a call into unknown code may change: its arguments' reach, and what escaped."""
        self.statics.have_changed = True
        roots = [*pointers, self.statics.world.base, *(obj.base for obj in self.state.escaped)]
        roots += [obj.base for obj in self.statics.variables()]
        self.havoc(self.reachable(roots), origin)


def reader(contents: Contents, where: Read) -> Callable[[], Term]:
    return lambda: contents.read(where)
