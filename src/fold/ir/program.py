"""Functions, globals and units: what a frontend extracts from one input."""

from collections.abc import Iterable, Mapping, MutableMapping
from typing import Final

from msgspec import Struct, field

from fold.ir.facts import ProgramFacts
from fold.ir.instructions import (
    NO_BLOCK,
    Branch,
    Call,
    Constant,
    FunctionAddress,
    GlobalAddress,
    Instruction,
    Integer,
    Jump,
    SlotAddress,
    Switch,
    Terminator,
    line_and_column,
    operands,
)
from fold.ir.outline import Outline, Syntax

ANY_MEMORY: Final = "*"


class Block(Struct, array_like=True):
    instructions: list[Instruction]
    terminator: Terminator
    statement: int = 0  # the place of the first source statement that starts in it

    def operations(self) -> list[Instruction | Terminator]:
        return [*self.instructions, self.terminator]

    def successors(self) -> list[int]:
        """Unwind edges come first."""
        found = []
        for call in self.instructions:
            if type(call) is Call and call.unwind != NO_BLOCK:
                found.append(call.unwind)
        end = self.terminator
        if type(end) is Jump:
            found.append(end.target)
        elif type(end) is Branch:
            found += (end.if_true, end.if_false)
        elif type(end) is Switch:
            found += [case[2] for case in end.cases]
            found.append(end.default)
        return list(dict.fromkeys(found)) if len(found) > 1 else found


class Slot(Struct, array_like=True):
    """Stack storage of a variable or, without a name, of a temporary."""

    name: str
    size: int
    type: str = ""  # of a scalar


class Parameter(Struct, array_like=True):
    name: str
    type: str
    role: str = "value"  # value, reference, this, result (the hidden one) or aggregate
    element: int = 0  # of a pointer: the size of what it points to, and 1 for `void`
    is_read_only: bool = False  # it points to `const`


class Body(Struct, array_like=True):
    """Code that does not depend on where it stands in its file.

    Block 0 is the entry, and parameter `i` arrives in register `i`.
    """

    parameters: list[Parameter]
    result: str
    blocks: list[Block]
    constants: list[Constant]
    slots: list[Slot]
    names: list[str]  # per register: the variable or expression that it holds, or ""
    variables: dict[int, str]  # the registers that are source variables, with their types
    variadic: bool = False
    is_written: bool = False  # as it stands in the source: no template's instance, no macro's work
    # Names that code which was switched off may use, and `ANY_MEMORY` if it may have effects.
    unsure: list[str] = field(default_factory=list)
    is_big_endian: bool = False

    def instructions(self) -> list[Instruction]:
        return [step for block in self.blocks for step in block.instructions]

    def constant_of(self, operand: int) -> Constant | None:
        return self.constants[~operand] if operand < 0 else None

    def name_of(self, operand: int) -> str:
        return operand_name(operand, self.names, self.constants, self.slots)

    def function_named(self, operand: int) -> str:
        """The symbol, or "" if the operand is anything else."""
        value = self.constants[~operand] if operand < 0 else None
        return value.symbol if type(value) is FunctionAddress else ""

    def global_named(self, operand: int) -> str:
        value = self.constant_of(operand)
        return value.symbol if type(value) is GlobalAddress else ""

    def direct_calls(self) -> list[tuple[Call, str]]:
        """Those that name their callee, each with its symbol."""
        calls = [step for step in self.instructions() if type(step) is Call]
        return [(call, symbol) for call in calls if (symbol := self.function_named(call.callee))]

    def functions_kept(self) -> set[str]:
        """Those whose address it uses for anything but a call."""
        return {
            self.function_named(operand)
            for block in self.blocks
            for step in block.operations()
            for operand in (step.arguments if type(step) is Call else operands(step))
        } - {""}


def operand_name(
    operand: int, names: list[str], constants: list[Constant], slots: list[Slot]
) -> str:
    """How the source spells an operand, or "" if it is not a simple expression."""
    if operand >= 0:
        return names[operand]
    constant = constants[~operand]
    if type(constant) is SlotAddress:
        return slots[constant.slot].name
    if type(constant) is Integer:
        return str(constant.value)
    return ""


def symbols_among(values: Iterable[Constant]) -> list[str]:
    """Of the functions and variables."""
    return [it.symbol for it in values if isinstance(it, FunctionAddress | GlobalAddress)]


class Stored(Struct, array_like=True):
    """Where a body is kept, and what is known of it without reading it."""

    offset: int
    size: int
    digest: bytes
    operations: int
    imprecise: list[str]  # the reason of each `Opaque`
    members: str  # those that it names, one to a line
    # The references that it calls on one way to a `return`, by their index; None if it has none.
    way_out: list[int] | None


class Function(Struct, array_like=True, weakref=True):
    symbol: str  # what calls refer to
    name: str  # what people read
    path: str
    line: int
    internal: bool
    body: Body
    stored: Stored | None = None

    def place_of(self, at: int) -> tuple[int, int]:
        """The line in its file, and the column."""
        line, column = line_and_column(at)
        return self.line + line, column


class TypeShape(Struct, array_like=True, frozen=True):
    """As much of a type as library models need."""

    name: str  # of a class, qualified and without template arguments
    size: int
    scalar: str = ""
    destructor: str = ""
    trivial: bool = True
    target_size: int = 0  # of what a pointer or an array's iterator points to, or an element
    by_reference: bool = False
    has_virtual_destructor: bool = False
    # With their offsets: the elements of a pair or tuple, or what a lambda captures.
    parts: "tuple[tuple[int, TypeShape], ...]" = ()
    target_scalar: str = ""  # of what an array's iterator points to


