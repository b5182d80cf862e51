from fold.detectors.base import Inspection, quoted
from fold.engine.proofs.objects import MOVED
from fold.engine.proofs.queries import LocalResult, Queries


class UseAfterMove(Inspection):
    """An object is used on a feasible path after `std::move` gave its contents away.

    Covers variables, parameters and members, also from one iteration of a loop to the next. A smart
    pointer may still be tested and compared, but not dereferenced.

        queue.push_back(std::move(name));
        log(name);

    Not reported: uses within the expression that moves; objects that were assigned, cleared, reset
    or passed by non-constant reference since; moves of trivially copyable values; moves into a call
    whose result is tested, as `try_push`'s is; and moves inside a callee.
    """

    name = "use-after-move"
    cwe = 672
    explains = ("null-deref", "oob")
    fixed_severity = "warning"
    is_default = True

    def results(self, queries: Queries) -> list[LocalResult]:
        if not any(call.moves for call, _, _ in queries.calls()):
            return []
        return [
            LocalResult(
                found.at,
                f"{quoted(found.name, 'this object')} is used after it was moved from",
                found.name,
                ((found.cause.at, "it is moved from here"),),
            )
            for found in queries.objects().misuses
            if found.cause.kind == MOVED
        ]
