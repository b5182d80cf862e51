"""How Rust values lie in the IR's memory, and the Rust facts that are not code.

MIR is generic and has no layout. So every value is one scalar in one cell: an aggregate is the
address of a *record*, an array the address of its elements, and a slice that of a *view*. Generic
and concrete code then agree on every offset.
"""

from typing import Final

from msgspec import Struct

CELL: Final = 16
TAG: Final = 0  # of an enum's record; the fields follow
DATA: Final = CELL  # these three are the fields of a view, a `Vec` or a `String`
LENGTH: Final = 2 * CELL
CAPACITY: Final = 3 * CELL

POINTER: Final = "p64"
USIZE: Final = "u64"
TAG_TYPE: Final = "i64"

MODEL_PREFIX: Final = "rust "  # a declaration's owner is named by this, then its model
BORROWED: Final = "borrowed by "  # and a function: it shows spare capacity, which may yet be filled
THEN: Final = " then "  # in the symbol of a constructor that goes on to call a method


def field_offset(index: int) -> int:
    return (index + 1) * CELL


class ThreadPromise(Struct, array_like=True):
    """What one `unsafe impl Send` or `Sync` says of one type parameter."""

    path: str
    line: int
    column: int
    trait: str
    type: str
    parameter: str
    bounds: list[str]  # with their supertraits
    holdings: list[str]  # how the fields hold it: `owned`, `raw`, `shared` or `counted`
    is_moved_by_shared_methods: bool  # a public `&self` method takes or gives one by value
    is_lent_by_shared_methods: bool  # one gives a shared reference to it
