"""Replays what the fuzzer has found, and keeps one witness for each fault of the library."""

import os
from collections import Counter
from pathlib import Path
from typing import Final, NamedTuple, final

from msgspec import Struct

from fold.confirm.crashes import NULL, WILD, Frame
from fold.confirm.documents import absolute
from fold.confirm.project import plain_symbol
from fold.hunt.campaign import Campaign, Found
from fold.hunt.entries import Entry
from fold.hunt.faults import (
    ABORT,
    Blame,
    Fault,
    bare,
    blame_harness,
    blame_program,
    faults_in,
    is_fairly_starved,
    is_near_harness,
    line_in,
    own_frames,
)
from fold.hunt.library import Library
from fold.hunt.program import Program
from fold.model.finding import CompileUnit
from fold.system.sources import read_bytes, shown_path

Key = tuple[str, str, int, str]

_MOST_REPLAYS: Final = 40  # for one batch
_LARGEST_HELPER: Final = 40  # operations
_MOST_TRIES: Final = 3  # for one fault
_NEUTRAL: Final = (b"A" * 32, b"1 2\n" * 8)
_OF_MISSING_SET_UP: Final = (
    NULL,
    WILD,
    ABORT,
    "leak",
    "division by zero",
    "heap-use-after-free",
    "double-free",
)


class Misuse(Struct):
    """A crash that a harness has caused, and that is no finding."""

    entry: str
    kind: str
    place: str
    reason: str
    avoided: str = ""  # the call that harnesses do without, in later hunts too


class Witness(NamedTuple):
    fault: Fault
    frames: list[Frame]  # in the project, the innermost first
    entry: Entry
    data: bytes
    unit: CompileUnit  # of the harness, as it was then
    source: bytes


