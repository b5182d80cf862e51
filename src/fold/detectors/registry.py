"""Finds the detectors by looking into this package's folders, so none is registered by hand."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Iterable

import fold.detectors
from fold.detectors.base import Rule
from fold.model.errors import FoldError
from fold.model.manual import Manual
from fold.model.text import suggestion

DEFAULT_SCOPE = "security"
EVERY_SCOPE = "all"


@functools.cache
def all_detectors() -> dict[str, type[Rule]]:
    found: dict[str, type[Rule]] = {}
    for module in pkgutil.walk_packages(fold.detectors.__path__, "fold.detectors."):
        for member in vars(importlib.import_module(module.name)).values():
            if inspect.isclass(member) and issubclass(member, Rule) and "name" in vars(member):
                found[member.name] = member
    return dict(sorted(found.items()))


def _unknown(what: str, name: str, known: Iterable[str]) -> FoldError:
    return FoldError(f"unknown {what} `{name}`; {suggestion(name, known)}")


def detector_named(name: str) -> type[Rule]:
    if name not in all_detectors():
        raise _unknown("detector", name, all_detectors())
    return all_detectors()[name]


def select(scopes: list[str], names: list[str]) -> tuple[str, ...]:
    """Scopes add up, and so do the detectors that are named."""
    known = {detector.scope() for detector in all_detectors().values()} | {EVERY_SCOPE}
    for scope in scopes:
        if scope not in known:
            raise _unknown("scope", scope, known)
    wanted = set(scopes or ([] if names else [DEFAULT_SCOPE]))
    chosen = {detector_named(name).name for name in names}
    for name, detector in all_detectors().items():
        if detector.lane() == "review":
            if name in chosen:
                raise FoldError(f"`{name}` judges a change; run `fold review`")
        elif (wanted & {detector.scope(), EVERY_SCOPE} and not detector.is_opt_in) or (
            detector.is_default and DEFAULT_SCOPE in wanted
        ):
            chosen.add(name)
    return tuple(sorted(chosen))


def manual_of(detector: type[Rule]) -> Manual:
    text = inspect.cleandoc(detector.__doc__ or "")
    return Manual(detector.name, text.partition("\n")[0], text, detector.cwe, detector.scope())


def manuals(names: Iterable[str]) -> list[Manual]:
    """A saved report may name a detector of a later release."""
    known = all_detectors()
    return [manual_of(known[name]) for name in dict.fromkeys(names) if name in known]
