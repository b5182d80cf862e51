"""Compiles and links a harness, with the flags that its unit was scanned with."""

import functools
import glob
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Final, NamedTuple, final

from msgspec.structs import replace

from fold.confirm.model import FindingConfirmationTask, Unsupported
from fold.confirm.objects import BUILD_SECONDS, CompileError, Objects, complaint
from fold.confirm.sandbox import Sandbox, script_start
from fold.confirm.symbols import (
    libraries_for,
    likely_homes,
    providers_of,
    sources_below,
    undefined_in,
    wrapped_by,
)
from fold.frontends.clang.parsing import is_cxx
from fold.model.finding import CompileUnit
from fold.model.ids import stable_id
from fold.model.paths import suffix_of
from fold.pipeline.inputs.walk import project_root
from fold.system.sources import read_bytes

RUNTIME: Final = Path(__file__).with_name("runtime")
SEARCH: Final = Path(__file__).with_name("search")
INSTALL_CLANG: Final = (
    "install Clang with its sanitizer runtimes (on Debian: clang and libclang-rt-dev)"
)

_FUZZER: Final = "-fsanitize=fuzzer"
_FIELDS: Final = str(SEARCH / "fields.c")
_PART_OF_THE_BUILD: Final = re.compile(r"_*(?:fold|[amu]b?san|sanitizer|afl|sym)_|main$")
# The optimizer may remove the very fault, and a compiler's own `memcpy` is not intercepted.
_COMMON: Final = (
    *("-g", "-O0", "-w", "-fno-omit-frame-pointer", "-ffunction-sections", "-fdata-sections"),
    *("-U_FORTIFY_SOURCE", "-D_GLIBCXX_ASSERTIONS"),
)
_OLD_C: Final = tuple(
    f"-Wno-error={name}"
    for name in (
        "implicit-function-declaration",
        "implicit-int",
        "int-conversion",
        "incompatible-pointer-types",
    )
)
# Else Clang can give the strings of two units one section name, and the linker drops one of them.
_WHOLE_GLOBALS: Final = ("-mllvm", "-asan-globals-live-support=0")
# These test every access, which makes building and running three times slower.
_COSTLY_CHECKS: Final = "null,alignment,pointer-overflow"
_EXTRA_CHECKS: Final = {
    "null-deref": "null",
    "unchecked-alloc": "null",
    "float-div-by-zero": "float-divide-by-zero",
    "wraparound": "unsigned-integer-overflow,implicit-conversion",
}


class Compiler(NamedTuple):
    c: str
    cxx: str
    is_clang: bool = True
    environment: tuple[tuple[str, str], ...] = ()


class Flavour(NamedTuple):
    """One way to build: `checks` go to every step but the runtime's, and `driver` to that."""

    compiler: Compiler
    checks: tuple[str, ...]
    coverage: tuple[str, ...] = ()
    driver: tuple[str, ...] = ("-DFOLD_STANDALONE",)
    linking: tuple[str, ...] = ()


class Built(NamedTuple):
    program: Path
    definitions: dict[str, str]  # what the linker lacked, and what it was given instead
    added: list[CompileUnit]  # units that the plan lacks, and the linker asked for
    libraries: list[str]  # likewise


def _version(path: str) -> int:
    return int(path.rpartition("-")[2])


@functools.cache
def find_compiler() -> Compiler | None:
    """The newest Clang that has libFuzzer, else GCC. `FOLD_CC` names another."""
    chosen = os.environ.get("FOLD_CC")
    numbered = [
        path
        for folder in os.get_exec_path()
        for path in glob.glob(os.path.join(glob.escape(folder), "clang-[0-9][0-9]"))
    ]
    names = [chosen] if chosen else [*sorted(numbered, key=_version, reverse=True), "clang", "gcc"]
    for path in filter(None, map(shutil.which, names)):
        folder, name = os.path.split(path)
        if "clang" not in name:
            return Compiler(path, os.path.join(folder, re.sub("g?cc", "g++", name)), is_clang=False)
        resources = subprocess.run([path, "-print-resource-dir"], capture_output=True, text=True)
        if any(Path(resources.stdout.strip()).glob("lib/*/libclang_rt.fuzzer*")):
            return Compiler(path, os.path.join(folder, name.replace("clang", "clang++")))
    return None


def sanitized(task: FindingConfirmationTask, compiler: Compiler) -> Flavour:
    """With the sanitizers that see the task's kind of fault."""
    if task.hazard == "uninit":
        if not compiler.is_clang:
            raise Unsupported(f"only MemorySanitizer sees this fault; {INSTALL_CLANG}")
        checks = (
            "-fsanitize=memory",
            "-fsanitize-memory-track-origins=2",
            "-fsanitize-memory-param-retval",
            "-fsanitize-recover=memory",  # but only until the runtime has started
        )
        return Flavour(compiler, checks, driver=("-DFOLD_STANDALONE", *checks))
    extra = _EXTRA_CHECKS.get(task.hazard, "")
    if task.hazard == "overflow" and "wraps around" in task.expected_violation:
        extra = "unsigned-integer-overflow"
    if "unsigned" in extra and not compiler.is_clang:
        raise Unsupported(f"GCC has no check for this fault; {INSTALL_CLANG}")
    return with_address_checks(compiler, extra)


