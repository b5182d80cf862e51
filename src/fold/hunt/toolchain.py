"""The commands that build a hunt's program, for the hunt itself and for its reproducers."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

from msgspec.structs import replace

from fold.confirm.build import (
    INSTALL_CLANG,
    Flavour,
    compile_command,
    find_compiler,
    plain_command,
    with_address_checks,
    with_libfuzzer,
)
from fold.hunt.library import FUZZ_TARGET
from fold.model.errors import FoldError
from fold.model.finding import CompileUnit

RUNTIME: Final = Path(__file__).with_name("runtime")
DRIVER: Final = RUNTIME / "driver.c"
SEARCH: Final = RUNTIME / "search.c"
RENAMED_MAIN: Final = "fuzz_main"

_FOR_LINKER: Final = re.compile(r"-[lL].+|-Wl,.+|[^-].*\.(?:a|o|so(?:\.\d+)*)")
_WITH_VALUE: Final = ("-l", "-L")
# A pointer that was never set then faults, and shows why.
_FILLED: Final = "-ftrivial-auto-var-init=pattern"


def split_flags(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those for the compiler, and those for the linker with their paths made absolute."""
    compiler: list[str] = []
    linker: list[str] = []
    remaining = iter(flags)
    for flag in remaining:
        flag += next(remaining, "") if flag in _WITH_VALUE else ""
        if not _FOR_LINKER.fullmatch(flag):
            compiler.append(flag)
        elif flag.startswith("-L"):
            folder = os.path.abspath(flag[2:])
            linker += f"-L{folder}", f"-Wl,-rpath,{folder}"
        else:
            linker.append(flag if flag.startswith("-") else os.path.abspath(flag))
    return compiler, linker


class Toolchain(NamedTuple):
    flavour: Flavour
    symbolizer: str

    def ask(self, question: str) -> str:
        command = [self.flavour.compiler.c, question]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def compile(self, unit: CompileUnit, output: str = "", source: str = "") -> list[str]:
        filled = replace(unit, arguments=(*unit.arguments, _FILLED))
        return compile_command(self.flavour, filled, source or unit.path, output)

    def compile_plainly(self, source: str, output: str = "") -> list[str]:
        return plain_command(self.flavour.compiler, source, output)

    def link(
        self, inputs: Sequence[str], wrapped: Sequence[str], missing: Sequence[str], output: str
    ) -> list[str]:
        return [
            self.flavour.compiler.cxx,
            *self.flavour.checks,
            *self.flavour.linking,
            "-no-pie",  # so that an address names a fault in every process
            *inputs,
            "-Wl,--gc-sections,--allow-multiple-definition,--no-demangle",
            "-Wl," + ",".join(f"--wrap={name}" for name in wrapped),
            *(f'-Wl,--defsym="{name}"=fold_missing' for name in missing),
            *("-lm", "-lpthread", "-ldl", "-o", output),
        ]


def find_toolchain() -> Toolchain:
    compiler = find_compiler() if sys.platform == "linux" else None
    if compiler is None or not compiler.is_clang:
        raise FoldError(f"a hunt needs Linux and a compiler with libFuzzer; {INSTALL_CLANG}")
    toolchain = Toolchain(with_libfuzzer(with_address_checks(compiler)), "")
    symbolizer = toolchain.ask("-print-prog-name=llvm-symbolizer")
    if not os.path.isabs(symbolizer):
        raise FoldError("crashes would show no lines; install llvm-symbolizer (on Debian: llvm)")
    return toolchain._replace(symbolizer=symbolizer)


def rename_main(made: str, output: str) -> list[str]:
    """In the object, since a `main` that a macro renames no longer returns 0 by itself."""
    return ["objcopy", "--redefine-sym", f"main={RENAMED_MAIN}", made, output]


def _symbols_of(name: str) -> tuple[str, str]:
    plain = name.replace("-", "__")
    return f"fuzz_target_{plain}", f"fuzz_set_up_{plain}"


def renamed(unit: CompileUnit, name: str) -> CompileUnit:
    """So that many fuzz targets fit into one program."""
    target, set_up = _symbols_of(name)
    macros = {FUZZ_TARGET: target, "LLVMFuzzerInitialize": set_up}
    macros |= {f"LLVMFuzzerCustom{it}": f"{target}_{it}" for it in ("Mutator", "CrossOver")}
    return replace(unit, arguments=(*unit.arguments, *(f"-D{a}={b}" for a, b in macros.items())))


def with_usual_names(report: str) -> str:
    report = report.replace(f" in {RENAMED_MAIN} ", " in main ")
    return re.sub(r"(?<= in )fuzz_target_\w+", FUZZ_TARGET, report)


def table_of(names: Sequence[str], is_program: bool) -> str:
    """The source by which the driver finds the renamed fuzz targets."""
    targets, set_ups = zip(*map(_symbols_of, names), strict=True)
    return "".join(
        [
            *(f"int {it}(const void *, unsigned long);\n" for it in targets),
            *(f"int {it}(int *, char ***) __attribute__((weak));\n" for it in set_ups),
            f"void *const fold_harnesses[] = {{{', '.join(targets)}}};\n",
            f"void *const fold_set_ups[] = {{{', '.join(set_ups)}}};\n",
            f"const int fold_is_program = {is_program:d};\n",
            "char fold_data_start[1] = {1}, fold_bss_start[1];\n",
        ]
    )
