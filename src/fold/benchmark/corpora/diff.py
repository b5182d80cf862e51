"""The findings that a change to Fold adds and removes, on the projects of some manifests."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Final

from msgspec import Struct, field

import fold.model
from fold.benchmark.checkouts import unpacked
from fold.benchmark.corpora import Request, Result
from fold.benchmark.running import in_parallel
from fold.evaluate.artifacts import Recorded, record_scan
from fold.evaluate.dispositions import Brief, brief
from fold.evaluate.manifest import Manifest, read_manifest
from fold.evaluate.project import SCAN_SECONDS, difference
from fold.model.errors import FoldError
from fold.model.progress import Progress
from fold.report.wording import as_text

_SCHEMA_VERSION: Final = 1


class Change(Struct):
    project: str
    skipped: str = ""
    error: str = ""
    kept: int = 0
    added: list[Brief] = field(default_factory=list)
    removed: list[Brief] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)  # before and after


class Changes(Struct):
    schema_version: int
    corpus: str
    base: str
    projects: list[Change]


@contextmanager
def _source_of(base: str) -> Iterator[Path]:
    """The folder that holds the other `fold` package."""
    if Path(base, "src", "fold").is_dir():
        yield Path(base, "src").resolve()
        return
    checkout = Path(fold.model.__file__).parents[3]
    if not (checkout / "src" / "fold").is_dir() or base.startswith("-"):
        raise FoldError(f"{base} is no checkout of Fold; give one with --base")
    with unpacked(checkout, base, "src") as folder:
        yield folder / "src"


def _scan(manifest: Manifest, source: Path | None) -> Recorded:
    arguments = ["--no-cache", "--processes=1", *manifest.scan_arguments()]
    with tempfile.TemporaryDirectory() as scratch:
        return record_scan(arguments, manifest.root, [], Path(scratch), SCAN_SECONDS, source)


def _change(project: str, before: Recorded, after: Recorded) -> Change:
    for side, run in (("base", before), ("change", after)):
        if run.report is None:
            return Change(project, error=f"the {side} {run.record.outcome}: {run.record.problem}")
    added, removed = difference(list(map(brief, before.findings)), list(map(brief, after.findings)))
    seconds = [run.record.measurements["cpu_seconds"] for run in (before, after)]
    return Change(project, "", "", len(after.findings) - len(added), added, removed, seconds)


def _lines(change: Change) -> list[str]:
    if change.skipped or change.error:
        return [f"{change.project}: {change.error or f'skipped, {change.skipped} does not exist'}"]
    before, after = change.cpu_seconds
    return [
        f"{change.project}: {len(change.added)} added, {len(change.removed)} removed, "
        f"{change.kept} kept; {before:.1f} -> {after:.1f} CPU seconds",
        *(f"  + {found}" for found in change.added),
        *(f"  - {found}" for found in change.removed),
    ]


def run(request: Request, progress: Progress) -> Result:
    is_one = request.path is not None and request.path.is_file()
    files = [request.path] if request.path and is_one else sorted(request.folder().glob("*.json"))
    manifests = [read_manifest(file) for file in files]
    present = [manifest for manifest in manifests if not manifest.missing()]
    if not present:
        raise FoldError(f"{request.path} has no manifest whose corpus exists; check one out")
    base = request.base or "HEAD"
    with _source_of(base) as source:
        jobs = [partial(_scan, manifest, side) for manifest in present for side in (source, None)]
        runs = in_parallel("diff", jobs, request, progress)
    changes = list(map(_change, (manifest.project for manifest in present), runs[::2], runs[1::2]))
    changes += [Change(it.project, it.missing()) for it in manifests if it.missing()]
    text = as_text(line for change in changes for line in _lines(change))
    document = Changes(_SCHEMA_VERSION, "diff", base, changes)
    return Result(document, text, not any(change.error for change in changes))
