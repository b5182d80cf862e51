from collections.abc import Iterator

from fold.detectors.base import Inspection, Remark, Survey
from fold.detectors.branches import one_way_tests
from fold.engine.proofs.queries import LocalResult, Queries


class AlwaysCondition(Inspection):
    """A condition is always true, or always false.

    Each operand of `&&` and `||` is judged on its own, as `dead` judges. Where that leaves code
    which never runs, and `dead`, `unreachable` or `dead-statement` is on, theirs is the finding.

        if (!name) return;
        if (name && *name) greet(name);

    Not reported: `while (true)` and `do … while (0)`; tests in macros, asserts and templates; and
    what follows only from an assert, or from the present value of a macro, `sizeof` or constant.
    """

    name = "always-condition"
    cwe = 571
    needs_agreement = True

    def results(self, queries: Queries) -> list[LocalResult]:
        is_covered = "dead" in queries.selected or "unreachable" in queries.selected
        return [
            found.result(found.test.at, found.outcome)
            for found in one_way_tests(queries)
            if not found.is_case and not (found.statement and is_covered)
        ]

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        yield from super().remarks(survey)
        unreached = survey.syntax.unreached if "dead-statement" in survey.selected else []
        covered = {found.barrier for found in unreached}
        for spot, holds in survey.syntax.literal_conditions:
            if spot not in covered:
                outcome = f"always {str(holds).lower()}"
                yield Remark(spot, f"this condition is {outcome}", outcome, "proved")
