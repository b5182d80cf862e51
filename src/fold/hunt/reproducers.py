"""A folder for each finding, with its input and a script that needs the sources but not Fold."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Final

from fold.confirm.build import shell_line
from fold.confirm.sandbox import script_start
from fold.hunt.campaign import REPLAY_FLAGS, REPLAY_OPTIONS
from fold.hunt.faults import Fault
from fold.hunt.harness import HELPERS
from fold.hunt.program import Program
from fold.hunt.toolchain import DRIVER, rename_main, renamed, table_of
from fold.hunt.triage import Witness
from fold.system.sources import read_bytes
from fold.system.writing import make_folder, replace_files

CRASHES: Final = "crashes"

_SCRIPT: Final = "reproduce.sh"
_INPUT: Final = "input.bin"
_ENTRY: Final = "entry.txt"


def earlier_crashes(folder: Path) -> dict[str, list[bytes]]:
    """The inputs that earlier hunts have kept, by the names of their entries."""
    found: dict[str, list[bytes]] = defaultdict(list)
    for home in sorted((folder / CRASHES).glob("*")):
        entry = read_bytes(str(home / _ENTRY)).decode(errors="replace").strip()
        found[entry].append(read_bytes(str(home / _INPUT)))
    return found


def write_reproducer(folder: Path, id: str, witness: Witness, program: Program) -> str:
    """Gives the script's path within the folder."""
    home, name = make_folder(folder / CRASHES / id), witness.entry.name
    files: dict[str, str | bytes] = {
        _INPUT: witness.data,
        _ENTRY: f"{name}\n",
        "report.txt": f"{witness.fault.report}\n",
        # Not `.c` or `.h`, so that a scan of the project does not take them for its own.
        "driver.inc": DRIVER.read_text(),
        "table.inc": table_of([name], bool(witness.entry.main)),
    }
    if witness.entry.harness is not None:
        files["harness.inc"] = witness.source.replace(HELPERS.encode(), b"fuzz_input.inc")
        files["fuzz_input.inc"] = read_bytes(str(program.harness_folder / HELPERS))
    files[_SCRIPT] = os.fsencode(_script(id, witness, program))
    replace_files({home / it: content for it, content in files.items()})
    (home / _SCRIPT).chmod(0o755)
    return f"{CRASHES}/{id}/{_SCRIPT}"


def _script(id: str, witness: Witness, program: Program) -> str:
    toolchain, harness = program.toolchain, renamed(witness.unit, witness.entry.name)
    lines = script_start(f"Finding {id}: builds the library and a harness, and runs the input.")
    executable = program.executable_of(witness.entry)
    objects = [f"@work@/{index}.o" for index in range(len(executable.units))]
    for unit, output in zip(executable.units, objects, strict=True):
        lines += map(shell_line, (["cd", unit.directory], toolchain.compile(unit, output)))
    source = "@here@/harness.inc" if witness.entry.harness else harness.path
    own = ["@work@/driver.o", "@work@/table.o", "@work@/harness.o", "@work@/library.a"]
    if executable.main:
        own.insert(-1, "@work@/main.o")
        lines.append(shell_line(rename_main(objects.pop(0), own[-2])))
    settings = [f"{name}={value}" for name, value in REPLAY_OPTIONS.items()]
    commands = (
        ["cd", harness.directory],
        toolchain.compile(harness, own[2], source),
        toolchain.compile_plainly("@here@/driver.inc", own[0]),
        toolchain.compile_plainly("@here@/table.inc", own[1]),
        ["ar", "rcs", own[-1], *objects],
        toolchain.link(
            [*own, *program.libraries], program.wrapped[0], executable.missing, "@work@/program"
        ),
        ["cd", "@work@"],
    )
    lines += map(shell_line, commands)
    run = ["env", *settings, "./program", *REPLAY_FLAGS, f"@here@/{_INPUT}"]
    lines += [
        f"{shell_line(run)} 2>log || true",
        "cat log >&2",
        "# The input may show other faults too, and the program goes on after some.",
        "! " + shell_line(["grep", "-q", "-E", "-e", _sign_of(witness.fault), "log"]),
    ]
    return "\n".join(lines) + "\n"


def _sign_of(fault: Fault) -> str:
    """A pattern for its report, which also holds if lines move."""
    undefined = re.match(r"(.+?):[\d:]+ runtime error: ([a-z]+)", fault.report)
    if undefined is None:
        return "ERROR: LeakSanitizer" if fault.detector == "leak" else "ERROR: AddressSanitizer"
    name = re.sub(r"[^\w]", ".", os.path.basename(undefined[1]), flags=re.ASCII)
    return f"{name}:[0-9:]+ runtime error: {undefined[2]}"
