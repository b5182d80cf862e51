"""Positions that the code compares with a limit only after it has used them."""

from typing import NamedTuple

from fold.detectors.base import Candidates, quoted
from fold.detectors.ranges import is_positive
from fold.engine import events
from fold.engine.checker import (
    Candidate,
    CheckContext,
    Loaded,
    PastLimit,
    Possible,
    Site,
    admitted_by,
    is_sign_test,
)
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import substitute
from fold.engine.symbolic.terms import TRUE, Term, constant
from fold.ir.instructions import line_and_column


class _Use(NamedTuple):
    excess: Term
    candidate: Candidate
    path: PathCondition
    site: Site
    iteration: int


class LateTests:
    def __init__(self, context: CheckContext) -> None:
        self.context = context
        self._last_read: tuple[Event, PathCondition, Site] | None = None
        self._untested: dict[object, _Use] = {}  # by the variable part of the excess

    def note_access(self, event: Event) -> None:
        context, pointer = self.context, event.terms[0]
        is_computed = pointer.op == terms.SUM and len(pointer.arguments) > 1
        if is_computed and event.detail == events.READ and context.call_path is None:
            self._last_read = event, context.path, context.site

    def judge(self, test: Event) -> Candidates:
        yield from self._late_test(test)
        yield from self._test_after_use(test)

    def guarded(self, claim: PastLimit, candidate: Candidate) -> Candidates:
        """For a test that came before, and remembered for one that comes after."""
        context, excess = self.context, claim.excess
        if excess.low != excess.high and context.bounds(excess)[1] > 0:
            if context.call_path is None and claim.at_limit is None:
                later = candidate._replace(on_accept=None)  # no access follows from it by then
                use = _Use(excess, later, context.path, context.site, context.iteration)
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


def _key(term: Term) -> object:
    """The part of a position that varies. A lone member goes by its name."""
    core = logic.core_of(arithmetic.unwrapped(term, 32))[0]
    is_member = core.op == terms.SYMBOL and core.depends_on_unknown
    return core.name if is_member and ("->" in core.name or "." in core.name) else core


def _belong_together(buffer: Term, length: Term) -> bool:
    """Neighbouring members of a struct. A mere parameter may as well be a limit on a C string."""
    if type(buffer.info) is not Loaded or type(length.info) is not Loaded:
        return False
    distance = arithmetic.subtract(length.info.offset, buffer.info.offset)
    return buffer.info.base is length.info.base and distance.low == buffer.info.kind.size
