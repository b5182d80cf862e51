"""Whether a project checks its allocations. Only where it does is each exception a finding."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Final, NamedTuple, final

from fold.detectors.security.unchecked_alloc import UncheckedAllocation
from fold.ir import instructions as ir
from fold.ir.program import Function, Program, users_of
from fold.model.finding import Finding, Step
from fold.model.ids import stable_id
from fold.model.text import words
from fold.pipeline.results.groups import Layout
from fold.system.sources import shown_path

FEWEST_FOR_A_HABIT: Final = 10  # unchecked allocations
_CHECKED_PER_SLIP: Final = 2  # where at least two in three are checked, that is the habit
_ALLOCATORS: Final = words("malloc calloc realloc reallocarray strdup strndup aligned_alloc")

_Line = tuple[str, int]


class _Call(NamedTuple):
    """Of a function that returns a pointer."""

    line: _Line
    caller: str
    callee: str  # its symbol, or how the source spells the pointer to it
    is_tested: bool
    is_returned: bool
    is_used: bool
    may_give_up: bool  # the caller also calls something that never returns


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
class _Calls:
    """Those that give a pointer. It reads only the functions that may hold the ones asked for."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._users = users_of(program)
        self._order = {symbol: number for number, symbol in enumerate(program.heads)}
        self._within = cache(lambda it: list(_calls_in(program.functions[it], program)))

    def at(self, steps: list[Step]) -> list[_Call]:
        lines, names = set(map(_line, steps)), {it.function for it in steps}
        symbols = [symbol for symbol, head in self._program.heads.items() if head.name in names]
        return [call for it in symbols for call in self._within(it) if call.line in lines]

    def of(self, callee: str) -> list[_Call]:
        through_pointer = self._program.facts.pointers_called.get(callee, ())
        callers = sorted(
            {*self._users.get(callee, ()), *through_pointer}, key=self._order.__getitem__
        )
        return [call for it in callers for call in self._within(it) if call.callee == callee]


@final
class _Census:
    """The calls of allocators, and of the functions that return what those give."""

    def __init__(self, program: Program, origins: list[Step]) -> None:
        by_callee = _Calls(program)
        allocators = set(_ALLOCATORS).union(it.callee for it in by_callee.at(origins))
        safe: set[str] = set()  # wrappers that give up, as `xmalloc` does
        self._takers: dict[_Line, _Call] = {}  # the calls that would need the test
        self._tests: Counter[str] = Counter()
        self.checked: set[_Line] = set()
        # A test of what is built far above an allocator looks for other failures too.
        depths = dict.fromkeys(allocators, 0)
        pending = sorted(allocators)
        for allocator in pending:
            for call in by_callee.of(allocator):
                is_safe = allocator in safe or (call.is_tested and call.may_give_up)
                if (call.is_tested or is_safe) and depths[allocator] <= 1:
                    self.checked.add(call.line)
                    self._tests[allocator] += 1
                if not call.is_returned or (call.is_used and not call.is_tested):
                    self._takers[call.line] = call
                if call.is_returned and call.caller not in depths:
                    depths[call.caller] = depths[allocator] + 1
                    pending.append(call.caller)
                    safe.update([call.caller] * is_safe)

    def taken_at(self, finding: Finding) -> _Line:
        """The call that lacks its test: the innermost that does not just return the block."""
        way = list(map(_line, _way_to_allocation(finding)))
        return next((it for it in reversed(way) if it in self._takers), way[0])

    def caller_at(self, line: _Line) -> str:
        return self._takers[line].caller if line in self._takers else ""

    def tests_of_callees(self, lines: set[_Line]) -> int:
        callees = {self._takers[it].callee for it in lines if it in self._takers}
        return sum(self._tests[it] for it in callees)


def _calls_in(function: Function, program: Program) -> Iterator[_Call]:
    """Regardless of paths, so a test anywhere in the function counts."""
    body, path = function.body, shown_path(function.path)
    flows: dict[object, list[object]] = defaultdict(list)
    calls: list[ir.Call] = []
    tested: set[object] = set()
    returned: set[object] = set()
    used: set[object] = set()
    may_give_up = False
    for step in (it for block in body.blocks for it in block.operations()):
        if isinstance(step, ir.Copy | ir.Convert):
            flows[step.source].append(step.dest)
        elif isinstance(step, ir.Store):
            flows[step.value].append(_cell(step))
            used.add(step.address)
        elif isinstance(step, ir.Load):
            flows[_cell(step)].append(step.dest)
            used.add(step.address)
        elif isinstance(step, ir.Offset):
            used.add(step.base)
        elif isinstance(step, ir.Compare):
            if type(body.constant_of(min(step.left, step.right))) is ir.Null:
                tested.add(max(step.left, step.right))
        elif isinstance(step, ir.Return):
            returned.update(step.values)
        elif isinstance(step, ir.Call):
            calls += [step] * (step.type[:1] == "p")
            used.update(step.arguments)
            declared = program.declarations.get(body.function_named(step.callee))
            may_give_up |= declared is not None and declared.no_return
    for call in calls:
        holders: list[object] = [call.dest]
        for holder in holders:
            holders += [it for it in dict.fromkeys(flows.get(holder, ())) if it not in holders]
        if callee := body.function_named(call.callee) or body.name_of(call.callee):
            is_tested, is_returned, is_used = (
                not it.isdisjoint(holders) for it in (tested, returned, used)
            )
            line = path, function.place_of(call.at)[0]
            yield _Call(line, function.symbol, callee, is_tested, is_returned, is_used, may_give_up)


def _cell(access: ir.Load | ir.Store) -> object:
    return access.field or (access.address, access.offset)
