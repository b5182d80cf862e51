"""What a search leaves behind, for sources and binaries alike: counts, crashes, a reproducer."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Final, final

from fold.confirm.model import (
    Adapter,
    Artifact,
    Bounds,
    FindingConfirmationResult,
    FindingConfirmationTask,
    OtherCrash,
    State,
)
from fold.system.writing import make_folder, replace_files

REPRODUCER: Final = "reproducer"
OTHER_CRASHES: Final = "other-crashes"
_SCRIPT: Final = "reproduce.sh"
_MOST_OTHERS: Final = 20


class Confirmed(Exception):
    """An input has failed as predicted, so the search is over."""


@final
class Ledger:
    def __init__(
        self, task: FindingConfirmationTask, adapter: Adapter, folder: Path, bounds: Bounds
    ) -> None:
        self.bounds = bounds
        self._id = task.finding_id
        self._adapter = adapter
        self._folder = folder
        self._others: dict[Hashable, OtherCrash] = {}
        self._artifacts: list[Artifact] = []

    def count(self, what: str, more: int = 1) -> None:
        self.bounds[what] = int(self.bounds.get(what, 0)) + more

    def _write(self, home: str, files: Mapping[str, str | bytes]) -> Path:
        folder = make_folder(self._folder / self._id / home)
        replace_files({folder / name: content for name, content in files.items()})
        return folder

    def keep_other(self, kind: str, path: str, line: int, files: Mapping[str, str | bytes]) -> None:
        """The first crash of each kind and place. `files` go by suffix, and the input is first."""
        if (kind, path, line) not in self._others and len(self._others) < _MOST_OTHERS:
            named = {f"{len(self._others) + 1}{suffix}": it for suffix, it in files.items()}
            self._write(OTHER_CRASHES, named)
            stored = f"{self._id}/{OTHER_CRASHES}/{next(iter(named))}"
            self._others[kind, path, line] = OtherCrash(kind, path, line, stored)

    def keep_reproducer(
        self, script: str | bytes, files: Mapping[str, str | bytes], listed: Mapping[str, str]
    ) -> None:
        """`listed` names the files that are artifacts too, by their kind."""
        (self._write(REPRODUCER, {**files, _SCRIPT: script}) / _SCRIPT).chmod(0o755)
        self._artifacts = [
            Artifact(kind, f"{self._id}/{REPRODUCER}/{name}")
            for kind, name in {"reproducer": _SCRIPT, **listed}.items()
        ]

    def result(self, state: State, reason: str) -> FindingConfirmationResult:
        result = FindingConfirmationResult(self._id, self._adapter, state, reason, self.bounds)
        result.artifacts, result.other_crashes = self._artifacts, list(self._others.values())
        return result
