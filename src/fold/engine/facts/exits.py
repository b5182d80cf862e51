"""The functions out of sight that their callers expect to return."""

from typing import final

from fold.engine.facts.evidence import ReturningEvidence
from fold.ir import instructions as ir
from fold.ir.program import Body


@final
class Returning:
    def __init__(self, seen: ReturningEvidence) -> None:
        self._seen = seen

    def scan(self, body: Body) -> None:
        for block in body.blocks:
            effects = [it for it in block.instructions if type(it) in (ir.Call, ir.Store)]
            gives_result = type(block.terminator) is ir.Return and bool(block.terminator.values)
            for step in effects:
                if type(step) is ir.Call and step.is_discarded:
                    is_followed = gives_result or step is not effects[-1]
                    counts = self._seen.followed if is_followed else self._seen.last
                    counts[body.function_named(step.callee)] += 1

    def returning(self) -> set[str]:
        return {
            it
            for it, count in self._seen.followed.items()
            if it and 2 * count >= self._seen.last[it]
        }
