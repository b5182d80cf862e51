"""The summary of `fold eval` for people."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Final

from fold.evaluate.dispositions import Review
from fold.evaluate.gold import GoldScore
from fold.evaluate.performance import Samples
from fold.evaluate.summary import AgainstBaseline, Summary
from fold.report.wording import counted, printable

MOST_LISTED: Final = 20


def _text(value: object) -> str:
    """Names and messages come from the scanned code, and must stay text."""
    return re.sub(r"([\\`*\[\]<>|&~]|(?<!\w)_|_(?!\w))", r"\\\1", printable(str(value)))


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [head, ["---"] * len(head), *([_text(cell) for cell in row] for row in rows)]
    return [*(f"| {' | '.join(cells)} |" for cells in lines), ""] if lines[2:] else []


def _listed(title: str, items: Sequence[object]) -> list[str]:
    lines = [f"- {_text(item)}" for item in items[:MOST_LISTED]]
    if items[MOST_LISTED:]:
        lines.append(f"- and {len(items) - MOST_LISTED:,} more, in summary.json")
    return [f"{title}:", "", *lines, ""] if items else []


def _figure(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)


def _spread(samples: Samples) -> str:
    return f"{samples.median:.2f} ({samples.iqr:.2f})"


def headline(summary: Summary) -> str:
    if not summary.performance:
        return f"{summary.status}: {summary.reason or 'no run completed'}"
    found, units = counted(len(summary.findings), "finding"), counted(len(summary.units), "unit")
    return f"{summary.status}: {found} in {units}" + (summary.reason and f"; {summary.reason}")


def render_summary(summary: Summary) -> str:
    lines = [f"# {_text(summary.project)}, {summary.lane} lane", "", _text(headline(summary)), ""]
    lines += _table(
        ("gate", "result", "detail"),
        ((gate.name, "passed" if gate.passed else "FAILED", gate.detail) for gate in summary.gates),
    )
    lines += _table(
        ("detector", "findings"), Counter(f.detector for f in summary.findings).most_common()
    )
    if summary.stability:
        lines += _listed("Findings that differ between runs", summary.stability.unstable_ids)
    if summary.reliability:
        lines += _listed("Failed units", summary.reliability.units_failed)
        lines += _listed("Degraded units", summary.reliability.units_degraded)
    if summary.gold:
        lines += _gold(summary.gold, summary)
    if summary.dispositions and not summary.dispositions.made_for:
        lines += _dispositions(summary.dispositions)
    if summary.performance:
        lines += _performance(summary)
    if summary.baseline and not summary.baseline.made_for:
        lines += _baseline(summary.baseline)
    if summary.runs:
        lines += ["## Runs", ""]
    runs = (
        (run.mode, f"{run.outcome} {run.problem}".strip(), run.artifact) for run in summary.runs
    )
    return "\n".join(lines + _table(("mode", "outcome", "artifact"), runs))


def _gold(score: GoldScore, summary: Summary) -> list[str]:
    figures = f"Precision {_figure(score.precision, '.1%')}, recall {_figure(score.recall, '.1%')}."
    missed = [f"{e.path}:{e.line} [{e.detector}] {e.function}".strip() for e in score.missed]
    unexpected = set(score.unexpected_ids)
    return [
        *("## Gold", "", figures, ""),
        *_listed("Missed", missed),
        *_listed("Unexpected", [found for found in summary.findings if found.id in unexpected]),
    ]


def _dispositions(found: Review) -> list[str]:
    lines = ["## Dispositions" + (found.labels and f" ({_text(found.labels)})"), ""]
    lines.append(f"Review coverage is {_figure(found.review_coverage, '.1%')}.")
    if found.kloc:
        lines.append(
            f"There are {found.alerts_per_kloc:.2f} alerts per thousand lines, "
            f"{found.new_alerts_per_kloc:.2f} of them new, in {1000 * found.kloc:,.0f} lines."
        )
    if changed := found.changed_files:
        lines.append(
            f"Since {_text(found.revision[:12])}, {counted(changed.files, 'file')} changed, with "
            f"{counted(changed.findings, 'finding')}, {len(changed.new_ids)} of them new."
        )
    trends = ((kind, t.recorded, t.persisting, t.resolved) for kind, t in found.trends.items())
    return [
        *lines,
        "",
        *_table(("disposition", "recorded", "persisting", "resolved"), trends),
        *_listed("New", found.new),
        *_listed("Resolved", found.resolved),
        *_listed("In code that was not analysed", found.unseen),
    ]


def _performance(summary: Summary) -> list[str]:
    lines = ["## Time, memory and size", "", "Medians, with the interquartile range.", ""]
    lines += _table(
        ("mode", "processes", "wall seconds", "CPU seconds", "peak MiB"),
        (
            (
                mode,
                it.processes,
                *map(_spread, (it.wall_seconds, it.cpu_seconds, it.peak_memory_mib)),
            )
            for mode, it in summary.performance.items()
        ),
    )
    first = next(iter(summary.performance.values()))
    for kind, timers in (("phase", first.phases), ("detector", first.detectors)):
        largest = sorted(timers, key=lambda name: -timers[name].median)[: MOST_LISTED // 2]
        lines += _table((kind, "CPU seconds"), ((name, _spread(timers[name])) for name in largest))
    if size := summary.report_size:
        lines.append(
            f"The SARIF report has {size.bytes:,} bytes, about {size.estimated_tokens:,} tokens: "
            f"{size.findings_per_1k_tokens:.2f} findings per thousand.\n"
        )
    return lines


def _baseline(found: AgainstBaseline) -> list[str]:
    rows = (
        (
            *(f"{mode} {name}", f"{it.baseline_median:.2f}", f"{it.median:.2f}"),
            *(_figure(it.change_pct, "+.1f"), it.method),
            *(_figure(it.effect_size, "+.2f"), _figure(it.sign_test_p, ".3f")),
        )
        for mode, changes in found.performance.items()
        for name, it in changes.items()
        if "." not in name
    )
    head = "measure", "before", "now", "change, %", "method", "effect size", "sign test p"
    return [
        *("## Against the baseline", ""),
        *_table(head, rows),
        *_listed("Added", found.added),
        *_listed("Removed", found.removed),
    ]
