from collections import defaultdict
from collections.abc import Iterator
from typing import Final, NamedTuple

from fold.detectors.base import Inspection, Remark, Survey, listed, short, spot_of
from fold.detectors.twins import (
    MOST_PROOFS,
    fingerprint,
    is_trivial,
    outlines_by_function,
    proved_equal,
)
from fold.engine.proofs.queries import LocalResult, Queries
from fold.ir.outline import Spot
from fold.ir.program import Function

_FEWEST_METHODS: Final = 2
_NOT_RUN: Final = -1


class _Method(NamedTuple):
    kind: tuple[str, int]  # its type, and what it does on the samples
    function: Function
    spot: Spot


class DuplicateClass(Inspection):
    """Classes have the same methods under other names.

    Each class has at least two methods that do something, and each such method has a partner in
    the other class with the same type and a body that is proved equivalent, as by `equiv`.
    Constructors, destructors and static methods are not compared, so this is a hint for a design
    review. The places are those of each class's first method.

    Not reported: empty and marker classes; classes whose methods only return constants; and
    templates.
    """

    name = "class-dup"
    cwe = 1041

    def results(self, queries: Queries) -> list[LocalResult]:
        body = queries.body
        is_method = any(parameter.role == "this" for parameter in body.parameters)
        if not (body.is_written and is_method) or is_trivial(body):
            return []
        digest = fingerprint(queries)
        return [LocalResult(0, "", numbers=(_NOT_RUN if digest is None else digest,))]

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        outlines = outlines_by_function(survey)
        classes: dict[tuple[str, str], list[_Method]] = defaultdict(list)
        for function, results in self.gathered(survey):
            outline = outlines.get(function.symbol)
            if outline is not None and outline.owner:
                # Unnamed namespaces let one name mean a class per file.
                owner = outline.owner, function.path if function.internal else ""
                kind = outline.signature, results[0].numbers[0]
                classes[owner].append(_Method(kind, function, spot_of(outline)))
        buckets: dict[object, list[list[_Method]]] = defaultdict(list)
        for methods in classes.values():
            if len(methods) >= _FEWEST_METHODS:
                buckets[tuple(sorted(method.kind for method in methods))].append(methods)
        for candidates in buckets.values():
            candidates.sort(key=lambda methods: min(method.spot for method in methods))
            for group in _equal_groups(survey, candidates):
                bodies = tuple(tuple(method.spot for method in it) for it in group)
                first, *others = map(min, bodies)
                names = [spot.function.rpartition("::")[0] for spot in (first, *others)]
                verb = "has" if len(others) == 1 else "have"
                message = (
                    f"{listed(names[1:])} {verb} the same {len(group[0])} methods as "
                    f"`{short(names[0])}`"
                )
                yield Remark(first, message, "", "heuristic", tuple(others), bodies=bodies)


def _equal_groups(survey: Survey, classes: list[list[_Method]]) -> list[list[list[_Method]]]:
    """In a group, each class has its methods in the order of their partners in the first."""
    groups: list[list[list[_Method]]] = []
    for methods in classes:
        for group in groups[: -MOST_PROOFS - 1 : -1]:
            if partners := _partners(survey, group[0], methods):
                group.append(partners)
                break
        else:
            groups.append([sorted(methods, key=lambda method: method.spot)])
    return [group for group in groups if len(group) > 1]


def _partners(survey: Survey, first: list[_Method], second: list[_Method]) -> list[_Method]:
    """Empty unless each method has one."""
    free, partners = sorted(second, key=lambda method: method.spot), []
    for method in first:
        alike = [other for other in free if other.kind == method.kind][:MOST_PROOFS]
        partner = next(
            (it for it in alike if proved_equal(survey, method.function, it.function)), None
        )
        if partner is None:
            return []
        free.remove(partner)
        partners.append(partner)
    return partners
