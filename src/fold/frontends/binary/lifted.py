"""What lifting a function gives, and what its callers need to know of it."""

from typing import Final, NamedTuple, final

from fold.frontends.binary.debug_info import Variable
from fold.frontends.binary.frames import Layout
from fold.frontends.binary.pcode import Decoder
from fold.frontends.binary.values import Value

# A cell holds one value: a register's offset, or one of these plus an offset.
TEMPORARY_CELLS: Final = 1 << 40
STACK_CELLS: Final = 1 << 50
FIRST_STACK_CELL: Final = 1 << 45


class Parameter(NamedTuple):
    cell: int
    type: str
    is_pointer: bool  # by evidence, not for want of any
    reach: int  # the bytes that the function is known to use through it
    is_used: bool = True  # if not, it only keeps the later ones in their positions


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...] = ()
    result: str = ""
    gives_pointer: bool = False
    clobbers: frozenset[int] = frozenset()
    returns: bool = True
    pops: int = 0  # bytes of arguments
    stands_for: str | int = ""  # of a stub: the import or function that it jumps to
    return_address_in: int = -1  # of a thunk that tells its caller where it is


class Callee(NamedTuple):
    """The detail of a `call` value, whose first argument is the target if `symbol` is empty.

    Each argument has a type, a letter of a prototype, or `?` if it is only a guess.
    """

    symbol: str | int
    result: str
    parameters: tuple[Parameter, ...]
    gives_pointer: bool = False
    imported_as: str = ""


@final
class Segment:
    """A basic block. `end` is `jump`, `branch`, `switch`, `return` or `stop`."""

    __slots__ = ("at", "cases", "effects", "end", "operand", "phis", "state", "successors")

    def __init__(self) -> None:
        self.effects: list[Value] = []
        self.phis: list[Value] = []
        self.state: dict[int, Value] = {}
        self.end = "stop"
        self.at = 0
        self.operand: Value | None = None
        self.successors: list[int] = []
        self.cases: list[int] = []  # of a switch: the successor for each value from zero on


class Lifted(NamedTuple):
    entry: int
    segments: dict[int, Segment]  # in reverse post-order
    predecessors: dict[int, list[int]]  # a phi has one argument for each
    live: list[Value]
    layout: Layout
    reach: dict[Value, int]
    signature: Signature  # without parameters and result, which need types
    is_unoptimized: bool
    has_protector: bool
    variables: list[Variable]  # those of the source that are in the frame
    held: list[tuple[Value, Variable]]  # what variables of the source are seen to hold


@final
class Convention:
    """An architecture's registers as cells."""

    def __init__(self, decoder: Decoder) -> None:
        registers, table = decoder.registers, decoder.architecture
        self.stack = registers.cell(table.stack)
        self.frame = registers.cell(table.frame)
        self.link = registers.cell(table.link)
        self.result = registers.cell(table.result)
        self.second_result = registers.cell(table.second_result)
        self.thread_pointer = registers.cell(table.thread_pointer)
        self.own_address = registers.cell(table.own_address)
        self.stub_base = registers.cell(table.stub_base)
        self.arguments = registers.cells(table.arguments)
        self.floats = registers.cells(table.float_arguments)
        self.first_stack_cell = STACK_CELLS + table.first_stack_argument
        self.inputs = [*self.arguments, *registers.cells(table.private_arguments), *self.floats]
        self.zero = registers.cells(table.zero)
        self.saved = frozenset({*registers.cells(table.preserved), self.link})
        self.kept = (self.saved - {self.link}) | {self.stack, self.thread_pointer, *self.zero}
        self.by_dwarf_number = dict(enumerate(map(registers.cell, table.by_dwarf_number.split())))
        self.float_result = self.floats[0] if self.floats else -1
