"""Finds the Rust crates behind the paths of a scan, and has them compiled where that is allowed."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, final

from fold.frontends.rust import cargo
from fold.frontends.rust.extract import CrateTask
from fold.model.errors import FoldError
from fold.model.finding import Gap
from fold.pipeline.inputs.ownership import Checkout
from fold.pipeline.inputs.selection import is_selected, nothing_selected
from fold.pipeline.inputs.walk import rust_files
from fold.pipeline.session import Run
from fold.pipeline.storage.cache import FOLDER_TAG
from fold.system.sources import shown_path

_NOTICE: Final = (
    "fold: Cargo is about to run the build scripts and macros of {} and of its dependencies"
)
_NOT_ALLOWED: Final = "Cargo was not started, so only its syntax was read"
_NOT_ON_WINDOWS: Final = "only its syntax was read, since the build needs a POSIX shell; use WSL"
_HINT: Final = (
    "to analyse Rust in full, add --allow-build: Cargo then runs the project's build scripts and "
    "macros"
)


@contextmanager
def build_folder() -> Iterator[Path]:
    """Not in the cache, of which nothing is ever executed: Cargo runs the scripts that it built."""
    kept = os.environ.get("FOLD_CARGO_DIR")
    if not kept:
        with tempfile.TemporaryDirectory(prefix="fold-rust-") as scratch:
            yield Path(scratch)
        return
    from filelock import FileLock  # few scans pay for it

    folder = Path(kept).resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The tag also keeps a scan from taking generated files for the project's own.
        tag = (folder / "CACHEDIR.TAG").open("a")
    except OSError as error:
        raise FoldError(f"cannot write {kept}: {error.strerror}; change FOLD_CARGO_DIR") from error
    with tag, FileLock(folder / "fold.lock"):
        if not os.fstat(tag.fileno()).st_size:
            print(FOLDER_TAG, end="", file=tag, flush=True)
        yield folder


def _package_of(path: Path) -> Path | None:
    return next((f for f in (path, *path.parents) if (f / cargo.MANIFEST).is_file()), None)


@final
class CrateFinder:
    def __init__(self, run: Run, scratch: Path, needs_code: bool) -> None:
        self._run = run
        self._scratch = scratch
        self._needs_code = needs_code
        self._builds: dict[Path, cargo.Build] = {}
        self.wanted: set[str] = set()  # the files that findings may be in

    def tasks(self, paths: list[str]) -> list[CrateTask]:
        tasks: dict[str, CrateTask] = {}
        for given in paths:
            path = Path(given).resolve()
            path = path.parent if path.name == cargo.MANIFEST else path
            files = list(rust_files(path, self._run.coverage.left_out))
            if not files:
                raise FoldError(f"no Rust files in {given}; give a Cargo project or a `.rs` file")
            files = list(dict.fromkeys(map(os.path.realpath, files)))
            files = [file for file in files if is_selected(file, self._run.options)]
            self.wanted.update(files)
            for task in self._tasks_of(path, files):
                tasks.setdefault(task.path, task)
        if not self.wanted:
            raise nothing_selected(self._run.options)
        chosen = sorted(tasks.values())[: self._run.options.max_tus]
        names = sorted({task.name for task in chosen if task.mir})
        return [task._replace(siblings=tuple(names) if len(chosen) > 1 else ()) for task in chosen]

    def _tasks_of(self, path: Path, files: list[str]) -> Iterator[CrateTask]:
        groups: dict[Path | None, list[str]] = {}
        enclosing = _package_of(path)
        for file in files:
            inside = [f for f in Path(file).parents if f.is_relative_to(path)]
            outermost = next((f for f in reversed(inside) if (f / cargo.MANIFEST).is_file()), None)
            groups.setdefault(enclosing or outermost, []).append(file)
        for project, members in groups.items():
            if project is None:
                yield from self._loose(members)
            else:
                yield from self._project(project, members, is_one_file=path.is_file())

    def _folder_for(self, path: Path) -> Path:
        folder = self._scratch / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _project(self, project: Path, files: list[str], is_one_file: bool) -> Iterator[CrateTask]:
        build = self._build(project)
        left, checkout = dict.fromkeys(files), Checkout(str(project))
        for crate in build.crates:
            if not set(crate.files).isdisjoint(files) and not checkout.why_foreign(crate.root):
                yield CrateTask(crate.root, crate.files, crate.name, crate.mir, crate.folder)
                left = {file: None for file in left if file not in crate.files}
        # What the workspace excludes is a project of its own.
        for package in sorted({it for file in left if (it := _package_of(Path(file)))}):
            if build.members and package != project and package not in build.members:
                own = [file for file in left if _package_of(Path(file)) == package]
                yield from self._project(package, own, is_one_file)
                left = {file: None for file in left if file not in own}
        if is_one_file and left and not build.problem and self._needs_code:
            yield from self._loose(files)
        elif build.problem or not self._needs_code:
            yield from _syntax_only(list(left), build.problem)
        else:
            reason = "not in a library or program with these features"
            self._run.coverage.left_out += [Gap(shown_path(file), reason) for file in left]

    def _build(self, project: Path) -> cargo.Build:
        run, options = self._run, self._run.options
        if not self._needs_code:
            return cargo.Build([])
        if sys.platform == "win32":
            return cargo.Build([], _NOT_ON_WINDOWS)
        if options.mode != "rust" and not options.allow_build:
            run.coverage.hints[:] = [_HINT]
            return cargo.Build([], _NOT_ALLOWED)
        if project not in self._builds:
            print(
                _NOTICE.format(shown_path(str(project / cargo.MANIFEST))),
                file=sys.stderr,
                flush=True,
            )
            flags = [f"--features={names}" for names in options.features]
            flags += ["--all-features"] * options.all_features + ["--offline"] * options.offline
            flags += ["--no-default-features"] * options.no_default_features
            self._builds[project] = cargo.compile_project(
                project, flags, self._folder_for(project), run.until
            )
        return self._builds[project]

    def _loose(self, files: list[str]) -> Iterator[CrateTask]:
        """Each file is a crate, unless an earlier one has it as a module."""
        covered: set[str] = set()
        tasks = []
        for file in sorted(
            files, key=lambda f: (Path(f).stem not in ("lib", "main"), f.count(os.sep), f)
        ):
            if file not in covered:
                build = cargo.Build([])
                if self._needs_code:
                    build = cargo.compile_file(
                        Path(file), self._folder_for(Path(file)), self._run.until
                    )
                for crate in build.crates:
                    tasks.append(CrateTask(file, crate.files, crate.name, crate.mir, crate.folder))
                    covered.update(set(crate.files) - {file})
                if not build.crates:
                    tasks.append(CrateTask(file, (file,), problem=build.problem))
        return (task for task in tasks if task.path not in covered)


def _syntax_only(files: list[str], problem: str) -> Iterator[CrateTask]:
    """A task for the `src` of each package, and one for the rest of it."""
    groups: dict[tuple[Path | None, bool], list[str]] = {}
    for file in files:
        package = _package_of(Path(file))
        is_source = package is not None and Path(file).is_relative_to(package / "src")
        groups.setdefault((package, is_source), []).append(file)
    for (package, is_source), members in groups.items():
        is_told = not is_source and (package, True) in groups
        root = min(members, key=lambda f: (f.count(os.sep), Path(f).stem not in ("lib", "main"), f))
        yield CrateTask(root, tuple(members), problem="" if is_told else problem)
