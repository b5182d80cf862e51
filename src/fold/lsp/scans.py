"""Runs each scan in a process of its own, so that one that is outdated can be ended at once."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from typing import Any, final

import msgspec

from fold.model.errors import FoldError
from fold.model.finding import Report
from fold.model.progress import Progress
from fold.system.processes import kill_group


@final
class _Scanner:
    def __init__(self) -> None:
        # A scan that is killed cannot remove its own files.
        self._scratch = tempfile.TemporaryDirectory(prefix="fold-", ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fold.lsp.scanner"],  # `-P`: no module of the project's
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"TMPDIR": self._scratch.name},
            start_new_session=True,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def scan(self, folder: str, flags: dict[str, Any], progress: Progress) -> Report:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        with requests:
            requests.write(f"{json.dumps([folder, flags])}\n".encode())
        while (line := await asyncio.to_thread(answers.readline)).endswith(b"\n"):
            kind, *content = json.loads(line)
            if kind == "report":
                return msgspec.convert(json.loads(content[0]), Report)
            if kind == "error":
                raise FoldError(content[0])
            progress(*content)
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

    async def run(self, folder: str, flags: dict[str, Any], progress: Progress) -> Report:
        """Cancelling it ends the scan. What that had finished stays in the cache."""
        scanner, self._ready = self.prepare(), None
        self._running.add(scanner)
        try:
            return await scanner.scan(folder, flags, progress)
        finally:
            self._running.remove(scanner)
            scanner.end()

    def close(self) -> None:
        for scanner in filter(None, (self._ready, *self._running)):
            scanner.end()
