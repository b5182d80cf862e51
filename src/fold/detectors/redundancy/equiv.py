from collections import defaultdict
from collections.abc import Iterator

from fold.detectors.base import Inspection, Remark, Survey, listed, short, spot_of
from fold.detectors.redundancy.clone import clones
from fold.detectors.twins import (
    MOST_PROOFS,
    fingerprint,
    is_trivial,
    outlines_by_function,
    proved_equal,
)
from fold.engine.proofs.queries import LocalResult, Queries
from fold.ir import instructions as ir
from fold.ir.outline import Outline, Spot
from fold.ir.program import Function
from fold.ir.samples import behaviour, samples_for

_Member = tuple[Function, Outline]


class Equivalent(Inspection):
    """Functions are written differently, and are proved to do the same.

    Functions of one type are run on sample inputs, and those that agree go to the solver, which
    compares their results and what they write, for any arguments and any aliasing. If they have
    loops, the proof is for inputs on which none runs over 8 iterations, and the message says so.
    Signed overflow is taken to wrap.

        int larger(int a, int b) { return a > b ? a : b; }
        int max_of(int x, int y) { if (x < y) x = y; return x; }

    Not reported: functions that return a constant; clones, and functions of the same shape; one
    that calls the other; methods of different classes; templates; and functions with inline
    assembly, calls out of the project, or anything else that is not modelled exactly.
    """

    name = "equiv"
    cwe = 1041

    def results(self, queries: Queries) -> list[LocalResult]:
        digest = (
            fingerprint(queries)
            if queries.body.is_written and not is_trivial(queries.body)
            else None
        )
        return [] if digest is None else [LocalResult(0, "", numbers=(digest,))]

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        outlines = outlines_by_function(survey)
        buckets: dict[object, list[_Member]] = defaultdict(list)
        for function, results in self.gathered(survey):
            outline = outlines.get(function.symbol)
            if outline is not None:
                key = outline.owner, outline.signature, results[0].numbers
                buckets[key].append((function, outline))
        groups = clones(survey) if "clone" in survey.selected else []
        family = {spot_of(it): n for n, group in enumerate(groups) for it in group.members}
        for members in [bucket for bucket in buckets.values() if len(bucket) > 1]:
            whole = [(survey.program.functions[head.symbol], it) for head, it in members]
            for group, iterations in _equal_groups(survey, _distinct(whole, family)):
                first, *others = sorted(spot_of(outline) for _, outline in group)
                bound = (
                    f"where loops run at most {iterations} turns"
                    if iterations
                    else "for every input"
                )
                verb = "does" if len(others) == 1 else "do"
                twins = listed([other.function for other in others])
                message = f"{twins} {verb} the same as `{short(first.function)}`, {bound}"
                values = (("bound", f"{iterations} turns" if iterations else "none"),)
                bodies = tuple((spot,) for spot in (first, *others))
                yield Remark(
                    first, message, "", "proved", tuple(others), values=values, bodies=bodies
                )


def _distinct(members: list[_Member], family: dict[Spot, int]) -> list[_Member]:
    """One of each way of writing it. Those with the same constants come next to each other."""
    kept: dict[object, _Member] = {}
    for function, outline in members:
        numbers = sorted({it.value for it in function.body.constants if type(it) is ir.Integer})
        shape = family.get(spot_of(outline), tuple(outline.tokens))
        kept.setdefault((tuple(numbers[::-1]), shape), (function, outline))
    return [kept[key] for key in sorted(kept, key=repr)]


def _equal_groups(survey: Survey, members: list[_Member]) -> list[tuple[list[_Member], int]]:
    groups: list[tuple[list[_Member], list[int]]] = []
    for member in members:
        for group, bounds in groups[: -MOST_PROOFS - 1 : -1]:
            proof = _are_candidates(group, member) and proved_equal(survey, group[0][0], member[0])
            if proof:
                group.append(member)
                bounds.append(proof.turns or 0)
                break
        else:
            groups.append(([member], []))
    return [(it, max(bounds)) for it, bounds in groups if bounds and _varies(survey, it[0][0])]


def _are_candidates(group: list[_Member], member: _Member) -> bool:
    def calls(caller: Function, callee: Function) -> bool:
        return ir.FunctionAddress(callee.symbol) in caller.body.constants

    def delegates(function: Function) -> bool:
        steps = function.body.instructions()
        work = [step for step in steps if not isinstance(step, ir.Copy | ir.End)]
        return len(work) == 1 and type(work[0]) is ir.Call

    return not delegates(member[0]) and not any(
        outline.tokens == member[1].tokens
        or delegates(function)
        or calls(function, member[0])
        or calls(member[0], function)
        for function, outline in group
    )


def _varies(survey: Survey, function: Function) -> bool:
    """It is no constant in disguise. Memory may make it vary, where no sample does."""
    body = function.body
    if any(isinstance(it, ir.Load | ir.Store) for it in body.instructions()):
        return True
    runs = {behaviour(survey.program, function.symbol, it) for it in samples_for([body])}
    return len({run.result for run in runs if run}) > 1
