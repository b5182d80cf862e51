"""Tests, examples and contributed tools get a patch only for a fault that their own runs meet."""

from collections.abc import Container, Iterable
from typing import Final

from fold.model.finding import Finding
from fold.model.text import words
from fold.pipeline.results.groups import Layout

_CORRUPTING: Final = words("uaf double-free bad-free")


def lower_auxiliary(
    findings: Iterable[Finding], layout: Layout, configured: Container[str]
) -> None:
    """Makes the others notes: leaks, unchecked failures and input, and what is merely likely."""
    for finding in findings:
        is_own_doing = finding.evidence.ground in ("definite", "program-made")
        is_met = is_own_doing and (finding.severity == "error" or finding.detector in _CORRUPTING)
        if (
            not is_met
            and finding.detector not in configured
            and layout.is_auxiliary(layout.place_to_fix(finding).path)
        ):
            finding.severity = "note"
