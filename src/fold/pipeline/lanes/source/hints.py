"""What to do about units that did not parse, with the step that helps most of them first."""

from collections import Counter
from pathlib import Path
from typing import Final

from fold.ir.program import Unit
from fold.pipeline.inputs.builds.reading import database_command
from fold.pipeline.inputs.collect import Inputs
from fold.pipeline.inputs.walk import project_root
from fold.system.sources import shown_path

_HEADER_HINTS: Final = (
    (
        {"stdio.h", "stdlib.h", "string.h", "assert.h", "errno.h", "math.h", "unistd.h"},
        "the C library's headers are missing; install libc6-dev, glibc-devel or, on macOS, the "
        "Xcode command line tools",
    ),
    (
        {"vector", "string", "memory", "iostream", "cstdio", "cstdlib", "cstdint", "algorithm"},
        "the C++ library's headers are missing; install g++ or libstdc++-devel",
    ),
)


def hints_for(units: list[Unit], inputs: Inputs) -> list[str]:
    missing = Counter(header for unit in units for header in unit.missing_headers)
    if standard := [hint for headers, hint in _HEADER_HINTS if not headers.isdisjoint(missing)]:
        if any(word.startswith("--target=") for it in inputs.units for word in it.arguments):
            return ["the target's own headers are missing; name its compiler with --query-driver"]
        return standard[:1]
    steps: list[tuple[int, str]] = []
    header = min(missing, key=lambda it: (-missing[it], it), default="")
    degraded = [unit for unit in units if unit.problems]
    if degraded and not inputs.databases and (command := _command(Path(inputs.root))):
        # Configuring may write a plain `config.h`, and installs no `library/header.h`.
        helped = sum(not any("/" in it for it in unit.missing_headers) for unit in degraded)
        steps.append((helped, f"the flags were inferred; for the build's own, run {command}"))
    if header:
        others = f" by {missing[header]:,} units" * (missing[header] > 1)
        advice = (
            f"`{header}` was not found{others}. If the build generates it, build once and scan "
            "again; otherwise install it, or give its folder after `--`, as in `-- -Iinclude`"
        )
        steps.append((missing[header], advice))
    return [hint for helped, hint in sorted(steps, key=lambda it: -it[0]) if helped]


def _command(scanned: Path) -> str:
    above = [it for it in (scanned, *scanned.parents) if it.is_relative_to(project_root(scanned))]
    root = next(filter(database_command, reversed(above)), None)
    if root is None:
        return ""
    where = "" if root == Path.cwd() else f" in {shown_path(str(root))}"
    return f"`{database_command(root)}`{where} and scan again"
