"""The faults in the lifetimes of C++ objects that the shape of the code shows, with no run."""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from fold.detectors.base import Comparison, Remark, Survey, slips_of
from fold.detectors.unset_members import unset_members
from fold.ir import outline

_DELETED_BASE: Final = re.compile(r"delete called on (non-final )?`([^`]*)`")


def _untold(survey: Survey, detector: str, remarks: Iterable[Remark]) -> Iterator[Remark]:
    """Those in functions where no run has shown a fault of the kind, which says more."""
    found, heads = list(remarks), survey.program.heads
    told = {
        (heads[symbol].path, heads[symbol].name)
        for outcome in (survey.outcomes.values() if found else ())
        for it in outcome.observations
        if it.detector == detector
        for symbol in it.functions & heads.keys()
    }
    for remark in found:
        spots = (remark.spot, *(spot for spot, _ in remark.steps))
        if all((it.path, it.function) not in told for it in spots):
            yield remark


class Dangling(Comparison):
    def remarks(self, survey: Survey) -> Iterator[Remark]:
        return _untold(survey, "uaf", slips_of(survey, outline.DANGLING))


class Overrun(Comparison):
    def remarks(self, survey: Survey) -> Iterator[Remark]:
        return _untold(survey, "oob", slips_of(survey, outline.OVERRUN))


class Unchecked(Comparison):
    def remarks(self, survey: Survey) -> Iterator[Remark]:
        return _untold(survey, "null-deref", slips_of(survey, outline.UNCHECKED))


class OwnedTwice(Comparison):
    def remarks(self, survey: Survey) -> Iterator[Remark]:
        return _untold(survey, "double-free", slips_of(survey, outline.OWNED_TWICE))


class BadDelete(Comparison):
    def remarks(self, survey: Survey) -> Iterator[Remark]:
        """One for each base class, since one `virtual` mends all its `delete`s."""
        found: dict[object, Remark] = {}
        for remark in sorted(slips_of(survey, outline.BAD_DELETE)):
            base = _DELETED_BASE.match(remark.message)
            if base is None or not base[1] or _is_derived_from(survey, base[2]):
                found.setdefault(base[2] if base else remark.spot, remark)
        return _untold(survey, "bad-free", found.values())


def _is_derived_from(survey: Survey, name: str) -> bool:
    return any(
        base == name or base.endswith(f"::{name}")
        for table in survey.program.tables.values()
        for base in list(table.classes)[1:]
    )


class Unset(Comparison):
    def remarks(self, survey: Survey) -> Iterator[Remark]:
        found = [*slips_of(survey, outline.UNSET), *unset_members(survey.program)]
        return _untold(survey, "uninit", found)