class Declaration(Struct, array_like=True, omit_defaults=True):
    """What the prototype says of a function that a unit refers to."""

    name: str  # qualified, without template arguments: the key into the library models
    access: str = ""  # per argument: `w` may be written through, `r` only read, `-` no pointer
    no_return: bool = False
    no_throw: bool = False
    system: bool = False
    returns_aggregate: bool = False
    result_is_reference: bool = False
    non_null: list[int] = field(default_factory=list)
    size_arguments: list[int] = field(default_factory=list)  # of the block that it returns
    format_argument: int = -1
    owner: TypeShape | None = None  # the class of a library method
    template_arguments: list[TypeShape] = field(default_factory=list)
    parameter_shapes: list[TypeShape] = field(default_factory=list)  # references are looked through
    result_shape: TypeShape | None = None
    receiver: int = -1  # the argument that is `this`
    referent_sizes: list[int] = field(default_factory=list)  # per argument, in C++
    deprecation: str | None = None  # the message that it is marked with
    # Of the project's own: per argument, the type of the number that it points or refers to.
    targets: list[str] = field(default_factory=list)
    parameters: list[Parameter] = field(default_factory=list)  # if it takes bytes and a number
    makes: str = ""  # by its attributes: the family of the resource that it returns
    takes: tuple[str, int] | None = None  # and that of one it releases, with the argument
    # By `access`: the argument, the one that counts its elements, their size, and if it is written.
    buffers: list[tuple[int, int, int, bool]] = field(default_factory=list)
    is_variadic: bool = False


class Global(Struct, array_like=True):
    """A variable of static storage. With `defined`, bytes that `cells` leave out are zero."""

    symbol: str
    name: str
    size: int
    internal: bool
    constant: bool
    defined: bool = False
    cells: list[tuple[int, str, Constant]] = field(default_factory=list)  # offset, type, value
    texts: list[tuple[int, bytes]] = field(default_factory=list)
    fields: dict[int, str] = field(default_factory=dict)  # members that hold function addresses
    initializer: str = ""  # the function that computes a value which is not constant
    volatile: bool = False
    is_thread_local: bool = False


class VirtualTable(Struct, array_like=True):
    """For one base-class subobject of one complete class."""

    symbol: str
    offset: int  # of the subobject in the complete object
    # Method -> its final overrider, and the change to `this`. `~Base` is a base's own destructor,
    # if that is not virtual.
    methods: dict[str, tuple[str, int]]
    classes: dict[str, int]  # every class in the complete object, with its offset


class Inputs(Struct):
    """What a unit was made from."""

    files: dict[str, bytes]  # with the digests of what was read
    folders: list[str] = field(default_factory=list)  # that may have been searched
    names: list[str] = field(default_factory=list)  # that may have been searched for


class LineMark(Struct, array_like=True):
    """From `line` on, a generated file says that it comes from another."""

    path: str
    line: int
    original: str  # as the directive spells it
    original_line: int


class Unit(Struct):
    path: str
    target: str = ""
    pointer_type: str = "p64"
    wide_char_size: int = 4
    functions: list[Function] = field(default_factory=list)
    globals: list[Global] = field(default_factory=list)
    declarations: dict[str, Declaration] = field(default_factory=dict)
    tables: list[VirtualTable] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why the unit is degraded
    missing_headers: list[str] = field(default_factory=list)
    skipped_functions: list[str] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)
    inputs: Inputs | None = None  # without them, it is not cached
    outlines: list[Outline] = field(default_factory=list)
    syntax: Syntax = field(default_factory=Syntax)
    ignored_flags: list[str] = field(default_factory=list)  # that the frontend does not know
    line_marks: list[LineMark] = field(default_factory=list)


class Program(Struct):
    """Linked units. Every symbol names one thing, and every body refers to those names."""

    pointer_type: str = "p64"
    wide_char_size: int = 4
    functions: Mapping[str, Function] = field(default_factory=dict)
    # The same, but free to go through: a body that is stored has only its references here.
    heads: dict[str, Function] = field(default_factory=dict)
    globals: MutableMapping[str, Global] = field(default_factory=dict)
    declarations: MutableMapping[str, Declaration] = field(default_factory=dict)
    tables: MutableMapping[str, VirtualTable] = field(default_factory=dict)
    units: dict[str, list[str]] = field(default_factory=dict)  # per function, where it is compiled
    facts: ProgramFacts = field(default_factory=ProgramFacts)
    needs: MutableMapping[str, list[str]] = field(default_factory=dict)  # summaries, without cycles


def users_of(program: Program) -> dict[str, set[str]]:
    """Per function or variable, the functions that name it."""
    users: dict[str, set[str]] = {}
    for symbol, head in program.heads.items():
        for named in symbols_among(head.body.constants):
            users.setdefault(named, set()).add(symbol)
    return users


def users_of_members(program: Program, members: set[str]) -> list[str]:
    """The functions that may name one of them, without a look at any stored body."""
    return [
        symbol
        for symbol, head in program.heads.items()
        if head.stored is None or not members.isdisjoint(head.stored.members.split("\n"))
    ]