@final
class Triage:
    def __init__(self, library: Library, program: Program) -> None:
        self.witnesses: dict[Key, Witness] = {}
        self.misuses: dict[Key, Misuse] = {}
        self._library = library
        self._program = program
        report = library.project.report
        sure = [it.location for it in report.findings if not it.evidence.suppressed_by]
        self._predicted = {(absolute(report, it.path), it.line) for it in sure}
        self._doubted = {
            (absolute(report, it.location.path), it.location.line) for it in report.findings
        }
        self._judged: set[str] = set()
        self._replayed: dict[tuple[str, bytes], list[Fault]] = {}
        self._failures: Counter[str] = Counter()
        heads, callers = library.project.program.heads, library.project.callers
        self._scanned = {it.path for it in heads.values()}
        self._helpers = {
            it.name
            for symbol, it in heads.items()
            if it.stored and it.stored.operations <= _LARGEST_HELPER and callers[symbol][1:]
        }

    @property
    def unrepeatable(self) -> int:
        return len(self._failures)

    def forget_names(self) -> None:
        """They are made of addresses, which a new link moves."""
        self._judged.clear()
        self._replayed.clear()

    def is_own(self, path: str) -> bool:
        is_inside = Path(path).is_relative_to(self._library.root) and not self._is_ours(path)
        return is_inside or path in self._scanned

    def _is_ours(self, path: str) -> bool:
        return os.path.dirname(path) == str(self._program.harness_folder)

    def judge(self, campaign: Campaign, batch: list[Found]) -> None:
        fresh = [it for it in batch if it.name not in self._judged][:_MOST_REPLAYS]
        self._judged.update(it.name for it in fresh)
        for found in fresh:
            faults = self._faults_on(campaign, found.data)
            if not faults and found.name.startswith("crash"):
                # It may have followed from an earlier run's damage. Another input may show it.
                self._failures[found.name] += 1
                self._judged -= {found.name} if self._failures[found.name] < _MOST_TRIES else set()
            for fault in faults:
                self._note(campaign, found, fault)

    def _faults_on(self, campaign: Campaign, data: bytes) -> list[Fault]:
        key = campaign.entry.name, data
        if key not in self._replayed:
            self._replayed[key] = faults_in(campaign.replay(data), data)
        return self._replayed[key]

    def _note(self, campaign: Campaign, found: Found, fault: Fault) -> None:
        key, entry = self._key(fault), campaign.entry
        if key in self.witnesses or (key in self.misuses and not self._may_be_real(key, entry)):
            return
        frames = own_frames(fault, self.is_own)
        if fault.starved is not None and not self._counts_when_starved(fault, entry):
            return
        if blame := self._blame(campaign, found, fault):
            place = f"{shown_path(frames[0].path)}:{frames[0].line}" if frames else ""
            self.misuses[key] = Misuse(entry.name, fault.kind, place, blame.reason)
            cause = entry.harness.causes.get(blame.line) if entry.harness else None
            if cause and cause != plain_symbol(entry.symbol) and fault.starved is None:
                self._program.banned.add(cause)
                self.misuses[key].avoided = cause
        elif frames:
            self.misuses.pop(key, None)
            data = found.data if fault.severity == "note" else campaign.shrink(found)
            same = self._same_on(campaign, data, key) if data != found.data else None
            fault, data = (same, data) if same else (fault, found.data)
            unit = self._program.unit_of(entry)
            self.witnesses[key] = Witness(
                fault, own_frames(fault, self.is_own), entry, data, unit, read_bytes(unit.path)
            )

    def _counts_when_starved(self, fault: Fault, entry: Entry) -> bool:
        """Whether a project means to check its allocations is for the scan to say."""
        frames = own_frames(fault, self.is_own)
        is_wanted = fault.detector != "unchecked-alloc" or any(
            (it.path, it.line) in self._doubted for it in frames[:1]
        )
        return is_wanted and is_fairly_starved(fault, self._program.unit_of(entry).path)

    def _may_be_real(self, key: Key, entry: Entry) -> bool:
        return self.misuses[key].entry != entry.name

    def _key(self, fault: Fault) -> Key:
        """Where the cause lies with a caller, that caller tells one fault from another."""
        frames = own_frames(fault, self.is_own)
        if not frames:
            return fault.detector, "", 0, fault.kind
        if fault.severity == "note":  # a habit of the file, more than a slip in one line
            return fault.detector, frames[0].path, 0, fault.kind
        helpers = () if fault.detector == "leak" else self._helpers  # `own_frames` has cut those
        culprit = next((it for frame in frames if (it := bare(frame.function)) not in helpers), "")
        return fault.detector, frames[0].path, frames[0].line, culprit

    def _same_on(self, campaign: Campaign, data: bytes, key: Key) -> Fault | None:
        return next((it for it in self._faults_on(campaign, data) if self._key(it) == key), None)

    def _are_bad(self, campaign: Campaign, choices: bytes, line: int) -> bool:
        """Whether the options alone make it crash, as flags may that are not meant for callers."""

        def crashes(data: bytes) -> bool:
            faults = self._faults_on(campaign, data)
            fatal = [it for it in faults if it.detector != "leak" and not it.severity]
            return any(
                line_in(it.stack, path) in range(1, line + 1) and it.kind != ABORT for it in fatal
            )

        path = self._program.unit_of(campaign.entry).path
        usual = _NEUTRAL[0] + bytes(len(choices))
        return all(crashes(it + choices) for it in _NEUTRAL) and not crashes(usual)

    def _needs_numbers(self, campaign: Campaign, found: Found, key: Key) -> bool:
        """Whether the fault goes once all free numbers are the usual ones."""
        data, start = bytearray(found.data), len(found.data) - campaign.choices
        for at in campaign.entry.harness.numbers if campaign.entry.harness else ():
            data[start + at : start + at + 2] = bytes(2)
        return data != found.data and not self._same_on(campaign, bytes(data), key)

    def _is_too_wide(self, campaign: Campaign, data: bytes, choices: bytes, fault: Fault) -> bool:
        """Only for arithmetic. A bad access is a fault at any length."""
        width = campaign.entry.harness.width if campaign.entry.harness else 0
        is_arithmetic = fault.detector == "overflow" or "shift" in fault.kind
        is_wider = is_arithmetic and 0 < width < len(data) - len(choices)
        return is_wider and not self._same_on(campaign, data[:width] + choices, self._key(fault))

    def _leaking_lines(self, campaign: Campaign, data: bytes) -> set[int]:
        path, faults = self._program.unit_of(campaign.entry).path, self._faults_on(campaign, data)
        return {line_in(it.stack, path) for it in faults if it.detector == "leak"}

    def _blame(self, campaign: Campaign, found: Found, fault: Fault) -> Blame | None:
        """The project's own fuzz targets are taken to be right."""
        entry, key = campaign.entry, self._key(fault)
        if entry.harness is None:
            return None
        path, causes = self._program.unit_of(entry).path, entry.harness.causes
        if entry.main:
            blame = blame_program(fault, self.is_own, self._library.is_shipped)
        else:
            blame = blame_harness(fault, path, self.is_own, causes, entry.harness.work)
        is_underrun = fault.detector == "oob" and "bytes before" in fault.report
        may_lack_set_up = is_underrun or fault.kind in _OF_MISSING_SET_UP
        choices = found.data[len(found.data) - entry.harness.choices :]
        if not blame and self._is_too_wide(campaign, found.data, choices, fault):
            return Blame("the data is one number, and wider than the project ever passes")
        if blame or fault.starved or fault.severity == "note":
            return blame
        line = line_in(fault.stack, path)
        # A tool has to cope with any option, if not with one that lacks its value.
        is_tool = entry.main is not None and self._library.is_shipped(entry.path)
        may_mind = fault.detector == "null-deref" if is_tool else fault.detector != "leak"
        if any(choices) and may_mind and self._are_bad(campaign, choices, line):
            return Blame("with these options it crashes whatever the input is")
        if is_near_harness(fault, path, self.is_own) and self._needs_numbers(campaign, found, key):
            return Blame("the harness has guessed a number that the call relies on")
        if entry.main or not may_lack_set_up or key[1:3] in self._predicted:
            return None
        if fault.detector == "leak":
            is_always = all(line in self._leaking_lines(campaign, it + choices) for it in _NEUTRAL)
            reason = "the call loses a block whatever the input is, so some release is missing"
            return Blame(reason) if is_always else None
        if all(self._same_on(campaign, data + choices, key) for data in _NEUTRAL):
            return Blame("it happens whatever the input is, so some set-up is missing", line)
        return None
