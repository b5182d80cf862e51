"""Findings in compiled programs. A driver proposes inputs, and a traced native run judges them."""

import json
import os
import platform
import re
import shlex
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any, Final, final

from fold.confirm import crashes
from fold.confirm.ledger import Confirmed, Ledger
from fold.confirm.model import (
    Adapter,
    FindingConfirmationResult,
    FindingConfirmationTask,
    State,
    Unsupported,
)
from fold.confirm.sandbox import Sandbox, script_start

DRIVERS: Final = Path(__file__).with_name("drivers")
# Without a sanitizer in it, a program shows only the faults that stop it.
EXPECTED: Final = {
    "div-by-zero": "division by zero",
    "null-deref": crashes.NULL,
    "oob": crashes.WILD,
    "double-free": "double-free",
    "taint-sink": "injection",
}

_START_UP_SECONDS: Final = 60
_REPLAY_SECONDS: Final = 10
_X86_64: Final = 62
_SINK_ARGUMENTS: Final = {  # where it is not the first
    **dict.fromkeys(("fprintf", "vfprintf", "sprintf", "vsprintf", "syslog", "__printf_chk"), 1),
    **dict.fromkeys(("openat", "sqlite3_exec", "sqlite3_prepare_v2", "mysql_query", "PQexec"), 1),
    **dict.fromkeys(("snprintf", "vsnprintf", "__fprintf_chk"), 2),
    **dict.fromkeys(("execl", "execlp", "__sprintf_chk"), 3),
}


def interpreter(module: str) -> str:
    return os.environ.get(f"FOLD_{module.upper()}_PYTHON") or sys.executable


def check_importable(module: str, packages: str) -> None:
    """The tools pin their own Z3, so each may live in an environment of its own."""
    test = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
    python = shutil.which(interpreter(module))
    if python is None or subprocess.run([python, "-I", "-c", test], capture_output=True).returncode:
        raise Unsupported(
            f"{module} is not installed; `pip install {packages}` in a new virtual environment, "
            f"and set FOLD_{module.upper()}_PYTHON to its python"
        )


def obstacle_to_running(path: str, hazard: str) -> str:
    if hazard not in EXPECTED:
        return f"a compiled program does not stop at `{hazard}`; confirm it in the source"
    try:
        with open(path, "rb") as file:
            header = file.read(20).ljust(20)
    except OSError as error:
        return f"cannot read {path}: {error.strerror}"
    is_native = header.startswith(b"\x7fELF") and struct.unpack_from("<H", header, 18)[0] == _X86_64
    if not is_native or (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "only x86-64 ELF programs can be run, on Linux"
    return ""


@final
class BinaryTrial:
    def __init__(
        self,
        task: FindingConfirmationTask,
        adapter: Adapter,
        folder: Path,
        sandbox: Sandbox,
        seconds: float,
    ) -> None:
        self.binary = task.artifact("binary")
        if not os.access(self.binary, os.X_OK):
            raise Unsupported(f"{self.binary} is not executable")
        self._task = task
        self._sandbox, self._scratch = sandbox, sandbox.scratch
        self._seconds = seconds
        self._ledger = Ledger(task, adapter, folder, {"seconds": seconds, "replays": 0})
        self._witness: dict[str, Any] = {}
        self._goal = {"binary": self.binary, "address": task.target.address, "hazard": task.hazard}
        callee = re.search(r"which `(\w+)` ", task.expected_violation)
        argument = _SINK_ARGUMENTS.get(callee[1], 0) if callee else 0
        self._goal["argument"] = argument

    def ask_driver(self, module: str, more: dict[str, Any]) -> None:
        """It writes one input a line, so what it found before its time ran out is kept."""
        question, answers = self._scratch / "question.json", self._scratch / "answers.jsonl"
        question.write_text(json.dumps(self._goal | more | {"seconds": self._seconds}))
        answers.touch()
        command = [interpreter(module), "-I", DRIVERS / f"with_{module}.py", question, answers]
        done = self._sandbox.run(list(map(str, command)), self._seconds + _START_UP_SECONDS)
        for line in answers.read_text().split("\n")[:-1]:
            self._attempt(json.loads(line))
        if done.status and not done.timed_out:
            raise Unsupported(f"{module} failed: {done.last_words}")

    def _attempt(self, proposal: dict[str, Any]) -> None:
        run = self._goal | proposal
        path = self._scratch / "run.json"
        path.write_text(json.dumps(run))
        self._ledger.count("replays")
        command = [sys.executable, "-I", str(DRIVERS / "tracer.py"), str(path), "--quiet"]
        done = self._sandbox.run(command, _REPLAY_SECONDS)
        if done.timed_out:
            return
        try:
            seen = json.loads(done.output)
        except ValueError as error:
            raise Unsupported(f"the program cannot be traced: {done.last_words}") from error
        if seen["is_at_target"] and seen["fault"] == EXPECTED[self._task.hazard]:
            self._witness = run
            raise Confirmed
        if seen["fault"]:
            self._ledger.keep_other(seen["fault"], self.binary, 0, {".json": json.dumps(run)})

    def result(self, state: State, reason: str) -> FindingConfirmationResult:
        return self._ledger.result(state, reason)

    def witness(self) -> FindingConfirmationResult:
        task = self._task
        name = shlex.quote(os.path.basename(self.binary))
        lines = script_start(f"Runs {name!r} on the input that fails.")
        script = "\n".join([*lines, 'python3 "$here/tracer.py" "$here/input.json"\n'])
        files = {
            "tracer.py": (DRIVERS / "tracer.py").read_text("utf-8"),
            "input.json": json.dumps(self._witness, indent=2) + "\n",
        }
        self._ledger.keep_reproducer(script, files, {"input": "input.json"})
        reason = f"a run of the program shows {EXPECTED[task.hazard]} at {task.target.address:#x}"
        return self.result("concrete-witness", reason)
