"""What the models note for the function's return, when it shows whether anything is left behind."""

from typing import Final, NamedTuple

from fold.engine.memory.journal import Journal
from fold.engine.memory.objects import MemoryObject
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Provenance

_KEY: Final = "obligations"


class Owned(NamedTuple):
    """A library object at `place` owns what `pointer` points to."""

    place: Term
    pointer: Term
    source: Provenance


class Obligations(NamedTuple):
    kept: tuple[Term, ...] = ()  # the places of captures, and of pointers among elements
    ended: tuple[MemoryObject, ...] = ()  # the elements of the function's own containers
    copies: tuple[Owned, ...] = ()  # those of containers that it was given by value
    loans: tuple[Owned, ...] = ()  # what `get` gave of the caller's smart pointers
    adoptions: tuple[Owned, ...] = ()  # those loans, where another smart pointer takes them over


NONE: Final = Obligations()


def obligations_in(journal: Journal) -> Obligations:
    found: Obligations = journal.notes.get(_KEY, NONE)
    return found


def set_obligations(journal: Journal, obligations: Obligations) -> None:
    journal.note(_KEY, obligations)
