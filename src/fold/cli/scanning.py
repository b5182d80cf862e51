"""What `fold scan` does with its flags, and a way to read them without loading the CLI library."""

import time
from pathlib import Path
from typing import Any, Final

import msgspec

from fold.api import FORMATS, render
from fold.cli.output import progress_bar, say, wants_colour, write_result
from fold.cli.overwriting import check_outputs
from fold.model.errors import GATE_FAILED, INCOMPLETE
from fold.model.finding import SEVERITIES, Report, Severity
from fold.model.json import render_json
from fold.model.options import ScanOptions
from fold.model.profile import Profile
from fold.pipeline.inputs.config import find_config, load_options
from fold.pipeline.results.groups import grouped
from fold.pipeline.scan import Scan

_FILES: Final = ("config", "output", "profile")
_WITHOUT_FLAG: Final = ("paths", "compiler_flags", "models", "severities")


def plain_flags(arguments: list[str]) -> dict[str, Any] | None:
    """Loading Typer takes longer than a small scan. It is left with help, errors and oddities."""
    defaults = msgspec.structs.asdict(ScanOptions())
    known = {*defaults, *_FILES, "format"}.difference(_WITHOUT_FLAG)
    flags: dict[str, Any] = {}
    rest = iter(arguments)
    for word in rest:
        flag, equals, value = word.partition("=")
        name = flag[2:].replace("-", "_")
        if not word.startswith("-"):
            flags.setdefault("paths", []).append(word)
        elif flag != f"--{name.replace('_', '-')}" or name not in known:
            return None
        elif defaults.get(name) is False and not equals:
            flags[name] = True
        elif defaults.get(name) is False or (value := value or next(rest, "-"))[:1] in ("", "-"):
            return None
        elif defaults.get(name) == [] and name != "detectors":
            flags.setdefault(name, []).append(value)
        else:
            flags[name] = Path(value) if name in _FILES else value
        if equals and word.endswith("="):
            return None
    settings = {name: flags[name] for name in flags if name in defaults and name != "detectors"}
    try:
        converted = msgspec.convert(settings, ScanOptions, strict=False)
    except msgspec.ValidationError:
        return None
    typed = {name: getattr(converted, name) for name in settings}
    return flags | typed if flags.get("format", "text") in FORMATS else None


def scan_options(
    config: Path | None, flags: dict[str, Any], compiler_flags: list[str]
) -> ScanOptions:
    """A flag that is `None` or off was not given, and is left to the configuration."""
    given = {name: it for name, it in flags.items() if it not in (None, []) and it is not False}
    if compiler_flags:
        given["compiler_flags"] = compiler_flags
    if "detectors" in given:
        given["detectors"] = [name.strip() for name in given["detectors"].split(",")]
    return load_options(config or find_config(given.get("paths", [])), given)


def run_scan(flags: dict[str, Any], compiler_flags: list[str]) -> int:
    config, output, profile = (flags.pop(name, None) for name in _FILES)
    format = flags.pop("format", "text")
    options = scan_options(config, flags, compiler_flags)
    inputs = config, options.baseline, options.compile_db, *options.paths, *options.binary
    check_outputs((output, profile), inputs)
    figures = Profile(phases={"startup": time.process_time()}) if profile else None
    with progress_bar() as progress:
        report = grouped(Scan(options, figures, progress).run())
    write_result(render(report, format, wants_colour(output)), output)
    if output is not None or format not in ("text", "gcc"):
        warn_of_gaps(report)
    if profile is not None:
        write_result(render_json(figures), profile)
    return exit_status(report, options.fail_on)


def warn_of_gaps(report: Report) -> None:
    coverage = report.coverage
    for word, gaps in (("failed", coverage.failed), ("degraded", coverage.degraded)):
        if gaps:
            more = f" (and {len(gaps) - 1} more)" if len(gaps) > 1 else ""
            say(f"warning: {gaps[0].path} {word}: {gaps[0].reason}{more}")
    for hint in coverage.hints:
        say(f"hint: {hint}")


def say_why_incomplete(reason: str) -> None:
    say(f"the gate cannot pass, since code was not analysed: {reason}")
    say("mend that, exclude the file, or accept today's gaps with `fold baseline update`")


def exit_status(report: Report, gate: Severity | None) -> int:
    if gate is None:
        return 0
    if any(SEVERITIES.index(found.severity) >= SEVERITIES.index(gate) for found in report.findings):
        return GATE_FAILED
    if report.why_incomplete:
        say_why_incomplete(report.why_incomplete)
        return INCOMPLETE
    return 0
