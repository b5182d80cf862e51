"""What a change to C, C++ or Rust does to findings, interfaces, callers and behaviour."""

import contextlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.engine.proofs.equivalence import Different, Equal, Side, Unknown, Verdict, compare
from fold.ir import instructions as ir
from fold.ir.program import Program
from fold.ir.web import Definition
from fold.model.finding import Coverage, Finding, Gap
from fold.pipeline.lanes import lane_named
from fold.pipeline.run import Run
from fold.pipeline.workers import Lost
from fold.review import interfaces
from fold.review.context import Context
from fold.review.decay import add_callers
from fold.review.edits import Edit, EditedFile
from fold.review.exported import export_c
from fold.review.kinds import language_of

_MOST_COMPARISONS: Final = 24
_MOST_VERSIONS: Final = 3  # of one function, as the instances of a template
_PROOF_SHARE: Final = 4  # a review does not wait as long for a proof as a scan would


@contextlib.contextmanager
def _scratch() -> Iterator[tuple[Path, Path]]:
    with tempfile.TemporaryDirectory(prefix="fold-review-", ignore_cleanup_errors=True) as scratch:
        folders = Path(scratch, "base").resolve(), Path(scratch, "head").resolve()
        for folder in folders:
            folder.mkdir()
        yield folders


def _scan(run: Run, lane: str) -> list[Finding]:
    """From inside an export, so that paths are those of the repository."""
    module = lane_named(lane)
    found = module.scan(run, run.options.paths) if module.claims(Path.cwd()) else []
    run.finish()
    return found


def _compare_findings(context: Context, found: list[list[Finding]], runs: list[Run]) -> None:
    """A finding is neither new nor resolved just because one side was not analysed there."""

    def blind(coverage: Coverage) -> set[tuple[str, str | None]]:
        return {(gap.path, gap.function) for gap in (*coverage.failed, *coverage.cut_short)}

    unseen = blind(runs[1].coverage)
    old = [
        it
        for it in found[0]
        if unseen.isdisjoint({(it.location.path, None), (it.location.path, it.location.function)})
    ]
    context.compare(old, found[1])
    coverage = runs[1].coverage
    coverage.left_out = [gap for gap in coverage.left_out if gap.path in context.by_path]
    context.coverage.absorb(coverage)


def review_rust(context: Context, changed: set[str]) -> None:
    sides = context.base, context.head
    interfaces.compare_interfaces(
        context, *(interfaces.crate_interface(it, changed) for it in sides)
    )
    options = replace(context.options, paths=["."], offline=True)
    runs, found = [context.run(options) for _ in sides], []
    with _scratch() as folders:
        for snapshot, folder, run in zip(sides, folders, runs, strict=True):
            needed = [
                it
                for it in snapshot.files
                if language_of(it) == "rust" or it.endswith("Cargo.toml")
            ]
            snapshot.export(list(snapshot.files) if options.allow_build else needed, folder)
            with contextlib.chdir(folder):
                found.append(_scan(run, "rust"))
    _compare_findings(context, found, runs)


def review_c(context: Context, files: list[EditedFile], changed: set[str]) -> None:
    """Edits that are proved harmless are taken out of `files`."""
    runs, found, declared = [], [], []
    with _scratch() as folders:
        for snapshot, folder in zip((context.base, context.head), folders, strict=True):
            options = export_c(context, snapshot, folder, changed)
            headers = interfaces.affected_headers(context, snapshot, changed)
            runs.append(context.run(options))
            with contextlib.chdir(folder):
                found.append(_scan(runs[-1], "source"))
                declared.append(
                    interfaces.header_interface(context, headers, options.compiler_flags)
                )
    _compare_findings(context, found, runs)
    interfaces.compare_interfaces(context, *declared)
    if any(edit.old and edit.new for file in files for edit in file.edits):
        old, new = (run.program or run.link(run.units) for run in runs)
        _Prover(context, (old, new), folders).prove(files)


