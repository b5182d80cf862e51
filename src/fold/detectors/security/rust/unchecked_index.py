from fold.detectors.base import quoted
from fold.detectors.ranges import LimitTests, cause_of
from fold.detectors.unsafe_bounds import BoundWatcher, excess_of
from fold.engine import events, logic
from fold.engine.events import Event
from fold.engine.policy import Verdict
from fold.engine.reporting import Reporter
from fold.engine.rewriting import evaluate


class UncheckedIndex(BoundWatcher):
    """Rust: an index, a range or a pointer offset lies outside its slice.

    `get_unchecked`, `add`, `offset`, `from_raw_parts`, `ptr::copy` and reads through raw pointers
    are reported when the tests on the way let a caller of a safe public function pass the end.
    They, and indexing that panics, are also reported when the fault is certain, when input controls
    it, and when the function's own test or loop admits one too many.

        if i <= values.len() { unsafe { *values.get_unchecked(i) } } else { 0 }

    Not reported: positions that private fields or unknown calls decide, since an invariant may
    hold them in range, and indexing that only an unseen caller could make panic (see
    `--include-latent`). An argument that nothing tests is an `unsafe-api` finding.
    """

    name = "unchecked-index"
    cwe = 129

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._limits = LimitTests(reporter)

    def on_test(self, event: Event) -> None:
        self._limits.note(event)

    def on_bound(self, event: Event) -> None:
        if event.detail == events.INVALID or not self.reporter.is_open(self.name):
            return
        end, limit = event.terms
        verdict = self.above(end, limit)
        if event.detail == events.UNBOUNDED:
            verdict = verdict if verdict and verdict.ground == "untrusted-input" else None
        else:
            verdict = verdict or self._limits.off_by_one(excess_of(event), 1)
        if verdict is None and event.detail != events.PANICS:
            breach = self.breach(event)
            verdict = breach.verdict if breach else None
        needed = None
        if verdict is None and event.detail != events.UNBOUNDED:
            verdict = self.policy.latent(logic.less(limit, end))
            needed = f"{event.name or 'the position'} is in range"
        if verdict is not None:
            message = _message(event, verdict)
            self.reporter.report(
                self.name, message, verdict, event.name, cause_of(verdict), precondition=needed
            )


def _message(event: Event, verdict: Verdict) -> str:
    end, limit = (evaluate(term, verdict.model) for term in event.terms)
    actor = f"`{event.callee}`" if event.callee.isidentifier() else event.callee
    cause = f" with {quoted(event.name, '')}" if event.name and not event.name.isdigit() else ""
    if event.detail == events.UNBOUNDED:
        return f"{actor}{cause} reaches as far from its pointer as input says"
    if event.detail == events.BEFORE_START:
        return f"{actor}{cause} moves the pointer {end} before the start"
    outcome = "panics" if event.detail == events.PANICS else "goes out of bounds"
    return f"{actor}{cause} {outcome}: it needs a length of {end}, but the length is {limit}"
