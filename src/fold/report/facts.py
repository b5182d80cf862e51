"""Relations in Soufflé's input format: a file each, a row a line, tabs between the columns."""

from typing import Final, final

from fold.model.finding import Report
from fold.report.masking import with_masked_messages
from fold.report.wording import gap_groups, printable, state_of, steps_of

FACTS_SCHEMA_VERSION: Final = 1

_COLUMNS: Final = {
    "schema_version": "version",
    "function": "id fact name path line backend",
    "external": "id name",
    "call": "fact caller callee kind line column",
    "finding": "id detector cwe severity confidence confirmation backend lane message",
    "location": "finding role path line column name",
    "step": "finding position kind path line column name message",
    "finding_fact": "finding fact",
    "gap": "kind path name reason",
}
_NUMBERS: Final = frozenset({"version", "line", "column", "cwe", "position"})


@final
class Relations:
    def __init__(self) -> None:
        self.rows: dict[str, set[tuple[str | int, ...]]] = {name: set() for name in _COLUMNS}
        self.add("schema_version", FACTS_SCHEMA_VERSION)

    def add(self, relation: str, *row: str | int) -> None:
        self.rows[relation].add(row)

    def add_report(self, report: Report) -> None:
        report = with_masked_messages(report)
        for it in report.findings:
            grading = it.severity, it.confidence, state_of(it), it.backend, it.lane
            self.add("finding", it.id, it.detector, it.cwe or 0, *grading, it.message)
            for role, at in (("primary", it.location), *(("related", at) for at in it.related)):
                self.add("location", it.id, role, at.path, at.line, at.column, at.function)
            for number, step in enumerate(steps_of(it), 1):
                place = step.path, step.line, step.column, step.function
                self.add("step", it.id, number, step.kind, *place, step.message)
            for fact in it.evidence.facts:
                self.add("finding_fact", it.id, fact)
        for group in gap_groups(report):
            for gap in group.gaps:
                self.add("gap", group.title.lower(), gap.path, gap.function or "", gap.reason)

    def files(self) -> dict[str, str]:
        """Soufflé has no escapes, so a cell can hold no tab and no line break."""
        found = {
            f"{name}.facts": "".join(
                "\t".join(printable(str(cell)) for cell in row) + "\n" for row in sorted(rows)
            )
            for name, rows in self.rows.items()
        }
        return found | {"schema.dl": "".join(map(_declaration, _COLUMNS))}


def _declaration(name: str) -> str:
    columns = [f"{it}: {'number' if it in _NUMBERS else 'symbol'}" for it in _COLUMNS[name].split()]
    return f".decl {name}({', '.join(columns)})\n.input {name}\n"
