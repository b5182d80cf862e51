"""Whose a file is. Only evidence makes it vendored or built; a folder's name alone does not."""

import os
import posixpath
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Final, final

from fold.model.text import words
from fold.system.git import git_names
from fold.system.sources import read_bytes

IGNORED: Final = "ignored by git"
_USUAL_NAME: Final = re.compile(
    r"(?:third|3rd)[-_]?party|vendor(?:ed)?|extern(?:al)?|_?deps|subprojects|node_modules"
    r"|bower_components|vcpkg_installed|site-packages|venv|_?build(?:dir|-.*)?|out|dist|target"
    r"|CMakeFiles|cmake-build-.*|_*generated_*|\..+"
)
_MARKERS: Final = words("CMakeCache.txt meson-info CACHEDIR.TAG pyvenv.cfg .cargo-checksum.json")
_LICENCE: Final = re.compile(
    r"(?i)(?:.*[-_.])?(?:(?:un)?licen[cs]es?|copying|copyright)(?:-[^.]*)?"
    r"(?:\.(?:txt|md|rst|markdown|(?-i:[A-Z][A-Z\d]+)))?"
)
_INSTALLED: Final = {"node_modules": "package.json", "bower_components": "bower.json"}


@final
class Owners:
    """Paths are relative to the project, with forward slashes. Its root is the empty path."""

    def __init__(
        self,
        names_in: Callable[[str], Collection[str]],
        read: Callable[[str], bytes],
        ignored_in: Callable[[str], Collection[str]] = lambda _repository: (),
    ) -> None:
        self._names_in = names_in
        self._read = read
        self._ignored_in = ignored_in
        self._names: dict[str, Collection[str]] = {}
        self._ignored: dict[str, Collection[str]] = {}
        self._foreign: dict[str, str] = {"": ""}

    @staticmethod
    def on_disk(root: str) -> "Owners":
        def names_in(folder: str) -> Collection[str]:
            try:
                return set(os.listdir(os.path.join(root, folder)))
            except OSError:
                return ()

        def ignored_in(repository: str) -> Collection[str]:
            listing = "ls-files", "-zoi", "--exclude-standard", "--directory"
            return {it.rstrip("/") for it in git_names(Path(root, repository), *listing) or ()}

        return Owners(names_in, lambda path: read_bytes(os.path.join(root, path)), ignored_in)

    def _listing(self, folder: str) -> Collection[str]:
        if folder not in self._names:
            self._names[folder] = self._names_in(folder)
        return self._names[folder]

    def is_ignored(self, path: str) -> bool:
        """Itself, and not only with a folder above it."""
        repository = posixpath.dirname(path)
        while repository and ".git" not in self._listing(repository):
            repository = posixpath.dirname(repository)
        if repository not in self._ignored:
            self._ignored[repository] = self._ignored_in(repository)
        return path.removeprefix(f"{repository}/") in self._ignored[repository]

    def why_foreign(self, folder: str) -> str:
        """Why a scan leaves the folder out: a marker, or evidence under a usual name."""
        if folder not in self._foreign:
            is_named = any(map(_USUAL_NAME.fullmatch, folder.split("/")))
            inherited = self.why_foreign(posixpath.dirname(folder))
            own = self._evidence if is_named else self._marker
            self._foreign[folder] = inherited or own(folder)
        return self._foreign[folder]

    def is_own(self, path: str) -> bool:
        return not self.why_foreign(posixpath.dirname(path))

    def excuse(self, path: str) -> str:
        """The evidence that a file is not the project's, whatever its folder is called."""
        if not path:
            return ""
        return self.excuse(posixpath.dirname(path)) or self._evidence(path)

    def _marker(self, folder: str) -> str:
        names, (above, name) = self._listing(folder), posixpath.split(folder)
        found = sorted(_MARKERS.intersection(names))
        if name == "site-packages":
            found += sorted(it for it in names if it.endswith((".dist-info", ".egg-info")))
        manifest = next(filter(None, map(_INSTALLED.get, above.split("/")[-2:])), None)
        found += [manifest] if manifest and manifest in names else []
        return f"marked by {found[0]}" if found else ""

    def _evidence(self, folder: str) -> str:
        if marker := self._marker(folder):
            return marker
        if ".git" in self._listing(folder):
            return "a submodule"
        if self.is_ignored(folder):
            return IGNORED
        licences = self._licences(folder)
        return "under a licence of its own" if licences and licences - self._licences("") else ""

    def _licences(self, folder: str) -> set[bytes]:
        names = filter(_LICENCE.fullmatch, self._listing(folder))
        texts = (self._read(posixpath.join(folder, it)) for it in names)
        return {it for it in texts if it and not it.startswith(b"#!")}  # no folder, and no script


@final
class Checkout:
    """The same for absolute paths. Only folders below the root count, or below where a path
    leaves it: a project may itself be checked out under `deps`."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._owners: dict[str, Owners] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Checkout, (self._root,)

    def _split(self, path: str) -> tuple[Owners, str]:
        anchor = Path(path).anchor  # on Windows, it may be on another drive
        is_near = Path(self._root).is_relative_to(anchor)
        shared = os.path.commonpath([path, self._root]) if is_near else anchor
        if shared not in self._owners:
            self._owners[shared] = Owners.on_disk(shared)
        return self._owners[shared], path.removeprefix(shared).lstrip(os.sep).replace(os.sep, "/")

    def why_foreign(self, file: str) -> str:
        owners, folder = self._split(os.path.dirname(file))
        return owners.why_foreign(folder)

    def excuse(self, file: str) -> str:
        owners, name = self._split(file)
        return owners.excuse(name)
