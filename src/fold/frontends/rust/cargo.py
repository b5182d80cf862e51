"""Has the user's `cargo` or `rustc` write MIR, without changing anything in the project."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Final, NamedTuple

from fold.system.processes import kill_group

MANIFEST: Final = "Cargo.toml"
_LOCK: Final = "Cargo.lock"
# Release semantics, so `debug_assert!` is no check; but overflow is marked.
_FLAGS: Final = (
    "--emit=mir -Zno-codegen -Zmir-include-spans=yes -Zmir-opt-level=0 -Ztrim-diagnostic-paths=no "
    "-Cdebug-assertions=off -Coverflow-checks=on --cap-lints=allow"
)
_DEPENDENCY_FLAGS: Final = "-Zalways-encode-mir -Zmir-opt-level=0"
# Build scripts and macros are linked, and stay as they are. Only the crates that Cargo checks take
# unstable flags, so that no build script takes the toolchain for a nightly one.
_WRAPPER: Final = """#!/bin/sh
case " $* " in
*" --error-format=json "*" --emit=dep-info,metadata "*) RUSTC_BOOTSTRAP=1 exec "$@" {} ;;
*) exec "$@" ;;
esac
"""
_EDITIONS: Final = ("2021", "2024", "2015")
_NO_TOOLCHAIN: Final = "`{}` is not on PATH; install a Rust toolchain"
# By what Cargo says.
_REMEDIES: Final = {
    "believes it's in a workspace": "list the package under the workspace's `members` or `exclude`",
    "offline mode|--offline": "run `cargo fetch` first, or scan without --offline",
    "failed to (?:download|fetch|query)|spurious network": "run `cargo fetch`, and add --offline",
    "requires rustc|requires the Cargo feature|lock file version": "run `rustup update`",
    "not (?:have|contain) (?:the|this|these) feature": "correct --features",
    "custom build command": "install what the build script needs",
    "failed to (?:parse|load) manifest": "correct the manifest",
    "": "make `cargo check` pass with the same features",
}


class Compiled(NamedTuple):
    name: str
    root: str  # its first source file
    folder: str  # where `rustc` ran
    mir: str
    files: tuple[str, ...]


class Build(NamedTuple):
    crates: list[Compiled]
    problem: str = ""
    members: tuple[Path, ...] = ()  # the folders of the workspace's packages


def _run(
    command: list[str], folder: Path, more: dict[str, str], until: float | None
) -> tuple[str, str]:
    """Its output, and what went wrong."""
    if shutil.which(command[0]) is None:
        return "", _NO_TOOLCHAIN.format(command[0])
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | more,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            left = None if until is None else max(until - time.monotonic(), 0)
            output, errors = process.communicate(timeout=left)
        except BaseException as error:
            kill_group(process.pid)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            return "", f"the time budget ran out while `{command[0]}` ran"
    return output, _first_error(errors, command[0]) if process.returncode else ""


def _first_error(errors: str, program: str) -> str:
    lines = [line.strip() for line in errors.splitlines() if line.strip()]
    first = next(
        (line for line in lines if re.search(r"(?:^|: )error\b", line)), "".join(lines[-1:])
    )
    causes = [lines[index + 1] for index, line in enumerate(lines[:-1]) if line == "Caused by:"]
    causes += [line for line in lines if line.startswith("searched package name")]
    reason = ": ".join([first.removeprefix("error: "), *causes[-1:]])
    remedy = next(it for sign, it in _REMEDIES.items() if re.search(sign, errors))
    return f"`{program}` failed: {reason}" + (f"; {remedy}" if program == "cargo" else "")


def _sources(dependency_file: Path, folder: Path, scratch: Path) -> tuple[str, ...]:
    """Without those that build scripts generate."""
    lines = dependency_file.read_text(errors="replace").splitlines()
    named = [line[:-1].replace("\\ ", " ") for line in lines if line.endswith(".rs:")]
    found = {(folder / name).resolve() for name in named}
    return tuple(sorted(str(path) for path in found if not path.is_relative_to(scratch.resolve())))


def compile_file(source: Path, scratch: Path, until: float | None) -> Build:
    """`rustc` runs none of the file's code. It starts elsewhere, so no toolchain file counts."""
    name = re.sub(r"\W", "_", source.stem)
    problems = []
    for edition in _EDITIONS:
        command = ["rustc", str(source), "--crate-type=lib", f"--crate-name={name}"]
        command += [
            f"--edition={edition}",
            "--emit=dep-info",
            "--error-format=short",
            *_FLAGS.split(),
        ]
        problem = _run(command, scratch, {"RUSTC_BOOTSTRAP": "1"}, until)[1]
        if not problem:
            files = _sources(scratch / f"{name}.d", scratch, scratch)
            return Build(
                [Compiled(name, str(source), str(scratch), str(scratch / f"{name}.mir"), files)]
            )
        problems.append(problem)
    return Build([], problems[0])


