"""Roles and permissions that a file of data or settings grants."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Final

from fold.model.text import words_of
from fold.review.change import FileChange
from fold.review.score import Signals
from fold.review.trivial import document_of

# These two are searched for in the words of each key on the way to a value.
_RIGHTS: Final = re.compile(
    r"(?:^| )(?:roles|permissions?|privileges|authorities|acls?|rbac|is (?:admin|staff)|superuser)$"
)
_RANK: Final = re.compile(r"(?:^| )(?:role|groups?|access(?: level)?|user type)$")
# A lone `role` may as well be a job, a part in a chat, or that of an element on a page.
_HIGH_RANK: Final = re.compile(r"(?:^| )(?:\w*admin\w*|superuser|root|owner|staff|moderator)s?$")
_ROSTER: Final = re.compile(
    r"(?:^| )(?:admins|administrators|superusers|sudoers|moderators"
    r"|authorized \w+|allowed (?:users|ips))$"
)
_CAPTION: Final = re.compile(r"(?:^| )(?:label|title|description|comment|display name|icon|color)$")

# Text for people, and the mode of a file.
_NO_RIGHT: Final = re.compile(
    r' |^"(?!Admin|Owner)[A-Z][^\W\dA-Z_]+"$|[^\x00-\x7f]|^"?0?[0-7]{3}"?$'
)

_Leaf = tuple[tuple[str, ...], str]  # the way to a value, and the value as JSON


def review_grants(signals: Signals, change: FileChange) -> None:
    name = posixpath.splitext(posixpath.basename(change.path))[0]
    sides = change.old_lines, change.lines
    documents = [document_of(change.path, lines) if lines else {} for lines in sides]
    if change.status != "deleted" and _ROSTER.search(words_of(name)):
        signals.add("authentication", change.path, change.first_line, "it lists who has access")
    if None in documents:
        return  # what one side grants is not known
    old, new = (set(filter(_is_grant, _leaves(name, document))) for document in documents)
    for verb, leaves in (("gains", new - old), ("loses", old - new)):
        for way, value in sorted(leaves):
            lines = (number for number, line in change.added.items() if value in line)
            message = f"`{'.'.join(way).replace('.[', '[')}` {verb} `{value}`"
            signals.add("authentication", change.path, next(lines, change.first_line), message)


def _leaves(name: str, document: object) -> Iterator[_Leaf]:
    """A record in a list is known by its first value, so that order does not count."""
    pending: list[tuple[tuple[str, ...], object]] = [((name,), document)]
    while pending:
        way, value = pending.pop()
        if isinstance(value, dict):
            pending += [((*way, key), it) for key, it in value.items()]
        elif isinstance(value, list):
            pending += [((*way, *_label(it)), it) for it in value]
        elif value is not None:
            yield way, json.dumps(value, ensure_ascii=False, default=str)


def _label(record: object) -> list[str]:
    values = record.values() if isinstance(record, dict) else ()
    return [f"[{it}]" for it in values if isinstance(it, str | int)][:1]


def _is_grant(leaf: _Leaf) -> bool:
    keys, value = [words_of(key) for key in leaf[0] if not key.startswith("[")], leaf[1]
    if not keys or _CAPTION.search(keys[-1]) or _NO_RIGHT.search(value):
        return False
    return (
        any(map(_RIGHTS.search, keys))
        or bool(_RANK.search(keys[-1]) and _HIGH_RANK.search(words_of(value)))
        or (keys[-1] == "admin" and value == "true")
    )
