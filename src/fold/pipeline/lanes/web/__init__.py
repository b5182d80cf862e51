"""JavaScript, TypeScript and Python, through tree-sitter."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Final, final

from fold.frontends.web.parsing import SUFFIXES
from fold.ir.outline import Spot
from fold.ir.program import Unit
from fold.model.errors import FoldError
from fold.model.finding import Finding, Location
from fold.pipeline.inputs.selection import is_selected
from fold.pipeline.inputs.walk import own_files
from fold.pipeline.results.compare import compare, findings_from, triaged
from fold.pipeline.results.findings import by_place
from fold.pipeline.session import Run
from fold.pipeline.storage.cache import open_cache
from fold.system.git import blob_name
from fold.system.sources import shown_path

_ON_OUTLINES: Final = ("clone", "complexity")
_ROOT_MARKERS: Final = ("package.json", "pyproject.toml", "setup.py", "manage.py", ".fold")


@final
class _DiskFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._versions: dict[str, str] = {}

    def version(self, path: str) -> str:
        if path.endswith("/"):
            return "+" * os.path.isdir(self._root / path)
        if path not in self._versions:
            try:
                data = self.read(path) if os.path.isfile(self._root / path) else None
            except OSError:
                data = None  # parsing it will name the problem
            self._versions[path] = "" if data is None else blob_name(data)
        return self._versions[path]

    def read(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    def prefetch(self, paths: Iterable[str]) -> None:
        """Files on disk are as quickly read one by one."""


def claims(path: Path) -> bool:
    return any(file.suffix in SUFFIXES for file, _ in own_files(path))


def _project_root(paths: list[Path]) -> Path:
    """Imports may lead out of what is scanned."""
    shared = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    folders = [shared, *shared.parents]
    marked = [it for it in folders if (it / ".git").exists()]
    marked += [it for it in folders if any((it / name).exists() for name in _ROOT_MARKERS)]
    marked += [it for it in folders if it == Path.cwd()]
    return next((it for it in marked if it.name), shared.parent)


def scan(run: Run, paths: list[str]) -> list[Finding]:
    from fold.frontends.web.knowledge import Knowledge, pack_of_models, read_pack
    from fold.pipeline.lanes.web.project import (
        ON_FLOWS,
        PACK_FOLDER,
        PROVENANCE,
        WebProject,
        web_remarks,
    )

    options, given = run.options, [Path(os.path.abspath(path)) for path in paths]
    root = _project_root(given)
    names = {
        file.relative_to(root).as_posix(): name
        for path in given
        for file, name in own_files(path, run.coverage.left_out)
        if file.suffix in SUFFIXES and is_selected(str(file), options)
    }
    try:
        files = sorted((root / PACK_FOLDER).glob("*.toml"))
        packs = [read_pack(shown_path(str(file)), file.read_bytes()) for file in files]
    except OSError as error:
        raise FoldError(f"cannot read {error.filename}: {error.strerror}; remove it") from error
    cache = open_cache(options)
    knowledge = Knowledge([*packs, pack_of_models(options.models)])
    project = WebProject(_DiskFiles(root), knowledge, run, cache)

    def shown(path: str) -> str:
        return shown_path(str(root / path))

    def location(spot: Spot) -> Location:
        return Location(shown(spot.path), spot.line, spot.column, spot.function)

    facts = project.facts(sorted(names)[: options.max_tus])
    run.report.scanned += map(shown, facts)
    served = project.served(facts, names.__getitem__)
    flows = project.flows(list(served)) if run.selected(ON_FLOWS) else {}
    run.coverage.absorb(project.count(facts, flows, shown))
    run.has_analysed |= bool(run.coverage.analyzed)
    remarks = web_remarks(run.report.detectors, served.values(), flows.values())
    findings = [
        finding
        for name, found in remarks.items()
        for finding in findings_from(name, triaged(run, found), PROVENANCE, options, location)
    ]
    outlines = [it.outline for known in facts.values() for it in known.definitions]
    for outline in outlines:
        outline.path = str(root / outline.path)
    findings += compare(run, _ON_OUTLINES, [Unit("", outlines=outlines)], PROVENANCE)
    if cache is not None:
        cache.tidy()
    return by_place(findings)
