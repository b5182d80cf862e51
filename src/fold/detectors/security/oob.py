import itertools
from collections.abc import Iterator

from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.believed_limits import BelievedLimits
from fold.detectors.companions import Overrun
from fold.detectors.late_tests import LateTests
from fold.detectors.ranges import (
    SLACK,
    LimitTests,
    above,
    actor_of,
    as_written,
    below,
    in_bytes,
    is_outside,
    is_positive,
    outside,
    proposed,
)
from fold.engine import events
from fold.engine.checker import (
    NEVER,
    Candidate,
    CheckContext,
    Claim,
    Latent,
    LeftEmpty,
    LengthLeftOut,
    MemoryObject,
    Miscounted,
    PastLimit,
    Possible,
    ProgramMade,
    Uncompared,
    Verdict,
    objects,
    suppressions,
)
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.rewriting import split_first_choice
from fold.engine.symbolic.terms import FALSE, TRUE, ZERO, Term, constant

_TERMINATE = ("strcpy", "stpcpy", "strcat", "strncat", "sprintf", "vsprintf")


class OutOfBounds(Detector):
    """Memory is read or written outside the object or array that the pointer belongs to.

    Covers subscripts, pointer arithmetic, loops up to their last iteration, the `mem*` and `str*`
    functions and their wide forms, formatted output, `read` and its kin, arrays inside structs,
    strings without a terminator, and the containers and views of the C++ library. So is the
    result of `find`, if it is dereferenced where it may be `end()`, and a container that is written
    after `reserve` as if that had given it elements.

        char *copy = malloc(strlen(name));
        strcpy(copy, name);

    A buffer whose size is not known is judged by the limit that the code gives it: a length or an
    end beside the pointer, or a string's terminator. A test of that limit may admit too much, come
    after the use, or be missing where input sets the position.

    Not reported: a last member of up to eight elements, within its allocation; buffers with no
    limit in sight; and an index that was compared with a limit that Fold does not know.
    """

    name = "oob"
    cwe = 119
    companion = Overrun

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._limits = LimitTests(context)
        self._late = LateTests(context)
        self._believed = BelievedLimits(context, self._late)
        self._has_bad_index = False  # the access that follows from it is the same fault

    def on_test(self, event: Event) -> Candidates:
        if self._limits.note(event):
            yield from self._late.judge(event)

    def on_index(self, event: Event) -> Candidates:
        index, highest = event.terms

        def message(verdict: Verdict) -> str:
            count = event.detail or verdict.example(highest) + 1
            return (
                f"index {as_written(verdict.example(index))} is outside "
                f"{quoted(event.name, 'the array')}, which has {count} element"
                + "s"
                * (str(count) != "1")
            )

        claims = itertools.chain(
            outside(index, 0, highest),
            self._off_by_one(arithmetic.subtract(index, highest), 1),
            [Latent(is_outside(index, 0, highest))] if event.detail else [],
            [] if index.high else [LeftEmpty(logic.is_zero(arithmetic.plus(highest, 1)))],
        )
        needed = f"0 <= {index.name or 'index'} < {event.detail}"
        for candidate in proposed(claims, message, event):
            yield candidate._replace(precondition=needed, on_accept=self._note_bad_index)
        if not event.detail and index.sources == terms.UNTRUSTED and highest.depends_on_unknown:
            yield Candidate(
                Uncompared(index, highest),
                message,
                event.name,
                is_per_origin=True,
                on_accept=self._note_bad_index,
            )
        printed = self.context.print_behind(index) if event.detail else None
        if printed and not self.context.was_compared(index):
            cut = Possible("contradiction", logic.less(highest, index), printed)
            yield Candidate(cut, message, event.name, on_accept=self._note_bad_index)
        if index.sources & (terms.OPAQUE | terms.COUNTER) or highest.sources:
            claim = PastLimit(
                arithmetic.subtract(index, highest), highest.value + 1 if event.detail else SLACK
            )
            yield from self._late.guarded(
                claim, Candidate(claim, message, event.name, on_accept=self._note_bad_index)
            )
        if index.op == terms.WRAP and index.arguments[0].depends_on_unknown and not event.detail:
            before = PastLimit(arithmetic.scale(index.arguments[0], -1), SLACK)
            yield Candidate(before, message, event.name, on_accept=self._note_bad_index)

    def _note_bad_index(self) -> None:
        self._has_bad_index = True

    def _off_by_one(self, excess: Term, unit: int) -> Iterator[Claim]:
        if excess.high > unit:
            yield from self._limits.off_by_one(excess, unit)

    def on_member_access(self, event: Event) -> Candidates:
        size, room = event.terms

        def message(verdict: Verdict) -> str:
            return (
                f"`{event.callee}` {event.detail}s {verdict.example(size)} bytes, "
                f"but {quoted(event.name, 'the member')} holds {room.value}"
            )

        yield from proposed(above(size, room), message, event)
        if size.depends_on_unknown:
            claim = PastLimit(arithmetic.subtract(size, room), room.value)
            yield from self._late.guarded(claim, Candidate(claim, message, event.name))

    def on_access(self, event: Event) -> Candidates:
        context, (pointer, size) = self.context, event.terms
        if event.detail not in (events.READ, events.WRITE) or not size.high:
            return
        self._late.note_access(event)
        if size.op == terms.WRAP and size.arguments[0].low < 0:
            yield from self._believed.negative_size(event)
        is_judged = self._has_bad_index
        for condition, obj, offset, _ in context.targets(pointer):
            if obj is None:
                continue
            extent = obj.extent or self._measured(obj)
            if extent is not None:
                if offset.low < 0 or offset.high + size.high > extent.low:
                    yield from self._past_extent(event, condition, obj, offset, extent)
                continue
            believed = self._believed
            if obj.kind == objects.FOREIGN and not is_judged:
                if context.limits_of(pointer, obj) or context.ends:
                    is_judged = True
                    yield from believed.past_limits(event, obj, condition is TRUE)
                elif size.high == 1 and condition is TRUE:
                    yield from believed.past_terminator(event, obj, offset)
            yield from believed.before_start(event, obj, offset)
            is_driven = (offset.sources | size.sources) & terms.UNTRUSTED
            if is_driven and not (obj.limits or obj.input or context.input_in(obj.base)):
                yield from believed.past_any_end(event, condition, obj, offset)
            elif (
                not obj.limits
                and (offset.arguments or offset.op == terms.SYMBOL)
                and context.call_path is None
            ):
                claim = Possible("latent", FALSE)
                yield Candidate(claim, "", event.name, obj, doubt=suppressions.UNKNOWN_EXTENT)

    def on_span(self, event: Event) -> Candidates:
        """A size that is a choice may be an error code, which the callee knows how to refuse."""
        size = event.terms[1]
        is_code = size.op == terms.WRAP and bool(split_first_choice(size.arguments[0]))
        for candidate in () if is_code else self.on_access(event):
            yield candidate._replace(is_belief=True)

    def _measured(self, obj: MemoryObject) -> Term | None:
        """A callee known by its summary may grow the vector before it uses the elements."""
        if obj.measure is None or self.context.site.inner or self._has_bad_index:
            return None
        return obj.measure()

    def _past_extent(
        self, event: Event, reached: Term, obj: MemoryObject, offset: Term, extent: Term
    ) -> Candidates:
        size = event.terms[1]
        is_used = size.sources & terms.IMPRECISE and self.context.bounds(size)[0] > 0
        applies = (
            reached
            if size.depends_on_unknown or is_used
            else logic.both(reached, is_positive(size))
        )
        excess = arithmetic.subtract(arithmetic.add(offset, size), extent)
        if (exact := arithmetic.unwrapped(excess, 64)).op == terms.CONSTANT:
            excess = exact  # one length is in both, and no block is so large that it wraps

        def message(verdict: Verdict) -> str:
            start, count, room = map(verdict.example, (offset, size, extent))
            actor = actor_of(event)
            target = quoted(obj.name or event.name, "the block")
            if start < 0:
                return f"{actor} {in_bytes(-start)} before the start of {target}"
            if as_written(room) < 0:
                return f"{actor} {in_bytes(count)}, but the size of {target} is negative"
            if excess is terms.ONE and event.detail == events.WRITE and event.callee in _TERMINATE:
                return f"{target} has no room for the terminator that `{event.callee}` writes"
            place = f" at offset {start}" if start else ""
            return f"{actor} {in_bytes(count)}{place}, but {target} holds {in_bytes(room)}"

        claims = itertools.chain(
            above(excess, ZERO, applies),
            below(offset, 0, applies),
            self._off_by_one(excess, size.low) if applies is TRUE and size.low == size.high else (),
        )
        made = (obj.provenance,) if obj.provenance else ()
        for claim in claims:
            yield Candidate(claim, message, event.name, obj, is_per_origin=True, after=made)
        printed = self.context.print_behind(size) or self.context.print_behind(offset)
        if printed and extent.op == terms.CONSTANT and not self.context.was_compared(excess):
            cut = Possible("contradiction", logic.both(reached, is_positive(excess)), printed)
            yield Candidate(cut, message, event.name, obj, after=made)
        if excess.depends_on_unknown and reached is TRUE and not self._has_bad_index:
            is_fixed = extent.op == terms.CONSTANT
            guarded = PastLimit(excess, extent.value if is_fixed else SLACK)
            yield from self._late.guarded(
                guarded, Candidate(guarded, message, event.name, obj, after=made)
            )
            if size.low != size.high:
                start = arithmetic.subtract(offset, extent)
                short = LengthLeftOut(start, size, SLACK, event.detail == events.WRITE)
                yield Candidate(short, message, event.name, obj, after=made)
                yield Candidate(Miscounted(excess), message, event.name, obj, after=made)

    def on_end(self, event: Event) -> Candidates:
        subject = quoted(event.name, "the iterator")

        def message(verdict: Verdict) -> str:
            state = "is" if verdict.ground == "definite" else "may be"
            return f"{subject} {state} `end()`, and is {event.detail} here"

        for condition, mark in self.context.marks_in(event.terms[0], terms.ZERO_LEAF):
            claim = ProgramMade(condition, mark.info, is_result=True)
            yield Candidate(claim, message, event.name, mark)

    def fault_end(self, event: Event) -> Term:
        return logic.is_zero(event.terms[0])

    def on_string(self, event: Event) -> Candidates:
        pointer, length = event.terms
        if length.high < NEVER // 2:
            return
        if not self.context.byte_at(pointer).leaves & terms.UNDEFINED_LEAF:  # that is `uninit`
            subject = quoted(event.name, "the string")
            message = f"{subject} has no terminator, so `{event.callee}` reads past its end"
            text = self.context.without_offset(pointer)
            for candidate in proposed(above(length, constant(NEVER // 2)), message, event):
                yield candidate._replace(cause=("unterminated", text))

    def fault_index(self, event: Event) -> Term:
        return is_outside(event.terms[0], 0, event.terms[1])

    fault_member_access = fault_index

    def fault_string(self, event: Event) -> Term:
        return logic.less(constant(NEVER // 2), event.terms[1])

    def fault_access(self, event: Event) -> Term:
        pointer, size = event.terms
        cases = []
        for reached, obj, offset, _ in self.context.targets(pointer):
            if obj is not None and obj.extent is not None:
                beyond = is_outside(offset, 0, arithmetic.subtract(obj.extent, size))
                cases.append(logic.all_of((reached, is_positive(size), beyond)))
            elif obj is not None:
                cases.append(reached)
        return logic.any_of(cases)
