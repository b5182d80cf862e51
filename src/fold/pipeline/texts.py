"""The project's own files, of any kind, and the search for secrets in them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.detectors.base import Remark
from fold.detectors.security.web.hardcoded_secret import HardcodedSecret
from fold.model.errors import FoldError
from fold.model.finding import Finding, Gap
from fold.model.paths import LARGEST_FILE, is_binary, skipped_by_name
from fold.model.text import decode_lines
from fold.pipeline.compare import findings_from
from fold.pipeline.database import DATABASE_NAME
from fold.pipeline.git import git_names
from fold.pipeline.run import Run
from fold.pipeline.selection import is_selected
from fold.pipeline.sources import shown_path
from fold.pipeline.tree import BUILD_MARKERS, VENDORED, capped_walk

_NOT_OWN: Final = VENDORED | {"__pycache__", "bower_components", "venv", ".venv", ".git", ".tox"}
_SETTINGS: Final = re.compile(r"\.(?:env|ya?ml|toml|ini|cfg|conf|properties|json|pem|tf)$|^\.env\.")


def is_own(path: str) -> bool:
    return _NOT_OWN.isdisjoint(path.split("/")[:-1])


def own_files(given: Path, left_out: list[Gap] | None = None) -> Iterator[tuple[Path, str]]:
    """Each with its name below the given path. Git's ignored files are left out."""
    if not given.exists():
        raise FoldError(f"{given} does not exist; give a file or a folder")
    if not given.is_dir():
        yield given, f"file{given.suffix}"  # named by the user, so wanted whatever it is called
        return
    known = git_names(given, "ls-files", "-zco", "--exclude-standard")
    for name in sorted(set(known)) if known else _walked(given, left_out):
        path = given / name
        if is_own(name) and path.is_file() and not path.is_symlink():
            yield path, name


def _walked(root: Path, left_out: list[Gap] | None) -> Iterator[str]:
    for count, (folder, subfolders, names) in enumerate(capped_walk(root, left_out)):
        if count and not BUILD_MARKERS.isdisjoint(names):
            subfolders.clear()
            continue
        subfolders[:] = sorted(set(subfolders) - _NOT_OWN)
        yield from (Path(folder, name).relative_to(root).as_posix() for name in sorted(names))


def secrets_in(name: str, data: bytes) -> list[Remark]:
    if is_binary(data) or skipped_by_name(name):
        return []
    text = decode_lines(data)
    return list(HardcodedSecret.remarks(name, text))


def _secrets_of(path: Path, name: str) -> list[Remark]:
    found = secrets_in(name, path.read_bytes()) if path.stat().st_size <= LARGEST_FILE else []
    return [it._replace(spot=replace(it.spot, path=shown_path(str(path)))) for it in found]


def _is_huge_text(path: Path) -> bool:
    if path.stat().st_size <= LARGEST_FILE:
        return False
    with path.open("rb") as file:
        return not is_binary(file.read(8000))


def is_only_text(given: Path) -> bool:
    """Whether a path without code is still worth a scan."""
    if given.is_file() and given.name != DATABASE_NAME and _SETTINGS.search(given.name):
        return True
    return any(os.access(it[0], os.R_OK) and _secrets_of(*it) for it in own_files(given))


def search_secrets(run: Run, paths: list[str]) -> list[Finding]:
    remarks: list[Remark] = []
    with run.profile.phase("secrets"):
        files = (it for given in paths for it in own_files(Path(given), run.coverage.left_out))
        for path, name in dict(files).items():
            try:
                if not is_selected(str(path), run.options):
                    continue
                remarks += _secrets_of(path, name)
                if _is_huge_text(path):
                    reason = "it is too large to search for secrets"
                    run.coverage.left_out.append(Gap(shown_path(str(path)), reason))
            except OSError as error:
                reason = f"it cannot be searched for secrets: {error.strerror}"
                run.coverage.left_out.append(Gap(shown_path(str(path)), reason))
    return list(
        findings_from(HardcodedSecret.name, remarks, ("source", "tree-sitter"), run.options)
    )
