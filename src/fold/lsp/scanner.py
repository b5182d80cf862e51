"""The process that does one scan for the server.

It imports what a scan needs, and then waits for a line of JSON with a folder and flags. It answers
with lines of JSON: any number of `progress` and perhaps a `draft`, then `report` or `error`.
Its argument is its temporary folder.
"""

import contextlib
import gc
import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any, Final

from fold.api import render
from fold.detectors.registry import all_detectors
from fold.frontends.clang.library import api
from fold.model.errors import FoldError
from fold.model.text import decode
from fold.pipeline.inputs.config import find_config, load_options
from fold.pipeline.lanes import lane_named
from fold.pipeline.scan import Scan
from fold.pipeline.storage.cache import own_version

_USUAL_BASELINE: Final = "fold-baseline.json"
_PROGRESS_SECONDS: Final = 0.2


def _send(kind: str, *content: object) -> None:
    print(json.dumps([kind, *content]), flush=True)


def _prepare() -> None:
    """All that no save can change, so that none waits for it."""
    gc.set_threshold(50_000, 20, 100)
    all_detectors()
    own_version()
    decode(b"")
    for name in ("source", "web", "rust", "binary"):
        lane_named(name)
    with contextlib.suppress(FoldError):  # the scan will say so, if it needs the library
        api.load()


def _scan(flags: dict[str, Any]) -> None:
    """An edit may reach hundreds of callers. Its own findings do not wait for theirs."""
    config = flags.pop("config", None)
    options = load_options(Path(config) if config else find_config([]), flags)
    if options.baseline is None and os.path.isfile(_USUAL_BASELINE):
        options.baseline = _USUAL_BASELINE
    told = 0.0

    def progress(phase: str, done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _PROGRESS_SECONDS:
            told = time.monotonic()
            _send("progress", phase, done, total)

    draft = Scan(options, None, progress, is_draft=True)
    report = draft.run()
    if draft.has_stale:
        _send("draft", render(report, "json"))
        report = Scan(options, None, progress).run()
    _send("report", render(report, "json"))


def main() -> None:
    _prepare()
    if request := sys.stdin.readline():
        folder, flags = json.loads(request)
        try:
            os.chdir(folder)
            _scan(flags)
        except (FoldError, OSError) as error:
            _send("error", str(error))


if __name__ == "__main__":
    try:
        main()
    finally:  # some editors kill the server, which would do this
        shutil.rmtree(sys.argv[1], ignore_errors=True)
