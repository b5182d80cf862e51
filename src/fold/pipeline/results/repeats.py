"""An unproved finding that comes again and again has one cause: a macro, a habit or a belief."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Final

from fold.model.finding import Finding
from fold.model.ids import stable_id

_FEWEST_IN_FILE: Final = 5  # lines
_FEWEST_IN_FUNCTION: Final = 3
_NUMBER: Final = re.compile(r"\b\d+(?: bytes?)?|%\w+")
_NAME: Final = re.compile(r"`[^`]*`")


def group_repeats(findings: list[Finding]) -> None:
    """In one file they must say the same. In one function the names may differ."""
    _group(findings, _FEWEST_IN_FILE, lambda it: it.message)
    _group(
        findings, _FEWEST_IN_FUNCTION, lambda it: it.location.function + _NAME.sub("", it.message)
    )


def _group(findings: list[Finding], fewest: int, wording: Callable[[Finding], str]) -> None:
    alike: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for it in findings:
        if it.confidence != "proved" and it.severity != "note" and it.evidence.group is None:
            alike[it.detector, it.location.path, _NUMBER.sub("", wording(it))].append(it)
    for key, group in alike.items():
        if len({it.location.line for it in group}) >= fewest:
            for finding in group:
                finding.evidence.group = stable_id(*key)
