"""The deeper check: callees inlined, loops unrolled, and the solver asked about the fault."""

import time
from typing import Final

from fold.confirm.model import Bounds, FindingConfirmationResult, State
from fold.confirm.probe import AS_SCANNED, Depth, OutOfTime, Probe, rests_on_caller
from fold.confirm.project import Project
from fold.model.finding import Finding
from fold.pipeline.results.findings import doubt_about

CALLER_LEVELS: Final = 3
_MOST_CALLERS: Final = 8
_MODEST: Final = Depth(iterations=3, calls=4)
_DECIDED: Final = ("proved", "refuted")
_SECOND_LOOK: Final = 0.1  # of the time, for larger bounds once smaller ones have decided
_ASSUMPTIONS: Final = [
    "distinct pointers from a caller do not alias",
    "no other undefined behaviour comes first",
]


def check(
    project: Project, finding: Finding, depth: Depth, seconds: float
) -> FindingConfirmationResult:
    """The bounds grow while there is time, and the deepest decision stands."""
    roots = project.roots_of(finding)
    modest = Depth(min(depth.iterations, _MODEST.iterations), min(depth.calls, _MODEST.calls))

    def result(rung: Depth, state: State, reason: str) -> FindingConfirmationResult:
        bounds: Bounds = {
            "entry": roots[0].name,
            "unrolled_turns": rung.iterations,
            "inlined_depth": rung.calls,
        }
        found = FindingConfirmationResult(finding.id, "bounded", state, reason, bounds)
        found.assumptions = _ASSUMPTIONS if state in _DECIDED else []
        return found

    attempts: list[FindingConfirmationResult] = []
    until = time.monotonic() + seconds
    for rung in dict.fromkeys((AS_SCANNED, modest, depth)):
        timed = rung._replace(until=until)
        try:
            verdicts = [_judge(project, finding, r.symbol, timed, CALLER_LEVELS) for r in roots]
        except OutOfTime:
            late = result(rung, "timeout", f"it did not finish in {seconds:g} seconds")
            attempts = [attempt for attempt in attempts if attempt.state in _DECIDED] or [late]
            break
        standing = [verdict for verdict in verdicts if verdict[0] != "refuted"]
        state, reason = min(standing or verdicts, key=lambda verdict: verdict[0] != "proved")
        attempts.append(result(rung, state, reason))
        if state in _DECIDED:
            until = min(until, time.monotonic() + seconds * _SECOND_LOOK)
    return min(reversed(attempts), key=lambda a: (a.state not in _DECIDED, a.state == "timeout"))


def _judge(
    project: Project, finding: Finding, entry: str, depth: Depth, levels: int
) -> tuple[State, str]:
    state, reason = _judge_alone(project, finding, entry, depth)
    callers = project.callers[entry]
    if state in ("refuted", "timeout") or not levels or len(callers) > _MOST_CALLERS:
        return state, reason
    if depth.calls and project.has_only_callers_in_sight(entry):
        verdicts = (_judge(project, finding, caller, depth, levels - 1) for caller in callers)
        if all(verdict[0] == "refuted" for verdict in verdicts):
            with Probe(project, finding, entry, depth) as probe:
                if probe.is_hazard_blind:
                    return state, reason
            name = project.program.functions[entry].name
            return "refuted", f"no call of `{name}` leads to this fault, and all are in sight"
    return state, reason


def _judge_alone(project: Project, finding: Finding, entry: str, depth: Depth) -> tuple[State, str]:
    with Probe(project, finding, entry, depth) as probe:
        name = probe.entry.name
        observation = probe.reported.observation if probe.reported else None
        if observation and observation.is_proved and observation.ground != "latent":
            if doubt := doubt_about(observation, project.program, project.degraded):
                return "unsupported", doubt
            return "proved", f"the solver found a path from `{name}` to this fault"
        arrival, gave_up = (probe.reported, False) if probe.reported else probe.feasible()
        if arrival is not None:
            cause = "a caller" if rests_on_caller(arrival) else "code or memory out of sight"
            return "unsupported", f"whether it fails depends on {cause}; try `fold fuzz`"
        if gave_up:
            return "timeout", "the solver gave up on a path to this place"
        unseen = probe.blind_spot()
        if unseen:
            return (
                "timeout" if probe.cut_short else "unsupported",
                f"no path was found, but {unseen}",
            )
        return "refuted", f"no path from `{name}` reaches this line with this fault"
