"""Runs Fold and its peers on some files, and reads what they report into one shape."""

import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, NamedTuple

from fold.model.errors import FoldError
from fold.model.finding import OUT_OF_TIME, Finding, Report
from fold.model.options import ScanOptions
from fold.pipeline.scan import Scan

FOLD: Final = "fold"
_PEER_SECONDS: Final = 600
_DIAGNOSTIC: Final = re.compile(r"^(.+?):(\d+):\d+: (warning|note|error|portability): (.*)$", re.M)
# The first pattern that a peer's message matches gives its class, in Fold's names.
_CLASSES: Final = (
    ("double-free", r"free released|[dD]ouble-?[fF]ree|double-'|deallocDealloc|delete released"),
    (
        "uaf",
        r"after it is freed|use-after-free|deallocuse|deallocret|StackAddressEscape|[dD]angling",
    ),
    ("leak", r"[lL]eak|never closed"),
    (
        "bad-free",
        r"[Mm]ismatch|not memory allocated|alloca\(\)|free-(?:of-)?non-?heap|autovarInvalidDe",
    ),
    ("taint-sink", r"GenericTaint|wrongPrintfScanf"),
    ("div-by-zero", r"DivideZero|TaintedDiv|zerodiv|div-by-zero"),
    ("uninit", r"[uU]ninit|garbage|undefined"),
    ("null-deref", r"[nN]ull"),
    (
        "oob",
        r"ArrayBound|OutOfBounds|out-of-bounds|array-bounds|stringop-|format-overflow|negativeIndex",
    ),
    ("overflow", r"integerOverflow|Woverflow"),
)
_CLANG_CHECKERS: Final = "alpha.security.ArrayBoundV2,alpha.unix.cstring.OutOfBounds,optin.taint"


class Alarm(NamedTuple):
    detector: str
    places: list[tuple[str, int]]  # the fault and its trace, with absolute paths
    functions: frozenset[str] = frozenset()  # where the tool says


Tool = Callable[[list[Path], list[str]], list[Alarm]]


def scan_some(paths: list[Path], flags: list[str], **options: Any) -> Report:
    """In one process and without the cache. Units may fail."""
    given: dict[str, Any] = {"processes": 1, "no_cache": True} | options
    settings = ScanOptions(paths=list(map(str, paths)), compiler_flags=flags, **given)
    return Scan(settings, None, None).run()


def scan_whole(paths: list[Path], flags: list[str], **options: Any) -> Report:
    """A scan that passed over code must not count as one that found nothing in it."""
    report = scan_some(paths, flags, **options)
    for gap in (*report.coverage.failed, *report.coverage.degraded):
        raise FoldError(f"{gap.path} was not analysed in full: {gap.reason}")
    if report.coverage.out_of_time:
        raise FoldError(OUT_OF_TIME)
    return report


def run_fold(files: list[Path], flags: list[str], scopes: tuple[str, ...] = ()) -> list[Alarm]:
    """A unit that failed is an error: its findings would otherwise look fixed."""
    report = scan_some(files, flags, scope=list(scopes))
    for gap in report.coverage.failed:
        raise FoldError(f"{gap.path} was not analysed: {gap.reason}")
    return [alarm_of(finding) for finding in report.findings]


def alarm_of(finding: Finding) -> Alarm:
    places = [(os.path.abspath(step.path), step.line) for step in finding.trace]
    return Alarm(finding.detector, places, frozenset(step.function for step in finding.trace))


def flags_for(peer: str, flags: list[str]) -> list[str]:
    """cppcheck takes only macros and include folders."""
    if peer != "cppcheck":
        return flags
    joined = [a + b if a in ("-I", "-D") else a for a, b in itertools.pairwise([*flags, ""])]
    return [flag for flag in joined if flag.startswith(("-I", "-D"))]


def _peer(name: str, command: list[str]) -> Tool:
    def run(files: list[Path], flags: list[str]) -> list[Alarm]:
        if name == "cppcheck":
            runs = [[*command, *flags_for(name, flags), *map(str, files)]]
        else:
            runs = [[*command, *flags, str(file)] for file in files]
        output = "".join(
            subprocess.run(
                words, capture_output=True, text=True, errors="replace", timeout=_PEER_SECONDS
            ).stderr
            for words in runs
        )
        return _read_diagnostics(output)

    return run


def _read_diagnostics(output: str) -> list[Alarm]:
    alarms: list[Alarm] = []
    for path, line, level, message in _DIAGNOSTIC.findall(output):
        place = os.path.abspath(path), int(line)
        if level != "note":
            kind = next((name for name, pattern in _CLASSES if re.search(pattern, message)), "")
            alarms.append(Alarm(kind, [place]))
        elif alarms:
            alarms[-1].places.append(place)
    return alarms


def peer_commands() -> dict[str, list[str]]:
    clang = shutil.which("clang-19") or shutil.which("clang")
    analyze = [clang or "", "--analyze", "-o", os.devnull, "--analyzer-output", "text"]
    template = "--template={file}:{line}:{column}: warning: {message} [{id}]"
    notes = "--template-location={file}:{line}:{column}: note: {info}"
    commands = {
        "clang": analyze,
        "clang+alpha": [*analyze, "-Xclang", f"-analyzer-checker={_CLANG_CHECKERS}"],
        "gcc": [shutil.which("gcc") or "", "-fanalyzer", "-O2", "-c", "-o", os.devnull],
        "cppcheck": [
            shutil.which("cppcheck") or "",
            "-q",
            "--enable=warning,portability",
            template,
            notes,
        ],
    }
    return {name: command for name, command in commands.items() if command[0]}


def installed_peers() -> dict[str, Tool]:
    return {name: _peer(name, command) for name, command in peer_commands().items()}


def tool_named(name: str) -> Tool:
    return run_fold if name == FOLD else installed_peers()[name]