def _workspace(
    project: Path, manifest: Path, until: float | None
) -> tuple[Path | None, list[Path]]:
    """Its root and members. None if Cargo cannot say; the build then gives the reason."""
    command = ["cargo", "metadata", "--no-deps", "--offline", "--format-version=1"]
    output, problem = _run([*command, "--manifest-path", str(manifest)], project, {}, until)
    if problem:
        return None, []
    found = json.loads(output)
    members = [Path(it["manifest_path"]).parent.resolve() for it in found["packages"]]
    return Path(found["workspace_root"]), members


def _mirror(root: Path, scratch: Path) -> Path:
    """The workspace as links, with a lock file of its own, and its surroundings for `../` paths."""
    top = scratch / "tree"
    shutil.rmtree(top, ignore_errors=True)
    for folder in reversed((root, *root.parents)):
        image = top / folder.relative_to(folder.anchor)
        image.mkdir()
        try:
            names = os.listdir(folder)
        except PermissionError:
            continue
        for name in names:
            if folder == root and name == _LOCK:
                shutil.copyfile(folder / name, image / name)
            elif not root.is_relative_to(folder / name):
                (image / name).symlink_to(folder / name)
    return image


def _wrapper(script: Path, flags: str) -> str:
    if not script.exists() or script.read_text() != _WRAPPER.format(flags):
        script.write_text(_WRAPPER.format(flags))
        script.chmod(0o755)
    return str(script)


def compile_project(project: Path, flags: list[str], scratch: Path, until: float | None) -> Build:
    """The root of a workspace stands for all of its members."""
    root, members = _workspace(project, project / MANIFEST, until)
    root = root or project
    image = _mirror(root, scratch)
    manifest = Path(os.path.normpath(image / os.path.relpath(project, root) / MANIFEST))
    if _workspace(project, manifest, until)[0] not in (image, None):
        flags = [*flags, "--locked"]  # an absolute path leads back to the user's own lock file
    command = ["cargo", "check", "--quiet", "--keep-going", "--message-format=json", *flags]
    command += ["--manifest-path", str(manifest), *(["--workspace"] if project == root else [])]
    target = str(scratch / "target")
    # Cargo trusts the times of files, so only the dependencies of an earlier build are kept.
    for earlier in list(Path(target).glob("**/*.mir")):
        earlier.with_name(f"lib{earlier.stem}.rmeta").unlink(missing_ok=True)
        earlier.unlink()
    environment = {
        "RUSTC_WORKSPACE_WRAPPER": _wrapper(scratch / "rustc-for-members", _FLAGS),
        "RUSTC_WRAPPER": _wrapper(scratch / "rustc-for-all", _DEPENDENCY_FLAGS),
        "CARGO_TARGET_DIR": target,
        "CARGO_BUILD_BUILD_DIR": target,
        "CARGO_INCREMENTAL": "0",
        "CARGO_TERM_COLOR": "never",
    }
    output, problem = _run(command, project, environment, until)
    messages = [json.loads(line) for line in output.splitlines() if line.startswith('{"reason"')]
    crates = []
    for message in messages:
        for name in message.get("filenames", ()):
            stem = Path(name).with_name(Path(name).stem.removeprefix("lib"))
            if name.endswith(".rmeta") and stem.with_suffix(".mir").exists():
                crate = message["target"]
                crates.append(
                    Compiled(
                        crate["name"].replace("-", "_"),
                        os.path.realpath(crate["src_path"]),
                        str(image),
                        str(stem.with_suffix(".mir")),
                        _sources(stem.with_suffix(".d"), image, scratch),
                    )
                )
    errors = [m["message"] for m in messages if m.get("message", {}).get("level") == "error"]
    if problem and errors:
        place = "".join(f"{s['file_name']}:{s['line_start']}: " for s in errors[0]["spans"][:1])
        problem = f"the crate does not compile: {place}{errors[0]['message']}"
        problem += f"; {_REMEDIES['']}"
    return Build(sorted(crates), problem.replace(str(image), str(root)), tuple(members))
