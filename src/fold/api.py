"""The public Python functions."""

import os
from pathlib import Path
from typing import Any

from fold.detectors.registry import detector_named, headline, manual
from fold.model.errors import FoldError
from fold.model.finding import Finding, Report
from fold.model.profile import Profile
from fold.pipeline.config import find_config, load_options
from fold.pipeline.run import Progress
from fold.pipeline.scan import Scan
from fold.pipeline.sources import Sources
from fold.report.json import render_json
from fold.report.sarif import Rule, render_sarif
from fold.report.text import render_text

__all__ = ["Finding", "FoldError", "Profile", "Report", "explain", "render", "scan"]

FORMATS = ("text", "json", "sarif")


def scan(
    *paths: str | os.PathLike[str],
    config: str | os.PathLike[str] | None = None,
    profile: Profile | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Analyse files and folders. `options` are the flags of `fold scan`, with underscores.

    A `profile` is filled in. Wrong usage and unreadable input raise `FoldError`.
    """
    named = [os.fspath(path) for path in paths]
    chosen = Path(config) if config else find_config(named)
    settings = load_options(chosen, options | ({"paths": named} if named else {}))
    return Scan(settings, profile, progress).run()


def render(report: Report, format: str = "text", colour: bool = False) -> str:
    if format == "json":
        return render_json(report)
    if format == "sarif":
        detectors = map(detector_named, report.detectors)
        rules = [Rule(d.name, headline(d), manual(d), d.cwe, d.scope()) for d in detectors]
        return render_sarif(report, rules)
    if format == "text":
        return render_text(report, Sources().line, colour)
    raise FoldError(f"unknown format `{format}`; choose from {', '.join(FORMATS)}")


def explain(name: str) -> str:
    """The documentation of a detector."""
    detector = detector_named(name)
    return f"{name} (scope {detector.scope()}, CWE-{detector.cwe})\n\n{manual(detector)}\n"
