"""Migrations, database models and interface descriptions."""

import re
from collections.abc import Iterator
from typing import Final

from fold.review.change import FileChange
from fold.review.score import Signals
from fold.review.trivial import without_comments

_DESTRUCTIVE: Final = {
    "drops a table": r"\bdrop\s+(?:table|schema|database)\b|\b(?:drop_?table(?:IfExists)?"
    r"|DeleteModel)\b",
    "drops a column": r"\bdrop\s+column\b|\b(?:(?:drop|remove)_?columns?|RemoveField)\b"
    r"|\balter\s+table\s+\S+\s+drop\s+(?!constraint|index|key|primary|foreign|default|check"
    r"|column)",
    "empties a table": r"\btruncate\s+(?:table\s+)?(?=[\w\"`])"
    r"|\bdelete\s+from\s+(?=[\w.\"`]+\s*(?:;|[\"']\s*\)|\Z))",
}
_WEAKENING: Final = {
    "drops a constraint": r"\bdrop\s+(?:constraint|primary\s+key|foreign\s+key|not\s+null)\b"
    r"|\b(?:drop_constraint|RemoveConstraint|dropUnique|dropForeign)\b",
    "adds a required column without a default": r"\badd\s+(?:column\s+)?(?!constraint)"
    r"(?=(?:(?!default)[^;,])*"
    r"not\s+null(?:(?!default)[^;,])*(?:[;,]|\Z))",
}
# What undoes a migration is meant to destroy what it made.
_DIRECTION: Final = re.compile(
    r"(?:\bdef\s+|\bfunction\s+|\basync\s+|\bexports\.|\bconst\s+|^[ \t]*)"
    r"(up|down)(?:grade)?\s*[(:=\n]"
    r"|(?:goose|migrate:?)\s*(up|down)\b|\b(reverse)_sql\b|\b(?:def|class)\s|\bmigrations\.",
    re.IGNORECASE | re.MULTILINE,
)
_PYTHON_FIELD: Final = re.compile(
    r"\s+(\w+)(?:\s*:[^=]+)?\s*=\s*(?:\w+\.)*(?:Column|mapped_column|(?<=models\.)(?:\w+Field"
    r"|ForeignKey))\("
)
_PRISMA_FIELD: Final = re.compile(r"\s+(\w+)\s+[A-Z]\w*")
_SQL_FIELD: Final = re.compile(
    r"(?i)\s+[\"`]?(?!constraint|primary|foreign|unique|check)(\w+)[\"`]?\s+\w+"
)
_SCRIPT_FIELD: Final = re.compile(
    r"\s+(\w+):\s*(?:varchar|text|integer|serial|boolean|timestamp|uuid)\([\"']"
)
_OWNER: Final = re.compile(
    r"(?i)^(?:class|model|create\s+table(?:\s+if\s+not\s+exists)?|export\s+const)\s+[\"`]?([\w.]+)"
)
_CONSTRAINT: Final = re.compile(
    r"(?i)unique(?!\s*=\s*False)|primary[_ ]?key|@id\b|not ?null|nullable\s*=\s*False|references"
    r"|ForeignKey"
)


def review_migration(signals: Signals, change: FileChange) -> None:
    signals.add("schema", change.path, change.first_line, f"it is {change.status}")
    if re.search(r"[./_-]down\.sql$", change.path):
        return
    written = "\n".join(change.lines)
    text = without_comments(change.path, change.lines)
    turns = [
        (
            written.count("\n", 0, it.start() + len(it[0].rstrip())) + 1,
            (it[1] or it[2] or it[3] or "up").lower(),
        )
        for it in _DIRECTION.finditer(written)
    ]
    for kind, table in (("destructive-migration", _DESTRUCTIVE), ("schema-regression", _WEAKENING)):
        for what, pattern in table.items():
            for found in re.finditer(pattern, text, re.IGNORECASE):
                line = text.count("\n", 0, found.start()) + 1
                direction = next((it for start, it in reversed(turns) if start <= line), "up")
                if line in change.added and direction == "up":
                    signals.add(kind, change.path, line, f"it {what}")


def _fields(path: str, lines: list[str]) -> Iterator[tuple[str, tuple[int, str]]]:
    """Each as `Model.field`, with its line and its definition."""
    patterns = {
        "py": _PYTHON_FIELD,
        "prisma": _PRISMA_FIELD,
        "sql": _SQL_FIELD,
        "ts": _SCRIPT_FIELD,
    }
    suffix, owner = path.rpartition(".")[2], ""
    if suffix not in patterns:
        return
    lines = lines if suffix == "ts" else without_comments(path, lines).split("\n")
    for index, line in enumerate(lines):
        if line[:1].strip():
            found = _OWNER.match(line)
            owner = found[1] if found else owner if line.startswith("(") else ""
        elif owner and (field := patterns[suffix].match(line)):
            for following in lines[index + 1 : index + 20]:
                line += following if line.count("(") > line.count(")") else ""
            definition = re.sub(
                r"(?:help_text|verbose_name|comment|doc)\s*=\s*(?:_\()?([\"']).*?\1\)?,?", "", line
            )
            yield f"{owner}.{field[1]}", (index + 1, " ".join(definition.replace("'", '"').split()))


def review_models(signals: Signals, change: FileChange) -> None:
    """Tables that are declared whole, in SQL, Prisma, Drizzle, Django or SQLAlchemy."""
    old, new = (dict(_fields(change.path, lines)) for lines in (change.old_lines, change.lines))

    def constraints(definition: str) -> set[str]:
        is_optional = re.search(r"\bnull\s*=\s*True|^\w+ \w+\?", definition)
        return {it.lower() for it in _CONSTRAINT.findall(definition)} | (
            set() if is_optional else {"required"}
        )

    for name, (line, definition) in new.items():
        if name not in old:
            signals.add("schema", change.path, line, f"`{name}` is new")
        elif lost := sorted(constraints(old[name][1]) - constraints(definition)):
            signals.add(
                "schema-regression", change.path, line, f"`{name}` is no longer `{lost[0]}`"
            )
        elif re.sub(r"[\s,]", "", definition) != re.sub(r"[\s,]", "", old[name][1]):
            signals.add("schema", change.path, line, f"`{name}` changes")
    for name in (it for it in old if it not in new):
        signals.add("schema-regression", change.path, change.first_line, f"`{name}` is removed")


def review_contract(signals: Signals, change: FileChange) -> None:
    """OpenAPI, Protocol Buffers and GraphQL: what is only added breaks nobody."""

    def meaningful(lines: dict[int, str]) -> set[str]:
        prose = re.compile(
            r"\W*(?:description|summary|title|examples?|version)\b|\s*(?:#|//|\"\"\"|$)"
        )
        return {line.strip().rstrip(",") for line in lines.values() if not prose.match(line)}

    added, removed = meaningful(change.added), meaningful(change.removed)
    if removed - added:
        signals.add(
            "public-api", change.path, change.first_line, "a part of it changes or is removed"
        )
    elif added - removed:
        signals.add("new-api", change.path, change.first_line, "it is extended")
    else:
        signals.add("docs", change.path, change.first_line, "only its descriptions change")
