"""SV-COMP's tasks, each a YAML file with its program and its expected verdicts.

Fold proves nothing safe, so its answer is `false` or `unknown`, and never `true`.
"""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Final, NamedTuple

import msgspec
from msgspec import Struct, field

from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import NOT_RUN, Judged, tabulate
from fold.benchmark.running import in_parallel, lot
from fold.benchmark.tools import scan_whole
from fold.model.errors import FoldError
from fold.model.options import UserModel
from fold.model.progress import Progress
from fold.model.text import decode_text

SAMPLE_SIZE: Final = 25
_SECONDS: Final = 120
# By the competition's rules an allocation never fails, so `unchecked-alloc` is left out.
_DETECTORS: Final = {
    "valid-deref": ("null-deref", "oob", "uaf"),
    "valid-free": ("double-free", "bad-free"),
    "valid-memtrack": ("leak",),
    "valid-memcleanup": ("leak",),
    "no-overflow": ("overflow",),
}
_PARTS: Final = {"valid-memsafety": ("valid-deref", "valid-free", "valid-memtrack")}
_INPUTS: Final = [
    UserModel(f"__VERIFIER_nondet_{kind}", "source")
    for kind in (
        *("bool", "size_t", "unsigned"),
        *(
            sign + size
            for sign in ("", "u")
            for size in ("char", "short", "int", "long", "longlong")
        ),
    )
]
_FOUND, _MISSED, _QUIET, _FALSE_ALARM = (
    "false, found",
    "false, missed",
    "true, quiet",
    "true, alarm",
)
_UNSUPPORTED: Final = "out of scope"


class _Property(Struct):
    property_file: str
    expected_verdict: bool | None = None
    subproperty: str = ""

    @property
    def name(self) -> str:
        return Path(self.property_file.replace("\\", "/")).stem


class _Definition(Struct):
    input_files: str | list[str]
    properties: list[_Property] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)


class _Task(NamedTuple):
    name: str
    folder: Path
    definition: _Definition
    wanted: _Property

    def is_in_scope(self) -> bool:
        is_c = self.definition.options.get("language", "C") == "C"
        return is_c and self.wanted.name in (*_DETECTORS, *_PARTS)


def _tasks(root: Path) -> list[_Task]:
    tasks = []
    for path in sorted(root.rglob("*.yml")):
        try:
            text = decode_text(path.read_bytes())
            if "input_files" not in text:
                continue  # a witness, or the settings of some tool
            definition = msgspec.yaml.decode(text, type=_Definition)
        except ImportError as error:
            raise FoldError("SV-COMP's tasks are YAML; install Fold's `svcomp` extra") from error
        except (OSError, UnicodeError, msgspec.MsgspecError) as error:
            raise FoldError(f"{path} is no task definition: {error}; correct it") from error
        tasks += [
            _Task(path.relative_to(root).as_posix(), path.parent.absolute(), definition, wanted)
            for wanted in definition.properties
            if wanted.expected_verdict is not None
        ]
    return tasks


def _judge(task: _Task) -> Judged:
    wanted, named = task.wanted, task.definition.input_files
    files = [task.folder / name for name in ([named] if isinstance(named, str) else named)]
    flags = ["-x", "c", *["-m32"] * (task.definition.options.get("data_model") == "ILP32")]
    parts = _PARTS.get(wanted.name, (wanted.name,))
    parts = (wanted.subproperty,) if wanted.subproperty in parts else parts
    detectors = [name for part in parts for name in _DETECTORS[part]]
    try:
        report = scan_whole(
            files, flags, detectors=detectors, models=_INPUTS, budget_seconds=_SECONDS
        )
    except FoldError as error:
        return Judged(task.name, wanted.name, [NOT_RUN], str(error))
    if not wanted.expected_verdict:
        return Judged(task.name, wanted.name, [_FOUND if report.findings else _MISSED])
    alarms = "; ".join(f"false alarm at line {found.location.line}" for found in report.findings)
    return Judged(task.name, wanted.name, [_FALSE_ALARM if alarms else _QUIET], alarms)


def run(request: Request, progress: Progress) -> Result:
    """Of each property and verdict, the tasks with the smallest SHA-256 of salt plus name."""
    tasks = _tasks(request.folder())
    tasks.sort(key=lambda task: lot(request.salt, task.name))
    drawn: Counter[object] = Counter()
    jobs = []
    for task in filter(_Task.is_in_scope, tasks):
        kind = task.wanted.name, task.wanted.expected_verdict
        drawn[kind] += 1
        if drawn[kind] <= (request.per_class or SAMPLE_SIZE):
            jobs.append(partial(_judge, task))
    cases = in_parallel("svcomp", jobs, request, progress)
    cases += [Judged(t.name, t.wanted.name, [_UNSUPPORTED]) for t in tasks if not t.is_in_scope()]
    cases.sort(key=lambda case: (case.group, case.case))
    return tabulate("svcomp", (_FOUND, _MISSED, _QUIET, _FALSE_ALARM, NOT_RUN, _UNSUPPORTED), cases)
