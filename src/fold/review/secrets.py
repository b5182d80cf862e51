"""The secrets that a change adds and removes, and keeping them out of its review."""

import os
import re
import tempfile

from fold.detectors.security.web.hardcoded_secret import HardcodedSecret
from fold.model.finding import Finding
from fold.model.paths import LARGEST_FILE
from fold.model.review import Review
from fold.pipeline.secrets import secrets_in
from fold.report.masking import secret_values, without_values
from fold.review.context import Context


def review_secrets(context: Context) -> None:
    """By value, so that one which only moves is not new, and one which is replaced is."""
    old: list[tuple[str, Finding]] = []
    new: list[tuple[str, Finding]] = []
    for change in context.changes:
        sides = (
            (old, change.old_path, change.old_data, context.base),
            (new, change.path, change.data, context.head),
        )
        is_read = context.is_wanted(change.path) and change.skipped in ("", "generated")
        for found, path, data, side in sides if is_read else ():
            remarks = secrets_in(path, data) if len(data) <= LARGEST_FILE else []
            lines = side.lines(path) if remarks else []
            for finding in context.findings(HardcodedSecret.name, remarks):
                place = finding.location
                start = "\n".join(lines[place.line - 1 : place.line + 1])[place.column - 1 :]
                value = re.match(r"-----.{60}|[^\s\"'`]*", start, re.DOTALL)
                found.append((value[0] if value else "", finding))
    before, after = {value for value, _ in old}, {value for value, _ in new}
    context.introduce(finding for value, finding in new if value not in before)
    context.resolved += [finding for value, finding in old if value not in after]


def masked(context: Context, review: Review) -> Review:
    """Wherever they may have got to: a compiler's message, a result, the name of a test."""
    texts = ["\n".join(lines) for it in context.changes for lines in (it.old_lines, it.lines)]
    shown = {path for finding in review.findings for path in finding.paths}
    values = secret_values([*texts, *("\n".join(context.head.lines(it)) for it in shown)])
    scratch = re.escape(os.path.realpath(tempfile.gettempdir()))
    exports = re.compile(rf"{scratch}/fold-review-\w+/(?:base|head)/")

    def cleaned(text: str) -> str:
        return exports.sub("", without_values(text, values))

    for exhibit in (it for reason in review.reasons for it in reason.evidence):
        exhibit.message = cleaned(exhibit.message)
        exhibit.values = {key: cleaned(it) for key, it in exhibit.values.items()}
    for finding in (*review.findings, *review.resolved):
        finding.message = cleaned(finding.message)
        finding.location.function = cleaned(finding.location.function)
        finding.evidence.values = {key: cleaned(it) for key, it in finding.evidence.values.items()}
        for step in finding.trace:
            step.message, step.function = cleaned(step.message), cleaned(step.function)
    for gap in review.coverage.gaps():
        gap.reason = cleaned(gap.reason)
    for file in review.files:
        file.note = cleaned(file.note)
    for lines in review.excerpts.values():
        lines.update({number: cleaned(line) for number, line in lines.items()})
    return review
