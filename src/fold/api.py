"""The public Python functions."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from msgspec.structs import replace

from fold.detectors.registry import all_detectors, detector_named, manual_of, manuals
from fold.model.errors import FoldError
from fold.model.finding import Coverage, Evidence, Finding, Gap, Location, Report, Step
from fold.model.json import render_json
from fold.model.keywords import PathName, ReviewKeywords, ScanKeywords
from fold.model.options import UserModel
from fold.model.profile import Profile
from fold.model.progress import Progress, no_progress
from fold.model.review import Review
from fold.pipeline.inputs.config import find_config, load_options
from fold.pipeline.results.groups import grouped
from fold.pipeline.scan import Scan
from fold.report.formats import FORMATS
from fold.report.masking import secret_values, with_masked_messages, without_secrets
from fold.report.text import render_text
from fold.system import documents
from fold.system.sources import Sources

__all__ = [
    "FORMATS",
    "Coverage",
    "Evidence",
    "Finding",
    "FoldError",
    "Gap",
    "Location",
    "Profile",
    "Report",
    "Review",
    "ScanKeywords",
    "Step",
    "UserModel",
    "explain",
    "read_report",
    "render",
    "render_review",
    "review_change",
    "scan",
]


def scan(
    *inputs: PathName,
    profile: Profile | None = None,
    progress: Progress | None = None,
    **options: Unpack[ScanKeywords],
) -> Report:
    """Analyse files and folders. `options` are the flags of `fold scan`, with underscores.

    A `profile` is filled in. Wrong usage and unreadable input raise `FoldError`.
    """
    named, flags = [os.fspath(path) for path in inputs], _as_flags(options)
    config = flags.pop("config", None)
    chosen = Path(config) if config else find_config(named)
    settings = load_options(chosen, flags | ({"paths": named} if named else {}))
    return grouped(Scan(settings, profile, progress).run())


def _as_flags(options: Mapping[str, object]) -> dict[str, Any]:
    def plain(value: object) -> object:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return {name: plain(value) for name, value in options.items()}


def read_report(path: PathName) -> Report:
    """What `--format json` or `fold confirm` has written."""
    return documents.read_report(Path(path))


def render(report: Report, format: str = "text", colour: bool = False) -> str:
    """In one of `FORMATS`, with secrets masked. Only the chosen writer is imported."""
    sources = Sources(report.directory if os.path.isdir(report.directory) else "", report.digests)
    sites = report.by_site()
    findings = sites.findings + sites.baselined
    paths = {*report.digests, *(path for finding in findings for path in finding.paths)}
    values = secret_values(map(sources.text, sorted(paths)))
    report = with_masked_messages(report, values)
    read_line = without_secrets(sources.line, findings, values)
    names = [*report.detectors, *(finding.detector for finding in report.findings)]
    if format == "text":
        return render_text(report, read_line, colour)
    if format == "json":
        return render_json(report)
    if format == "sarif":
        from fold.report.sarif import render_sarif

        return render_sarif(report, manuals(names))
    if format == "html":
        from fold.report.html import render_html

        return render_html(report, manuals(names), read_line, sources.line_count)
    if format == "markdown":
        from fold.report.comment import render_markdown

        return render_markdown(report, read_line)
    if format == "gitlab":
        from fold.report.gitlab import render_gitlab

        return render_gitlab(report)
    if format == "gcc":
        from fold.report.gcc import render_gcc

        return render_gcc(report)
    raise FoldError(f"unknown format `{format}`; choose from {', '.join(FORMATS)}")


def review_change(
    repository: PathName = ".",
    base: str | None = None,
    head: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReviewKeywords],
) -> Review:
    """Score a change. `options` are the flags of `fold review`, with underscores.

    It changes the working directory for a while if C, C++ or Rust has changed.
    """
    from fold.review.review import review

    return review(Path(repository), base, head, _as_flags(options), progress or no_progress)


def render_review(review: Review, format: str = "text", colour: bool = False) -> str:
    from fold.report.review import render_review_markdown, render_review_text

    report = with_masked_messages(Report(findings=review.findings, coverage=review.coverage))
    review = replace(review, findings=report.findings, coverage=report.coverage)
    if format == "json":
        return render_json(review)
    if format == "sarif":
        from fold.report.sarif import render_sarif

        verdict = {name: getattr(review, name) for name in ("level", "score", "reasons", "files")}
        return render_sarif(
            report, manuals(sorted({it.detector for it in review.findings})), verdict
        )
    if format == "markdown":
        return render_review_markdown(review)
    if format == "text":
        return render_review_text(review, colour)
    raise FoldError(f"unknown format `{format}`; choose from text, json, markdown, sarif")


def explain(name: str) -> str:
    """The documentation of a detector."""
    manual = manual_of(detector_named(name))
    return f"{name} (scope {manual.scope}, CWE-{manual.cwe})\n\n{manual.text}\n"


def detector_reference() -> str:
    """The documentation of all detectors, as Markdown."""
    from fold.report.reference import render_reference

    return render_reference(manuals(all_detectors()))
