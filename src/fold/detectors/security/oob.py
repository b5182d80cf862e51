import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.ranges import (
    LimitTests,
    above,
    below,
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
    Loaded,
    MemoryObject,
    PastLimit,
    Possible,
    Site,
    Verdict,
    admitted_by,
    is_sign_test,
    objects,
    suppressions,
    taint,
)
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import substitute
from fold.engine.symbolic.terms import FALSE, TRUE, ZERO, Term, constant
from fold.ir.instructions import line_and_column

_SLACK = 64  # bytes, by which a test of a length may be off and still be meant for the access
_MOST_ENDS = 3
_LARGEST_BUFFER = 1 << 28  # bytes, of one whose size is not known


class _Use(NamedTuple):
    excess: Term
    candidate: Candidate
    path: PathCondition
    site: Site
    iteration: int


class OutOfBounds(Detector):
    """Memory is read or written outside the object or array that the pointer belongs to.

    Covers subscripts, pointer arithmetic, loops up to their last iteration, the `mem*` and `str*`
    functions and their wide forms, formatted output, `read` and its kin, arrays inside structs,
    strings without a terminator, and the containers and views of the C++ library.

        char *copy = malloc(strlen(name));
        strcpy(copy, name);

    Not reported: flexible and trailing arrays within their allocation, buffers whose size Fold
    does not know, and an index that was compared with a limit that Fold does not know.
    """

    name = "oob"
    cwe = 119

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._limits = LimitTests(context)
        self._last_read: tuple[Event, PathCondition, Site] | None = None
        self._untested: dict[object, _Use] = {}  # by the variable part of the excess
        self._has_bad_index = False  # the access that follows from it is the same fault

    def on_test(self, event: Event) -> Candidates:
        if self._limits.note(event):
            yield from self._late_test(event)
            yield from self._test_after_use(event)

    def _guarded(self, claim: PastLimit, candidate: Candidate) -> Candidates:
        """For a test that came before, and remembered for one that comes after."""
        context, excess = self.context, claim.excess
        if excess.low != excess.high and context.bounds(excess)[1] > 0:
            if context.call_path is None and claim.at_limit is None:
                use = _Use(excess, candidate, context.path, context.site, context.iteration)
                self._untested[_key(excess)] = use
            yield candidate._replace(claim=claim)

    def _test_after_use(self, test: Event) -> Candidates:
        context, relation = self.context, logic.relation_of(test.terms[2])
        use = self._untested.get(_key(relation.arguments[0]))
        if use is None or use.iteration != context.iteration:
            return
        if isinstance(_key(use.excess), str):  # the member may have been read anew after a call
            old, new = (terms.symbols_in(it.symbols)[-1] for it in (use.excess, relation))
            relation = logic.relation_of(substitute(relation, {new: old}))
        side = admitted_by(relation, use.excess)
        path = context.path
        # `*p == 0 && p >= end` tells the terminator from a zero inside the text.
        last = path.literal or TRUE
        is_at_zero = (
            last.op in (terms.EQUALS, terms.AT_MOST)
            and last.arguments[0].high < 256
            and not last.value
        )
        if not side or side[0] or is_sign_test(relation) or is_at_zero:
            return
        if path.fork_from(use.path) is use.path and use.path.decide(side[1]) is None:
            late = context.here("the limit is tested here, too late")
            unit = constant(abs(logic.core_of(use.excess)[1]))
            just_past = logic.both(is_positive(use.excess), logic.at_most(use.excess, unit))
            claim = Possible("contradiction", just_past, late, path=use.path)
            subject = quoted(use.candidate.subject, "the buffer")
            message = f"{subject} is used here before its limit is tested"
            yield use.candidate._replace(claim=claim, message=message, site=use.site)

    def _late_test(self, test: Event) -> Candidates:
        """`text[i] != '"' && i < length` reads first and asks afterwards."""
        context = self.context
        if self._last_read is None or test.detail not in ("lt", "le"):
            return
        read, path, site = self._last_read
        same_line = line_and_column(site.at)[0] == line_and_column(context.site.at)[0]
        if not same_line or path.fork_from(context.path) is not path:
            return
        _, obj, offset, leaf = context.all_targets(read.terms[0])[0]
        position, length, within = test.terms
        position = arithmetic.scale(arithmetic.unwrapped(position, 32), read.terms[1].low)
        if offset.low == offset.high or arithmetic.unwrapped(offset, 32) is not position:
            return
        if _belong_together(leaf, length):
            source = context.here("the position is compared with the length here, too late")
            claim = Possible("contradiction", logic.negate(within), source, path=path)
            message = f"{quoted(read.name, 'the buffer')} is read here before its bound is tested"
            yield Candidate(claim, message, read.name, obj, site=site)

    def on_index(self, event: Event) -> Candidates:
        index, highest = event.terms

        def message(verdict: Verdict) -> str:
            count = event.detail or verdict.example(highest) + 1
            return (
                f"index {verdict.example(index)} is outside "
                f"{quoted(event.name, 'the array')}, which has {count} elements"
            )

        claims = itertools.chain(
            outside(index, 0, highest),
            self._off_by_one(arithmetic.subtract(index, highest), 1),
            [Latent(is_outside(index, 0, highest))] if event.detail else [],
        )
        needed = f"0 <= {index.name or 'index'} < {event.detail}"
        for candidate in proposed(claims, message, event):
            yield candidate._replace(precondition=needed, on_accept=self._note_bad_index)
        if index.sources & (terms.OPAQUE | terms.COUNTER) or highest.sources:
            claim = PastLimit(
                arithmetic.subtract(index, highest), highest.value + 1 if event.detail else _SLACK
            )
            yield from self._guarded(
                claim, Candidate(claim, message, event.name, on_accept=self._note_bad_index)
            )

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
            yield from self._guarded(claim, Candidate(claim, message, event.name))

    def on_access(self, event: Event) -> Candidates:
        context, (pointer, size) = self.context, event.terms
        if event.detail not in (events.READ, events.WRITE) or not size.high:
            return
        is_computed = pointer.op == terms.SUM and len(pointer.arguments) > 1
        if is_computed and event.detail == events.READ and context.call_path is None:
            self._last_read = event, context.path, context.site
        if size.op == terms.WRAP and size.arguments[0].low < 0:
            yield from self._negative_size(event)
        is_judged = self._has_bad_index
        for condition, obj, offset, _ in context.targets(pointer):
            if obj is None:
                continue
            extent = obj.extent or self._measured(obj)
            if extent is not None:
                if offset.low < 0 or offset.high + size.high > extent.low:
                    yield from self._past_extent(event, condition, obj, offset, extent)
                continue
            if (
                obj.kind == objects.FOREIGN
                and (context.limits_of(pointer, obj) or context.ends)
                and not is_judged
            ):
                is_judged = True
                yield from self._past_limits(event, obj, condition is TRUE)
            if offset.sources & terms.UNTRUSTED and context.input_in(obj.base):
                yield from self._before_start(event, offset)
            elif (
                (offset.sources | size.sources) & terms.UNTRUSTED
                and not obj.limits
                and not obj.input
            ):
                yield from self._past_any_end(event, condition, obj, offset)
            elif (
                not obj.limits
                and (offset.arguments or offset.op == terms.SYMBOL)
                and context.call_path is None
            ):
                claim = Possible("latent", FALSE)
                yield Candidate(claim, "", event.name, obj, doubt=suppressions.UNKNOWN_EXTENT)

    def _negative_size(self, event: Event) -> Candidates:
        """As in `memcpy(to, data + 4, length - 4)`, where the length may be less."""
        context, wanted = self.context, event.terms[1].arguments[0]

        def message(verdict: Verdict) -> str:
            size = f"{verdict.example(wanted)} bytes, which wraps around to a huge size"
            return f"`{event.callee}` {event.detail}s {size}"

        if wanted.sources & terms.UNTRUSTED:
            yield from proposed(below(wanted, 0), message, event)
        obj = next((it.object for it in context.targets(event.terms[0]) if it.object), None)
        if obj is not None and obj.input is not None and wanted.op == terms.SUM:
            claim = PastLimit(arithmetic.scale(wanted, -1), _SLACK, obj, is_paired=bool(obj.limits))
            yield Candidate(claim, message, event.name)

    def _past_any_end(
        self, event: Event, reached: Term, obj: MemoryObject, offset: Term
    ) -> Candidates:
        """Nothing is known of the buffer, but input reaches further than any ordinary one."""
        end = arithmetic.add(offset, event.terms[1])
        inputs = terms.symbols_from(end, terms.UNTRUSTED)
        is_stored = any(getattr(it.info, "detail", "") == taint.MEMBER for it in inputs)
        may_fit = is_stored or obj.kind != objects.FOREIGN or self.context.was_passed_on(end)
        actor = f"`{event.callee}` {event.detail}s" if event.callee else f"this {event.detail}s"
        message = f"{actor} as far into {quoted(event.name, 'the buffer')} as unchecked input says"
        for candidate in proposed(above(end, constant(_LARGEST_BUFFER), reached), message, event):
            yield candidate._replace(doubt=suppressions.UNKNOWN_EXTENT if may_fit else None)

    def _past_limits(self, event: Event, obj: MemoryObject, is_only: bool) -> Candidates:
        """Against the buffer's believed limits, and any end that the code names."""
        context, (pointer, size) = self.context, event.terms
        after = arithmetic.add(context.path.simplify(pointer), size)
        ends = {end: (name, ()) for end, name in list(context.ends.items())[-_MOST_ENDS:]}
        believed = {it.end: (it.name, (it.evidence,)) for it in context.limits_of(pointer, obj)}
        if any(context.bounds(arithmetic.subtract(after, end))[1] <= 0 for end in believed):
            return
        is_store = event.detail == events.WRITE and size.high == 1 and not context.iteration
        is_text = obj.is_terminated or event.callee.startswith(("str", "ss", "ato"))
        is_terminator = is_store or (is_text and event.detail == events.READ)
        doubt = suppressions.TERMINATOR if is_terminator else None
        is_element = size.low == size.high and not event.callee and (size.high > 4 or not obj.input)
        for end, (name, evidence) in {**ends, **believed}.items():
            if end is not obj.base:
                excess = arithmetic.subtract(after, end)
                claim = PastLimit(
                    excess,
                    _SLACK,
                    obj,
                    doubt,
                    is_only and bool(evidence),
                    size.high if is_element else 1,
                )
                message = functools.partial(_past_limit, event, excess, name)
                yield from self._guarded(
                    claim, Candidate(claim, message, event.name, before=evidence)
                )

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
            actor = f"`{event.callee}` {event.detail}s" if event.callee else f"this {event.detail}s"
            target = quoted(obj.name or event.name, "the block")
            if start < 0:
                return f"{actor} {_bytes(-start)} before the start of {target}"
            place = f" at offset {start}" if start else ""
            return f"{actor} {_bytes(count)}{place}, but {target} holds {_bytes(room)}"

        claims = itertools.chain(
            above(excess, ZERO, applies),
            below(offset, 0, applies),
            self._off_by_one(excess, size.low) if applies is TRUE and size.low == size.high else (),
        )
        made = (obj.provenance,) if obj.provenance else ()
        for claim in claims:
            yield Candidate(claim, message, event.name, obj, is_per_origin=True, after=made)
        if excess.depends_on_unknown and reached is TRUE and not self._has_bad_index:
            guarded = PastLimit(excess, extent.value if extent.op == terms.CONSTANT else _SLACK)
            yield from self._guarded(
                guarded, Candidate(guarded, message, event.name, obj, after=made)
            )

    def _before_start(self, event: Event, offset: Term) -> Candidates:
        """`text[strlen(text) - 1]`: an empty line of input has no last character."""
        if offset.low == -event.terms[1].low and offset.op == terms.SUM:
            message = f"this {event.detail}s before the start of {quoted(event.name, 'the buffer')}"
            yield from proposed(below(offset, 0), message, event)

    def on_string(self, event: Event) -> Candidates:
        pointer, length = event.terms
        if length.high < NEVER // 2:
            return
        if not self.context.byte_at(pointer).leaves & terms.UNDEFINED_LEAF:  # that is `uninit`
            subject = quoted(event.name, "the string")
            message = f"{subject} has no terminator, so `{event.callee}` reads past its end"
            yield from proposed(above(length, constant(NEVER // 2)), message, event)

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


def _key(term: Term) -> object:
    """The part of a position that varies. A lone member goes by its name."""
    core = logic.core_of(arithmetic.unwrapped(term, 32))[0]
    is_member = core.op == terms.SYMBOL and core.depends_on_unknown
    return core.name if is_member and ("->" in core.name or "." in core.name) else core


def _past_limit(event: Event, excess: Term, limit: str, verdict: Verdict) -> str:
    actor = f"`{event.callee}` {event.detail}s" if event.callee else f"this {event.detail}s"
    distance = _bytes(max(verdict.example(arithmetic.unwrapped(excess, 32)), 1))
    return f"{actor} {distance} past the limit `{limit}` of {quoted(event.name, 'the buffer')}"


def _belong_together(buffer: Term, length: Term) -> bool:
    """Neighbouring members of a struct. A mere parameter may as well be a limit on a C string."""
    if type(buffer.info) is not Loaded or type(length.info) is not Loaded:
        return False
    distance = arithmetic.subtract(length.info.offset, buffer.info.offset)
    return buffer.info.base is length.info.base and distance.low == buffer.info.kind.size


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"
