"""Tests, examples and contributed tools seldom get a patch for a leak, or for what may be."""

from collections.abc import Container, Iterable
from typing import Final

from fold.model.finding import Finding
from fold.model.text import words
from fold.pipeline.results.groups import Layout

_HARMFUL: Final = words("uaf double-free bad-free taint-sink")


def lower_auxiliary(
    findings: Iterable[Finding], layout: Layout, configured: Container[str]
) -> None:
    """Errors stay, but for an unchecked failure: a test fails either way."""
    for finding in findings:
        is_sure = finding.severity == "error" and finding.evidence.ground != "fallible-call"
        stays = is_sure or finding.detector in _HARMFUL or finding.detector in configured
        is_due = finding.severity != "note" and not stays
        if is_due and layout.is_auxiliary(layout.place_to_fix(finding).path):
            finding.severity = "note"
            finding.message += "; a note, since this code is not shipped"
