"""The instruction set.

An operand is an integer: a register if it is zero or more, else the constant `~operand` of the
function's pool. Registers may be assigned many times. Memory is byte-addressed. An aggregate is
passed as the address of a copy, and returned through a hidden first parameter.
"""

from typing import ClassVar, Final

from msgspec import Struct

from fold.ir.fields import NO_REGISTER as NO_REGISTER
from fold.ir.fields import destination as destination
from fold.ir.fields import line_and_column as line_and_column
from fold.ir.fields import operands as operands
from fold.ir.fields import position as position
from fold.ir.fields import replace_operands as replace_operands

NO_BLOCK: Final = -1

# What a `Copy` or `Store` is in the source. Those that a macro or the compiler made are neither.
INITIALIZER: Final = 1
ASSIGNMENT: Final = 2


class _Constant(Struct, array_like=True, tag=True, frozen=True, gc=False):
    pass


class Integer(_Constant, frozen=True):
    value: int
    is_setting: bool = False  # from a macro, `sizeof` or a named constant: a build may change it


class Real(_Constant, frozen=True):
    value: float


class Null(_Constant, frozen=True):
    pass


class GlobalAddress(_Constant, frozen=True):
    symbol: str
    offset: int = 0


class FunctionAddress(_Constant, frozen=True):
    symbol: str


class SlotAddress(_Constant, frozen=True):
    slot: int


class StringAddress(_Constant, frozen=True):
    """A read-only literal; `data` includes the terminator."""

    data: bytes


Constant = Integer | Real | Null | GlobalAddress | FunctionAddress | SlotAddress | StringAddress


class _Operation(Struct, array_like=True, tag_field="operation", gc=False):
    READS: ClassVar[tuple[str, ...]] = ()  # the fields that hold operands or lists of operands
    at: int


class Copy(_Operation):
    READS = ("source",)
    dest: int
    source: int
    written: int = 0


class Binary(_Operation):
    """add, sub, mul, div, rem, shl, shr, and, or, xor. Overflow is a fault unless `wraps`."""

    READS = ("left", "right")
    dest: int
    operator: str
    type: str
    left: int
    right: int
    wraps: bool = False


class Compare(_Operation):
    """eq, ne, lt, le, gt, ge. `written` is false for tests that a macro or the compiler made."""

    READS = ("left", "right")
    dest: int
    operator: str
    type: str
    left: int
    right: int
    written: bool = False


class Convert(_Operation):
    READS = ("source",)
    dest: int
    source_type: str
    type: str
    source: int
    implicit: bool = False


class Offset(_Operation):
    """`base + index * scale`. `count` is the declared length of the array, if it binds."""

    READS = ("base", "index")
    dest: int
    base: int
    index: int
    scale: int = 1
    count: int = 0
    accessed: bool = False  # the element is read or written, so `index == count` is a fault


class Load(_Operation):
    """`field` names the struct member, as a hint. A `raw` load may read uninitialized bits."""

    READS = ("address",)
    dest: int
    type: str
    address: int
    offset: int = 0
    field: str = ""
    raw: bool = False
    volatile: bool = False
    atomic: bool = False


class Store(_Operation):
    READS = ("address", "value")
    type: str
    address: int
    value: int
    offset: int = 0
    field: str = ""
    volatile: bool = False
    written: int = 0
    atomic: bool = False


class CopyBytes(_Operation):
    READS = ("target", "source", "size")
    target: int
    source: int
    size: int


class ZeroBytes(_Operation):
    READS = ("target", "size")
    target: int
    size: int


class Move(Struct, array_like=True, frozen=True, gc=False):
    """An argument that is written `std::move(x)`, and the places of the expression around it."""

    argument: int
    first: int
    last: int


class Call(_Operation):
    """If the callee throws, control goes to `unwind`, or leaves the function if there is none.

    `virtual` dispatches on the table that the object at argument `receiver` points to.
    `extents` holds, per argument, the size of the member array that it points into; minus the
    size of any other member whose address it is, unless that is the first; or 0.
    """

    READS = ("callee", "arguments")
    dest: int
    type: str
    callee: int
    arguments: list[int]
    argument_types: list[str]
    unwind: int = NO_BLOCK
    in_try: bool = False
    virtual: bool = False
    receiver: int = 0
    extents: list[int] | None = None
    is_discarded: bool = False  # nothing reads the result
    moves: list[Move] | None = None
    members: list[str] | None = None  # per argument, the member whose address it is, or ""
    is_waived: bool = False  # the result is cast to `void`


class Opaque(_Operation):
    """A construct that is not modelled: an imprecise value, through which `touches` escape."""

    READS = ("touches",)
    dest: int
    type: str
    reason: str
    touches: list[int]


class Begin(_Operation):
    """A slot comes into scope, uninitialized unless a jump `resumes` its scope."""

    READS = ("slot",)
    slot: int
    resumes: bool = False


class End(_Operation):
    """A slot, or a register that stands for a pointer variable, goes out of scope."""

    READS = ("slot",)
    slot: int


class Undefine(_Operation):
    """A register variable is declared without a value."""

    dest: int


class Use(_Operation):
    """A read of a register variable that some path leaves without a value."""

    READS = ("source",)
    source: int


class Jump(_Operation):
    target: int


class Branch(_Operation):
    READS = ("condition",)
    condition: int
    if_true: int
    if_false: int
    written: bool = False  # the function's own text has this test


class Switch(_Operation):
    """Cases are `(low, high, block)`. `exhaustive`: no default, and every enumerator is named."""

    READS = ("value",)
    value: int
    cases: list[tuple[int, int, int]]
    default: int
    exhaustive: bool = False
    written: bool = False


class Return(_Operation):
    READS = ("values",)
    values: list[int]


class Unwind(_Operation):
    """Leave the function with the exception in flight."""


class Unreachable(_Operation):
    pass


Instruction = (
    Copy
    | Binary
    | Compare
    | Convert
    | Offset
    | Load
    | Store
    | CopyBytes
    | ZeroBytes
    | Call
    | Opaque
    | Begin
    | End
    | Undefine
    | Use
)
Terminator = Jump | Branch | Switch | Return | Unwind | Unreachable
