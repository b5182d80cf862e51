from fold.detectors.base import Inspection, quoted
from fold.engine.proofs.objects import INVALID, may_invalidate
from fold.engine.proofs.study import Clue, Study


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
    fixed_severity = "warning"

    def clues(self, study: Study) -> list[Clue]:
        if not may_invalidate(study.program, study.body):
            return []
        clues = []
        for at, name, cause, born in study.objects().misuses:
            if cause.kind == INVALID:
                message = (
                    f"{quoted(name, 'an iterator or reference')} is used after "
                    f"`{cause.operation}` on {quoted(cause.name, 'its container')} invalidated it"
                )
                steps = (
                    (born, "it is taken here"),
                    (cause.at, f"`{cause.operation}` invalidates it"),
                )
                clues.append(Clue(at, message, name, steps))
        return clues
