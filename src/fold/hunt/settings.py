"""What a hunt is asked to do."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from fold.model.options import ScanOptions
from fold.model.progress import Progress
from fold.pipeline.tasks.workers import core_count


class Settings(NamedTuple):
    options: ScanOptions
    folder: Path  # absolute
    say: Callable[[str], None]
    progress: Progress
    seconds: float = 120
    entries: Sequence[str] = ()
    seeds: Sequence[Path] = ()
    linker_flags: Sequence[str] = ()
    is_isolated: bool = True
    goal: str = ""  # a function that the entries have to reach
    grammars: Sequence[str] = ()  # whose sources have been generated

    @property
    def processes(self) -> int:
        return self.options.processes or core_count()
