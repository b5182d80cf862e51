"""The task that turns one C or C++ unit into IR, and what its result depends on."""

import functools
import glob
import os
import platform
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.frontends.clang.extract import extract
from fold.frontends.clang.includes import FOLDER_VARIABLES
from fold.frontends.clang.library import library_path
from fold.frontends.clang.parsing import ExtractionError
from fold.frontends.clang.precompiled import HeaderStore
from fold.frontends.clang.toolchain import apple_sdk
from fold.ir.program import Unit
from fold.model.finding import CompileUnit
from fold.model.options import ScanOptions
from fold.model.profile import Profile
from fold.pipeline.inputs.ownership import Checkout
from fold.pipeline.inputs.selection import matches_glob
from fold.pipeline.tasks.units import Recipe
from fold.pipeline.tasks.workers import Lost

_VARIABLES: Final = (*FOLDER_VARIABLES, "SDKROOT", "FOLD_LIBCLANG")


@final
class SourceExtractor:
    def __init__(
        self,
        root: str,
        options: ScanOptions,
        with_syntax: bool = False,
        headers: HeaderStore | None = None,
    ) -> None:
        self._vendored = options.vendored
        self._root = root
        self._owners = Checkout(root)
        self._with_syntax = with_syntax
        self._is_cached = not options.no_cache
        self._headers = headers
        self._checkout = _checkout(root)

    def __call__(self, source: CompileUnit) -> tuple[Unit, Profile] | Lost:
        if not (os.path.isfile(source.path) and os.access(source.path, os.R_OK)):
            return Lost("the file is missing or cannot be read")
        profile = Profile()

        def is_foreign(path: str) -> bool:
            is_other = self._is_vendored(path) or matches_glob(path, self._vendored)
            return is_other and path != source.path

        # `__FILE__` must not change when the checkout moves.
        mapping = f"-fmacro-prefix-map={os.path.join(self._checkout, '')}="
        source = replace(source, arguments=(*source.arguments, mapping))
        try:
            unit = extract(
                source, is_foreign, profile, self._with_syntax, self._headers, self._is_cached
            )
        except ExtractionError as error:
            return Lost(str(error))
        return unit, profile

    @property
    def recipe(self) -> Recipe:
        return Recipe(self._checkout, self._describe, self._is_vendored)

    def _is_vendored(self, path: str) -> bool:
        return bool(self._owners.why_foreign(path))

    def _describe(self, source: CompileUnit) -> list[str]:
        own = source.path, source.directory, source.target, self._root, str(self._with_syntax)
        flags = *source.arguments, source.gcc_version
        return [*own, *flags, *map(os.path.abspath, self._vendored), *_toolchain()]


def _checkout(root: str) -> str:
    """The folder that moves as a whole."""
    for folder in (Path(root), *Path(root).parents):
        if (folder / ".git").exists() or (folder == Path.cwd() and folder.name):
            return str(folder)
    return root


@functools.cache
def _toolchain() -> list[str]:
    """What decides, beside the flags, which headers Clang reads and what it makes of them."""
    library = library_path()
    found = [str(library.stat().st_size if library.exists() else library), platform.machine()]
    found += [os.environ.get(name, "") for name in _VARIABLES] + [apple_sdk()]
    return found + sorted(glob.glob("/usr/lib/gcc/*/*") + glob.glob("/usr/include/c++/*"))