@final
class _Prover:
    def __init__(
        self, context: Context, programs: tuple[Program, Program], folders: tuple[Path, Path]
    ) -> None:
        self._context = context
        self._programs = programs
        self._folders = folders

    def __call__(self, symbols: tuple[str, str]) -> Verdict:
        old, new = map(Side, self._programs, symbols)
        return compare(old, new, max(self._context.options.per_query_ms // _PROOF_SHARE, 1))

    def _symbols(self, side: int, definition: Definition) -> list[str]:
        outline = definition.outline
        path, name = str(self._folders[side] / outline.path), outline.name.rpartition("::")[2]
        return sorted(
            symbol
            for symbol, it in self._programs[side].heads.items()
            if it.path == path and name in it.name and outline.line - 3 <= it.line <= outline.line
        )

    def prove(self, files: list[EditedFile]) -> None:
        pairs: list[tuple[EditedFile, Edit, list[tuple[str, str]]]] = []
        callers = self._callers()
        for file, edit in [(it, edit) for it in files for edit in it.edits]:
            if edit.old and edit.new:
                old, new = self._symbols(0, edit.old), self._symbols(1, edit.new)
                add_callers(self._context, file, edit, (it for s in new for it in callers[s]))
                is_paired = len(old) == len(new) <= _MOST_VERSIONS
                pairs.append((file, edit, list(zip(old, new, strict=True)) if is_paired else []))
        for file, edit, _ in pairs[_MOST_COMPARISONS:]:
            reason = f"only {_MOST_COMPARISONS} functions are compared with their old selves"
            self._context.coverage.cut_short.append(Gap(file.change.path, reason, edit.name))
        del pairs[_MOST_COMPARISONS:]
        tasks = [task for _, _, versions in pairs for task in versions]
        with self._context.run().pool(self) as pool:
            verdicts = {tasks[index]: verdict for index, verdict in pool.map(tasks)}
        for file, edit, versions in pairs:
            self._judge(file, edit, [verdicts[task] for task in versions])
        for file in files:
            # A private helper that comes or goes matters only through the functions that call it.
            helpers_only = all(
                not (it.old and it.new) and not it.latest.is_exported for it in file.edits
            )
            if helpers_only and not file.has_other_changes and any(it[0] is file for it in pairs):
                file.edits = []

    def _callers(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = defaultdict(list)
        prefix = f"{self._folders[1]}/"
        for symbol, function in self._programs[1].heads.items():
            for value in function.body.constants:
                if type(value) is ir.FunctionAddress and value.symbol != symbol:
                    found[value.symbol].append((function.path.removeprefix(prefix), function.name))
        return found

    def _judge(self, file: EditedFile, edit: Edit, verdicts: list[Verdict | Lost]) -> None:
        add, path = self._context.signals.add, file.change.path
        different = next((it for it in verdicts if isinstance(it, Different)), None)
        reasons = [it.reason for it in verdicts if isinstance(it, Unknown | Lost)]
        if any("#if" in side.mentions for side in edit if side):
            reasons.append("some of it is compiled only in other configurations")
        if different is not None:
            given = ", ".join(f"{name} = {value}" for name, value in different.inputs.items())
            old, new = different.first, different.second
            when = f" for `{given}`" if given else ""
            message = f"`{edit.name}` differs{when}: old `{old}`, new `{new}`"
            add("differs", path, edit.line, message, input=given, old=old, new=new)
        elif reasons or not verdicts:
            file.doubts[edit.name] = (
                reasons[0] if reasons else "this configuration does not compile it"
            )
        else:
            turns = max(it.turns or 0 for it in verdicts if isinstance(it, Equal))
            bound = f"where loops run at most {turns} turns" if turns else "for every input"
            kind = "equivalent-bounded" if turns else "equivalent"
            add(kind, path, edit.line, f"`{edit.name}` is proved equivalent, {bound}")
            file.edits.remove(edit)
