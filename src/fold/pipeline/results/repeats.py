"""The same unproved finding, again and again in one file, has one cause: a macro, or a habit."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from fold.model.finding import Finding
from fold.model.ids import stable_id

FEWEST_REPEATS: Final = 5  # lines
_NUMBER: Final = re.compile(r"\b\d+(?: bytes?)?|%\w+")


def group_repeats(findings: Iterable[Finding]) -> None:
    alike: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for it in findings:
        if it.confidence != "proved" and it.severity != "note" and it.evidence.group is None:
            alike[it.detector, it.location.path, _NUMBER.sub("", it.message)].append(it)
    for key, group in alike.items():
        if len({it.location.line for it in group}) >= FEWEST_REPEATS:
            for finding in group:
                finding.evidence.group = stable_id(*key)
