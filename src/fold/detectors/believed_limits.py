"""Accesses to a buffer whose size is not known, but whose limit or terminator the code shows."""

import functools

from fold.detectors.base import Candidates, quoted
from fold.detectors.late_tests import LateTests
from fold.detectors.ranges import SLACK, above, actor_of, below, in_bytes, proposed
from fold.engine import events
from fold.engine.checker import (
    Candidate,
    CheckContext,
    LengthLeftOut,
    MemoryObject,
    Miscounted,
    PastLimit,
    PastTerminator,
    Possible,
    Verdict,
    names,
    objects,
    suppressions,
    taint,
)
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ZERO, Term, constant

_MOST_ENDS = 3
_BYTE = 0xFF
_LARGEST_BUFFER = 1 << 28  # bytes, of one whose size is not known


class BelievedLimits:
    def __init__(self, context: CheckContext, late: LateTests) -> None:
        self.context = context
        self._late = late

    def negative_size(self, event: Event) -> Candidates:
        """As in `memcpy(to, data + 4, length - 4)`, where the length may be less."""
        context, wanted = self.context, event.terms[1].arguments[0]

        def message(verdict: Verdict) -> str:
            size = f"{verdict.example(wanted)} bytes, which wraps around to a huge size"
            return f"`{event.callee}` {event.detail}s {size}"

        if wanted.sources & terms.UNTRUSTED:
            yield from proposed(below(wanted, 0), message, event)
        elif wanted.symbols & context.printed and not context.was_tested(
            wanted.symbols & context.printed
        ):
            cause = context.here("`snprintf` has returned the length that did not fit")
            claim = Possible("contradiction", logic.less(wanted, ZERO), cause)
            yield Candidate(claim, message, event.name, context.without_offset(event.terms[0]))
        obj = next((it.object for it in context.targets(event.terms[0]) if it.object), None)
        if obj is not None and obj.input is not None and wanted.op == terms.SUM:
            short = PastLimit(arithmetic.scale(wanted, -1), SLACK, obj, is_paired=bool(obj.limits))
            yield Candidate(short, message, event.name)

    def past_any_end(
        self, event: Event, reached: Term, obj: MemoryObject, offset: Term
    ) -> Candidates:
        """Nothing is known of the buffer, but input reaches further than any ordinary one."""
        end = arithmetic.add(offset, event.terms[1])
        inputs = terms.symbols_from(end, terms.UNTRUSTED)
        is_stored = any(getattr(it.info, "detail", "") == taint.MEMBER for it in inputs)
        may_fit = is_stored or obj.kind != objects.FOREIGN or self.context.was_passed_on(end)
        buffer = quoted(event.name, "the buffer")
        message = f"{actor_of(event)} as far into {buffer} as unchecked input says"
        for candidate in proposed(above(end, constant(_LARGEST_BUFFER), reached), message, event):
            doubt = suppressions.UNKNOWN_EXTENT if may_fit else None
            yield candidate._replace(doubt=doubt, is_belief=True)

    def past_limits(self, event: Event, obj: MemoryObject, is_only: bool) -> Candidates:
        """Against the buffer's believed limits, and any end that the code names."""
        context, (pointer, size) = self.context, event.terms
        after = arithmetic.add(context.path.simplify(pointer), size)
        ends = {end: (name, ()) for end, name in list(context.ends.items())[-_MOST_ENDS:]}
        believed = {it.end: (it.name, (it.evidence,)) for it in context.limits_of(pointer, obj)}
        if event.detail == events.WRITE and obj.member:  # past a count there may be room to append
            room = {end: it for end, it in believed.items() if not names.is_fill(it[0])}
            believed = room or believed
        if any(context.bounds(arithmetic.subtract(after, end))[1] <= 0 for end in believed):
            return
        is_store = event.detail == events.WRITE and size.high == 1 and not context.iteration
        # A cursor that a loop has widened has lost its object, but its end has not.
        objs = [obj, *(it.object for end in ends for it in context.all_targets(end))]
        is_text = any(it and it.is_terminated for it in objs[: None if obj.is_unknown else 1])
        is_text |= event.callee.startswith(("str", "ss", "ato"))
        is_terminator = is_store or (is_text and (event.detail == events.READ or size.high == 1))
        doubt = suppressions.TERMINATOR if is_terminator else None
        is_element = size.low == size.high and not event.callee and (size.high > 4 or not obj.input)
        for end, (name, evidence) in {**ends, **believed}.items():
            if end is not obj.base:
                excess = arithmetic.subtract(after, end)
                # A parameter that is named as a capacity leaves no room past it.
                is_capacity = (
                    is_store and obj.base in context.parameters and names.is_capacity(name)
                )
                claim = PastLimit(
                    excess,
                    SLACK,
                    obj,
                    doubt,
                    is_only and bool(evidence),
                    size.high if is_element else 1,
                    is_capacity,
                    event.detail == events.READ,
                )
                message = functools.partial(_past_limit, event, excess, name)
                yield from self._late.guarded(
                    claim, Candidate(claim, message, event.name, before=evidence)
                )
                if size.low != size.high:
                    start = arithmetic.subtract(excess, size)
                    short = LengthLeftOut(start, size, SLACK, event.detail == events.WRITE)
                    yield Candidate(short, message, event.name, before=evidence)
                    if evidence:
                        yield Candidate(Miscounted(excess), message, event.name, before=evidence)

    def before_start(self, event: Event, obj: MemoryObject, offset: Term) -> Candidates:
        """`text[length - 1]`: empty input has no last character."""
        if offset.low >= 0:
            return
        message = f"{actor_of(event)} before the start of {quoted(event.name, 'the buffer')}"
        # What has a size starts at its pointer. A cursor may look back.
        is_sized = any(
            not (names.is_end(it.name) or names.is_remainder(it.name)) for it in obj.limits
        )
        if is_sized and offset.sources == terms.UNTRUSTED and offset.high - offset.low >= _BYTE:
            yield from proposed(below(offset, 0), message, event)
        if offset.op != terms.SUM or offset.value >= 0 or offset.coefficients != (1,):
            return
        length = offset.arguments[0]
        if length.sources & terms.UNTRUSTED:
            if offset.low == -event.terms[1].low or length.symbols & obj.lengths:
                yield from proposed(below(offset, 0), message, event)
        elif obj.input and any(it.end is arithmetic.add(obj.base, length) for it in obj.limits):
            claim = PastLimit(arithmetic.scale(offset, -1), SLACK, obj, is_paired=True)
            yield Candidate(claim, message, event.name, before=(obj.limits[0].evidence,))

    def past_terminator(self, event: Event, obj: MemoryObject, offset: Term) -> Candidates:
        """As in `if (*p == '\\\\') p += 2`, where the backslash may be the last character."""
        if (
            obj.input
            and event.detail == events.READ
            and offset.high > (not self.context.iteration)
            and not offset.sources & ~terms.UNTRUSTED
        ):
            message = f"{actor_of(event)} past the terminator of {quoted(event.name, 'the text')}"
            yield Candidate(PastTerminator(obj, offset), message, event.name, obj)


def _past_limit(event: Event, excess: Term, limit: str, verdict: Verdict) -> str:
    distance = in_bytes(max(verdict.example(arithmetic.unwrapped(excess, 32)), 1))
    buffer = quoted(event.name, "the buffer")
    return f"{actor_of(event)} {distance} past the limit `{limit}` of {buffer}"
