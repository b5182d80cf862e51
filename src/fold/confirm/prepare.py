"""Makes the task of a source finding, with its harness and first seed."""

import re
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Final, final

from fold.confirm.documents import absolute, write_unless_edited
from fold.confirm.harness import Harness, file_name
from fold.confirm.model import Artifact, FindingConfirmationTask, Place, Target, Unsupported
from fold.confirm.passing import is_examined_by_callers
from fold.confirm.predicates import NO_PREDICATE, Predicate, predicate_of
from fold.confirm.probe import (
    AS_SCANNED,
    Depth,
    OutOfTime,
    Probe,
    admits_bad_bytes,
    is_at_return,
    rests_on_caller,
)
from fold.confirm.project import Project
from fold.confirm.seeds import INJECTIONS, dictionary, first_seeds
from fold.confirm.values import Trust
from fold.engine import events
from fold.frontends.clang.parsing import syntax_tree
from fold.frontends.clang.signatures import Declarations
from fold.ir.program import Function
from fold.model.finding import CompileUnit, Finding, Report
from fold.system.sources import Sources
from fold.system.writing import make_folder

MOST_ENTRIES: Final = 4  # that are tried when the harness has to start further out

_THROUGH_CALLERS: Final = Depth(iterations=0, calls=6)
_SECONDS_FOR_CALLERS: Final = 20  # after which the fuzzer has to do without a model
_STATEMENT_END: Final = re.compile(r"[;{}:]\s*(?://.*|/\*.*)?$|\*/\s*$|^\s*(?:#|//|$)|\belse\s*$")
_OWN_LINE: Final = re.compile(r"\s*(?:\}\s*)?(?:else\s+)?(?:if|for|while)\b.*\)\s*(?://.*)?$")
_LONGEST_STATEMENT: Final = 6  # lines to either side


def bare_task(report: Report, finding: Finding) -> FindingConfirmationTask:
    place = finding.location
    target = Target(absolute(report, place.path), place.function, place.line, place.address)
    target.first_line, target.last_line = statement_around(target.path, place.line)
    binary = finding.evidence.binary
    return FindingConfirmationTask(
        finding.id,
        finding.backend,
        finding.lane,
        target,
        finding.detector,
        finding.message,
        "angr" if binary else "libfuzzer",
        artifacts=[Artifact("binary", absolute(report, binary.path))] if binary else [],
    )


def statement_around(path: str, line: int) -> tuple[int, int]:
    """Compilers differ on which line of a statement they blame."""
    sources = Sources()

    def ends(number: int) -> bool:
        text = sources.line(path, number)
        is_head = _OWN_LINE.match(text) and text.count("(") == text.count(")")
        return bool(is_head or _STATEMENT_END.search(text))

    first = last = line
    while first > max(line - _LONGEST_STATEMENT, 1) and not ends(first - 1):
        first -= 1
    while 0 < last < line + _LONGEST_STATEMENT and not ends(last):
        last += 1
    return first, last


