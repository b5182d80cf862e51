"""Runs programs in a scratch folder, under limits, and inside bubblewrap."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final, NamedTuple, final

from fold.model.errors import FoldError
from fold.system.processes import kill_group

MEMORY_MIB: Final = 2048
LARGEST_FILE_MIB: Final = 256

_TOOL_MEMORY_MIB: Final = 8192
_KEPT_OUTPUT: Final = 1 << 18  # bytes from each end
_PASSED_ON: Final = ("PATH", "LD_LIBRARY_PATH", "CPATH", "LIBRARY_PATH")
_ISOLATION: Final = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"),
    *("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
)


class Finished(NamedTuple):
    status: int
    output: str  # standard error, and standard output unless that was discarded
    timed_out: bool

    @property
    def last_words(self) -> str:
        plain = re.sub(r"\x1b[\[()][\d;?]*\w|[\x0e\x0f]", "", self.output)
        return " | ".join([line.strip() for line in plain.splitlines() if line.strip()][-3:])


@functools.cache
def isolation_problem() -> str:
    """Why code cannot be isolated here, if it cannot."""
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed"
    trial = subprocess.run(["bwrap", *_ISOLATION, "/bin/sh", "-c", ":"], capture_output=True)
    message = trial.stderr.decode(errors="replace").strip()
    return f"bubblewrap does not work here ({message})" if trial.returncode else ""


def require_isolation(otherwise: str = "") -> None:
    if problem := isolation_problem():
        remedy = "install it, and allow user namespaces"
        raise FoldError(f"{problem}, so the code could reach your files; {remedy}{otherwise}")


def announcement(is_isolated: bool) -> str:
    where = "inside bubblewrap" if is_isolated else "with your files in its reach"
    return f"this builds and runs the project's code, in a scratch folder, {where}"


def script_start(purpose: str) -> list[str]:
    """The first lines of a reproducer, which starts itself again inside bubblewrap."""
    refusal = "bubblewrap is not installed; install it, or give --no-sandbox"
    return [
        "#!/bin/sh",
        f"# {purpose}",
        "# It needs bubblewrap, unless it is given --no-sandbox. It does not need Fold.",
        "set -e",
        'here=$(cd "$(dirname "$0")" && pwd)',
        "work=$(mktemp -d)",
        "trap 'rm -rf \"$work\"' EXIT",
        'if [ "$1" != --no-sandbox ]; then',
        f'    command -v bwrap >/dev/null || {{ echo "{refusal}" >&2; exit 2; }}',
        f"    bwrap {' '.join(_ISOLATION)} \\",
        '        --bind "$work" "$work" --setenv TMPDIR "$work" \\',
        '        /bin/sh "$here/$(basename "$0")" --no-sandbox',
        "    exit",
        "fi",
    ]


@final
class Sandbox:
    """Only `scratch` can be written."""

    def __init__(self, scratch: Path, is_isolated: bool = True) -> None:
        self.scratch = scratch
        self._is_isolated = is_isolated

    def run(
        self,
        command: Sequence[str | Path],
        seconds: float,
        environment: Mapping[str, str] | None = None,
        directory: str = "",
        is_sanitized: bool = False,
        discards_stdout: bool = False,
    ) -> Finished:
        """A sanitizer reserves terabytes of addresses, so it has to limit its memory itself."""
        if sys.platform == "win32":
            raise FoldError("running the project's code needs a POSIX shell; use WSL")
        scratch, start = str(self.scratch), directory or str(self.scratch)
        limits = f"ulimit -c 0; ulimit -f {LARGEST_FILE_MIB * 2048}; ulimit -t {int(seconds) + 5}"
        limits += "" if is_sanitized else f"; ulimit -v {_TOOL_MEMORY_MIB * 1024}"
        line = [
            "/bin/sh",
            "-c",
            f'{{ {limits}; }} 2>/dev/null; exec "$@"',
            "sh",
            *map(str, command),
        ]
        if self._is_isolated:
            line = ["bwrap", *_ISOLATION, "--bind", scratch, scratch, "--chdir", start, *line]
        variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        variables |= {"HOME": scratch, "TMPDIR": scratch, "LC_ALL": "C", **(environment or {})}
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                line,
                cwd=start,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if discards_stdout else log,
                stderr=log,
                start_new_session=True,
            )
            timed_out = False
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                timed_out = True
            finally:
                kill_group(process.pid)  # with whatever it has started
                process.wait()
            size = log.seek(0, os.SEEK_END)
            log.seek(0)
            output = log.read(_KEPT_OUTPUT)
            log.seek(max(size - _KEPT_OUTPUT, len(output)))
            output += log.read()
        return Finished(process.returncode, output.decode(errors="replace"), timed_out)
