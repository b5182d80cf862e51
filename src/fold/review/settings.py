"""The options of a review."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fold.model.errors import FoldError
from fold.model.options import ScanOptions
from fold.pipeline.inputs.config import CONFIG_NAME, load_options
from fold.pipeline.inputs.flags import with_paths
from fold.review.snapshot import Snapshot


def options_for(root: Path, base: Snapshot, given: dict[str, Any]) -> ScanOptions:
    """Their paths hold from the root of the repository."""
    flags = dict(given)
    for name in (it for it in ("config", "cache_dir", "compile_db") if flags.get(it)):
        flags[name] = os.path.abspath(flags[name])
    if "compiler_flags" in flags:
        flags["compiler_flags"] = with_paths(flags["compiler_flags"], os.path.abspath)
    config = flags.pop("config", None)
    if config is None and CONFIG_NAME in base.files:
        options = _of_the_base(root, base, flags)
    else:
        with contextlib.chdir(root):
            options = load_options(config and Path(config), flags)
    options.cache_dir = options.cache_dir and str(root / options.cache_dir)
    # What narrows a scan would make the two sides unlike.
    narrowing = dict.fromkeys(("scheduler", "max_tus", "path_regex", "budget_seconds"))
    return replace(options, mode="auto", **narrowing)


def _of_the_base(root: Path, base: Snapshot, flags: dict[str, Any]) -> ScanOptions:
    """Not of the head, so that a change cannot loosen its own review."""
    with tempfile.TemporaryDirectory(prefix="fold-") as folder, contextlib.chdir(folder):
        scratch = os.getcwd()
        base.export([CONFIG_NAME], Path(scratch))
        try:
            options = load_options(Path(CONFIG_NAME), flags)
        except FoldError as error:
            raise FoldError(f"in the base, {error}, or give --config") from error
    options.compiler_flags = [it.replace(scratch, str(root)) for it in options.compiler_flags]
    return options
