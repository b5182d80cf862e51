"""Runs each scan in a process of its own, so that one that is outdated can be ended at once."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any, final

import msgspec

from fold.model.errors import FoldError
from fold.model.finding import Report
from fold.model.progress import Progress
from fold.system.processes import kill_group

Request = tuple[str, dict[str, Any]]  # the working directory, and the flags
Show = Callable[[Report], None]  # it may be given a draft before the final report


@final
class _Scanner:
    def __init__(self) -> None:
        # A scan that is killed cannot remove its own files.
        self._scratch = tempfile.TemporaryDirectory(prefix="fold-", ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            # With `-P`, it imports no module from the project.
            [sys.executable, "-P", "-m", "fold.lsp.scanner", self._scratch.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"TMPDIR": self._scratch.name},
            start_new_session=True,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def scan(self, request: Request, progress: Progress, show: Show) -> None:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        with requests:
            requests.write(f"{json.dumps(request)}\n".encode())
        while (line := await asyncio.to_thread(answers.readline)).endswith(b"\n"):
            kind, *content = json.loads(line)
            if kind == "error":
                raise FoldError(content[0])
            if kind == "progress":
                progress(*content)
            else:
                show(msgspec.convert(json.loads(content[0]), Report))
            if kind == "report":
                return
        raise FoldError("the scan crashed; run `fold scan` to see why")

    def end(self) -> None:
        if self._process.returncode is None:
            kill_group(self._process.pid)
            self._process.wait()
        self._scratch.cleanup()


@final
class Scans:
    """One process is kept ready, so that a save does not wait for Python to start."""

    def __init__(self) -> None:
        self._ready: _Scanner | None = None
        self._running: set[_Scanner] = set()

    def prepare(self) -> _Scanner:
        if self._ready is None or not self._ready.is_alive:
            self._ready = _Scanner()
        return self._ready

    async def run(self, request: Request, progress: Progress, show: Show) -> None:
        """Cancelling it ends the scan. What that had finished stays in the cache."""
        scanner, self._ready = self.prepare(), None
        self._running.add(scanner)
        try:
            await scanner.scan(request, progress, show)
        finally:
            self._running.remove(scanner)
            scanner.end()

    def close(self) -> None:
        for scanner in filter(None, (self._ready, *self._running)):
            scanner.end()
