"""What no lane has read, and which gaps need not stop a gate."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.frontends.web.parsing import SUFFIXES
from fold.model.finding import EVIDENCE, Coverage, Gap
from fold.model.options import ScanOptions
from fold.model.paths import DIALECTS, SOURCE_SUFFIXES, suffix_of
from fold.pipeline.inputs.ownership import Checkout
from fold.pipeline.inputs.selection import is_selected
from fold.pipeline.inputs.walk import LINKED_OUT, walk
from fold.system.sources import read_bytes, shown_path

_MATLAB: Final = re.compile(rb"^\s*(?:%|function\b|classdef\b)", re.MULTILINE)  # also `.m`


def unread_code(options: ScanOptions, read: set[str]) -> Iterator[Gap]:
    """The code in the scanned folders that belongs to no lane. `read` holds real paths."""
    code = {*SOURCE_SUFFIXES, *DIALECTS, *SUFFIXES, ".rs", ".h", ".hpp"}
    for given in filter(os.path.isdir, _scanned_paths(options)):
        for path, _, left_out in walk(Path(given), with_ignored=False):
            suffix = suffix_of(path)
            if suffix not in code or not (left_out or suffix in DIALECTS):
                continue
            is_matlab = suffix == ".m" and _MATLAB.search(read_bytes(path))
            if not is_matlab and os.path.realpath(path) not in read and is_selected(path, options):
                reason = left_out and LINKED_OUT
                yield Gap(shown_path(path), reason or f"Fold does not analyse {DIALECTS[suffix]}")


def _scanned_paths(options: ScanOptions) -> list[str]:
    if options.mode in ("binary", "rust"):
        return []
    return options.paths or ([] if options.compile_db or options.binary else ["."])


def accept_gaps(coverage: Coverage, options: ScanOptions, changed: set[str] | None) -> None:
    """Those in code that is excluded, not the project's, or out of the reach of a change."""
    roots = [os.path.abspath(path) for path in options.paths or ["."]]
    checkouts = {root: Checkout(root) for root in sorted(roots, key=len, reverse=True)}
    for gap in (gap for gap in coverage.gaps() if not gap.accepted_by and gap.path != "."):
        path = os.path.abspath(gap.path)
        root = next((it for it in checkouts if Path(path).is_relative_to(it)), None)
        if not is_selected(path, replace(options, path_regex=None)):
            gap.accepted_by = "exclude"
        elif root is not None and checkouts[root].excuse(path):
            gap.accepted_by = EVIDENCE
        elif changed is not None and os.path.isfile(path) and not _is_touched(gap, changed):
            gap.accepted_by = "changed-since"


def _is_touched(gap: Gap, changed: set[str]) -> bool:
    """A unit no longer includes a header that the change removed, but its error names that."""
    named = set(map(os.path.basename, re.findall(r"[\w./+-]+", gap.reason)))
    is_named = not named.isdisjoint(map(os.path.basename, changed))
    return is_named or os.path.realpath(gap.path) in changed
