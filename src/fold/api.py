"""The public Python functions."""

import os
from pathlib import Path
from typing import Any

from fold.detectors.registry import detector_named, headline, manual
from fold.model.errors import FoldError
from fold.model.finding import Finding, Report
from fold.model.profile import Profile
from fold.model.review import Review
from fold.pipeline.config import find_config, load_options
from fold.pipeline.run import Progress
from fold.pipeline.scan import Scan
from fold.pipeline.sources import Sources
from fold.report.json import render_json
from fold.report.sarif import Rule, render_sarif
from fold.report.text import render_text

__all__ = [
    "Finding",
    "FoldError",
    "Profile",
    "Report",
    "Review",
    "explain",
    "render",
    "render_review",
    "review_change",
    "scan",
]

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
        return render_sarif(report, _rules(report.detectors))
    if format == "text":
        return render_text(report, Sources().line, colour)
    raise FoldError(f"unknown format `{format}`; choose from {', '.join(FORMATS)}")


def _rules(names: list[str]) -> list[Rule]:
    return [
        Rule(d.name, headline(d), manual(d), d.cwe, d.scope()) for d in map(detector_named, names)
    ]


def review_change(
    repository: str | os.PathLike[str] = ".",
    base: str | None = None,
    head: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Review:
    """Score a change. `options` are the flags of `fold review`, with underscores.

    It changes the working directory for a while if C, C++ or Rust has changed.
    """
    from fold.review.review import review

    return review(Path(repository), base, head, options, progress or (lambda *_: None))


def render_review(review: Review, format: str = "text", colour: bool = False) -> str:
    from fold.report.review import render_review_markdown, render_review_text

    if format == "json":
        return render_json(review)
    if format == "sarif":
        report = Report(findings=review.findings, coverage=review.coverage)
        verdict = {name: getattr(review, name) for name in ("level", "score", "reasons", "files")}
        return render_sarif(
            report, _rules(sorted({it.detector for it in review.findings})), verdict
        )
    if format == "markdown":
        return render_review_markdown(review)
    if format == "text":
        return render_review_text(review, colour)
    raise FoldError(f"unknown format `{format}`; choose from text, json, markdown, sarif")


def explain(name: str) -> str:
    """The documentation of a detector."""
    detector = detector_named(name)
    return f"{name} (scope {detector.scope()}, CWE-{detector.cwe})\n\n{manual(detector)}\n"
