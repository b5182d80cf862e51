"""The findings and gaps of one scan, file by file, as diagnostics."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final, final

from lsprotocol import types
from lsprotocol.types import Diagnostic, DiagnosticSeverity

from fold.lsp.buffers import Buffer
from fold.model.finding import Finding, Gap, GapKind, Report
from fold.model.text import decode_text
from fold.report.wording import printable, reason_of
from fold.system.sources import read_bytes

_SOURCE: Final = "fold"
_SEVERITIES: Final = {
    "error": DiagnosticSeverity.Error,
    "warning": DiagnosticSeverity.Warning,
    "note": DiagnosticSeverity.Information,
}


@final
class Results:
    """Paths are absolute, and spelt as the editor spells the folder."""

    def __init__(self, folder: Path, report: Report) -> None:
        self._folder = folder
        self._hints = report.coverage.hints
        self.findings: dict[str, list[Finding]] = defaultdict(list)
        self.gaps: dict[str, list[tuple[GapKind, Gap]]] = defaultdict(list)
        for finding in report.findings:
            self.findings[self._absolute(finding.location.path)].append(finding)
        for kind, gap in report.coverage.gaps_by_kind():
            if not gap.accepted_by:
                self.gaps[self._absolute(gap.path)].append((kind, gap))
        paths = {self._absolute(path) for it in report.findings for path in it.paths}
        self.texts = {path: decode_text(read_bytes(path)) for path in paths}  # as scanned

    def _absolute(self, path: str) -> str:
        return os.path.normpath(self._folder / path)

    def of_findings(
        self, path: str, buffer_of: Callable[[str], Buffer]
    ) -> Iterator[tuple[Finding, Diagnostic]]:
        for finding in self.findings.get(path, ()):
            place = buffer_of(path).range_of(finding.location.line, finding.location.column)
            if place is not None:
                yield (
                    finding,
                    Diagnostic(
                        place,
                        printable(finding.message),
                        _SEVERITIES[finding.severity],
                        code=finding.detector,
                        source=_SOURCE,
                        related_information=list(self._related(finding, buffer_of)),
                    ),
                )

    def _related(
        self, finding: Finding, buffer_of: Callable[[str], Buffer]
    ) -> Iterator[types.DiagnosticRelatedInformation]:
        trace = finding.trace if finding.trace[1:] else []  # one step only repeats the message
        labels = [f"{number}. {step.message}" for number, step in enumerate(trace, 1)]
        others = [it.as_step(f"also in `{it.function}`", "") for it in finding.related]
        for step, label in zip(trace + others, labels + [it.message for it in others], strict=True):
            buffer = buffer_of(self._absolute(step.path))
            if place := buffer.range_of(step.line, step.column):
                location = types.Location(buffer.uri, place)
                yield types.DiagnosticRelatedInformation(location, printable(label))

    def of_gaps(self, path: str) -> Iterator[Diagnostic]:
        """So that silence is not taken for a clean file."""
        top = types.Range(types.Position(0, 0), types.Position(0, 0))
        for kind, gap in self.gaps.get(path, ()):
            extent = "in full" if kind in ("degraded", "cut_short") else "at all"
            hints = self._hints if kind == "degraded" else []
            message = printable("; ".join([f"not analysed {extent}: {reason_of(gap)}", *hints]))
            yield Diagnostic(top, message, _SEVERITIES["note"], code="coverage", source=_SOURCE)
