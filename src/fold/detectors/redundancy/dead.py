from fold.detectors.base import Inspection
from fold.detectors.branches import one_way_tests
from fold.engine.proofs.queries import LocalResult, Queries


class Dead(Inspection):
    """A branch cannot be taken, so the code in it never runs.

    The proof holds for any arguments, any aliasing, and whatever callees do. The finding is at the
    test, or at the first statement of a `case`.

        if (size > 64) return;
        if (size > 100) shrink();

    Not reported: tests in macros, asserts and templates; what follows only from an assert, or from
    the present value of a macro, `sizeof` or constant; variables that an `#if` branch names; a
    `default` label; a `case` that only leaves; and a branch that only aborts.
    """

    name = "dead"
    cwe = 561
    needs_agreement = True

    def results(self, queries: Queries) -> list[LocalResult]:
        results = []
        for found in one_way_tests(queries):
            if found.statement and found.is_case:
                results.append(
                    found.result(found.statement, "the subject never has this `case` value")
                )
            elif found.statement:
                message = f"{found.outcome}, so a branch is never taken"
                results.append(
                    found.result(found.test.at, message, (found.statement, "never runs"))
                )
        return results