@final
class Preparer:
    """Keeps the last unit's syntax tree open, as the next finding is often in the same one."""

    def __init__(self, project: Project, folder: Path) -> None:
        self._project = project
        self._folder = folder
        self._open = ExitStack()
        self._parsed: tuple[CompileUnit, Declarations] | None = None

    def _declarations(self, unit: CompileUnit) -> Declarations:
        if self._parsed is None or self._parsed[0] != unit:
            self._parsed = None
            self._open.close()
            self._parsed = unit, Declarations(unit, self._open.enter_context(syntax_tree(unit)))
        return self._parsed[1]

    def describe(self, finding: Finding) -> FindingConfirmationTask:
        """The task without a harness."""
        task = bare_task(self._project.report, finding)
        root = self._project.roots_of(finding)[0]
        with Probe(self._project, finding, root.symbol, AS_SCANNED) as probe:
            arrival = probe.reported or probe.feasible()[0]
            _record(task, root, predicate_of(probe, arrival) if arrival else NO_PREDICATE)
        return task

    def prepare(self, finding: Finding) -> FindingConfirmationTask:
        project = self._project
        task = bare_task(project.report, finding)
        entry = project.roots_of(finding)[0]
        with Probe(project, finding, entry.symbol, AS_SCANNED) as probe:
            arrival = probe.reported or probe.feasible()[0]
            predicate = predicate_of(probe, arrival) if arrival else NO_PREDICATE
            observation = arrival.observation if arrival else None
            needs_caller = arrival is not None and rests_on_caller(arrival)
            is_data = needs_caller and admits_bad_bytes(arrival)
        is_passed_on = is_data and not is_examined_by_callers(project, entry.symbol)
        needs_caller &= not is_passed_on
        is_vouched = observation is not None and observation.ground != "latent"
        is_owned = project.destroyer_in(finding) is not None
        # That an owning member holds a block is no bad value, but its state between any two calls.
        needs_caller &= not is_owned or entry.internal
        is_late_test = is_vouched and finding.evidence.ground == "contradiction"
        at_return = is_vouched and finding.detector == "uaf" and is_at_return(arrival)
        event = arrival.event if arrival else None
        sink = event.detail if event and event.kind == events.SINK else ""
        jump = self._jump_at(finding, entry) if finding.detector == "leak" else ""
        is_lambda = "(lambda)" in entry.name
        if (needs_caller or is_lambda) and project.outermost_callers(entry.symbol):
            entry, predicate, needs_caller = self._further_out(finding, entry)
            is_late_test = at_return = False
        _record(task, entry, predicate)
        if needs_caller and not is_vouched:
            task.obstacle = (
                f"only a caller of `{entry.name}` could supply the bad value, and none is in sight"
            )
            return task
        unit = project.units[project.program.units[entry.symbol][0]]
        declarations = self._declarations(unit)
        is_overrun = is_vouched and finding.detector == "oob"
        is_outermost = not project.callers[entry.symbol]
        trust = Trust(
            is_vouched, is_overrun and is_late_test, is_overrun and is_outermost, is_overrun
        )
        harness = Harness(project, finding, entry, unit, declarations, predicate, trust)
        try:
            text = harness.write(task.target, sink or _sink_in(finding), at_return, jump)
        except Unsupported as problem:
            task.obstacle = str(problem)
            return task
        task.harness = plan = harness.plan
        plan.is_at_return, plan.trusts_buffer_starts = at_return, is_vouched
        plan.assumptions += [f"callers pass any bytes on to `{entry.name}`"] * is_passed_on
        plan.allocation = [] if is_owned else _allocation(project.report, finding)
        self._write(task, "harness", file_name(declarations), text.encode(errors="surrogateescape"))
        self._write(task, "seed", "seed.bin", first_seeds(task)[0])
        words = [*INJECTIONS * (finding.detector == "taint-sink"), *harness.literals]
        self._write(task, "dictionary", "words.dict", dictionary(words))
        return task

    def _jump_at(self, finding: Finding, entry: Function) -> str:
        """The function that is called on the finding's line, and leaves the entry by `longjmp`."""
        place, jumps = finding.location, self._project.program.facts.jumps
        home = self._project.functions_at(place.path, place.line, place.function)[0]
        calls = home.body.direct_calls()
        here = (callee for call, callee in calls if home.place_of(call.at)[0] == place.line)
        has_handler = any("setjmp" in it for it in self._project.reachable([entry.symbol]))
        return "" if has_handler else next((it for it in here if it in jumps), "")

    def _further_out(self, finding: Finding, root: Function) -> tuple[Function, Predicate, bool]:
        """The callers in sight decide what the function is passed, so the harness starts at one."""
        project = self._project
        found = []
        depth = _THROUGH_CALLERS._replace(until=time.monotonic() + _SECONDS_FOR_CALLERS)
        for caller in project.outermost_callers(root.symbol)[:MOST_ENTRIES]:
            try:
                with Probe(project, finding, caller, depth) as probe:
                    arrival = probe.feasible()[0]
                    if arrival is not None:
                        return probe.entry, predicate_of(probe, arrival), rests_on_caller(arrival)
                    found.append((not probe.blind_spot(), probe.entry))
            except OutOfTime:
                found.append((False, project.program.functions[caller]))
        return min(found, key=lambda entry: entry[0])[1], NO_PREDICATE, False

    def _write(self, task: FindingConfirmationTask, kind: str, name: str, data: bytes) -> None:
        write_unless_edited(make_folder(self._folder / task.finding_id) / name, data)
        task.artifacts.append(Artifact(kind, f"{task.finding_id}/{name}"))


def _record(task: FindingConfirmationTask, entry: Function, predicate: Predicate) -> None:
    task.target.entry = entry.name
    task.path_predicate, task.controlled_values = predicate.text, predicate.values
    task.input_channel = predicate.channel


def _sink_in(finding: Finding) -> str:
    """For a finding that the engine no longer makes."""
    if finding.detector != "taint-sink":
        return ""
    named = [kind for kind in ("format", "path", "sql") if kind in finding.message.lower()]
    return next(iter(named), "command")


def _allocation(report: Report, finding: Finding) -> list[Place]:
    """The calls from the entry down to the allocation of a lost block, the innermost first."""
    chain: list[Place] = []
    for step in finding.trace if finding.detector == "leak" else ():
        if step.kind == "origin":
            return [Place(absolute(report, step.path), step.line), *chain[::-1]]
        chain = [*chain, Place(absolute(report, step.path), step.line)] * (step.kind == "call")
    return []
