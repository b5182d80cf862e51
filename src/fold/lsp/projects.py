"""What is scanned when a file is opened or saved."""

from pathlib import Path
from typing import NamedTuple

from fold.pipeline.inputs.config import find_config


class Project(NamedTuple):
    folder: Path  # the working directory of the scan
    file: Path | None = None  # if that alone is scanned


def project_of(file: Path, workspaces: list[Path]) -> Project | None:
    """None for a file outside the editor's folders, such as a system header."""
    around = [it for it in workspaces if file.resolve().is_relative_to(it.resolve())]
    if workspaces and not around:
        return None
    config = find_config([str(file)])
    if config is not None and config.parent in file.parents:
        return Project(config.parent)
    around.sort(key=lambda folder: -len(folder.parts))
    around += [it for it in file.parents if (it / ".git").exists()]
    # Editors take a lone file's folder for its project, and that may be the home folder.
    if not around or Path.home().is_relative_to(around[0]):
        return Project(file.parent, file)
    return Project(around[0])
