"""Whether a project checks its allocations. Only where it does is each exception a finding."""

import os
from collections import Counter, defaultdict
from functools import cache
from typing import Final, final

from fold.detectors.security.unchecked_alloc import UncheckedAllocation
from fold.ir.facts import PointerCall
from fold.ir.program import Program
from fold.model.finding import Finding, Step
from fold.model.ids import stable_id
from fold.model.text import words
from fold.pipeline.results.groups import Layout
from fold.system.sources import shown_path

FEWEST_FOR_A_HABIT: Final = 10  # unchecked allocations
_CHECKED_PER_SLIP: Final = 2  # where at least two in three are checked, that is the habit
_ALLOCATORS: Final = words("malloc calloc realloc reallocarray strdup strndup aligned_alloc")

_Line = tuple[str, int]


def judge_allocations(
    findings: list[Finding], program: Program, layout: Layout, may_lower: bool
) -> None:
    """Groups the unchecked allocations that one fix, or one decision, would settle.

    Tests and examples have habits of their own, and so may a folder.
    """
    unchecked = [
        it
        for it in findings
        if it.detector == UncheckedAllocation.name and not it.evidence.suppressed_by
    ]
    if len(unchecked) < 2:
        return
    census = _Census(program, [_way_to_allocation(it)[-1] for it in unchecked])

    def side_of(path: str) -> str:
        return "the tests and examples do" if layout.is_auxiliary(path) else "this project does"

    def folder_of(path: str) -> str:
        return f"the code in `{os.path.dirname(path) or '.'}` does"

    for part_of in (side_of, folder_of) if may_lower else ():
        parts: dict[str, list[Finding]] = defaultdict(list)
        for finding in unchecked:
            parts[part_of(census.taken_at(finding)[0])].append(finding)
        checked = Counter(part_of(path) for path, _ in census.checked)
        unchecked = []
        for code, part in parts.items():
            slips = len({census.taken_at(it) for it in part})
            if slips >= FEWEST_FOR_A_HABIT and checked[code] < _CHECKED_PER_SLIP * slips:
                _note_habit(part, code, f"{slips} unchecked, {checked[code]} checked")
            else:
                unchecked += part
    for side in set(map(side_of, (census.taken_at(it)[0] for it in unchecked))):
        own = [it for it in unchecked if side_of(census.taken_at(it)[0]) == side]
        _group_by_function(own, census)
        _group_by_wrapper(own, census)


def _note_habit(findings: list[Finding], code: str, counts: str) -> None:
    for finding in findings:
        finding.severity, finding.evidence.group = "note", stable_id(code)
        finding.message = f"{code} not check allocations by habit ({counts}): {finding.message}"


def _group_by_function(findings: list[Finding], census: "_Census") -> None:
    """A function that checks none of several allocations gets one patch."""
    callers = [census.caller_at(census.taken_at(it)) for it in findings]
    counts = Counter(callers)
    for finding, caller in zip(findings, callers, strict=True):
        if caller and counts[caller] > 1:
            finding.evidence.group = stable_id(UncheckedAllocation.name, caller)


def _group_by_wrapper(findings: list[Finding], census: "_Census") -> None:
    """If its callers do not expect null, the fix belongs in the wrapper."""
    by_origin: dict[_Line, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_origin[_line(_way_to_allocation(finding)[-1])].append(finding)
    for origin, group in by_origin.items():
        sites = {census.taken_at(it) for it in group}
        is_expected = census.tests_of_callees(sites) >= _CHECKED_PER_SLIP * len(sites)
        for finding in group if group[1:] else ():
            if not is_expected and len(sites) > 1:
                finding.evidence.group = stable_id(*origin)
            elif finding.evidence.group is None:
                finding.evidence.group = stable_id(*census.taken_at(finding))


def _line(step: Step) -> _Line:
    return step.path, step.line


def _way_to_allocation(finding: Finding) -> list[Step]:
    """The calls that lead to it, and then the allocation."""
    way: list[Step] = []
    for step in finding.trace:
        way += [step] * (step.kind != "branch")
        if step.kind == "origin":
            break
    return way


@final
class _Census:
    """The calls of allocators, and of the functions that return what those give."""

    def __init__(self, program: Program, origins: list[Step]) -> None:
        by_callee, shown = program.facts.pointer_calls, cache(shown_path)

        def line_of(call: PointerCall) -> _Line:
            head = program.heads[call.caller]
            return shown(head.path), head.place_of(call.at)[0]

        lines, names = set(map(_line, origins)), {it.function for it in origins}
        makers = {symbol for symbol, head in program.heads.items() if head.name in names}
        allocators = set(_ALLOCATORS).union(
            callee
            for callee, calls in by_callee.items()
            if any(it.caller in makers and line_of(it) in lines for it in calls)
        )
        safe: set[str] = set()  # wrappers that give up, as `xmalloc` does
        self._takers: dict[_Line, tuple[str, str]] = {}  # caller and callee, where a test is due
        self._tests: Counter[str] = Counter()
        self.checked: set[_Line] = set()
        # A test of what is built far above an allocator looks for other failures too.
        depths = dict.fromkeys(allocators, 0)
        pending = sorted(allocators)
        for allocator in pending:
            for call in by_callee.get(allocator, ()):
                is_safe = allocator in safe or (call.is_tested and call.may_give_up)
                if (call.is_tested or is_safe) and depths[allocator] <= 1:
                    self.checked.add(line_of(call))
                    self._tests[allocator] += 1
                if not call.is_returned or (call.is_used and not call.is_tested):
                    self._takers[line_of(call)] = call.caller, allocator
                if call.is_returned and call.caller not in depths:
                    depths[call.caller] = depths[allocator] + 1
                    pending.append(call.caller)
                    safe.update([call.caller] * is_safe)

    def taken_at(self, finding: Finding) -> _Line:
        """The call that lacks its test: the innermost that does not just return the block."""
        way = list(map(_line, _way_to_allocation(finding)))
        return next((it for it in reversed(way) if it in self._takers), way[0])

    def caller_at(self, line: _Line) -> str:
        return self._takers[line][0] if line in self._takers else ""

    def tests_of_callees(self, lines: set[_Line]) -> int:
        callees = {self._takers[it][1] for it in lines if it in self._takers}
        return sum(self._tests[it] for it in callees)
