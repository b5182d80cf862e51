"""The candidates that triage suppressed: one for each place and detector without a finding."""

from collections.abc import Iterable

from msgspec.structs import replace

from fold.engine.outcome import Outcome
from fold.engine.records import Observation, Suspect, TraceStep
from fold.engine.trace import FAULT
from fold.engine.triage.suppressions import RULES
from fold.ir.program import Program


def distinct_suspects(program: Program, outcomes: Iterable[Outcome]) -> list[Suspect]:
    """Each keeps the rule that applied first, and the best description that any caller gave."""

    def place(detector: str, function: str, at: int) -> tuple[str, str, int, int]:
        head = program.heads[function]
        return detector, head.path, *head.place_of(at)

    done = sorted(outcomes, key=lambda outcome: outcome.symbol)
    found = {
        place(it.detector, it.fault.function, it.fault.at) for o in done for it in o.observations
    }
    kept: dict[object, Suspect] = {}
    for suspect in (it for outcome in done for it in outcome.suspects):
        key = place(suspect.detector, suspect.function, suspect.at)
        if key not in found:
            first = kept.setdefault(key, suspect)
            if first is not suspect and suspect.observation is not None:
                is_better = first.observation is None or (suspect.rests_on and not first.rests_on)
                kept[key] = replace(
                    first,
                    observation=suspect.observation if is_better else first.observation,
                    rests_on=sorted({*first.rests_on, *suspect.rests_on}),
                )
    return list(kept.values())


def as_observation(suspect: Suspect) -> Observation:
    reason, found = RULES[suspect.rule].reason, suspect.observation
    if found is None:
        step = TraceStep(suspect.function, suspect.at, "this operation is not shown safe", FAULT)
        found = Observation(
            suspect.detector, step.message, "", None, False, step, [], {}, (), step.function
        )
    message = f"{found.message}; not reported, since {reason}"
    return replace(
        found,
        message=message,
        is_proved=False,
        suppressed_by=suspect.rule,
        rests_on=suspect.rests_on,
    )
