"""A review for a terminal, and as a comment on a pull request."""

from collections.abc import Iterator, Sized
from typing import Final

from fold.model.finding import Finding, Report
from fold.model.review import Exhibit, Review
from fold.report.markdown import LONGEST_COMMENT, block, code, plain, prose
from fold.report.text import Writer
from fold.report.wording import counted, gap_groups, printable, subject_of

_MOST_EXHIBITS: Final = 5
_MOST_FINDINGS: Final = 25
_MOST_NAMES: Final = 3
_MOST_FILES: Final = 30
_LONGEST_LINE: Final = 400
_MORE: Final = "more; `--format json` lists all"


def _compared(review: Review) -> str:
    head = review.head[:10] if review.head else "the working tree"
    base = review.base[:10] if review.base else "an empty repository"
    return f"{counted(len(review.files), 'file')} changed from {base} to {head}"


def _place(exhibit: Exhibit) -> str:
    return f"{exhibit.path}:{exhibit.line}" if exhibit.line else exhibit.path


def _limits(review: Review) -> list[tuple[str, str]]:
    """The changed files come first. A fault of the change may show in any of the others."""
    found = [(it.path, f"{it.analysis}: {it.note}") for it in review.files if it.note]
    noted = {path for path, _ in found}
    others = [
        (gap, f"{group.title.lower()}: {gap.reason}")
        for group in gap_groups(Report(coverage=review.coverage))
        for gap in group.gaps
        if gap.path not in noted and gap not in review.coverage.stale_suppressions
    ]
    old = sorted({gap.path for gap, _ in others if gap.accepted_by == "base"})
    if len(old) < 2:
        return found + [(subject_of(gap), note) for gap, note in others]
    found += [(subject_of(gap), note) for gap, note in others if gap.accepted_by != "base"]
    names = ", ".join(old[:_MOST_NAMES]) + ", …" * (len(old) > _MOST_NAMES)
    return [*found, (names, f"{len(old):,} untouched files, as in the base")]


def _faults(review: Review) -> list[Finding]:
    """The reasons already say all there is to say of a note."""
    return [finding for finding in review.findings if finding.severity != "note"]


def _excerpt(review: Review, path: str, line: int) -> str:
    return review.excerpts.get(path, {}).get(line, "")


def render_review_text(review: Review, colour: bool) -> str:
    writer = Writer(lambda path, line: _excerpt(review, path, line), colour)
    for finding in _faults(review):
        writer.finding(finding)
    lines = [f"Risk: {review.level} ({review.score}/100); {_compared(review)}.", ""]
    for reason in review.reasons:
        lines.append(f"{reason.points:+4}  {reason.message} [{reason.kind}]")
        lines += [f"        {_place(it)}: {it.message}" for it in reason.evidence[:_MOST_EXHIBITS]]
        lines += [f"        and {it:,} {_MORE}" for it in _beyond(reason.evidence, _MOST_EXHIBITS)]
    if limits := _limits(review):
        lines += [
            "",
            "Not analysed in full:",
            *(f"  {it[0]}: {it[1]}" for it in limits[:_MOST_FILES]),
        ]
        lines += [f"  and {it:,} {_MORE}" for it in _beyond(limits, _MOST_FILES)]
    lines += [f"Hint: {hint}." for hint in review.coverage.hints]
    return "\n".join([*writer.lines, *map(printable, lines)]) + "\n"


def _beyond(items: Sized, most: int) -> list[int]:
    return [len(items) - most] if len(items) > most else []


def render_review_markdown(review: Review) -> str:
    sections, size = [], 0
    for section in _sections(review):
        text = "\n".join(section)
        size += len(text) + 2
        if size > LONGEST_COMMENT:
            sections.append("The rest does not fit in a comment; `--format json` has all of it.")
            break
        sections.append(text)
    return "\n\n".join(sections) + "\n"


def _sections(review: Review) -> Iterator[list[str]]:
    yield [f"## Fold review: {review.level} risk ({review.score}/100)", "", f"{_compared(review)}."]
    for reason in review.reasons:
        lines = [f"**{reason.points:+}** {reason.message}", *[""] * bool(reason.evidence)]
        for exhibit in reason.evidence[:_MOST_EXHIBITS]:
            lines.append(f"- {code(_place(exhibit))}: {prose(exhibit.message[:_LONGEST_LINE])}")
        yield lines + [f"- and {it:,} {_MORE}" for it in _beyond(reason.evidence, _MOST_EXHIBITS)]
    if limits := _limits(review):
        lines = [
            f"- {code(path)}: {prose(note[:_LONGEST_LINE])}" for path, note in limits[:_MOST_FILES]
        ]
        more = [f"- and {it:,} {_MORE}" for it in _beyond(limits, _MOST_FILES)]
        yield ["### Not analysed in full", "", *lines, *more]
    yield from ([f"Hint: {prose(hint)}."] for hint in review.coverage.hints)
    faults = _faults(review)
    for number, finding in enumerate(faults[:_MOST_FINDINGS]):
        place = finding.location
        where = code(f"{place.path}:{place.line}")
        title = (
            f"**{plain(finding.detector)}** at {where}: {prose(finding.message[:_LONGEST_LINE])}"
        )
        yield [
            *(["### New findings", ""] if not number else []),
            title,
            "",
            *_trace(review, finding),
        ]
    yield from ([f"And {it:,} {_MORE}."] for it in _beyond(faults, _MOST_FINDINGS))


def _trace(review: Review, finding: Finding) -> list[str]:
    lines = []
    for step in finding.trace[-8:]:
        source = _excerpt(review, step.path, step.line).strip()[: _LONGEST_LINE // 2]
        lines += [f"{step.path}:{step.line}: {step.message}"[:_LONGEST_LINE], f"    {source}"]
    return block(lines)
