from fold.detectors.base import Inspection, quoted
from fold.engine.proofs.objects import INVALID, may_invalidate
from fold.engine.proofs.queries import LocalResult, Queries


class IteratorInvalidation(Inspection):
    """An iterator, reference or element pointer is used after its container may have moved it.

    Each standard container has its own rules. A `vector` or `string` that grows loses all of them,
    and `erase` those from that place on. A `deque` that grows at an end loses its iterators but not
    its references, and so does an unordered container that may rehash. A `list`, `map` or `set`
    loses only those of erased elements. Small functions of the project are followed.

        for (auto &item : items)
            if (item.is_large()) items.push_back(item.half());

    Not reported: `it = c.erase(it)` and `c.erase(it++)`; growth after a `reserve` in the same
    function; `operator[]` of an unordered map; and `erase` at a position that is not known to come
    first.
    """

    name = "iterator-invalidation"
    cwe = 825
    confidence = "heuristic"
    explains = ("uaf", "oob")
    confirmed_as = "uaf"
    fixed_severity = "warning"
    is_default = True

    def results(self, queries: Queries) -> list[LocalResult]:
        if not may_invalidate(queries.program, queries.body):
            return []
        results = []
        for at, name, cause, born in queries.objects().misuses:
            if cause.kind == INVALID:
                message = (
                    f"{quoted(name, 'an iterator or reference')} is used after "
                    f"`{cause.operation}` on {quoted(cause.name, 'its container')} invalidated it"
                )
                steps = (
                    (born, "it is taken here"),
                    (cause.at, f"`{cause.operation}` invalidates it"),
                )
                results.append(LocalResult(at, message, name, steps))
        return results
