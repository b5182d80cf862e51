"""Which functions of a changed file are new, changed or gone."""

from collections import defaultdict
from typing import NamedTuple, final

from fold.ir.web import Definition, Facts
from fold.review.change import FileChange


class Edit(NamedTuple):
    old: Definition | None
    new: Definition | None

    @property
    def latest(self) -> Definition:
        found = self.new or self.old
        assert found is not None
        return found

    @property
    def name(self) -> str:
        return self.latest.outline.name

    @property
    def line(self) -> int:
        return self.new.outline.line if self.new else 0

    @property
    def described(self) -> str:
        return f"`{self.name}` " + (
            "is new" if not self.old else "changes" if self.new else "is removed"
        )


@final
class EditedFile:
    """A file of a language that Fold reads, in which more than comments and layout has changed."""

    def __init__(self, change: FileChange, old: Facts, new: Facts) -> None:
        self.change = change
        self.old, self.new = old, new
        self.edits = _edits(old.definitions, new.definitions)  # but for those proved harmless
        self.has_other_changes = not (self.edits or change.is_same)  # outside its functions
        self.differing: set[str] = set()  # functions that an input shows to differ
        self.doubts: dict[str, str] = {}  # per function, why it was not proved equivalent

    @property
    def changes_behaviour(self) -> bool:
        return bool(self.edits) or self.has_other_changes


def _edits(old: list[Definition], new: list[Definition]) -> list[Edit]:
    before: dict[str, list[Definition]] = defaultdict(list)
    for definition in old:
        before[definition.outline.name].append(definition)
    changed = []
    for definition in new:
        namesakes = before[definition.outline.name]
        same = next((it for it in namesakes if it.digest == definition.digest), None)
        if same is None:
            changed.append(definition)
        else:
            namesakes.remove(same)
    edits = []
    for definition in changed:
        namesakes = before[definition.outline.name]
        edits.append(Edit(namesakes.pop(0) if namesakes else None, definition))
    return edits + [Edit(it, None) for namesakes in before.values() for it in namesakes]
