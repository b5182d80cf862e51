"""The search for secrets in the project's own files, of any kind."""

import os
import re
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.detectors.base import Remark
from fold.detectors.security.web.hardcoded_secret import HardcodedSecret
from fold.model.errors import FoldError
from fold.model.finding import Finding, Gap
from fold.model.ids import digest
from fold.model.paths import is_binary, skipped_by_name
from fold.model.text import decode_lines
from fold.pipeline.inputs.database import DATABASE_NAME
from fold.pipeline.inputs.selection import is_selected
from fold.pipeline.inputs.walk import own_files, project_root
from fold.pipeline.results.compare import findings_from
from fold.pipeline.session import Run
from fold.pipeline.storage.cache import Cache, open_cache
from fold.system.sources import shown_path

_LARGEST_TEXT: Final = 32 << 20
_SETTINGS: Final = re.compile(r"\.(?:env|ya?ml|toml|ini|cfg|conf|properties|json|pem|tf)$|^\.env\.")


def secrets_in(name: str, data: bytes) -> list[Remark]:
    if is_binary(data) or skipped_by_name(name):
        return []
    text = decode_lines(data)
    return list(HardcodedSecret.remarks(name, text))


def _secrets_of(path: Path, name: str, clean: "_Clean | None" = None) -> list[Remark]:
    if path.stat().st_size > _LARGEST_TEXT or not _is_text(path):
        return []
    found = (clean.secrets_in if clean else secrets_in)(name, path.read_bytes())
    return [it._replace(spot=replace(it.spot, path=shown_path(str(path)))) for it in found]


@final
class _Clean:
    """The files that an earlier scan of these paths found nothing in. No secret is ever kept."""

    def __init__(self, cache: Cache, paths: list[str]) -> None:
        self._cache = cache
        self._key = digest("secrets", [Path(it).resolve().name for it in paths])
        self._earlier = cache.load(self._key, set[bytes]) or set()
        self._now: set[bytes] = set()

    def secrets_in(self, name: str, data: bytes) -> list[Remark]:
        key = digest(name, data)
        found = [] if key in self._earlier else secrets_in(name, data)
        if not found:
            self._now.add(key)
        return found

    def save(self) -> None:
        if self._now != self._earlier:
            self._cache.save(self._key, self._now)
            self._cache.tidy()


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return not is_binary(file.read(8000))


def is_only_text(given: Path) -> bool:
    """Whether a path without code is still worth a scan."""
    if given.is_file() and given.name != DATABASE_NAME and _SETTINGS.search(given.name):
        return True
    return any(os.access(it[0], os.R_OK) and _secrets_of(*it) for it in own_files(given))


def _texts(given: Path, gaps: list[Gap]) -> list[tuple[Path, str]]:
    """A link may lead to the user's own secrets, which are none of the project's."""
    if not given.exists():
        raise FoldError(f"{given} does not exist; give a file or a folder")
    home = project_root(given.absolute()).resolve()
    return [
        (path, name)
        for path, name in own_files(given, gaps)
        if path == given or not path.is_symlink() or path.resolve().is_relative_to(home)
    ]


def search_secrets(run: Run, paths: list[str]) -> list[Finding]:
    remarks: list[Remark] = []
    with run.profile.phase("secrets"):
        cache = open_cache(run.options)
        clean = cache and _Clean(cache, paths)
        files = (it for given in paths for it in _texts(Path(given), run.coverage.left_out))
        for path, name in dict(files).items():
            try:
                if not is_selected(str(path), run.options):
                    continue
                remarks += _secrets_of(path, name, clean)
                if path.stat().st_size > _LARGEST_TEXT and _is_text(path):
                    reason = "it is too large to search for secrets"
                    run.coverage.left_out.append(Gap(shown_path(str(path)), reason))
            except OSError as error:
                reason = f"it cannot be searched for secrets: {error.strerror}"
                run.coverage.left_out.append(Gap(shown_path(str(path)), reason))
        if clean:
            clean.save()
    return list(
        findings_from(HardcodedSecret.name, remarks, ("source", "tree-sitter"), run.options)
    )
