"""The work on a binary's bytes. It runs in workers, so a hostile file costs only its own task."""

import importlib.metadata
import importlib.util
import os
import sys
from pathlib import Path
from typing import Final, NamedTuple, final

from fold.frontends.binary.architectures import SUPPORTED, architecture_of
from fold.frontends.binary.code import Code, Lines
from fold.frontends.binary.image import BadBinary, Image
from fold.frontends.binary.radare import Survey, find_radare, survey
from fold.model.errors import FoldError
from fold.model.exposure import DEFAULT_DEPTH, Exposure
from fold.model.ids import digest
from fold.model.profile import Profile
from fold.pipeline.storage.cache import Cache
from fold.pipeline.tasks.workers import Lost, Pool
from fold.system.sources import shown_path

LIBRARIES: Final = ("lief", "pypcode", "capstone", "elftools")
_LIFTING: Final = ("lief", "pypcode", "pyelftools")  # as they are installed
_GADGET_SECONDS: Final = 3600


class Lifting(NamedTuple):
    """What the cache keeps of a file."""

    image: Image
    lines: Lines
    code: Code | None


class Extracted(NamedTuple):
    image: Image
    lines: Lines
    code: Code | None
    survey: Survey | None
    profile: Profile
    key: bytes  # under which the cache is to keep its lifting, if at all
    is_from_cache: bool


def require_libraries() -> None:
    if not all(map(importlib.util.find_spec, LIBRARIES)):
        raise FoldError(
            "binaries need more libraries; run `pip install '.[binary]'` in a clone of Fold"
        )


def _obstacle(image: Image) -> str:
    """Why the code cannot be read, if it cannot."""
    if image.packer:
        return f"it is packed or encrypted with {image.packer}; scan the unpacked file"
    if architecture_of(image) is None:
        return f"its architecture, {image.machine}, is not supported (only {SUPPORTED})"
    return ""


def _key(image: Image) -> bytes:
    """Of all that lifting depends on, beside Fold itself."""
    files = [it for it in (image.path, image.debug_path) if os.path.isfile(it)]
    versions = [importlib.metadata.version(it) for it in _LIFTING]
    return digest("lifted", files, versions, *(Path(it).read_bytes() for it in files))


@final
class Extractor:
    def __init__(self, reads_code: bool, seconds: float, cache: Cache | None) -> None:
        self._reads_code = reads_code
        self._seconds = seconds
        self._cache = cache

    def __call__(self, path: str) -> Extracted | Lost:
        from fold.frontends.binary.loader import load

        profile = Profile()
        with profile.phase("metadata"):
            try:
                image = load(path)
            except BadBinary as error:
                return Lost(str(error))
            profile.count("sections", len(image.sections))
            profile.count("imports", len(image.imports))
            profile.count("strings", sum(1 for _ in image.strings()))
        known, key, found = None, b"", None
        if self._cache is not None and self._reads_code:
            with profile.phase("cache"):
                key = _key(image)
                known = self._cache.load(key, Lifting)
        image, lines, code = known or self._lift(image, profile)
        radare = find_radare()
        if radare and self._reads_code and not image.packer and (code is None or code.skipped):
            try:
                found = survey(radare, path, self._seconds / 2)
                profile.count("radare2_functions", len(found.functions))
                profile.count("radare2_strings", len(found.strings))
            except BadBinary as error:
                image.problems.append(str(error))
                key = b""
        return Extracted(image, lines, code, found, profile, b"" if known else key, bool(known))

    def _lift(self, image: Image, profile: Profile) -> Lifting:
        from fold.frontends.binary.debug_info import DebugInfo, read_debug_info
        from fold.frontends.binary.extract import lift

        with profile.phase("metadata"):
            debug = read_debug_info(image) if self._reads_code else DebugInfo()
        architecture, code = architecture_of(image), None
        if obstacle := _obstacle(image):
            image.problems.append(f"{obstacle}, so its code was not analysed")
        elif architecture is not None and self._reads_code:
            code = lift(image, architecture, debug, profile)
        # The driver only shows instructions.
        image.segments, image.sections = [it for it in image.segments if it.is_executable], []
        return Lifting(image, debug.lines, code)


def assess_file(task: tuple[str, bool, int]) -> Exposure | Lost:
    from fold.frontends.binary.exposure import assess
    from fold.frontends.binary.loader import load

    path, with_plan, depth = task
    try:
        image = load(path)
    except BadBinary as error:
        return Lost(str(error))
    architecture = architecture_of(image)
    if architecture is None or image.packer:
        return Lost(_obstacle(image))
    return assess(image, architecture, with_plan, depth)


def exposure_of(path: str, with_plan: bool, depth: int = DEFAULT_DEPTH) -> Exposure:
    """No size is too large for this but one that does not fit the host's memory."""
    require_libraries()
    memory = 1 << 50
    if sys.platform == "linux":  # workers have no limit elsewhere
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with Pool(assess_file, 1, _GADGET_SECONDS, memory >> 20) as pool:
        found: Exposure | Lost = next(pool.map([(path, with_plan, depth)]))[1]
    if isinstance(found, Lost):
        raise FoldError(f"{path}: {found.reason}")
    found.path = shown_path(path)
    return found