def with_address_checks(compiler: Compiler, extra: str = "") -> Flavour:
    checks = "-fsanitize=address,undefined", f"-fno-sanitize=vptr,{_COSTLY_CHECKS}"
    more = (f"-fsanitize={extra}",) * bool(extra)
    return Flavour(compiler, checks + more + _WHOLE_GLOBALS * compiler.is_clang)


def with_libfuzzer(flavour: Flavour) -> Flavour:
    return flavour._replace(
        coverage=("-fsanitize=fuzzer-no-link",),
        driver=tuple(flag for flag in flavour.driver if flag != "-DFOLD_STANDALONE"),
        linking=(_FUZZER,),
    )


@functools.cache
def wrapped_functions() -> tuple[str, ...]:
    text = "".join(path.read_text() for path in sorted(RUNTIME.glob("*.h")))
    return tuple(re.findall(r"^WRAP\([^,]+, (\w+),", text, re.MULTILINE))


def shell_line(command: list[str]) -> str:
    """For a reproducer, whose two folders are written `@here@` and `@work@`."""
    return re.sub(r"@(here|work)@", r'"$\1"', shlex.join(command))


def compile_command(flavour: Flavour, unit: CompileUnit, source: str, output: str) -> list[str]:
    compiler = flavour.compiler
    language = ["-x", "c++", "-fno-access-control"] if is_cxx(unit) else ["-x", "c", *_OLD_C]
    arguments = list(unit.arguments)
    if is_cxx(unit) and not any(flag.startswith(("-std=", "--std=")) for flag in arguments):
        arguments.append("-std=gnu++20")
    command = [compiler.cxx if is_cxx(unit) else compiler.c, *arguments, *_COMMON]
    return [*command, *flavour.checks, *flavour.coverage, *language, "-c", source, "-o", output]


def runtime_command(flavour: Flavour, source: str, output: str) -> list[str]:
    options = ["-g", "-O0", "-w", "-fno-omit-frame-pointer", "-fno-builtin", "-std=gnu11"]
    return [flavour.compiler.c, *options, *flavour.driver, "-c", source, "-o", output]


def plain_command(compiler: Compiler, source: str, output: str = "") -> list[str]:
    """For Fold's part of a fuzzer, which is not what is being tested."""
    options = "-O2", "-w", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", f"-I{SEARCH}"
    return [compiler.c, *options, "-x", "c", "-c", source, "-o", output]


def link_command(
    flavour: Flavour,
    task: FindingConfirmationTask,
    objects: list[str],
    built: Built,
    libraries: list[str],
    output: str,
    hooks: Iterable[str] = (),
) -> list[str]:
    plan = task.harness
    assert plan is not None
    has_cxx = any(map(is_cxx, (plan.unit, *plan.other_units, *built.added)))
    # The C++ library opens files itself, and only a static one does it through the wrappers.
    reads_files = has_cxx and any(slot.kind == "stream" for slot in plan.slots)
    sinks = {symbol: plan.stand_ins[symbol] for symbol in plan.intercepted}
    return [
        flavour.compiler.cxx if has_cxx else flavour.compiler.c,
        *flavour.checks,
        *flavour.linking,
        *["-static-libstdc++"] * reads_files,
        "-no-pie",
        *objects,
        # Without `start-stop-gc`, the tables of coverage keep every function.
        "-Wl,--gc-sections,-z,start-stop-gc,--allow-multiple-definition,--no-demangle",
        "-Wl," + ",".join(f"--wrap={name}" for name in (*wrapped_functions(), *hooks)),
        *(f'-Wl,--defsym="{name}"={value}' for name, value in (built.definitions | sinks).items()),
        *libraries,
        *built.libraries,
        *("-lm", "-lpthread", "-ldl", "-o", output),
    ]


@final
class Builder:
    """Shared by all tasks of a run, so that each other unit is compiled once."""

    def __init__(
        self,
        units: list[CompileUnit],
        folder: Path,
        scratch: Path,
        libraries: list[str],
        is_isolated: bool,
    ) -> None:
        self._units = {unit.path: unit for unit in reversed(units)}
        self.libraries = libraries
        self.is_isolated = is_isolated
        self.is_interrupted = False
        self._sandbox = Sandbox(scratch, is_isolated)
        self._objects = Objects(folder, self._sandbox)

    def objects(self, task: FindingConfirmationTask, folder: Path, flavour: Flavour) -> list[str]:
        """The runtime, the harness and the other units."""
        plan = task.harness
        assert plan is not None
        harness = str(folder / task.artifact("harness"))
        with_header = CompileUnit(plan.unit.path, "", (*plan.unit.arguments, f"-I{RUNTIME}"))
        steps = [
            (runtime_command(flavour, str(RUNTIME / "fold_runtime.c"), ""), ""),
            (compile_command(flavour, with_header, harness, ""), plan.unit.directory),
            *((compile_command(flavour, u, u.path, ""), u.directory) for u in plan.other_units),
        ]
        environment = dict(flavour.compiler.environment) or None
        try:
            return [self._objects.make(*step, environment) for step in steps]
        except CompileError as error:
            raise Unsupported(f"the harness does not build: {error}") from error

    @functools.cached_property
    def _unscanned(self) -> dict[str, bytes]:
        """The project's other sources."""
        common = os.path.commonpath([os.path.dirname(path) for path in self._units])
        found = sources_below(project_root(Path(common)))
        return {path: text for path, text in found.items() if path not in self._units}

    def may_define(self, symbols: Collection[str], compiler: Compiler) -> bool:
        """Whether a source that was not scanned, or a library, seems to define one of them."""
        is_in_tree = any(likely_homes(symbol, self._unscanned) for symbol in symbols)
        return is_in_tree or any(libraries_for(set(symbols), compiler.c))

    def _unit_at(self, path: str) -> CompileUnit:
        """One that was not scanned gets the flags of the nearest in its language."""

        def nearness(other: str) -> tuple[bool, int]:
            return suffix_of(other) == suffix_of(path), len(os.path.commonpath([other, path]))

        return self._units.get(path) or replace(
            self._units[max(self._units, key=nearness)], path=path
        )

    def _unit(self, flavour: Flavour, path: str) -> str:
        unit, environment = self._unit_at(path), dict(flavour.compiler.environment) or None
        return self._objects.make(
            compile_command(flavour, unit, path, ""), unit.directory, environment
        )

    def build(
        self,
        task: FindingConfirmationTask,
        folder: Path,
        flavour: Flavour,
        scratch: Path,
        with_unscanned: bool = False,
    ) -> Built:
        plan = task.harness
        assert plan is not None
        objects = self.objects(task, folder, flavour)
        built = Built(scratch / f"{stable_id(objects, flavour)}.exe", {}, [], [])
        definitions, hooks = built.definitions, []
        if _FUZZER in flavour.linking:
            objects.append(self._objects.make(plain_command(flavour.compiler, _FIELDS)))
            hooks = wrapped_by(objects[-1])
        while True:
            command = link_command(
                flavour, task, objects, built, self.libraries, str(built.program), hooks
            )
            done = self._sandbox.run(command, BUILD_SECONDS, dict(flavour.compiler.environment))
            if not done.status:
                return built
            lacking = undefined_in(done.output)
            if definitions and not lacking and not with_unscanned:
                # Nothing can stand in for some symbols, such as a thread's own variable.
                return self.build(task, folder, flavour, scratch, with_unscanned=True)
            if not lacking - set(definitions) or any(map(_PART_OF_THE_BUILD.match, lacking)):
                raise Unsupported(f"the harness does not link: {complaint(done.output)}")
            # The plan follows the entry's calls, and not those of constructors or initializers.
            used = {unit.path for unit in (plan.unit, *plan.other_units, *built.added)}
            others = {path: read_bytes(path) for path in self._units if path not in used}
            if with_unscanned:
                others |= {path: it for path, it in self._unscanned.items() if path not in used}
            for path, made in providers_of(lacking, others, functools.partial(self._unit, flavour)):
                built.added.append(self._unit_at(path))
                objects.append(made)
            if with_unscanned:
                built.libraries.extend(libraries_for(lacking, flavour.compiler.c))
            for name in sorted(lacking):
                is_data = name in plan.undefined_variables or name.startswith(("_ZTV", "_ZTI"))
                otherwise = "fold_unbuilt" if is_data else "fold_missing"
                definitions[name] = plan.stand_ins.get(name, otherwise)


def reproducer_script(
    task: FindingConfirmationTask,
    flavour: Flavour,
    built: Built,
    libraries: list[str],
    options: str,
) -> str:
    plan = task.harness
    assert plan is not None
    sources = [f"@here@/{os.path.basename(task.artifact('harness'))}"]
    others = *plan.other_units, *built.added
    sources += [unit.path for unit in others]
    objects = [f"@work@/{index}.o" for index in range(len(sources) + 1)]
    lines = [
        *script_start(
            f"Finding {task.finding_id}: builds the harness, and runs the failing input."
        ),
        shell_line(runtime_command(flavour, "@here@/fold_runtime.c", objects[0])),
    ]
    for unit, source, output in zip((plan.unit, *others), sources, objects[1:], strict=True):
        lines += [
            shell_line(["cd", unit.directory]),
            shell_line(compile_command(flavour, unit, source, output)),
        ]
    link = link_command(flavour, task, objects, built, libraries, "@work@/harness")
    lines += [shell_line(link), 'cd "$work"', f'ASAN_OPTIONS={options} ./harness "$here"/input.bin']
    return "\n".join(lines) + "\n"
