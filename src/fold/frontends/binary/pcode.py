"""Machine code as P-Code in plain tuples. Only this module knows pypcode."""

import functools
from collections.abc import Set
from typing import Any, Final, NamedTuple, final

import pypcode

from fold.frontends.binary.architectures import THUMB, Architecture
from fold.frontends.binary.image import Image

CONSTANT, REGISTER, TEMPORARY, MEMORY = range(4)
Varnode = tuple[int, int, int]  # space, offset, size
Operation = tuple[str, Any, tuple[Any, ...]]  # name, output, inputs

# A point is an instruction's address, followed by the index of an operation within it.
POINT_BITS: Final = 12
TEMPORARY_ALIGNMENT: Final = 0x80
TRANSFERS: Final = frozenset({"BRANCH", "CBRANCH", "BRANCHIND", "RETURN", "TRAP"})
CALLS: Final = frozenset({"CALL", "CALLIND"})
DIVISIONS: Final = frozenset({"INT_DIV", "INT_SDIV", "INT_REM", "INT_SREM"})

_SPACES: Final = {"const": CONSTANT, "register": REGISTER, "unique": TEMPORARY}
_OPCODES: Final[Any] = pypcode.OpCode  # its stub does not show that it is an enumeration
_NAMES: Final = {code: code.name for code in _OPCODES}
_EFFECTS: Final = TRANSFERS | CALLS | DIVISIONS | {"LOAD", "STORE", "CALLOTHER"}
_RUN_BYTES: Final = 256
_TRAPS: Final = ("invalidInstruction", "SoftwareBreakpoint", "UndefinedInstr", "software_udf")
_BAD_CODE: Final = (pypcode.BadDataError, pypcode.UnimplError, pypcode.LowlevelError, IndexError)
_X86_FLAGS: Final = ("CF", "PF", "AF", "ZF", "SF", "OF")
_X86_TRAPS: Final = (b"\xcc", b"\xf4")
_X86_REPEATS: Final = {
    b"\xf3\xa4": ("memmove", 1),
    b"\xf3\xa5": ("memmove", 4),
    b"\xf3\x48\xa5": ("memmove", 8),
    b"\xf3\xaa": ("memset", 1),
    b"\xf3\xab": ("memset", 4),
    b"\xf3\x48\xab": ("memset", 8),
}


class Instruction(NamedTuple):
    """Beside P-Code's own operations there are these.

    `SKIP (condition, count)` passes over operations that only compute, `TRAP` never goes on,
    `REPEAT (function, width)` is an x86 string instruction, and `UNKNOWN (why)` gives any value.
    Branches name points, and calls addresses.
    """

    address: int
    size: int
    operations: list[Operation]


@functools.cache
def _context(language: str) -> Any:
    return pypcode.Context(language)


@final
class Registers:
    """The register file as cells of at most a word, so that overlapping names agree."""

    def __init__(self, architecture: Architecture) -> None:
        named = _context(architecture.language).registers
        self.named: dict[str, Varnode] = {n: (REGISTER, v.offset, v.size) for n, v in named.items()}
        self.sizes: dict[int, int] = {}
        self._cell_of_byte: dict[int, int] = {}
        self._parts: dict[Varnode, list[tuple[int, int, int]]] = {}
        for _, offset, size in sorted(self.named.values(), key=lambda varnode: -varnode[2]):
            for cell in range(offset, offset + size, architecture.word):
                if cell not in self._cell_of_byte:
                    self.sizes[cell] = width = min(architecture.word, offset + size - cell)
                    self._cell_of_byte.update(dict.fromkeys(range(cell, cell + width), cell))

    def parts(self, varnode: Varnode) -> list[tuple[int, int, int]]:
        """The cell, the offset in it and the size of each piece, lowest first."""
        found = self._parts.get(varnode)
        if found is None:
            found = self._parts[varnode] = []
            position, end = varnode[1], varnode[1] + varnode[2]
            while position < end:
                cell = self._cell_of_byte.get(position, position)
                size = min(cell + self.sizes.setdefault(cell, 1), end) - position
                found.append((cell, position - cell, size))
                position += size
        return found

    def cells(self, names: str) -> list[int]:
        return [cell for name in names.split() for cell, _, _ in self.parts(self.named[name])]

    def cell(self, name: str) -> int:
        return self.named[name][1] if name else -1


@final
class Decoder:
    def __init__(self, image: Image, architecture: Architecture) -> None:
        self.image = image
        self.architecture = architecture
        self.registers = Registers(architecture)
        self.count = 0
        named = self.registers.named
        self._flags = frozenset(() if architecture.link else (named[it] for it in _X86_FLAGS))
        self._parity = None if architecture.link else named["PF"]
        self._known: dict[int, Instruction | None] = {}

    def at(self, address: int) -> Instruction | None:
        if address not in self._known:
            segment = self.image.segment_at(address)
            is_code = segment is not None and segment.is_executable
            data = self.image.read(address - self._thumb(address), _RUN_BYTES) if is_code else b""
            self._known[address] = None
            for instruction in self.translate(data, address):
                if self._known.get(instruction.address) is None:
                    self._known[instruction.address] = instruction
                    self.count += 1
        return self._known[address]

    def forget(self) -> None:
        self._known.clear()

    def _thumb(self, address: int) -> int:
        return address & 1 if self.image.machine == "arm" else 0

    def translate(self, data: bytes, address: int) -> list[Instruction]:
        """Up to the first branch, or the first bytes that are no instruction."""
        thumb = self._thumb(address)
        context = _context(THUMB if thumb else self.architecture.language)
        start = address - thumb
        try:
            flags = pypcode.TranslateFlags.BB_TERMINATING
            raw = context.translate(data, start, flags=flags).ops if data else []
        except _BAD_CODE:
            return []
        run: list[Instruction] = []
        for operation in raw:
            name, inputs = _NAMES[operation.opcode], operation.inputs
            if name == "IMARK":
                size = sum(part.size for part in inputs)
                if inputs[0].offset + size > start + len(data):
                    break  # SLEIGH reads zeros past the end without complaint
                run.append(Instruction(inputs[0].offset + thumb, size, []))
                continue
            output = operation.output
            varnodes: list[Any] = [
                (_SPACES.get(v.space.name, MEMORY), v.offset, v.size) for v in inputs
            ]
            if name == "CALLOTHER":
                varnodes[0] = inputs[0].getUserDefinedOpName()
            if output is not None:
                output = _SPACES.get(output.space.name, MEMORY), output.offset, output.size
            run[-1].operations.append((name, output, tuple(varnodes)))
        for instruction in run:
            offset = instruction.address - address
            self._refine(instruction, data[offset : offset + instruction.size], context)
        _drop_dead_flags(run, self._flags, self._parity)
        return run

    def _refine(self, instruction: Instruction, code: bytes, context: Any) -> None:
        operations = instruction.operations
        names = {operation[0] for operation in operations}
        is_x86 = not self.architecture.link
        if is_x86 and code in _X86_REPEATS:
            operations[:] = [("REPEAT", None, _X86_REPEATS[code])]
        elif (is_x86 and code in _X86_TRAPS) or (
            "CALLOTHER" in names
            and "CBRANCH" not in names
            and any(n == "CALLOTHER" and i[0].startswith(_TRAPS) for n, _, i in operations)
        ):
            operations[:] = [("TRAP", None, ())]
        elif names & (TRANSFERS | CALLS | DIVISIONS):
            thumb = self._thumb(instruction.address)
            text = ""
            if names & DIVISIONS or ("CALL" in names and self.image.machine == "arm"):
                listing = context.disassemble(code, instruction.address - thumb).instructions
                text = " ".join(line.mnem.lower() for line in listing)
            _name_targets(instruction, thumb, text.startswith("blx"))
            if names & DIVISIONS:
                _isolate_divisions(instruction, "div" in text or "rem" in text or "mod" in text)
            _convert_skips(instruction)


def _name_targets(instruction: Instruction, thumb: int, changes_mode: bool) -> None:
    address, size, operations = instruction
    for index, (name, _, inputs) in enumerate(operations):
        if name == "CALL":
            operations[index] = name, None, (inputs[0][1] | (thumb ^ changes_mode),)
        elif name in ("BRANCH", "CBRANCH"):
            space, offset, width = inputs[0]
            point = (offset | thumb) << POINT_BITS
            if space == CONSTANT:
                target = index + offset - ((offset >> (8 * width - 1)) << (8 * width))
                is_inside = target < len(operations)
                point = (
                    address << POINT_BITS | target if is_inside else (address + size) << POINT_BITS
                )
            operations[index] = name, None, (point, *inputs[1:])


def _isolate_divisions(instruction: Instruction, is_division: bool) -> None:
    """SLEIGH also divides to describe other instructions, and those cannot fault.

    Where a processor gives a result for a zero divisor, the program is wrong all the same, so the
    instruction's own test for it is dropped.
    """
    operations = instruction.operations
    for index, (name, output, _) in enumerate(operations):
        if name in DIVISIONS and not is_division:
            operations[index] = "UNKNOWN", output, ("an instruction that divides internally",)
        elif name == "CBRANCH" and index and operations[index - 1][0] == "INT_EQUAL":
            divisors = [inputs[1] for kind, _, inputs in operations[index:] if kind in DIVISIONS]
            if operations[index - 1][2][0] in divisors:
                operations[index] = "NOTHING", None, ()


def _convert_skips(instruction: Instruction) -> None:
    address, size, operations = instruction
    branches = [i for i, operation in enumerate(operations) if operation[0] in TRANSFERS]
    if len(branches) != 1 or operations[branches[0]][0] != "CBRANCH":
        return
    index = branches[0]
    point, condition = operations[index][2]
    end = (
        len(operations)
        if point == (address + size) << POINT_BITS
        else point - (address << POINT_BITS)
    )
    skipped = operations[index + 1 : end] if index < end <= len(operations) else []
    if skipped and not any(
        name in _EFFECTS or any(v[0] == MEMORY for v in (output, *inputs) if type(v) is tuple)
        for name, output, inputs in skipped
    ):
        operations[index] = "SKIP", None, (condition, len(skipped))


def _drop_dead_flags(run: list[Instruction], flags: Set[Varnode], parity: Varnode | None) -> None:
    """Most of x86's P-Code sets flags that the next instruction sets again, or that a call loses.

    The parity of a number is the costliest, and no compiler carries it past a branch.
    """
    last = run[-1].operations[-1][0] if run and run[-1].operations else ""
    dead: set[Varnode] = set(flags if last in CALLS or last == "RETURN" else ())
    is_parity_read = False
    for instruction in reversed(run):
        operations = instruction.operations
        if operations and operations[-1][0] == "RETURN" and flags:
            continue
        if any(o[0] in TRANSFERS or o[0] == "SKIP" or o[0] == "REPEAT" for o in operations):
            dead.clear()
            is_parity_read |= any(parity in inputs for _, _, inputs in operations)
            continue
        needed: set[int] = set()
        kept: list[Operation] = []
        for operation in reversed(operations):
            name, output, inputs = operation
            if name not in _EFFECTS and output is not None:
                if output[0] == TEMPORARY:
                    if output[1] // TEMPORARY_ALIGNMENT not in needed:
                        continue
                elif output in dead:
                    continue
                elif output[0] == REGISTER and output[2] == 1:
                    dead.add(output)
                    if output == parity and name == "INT_EQUAL" and not is_parity_read:
                        kept.append(("UNKNOWN", output, ("the parity from before a branch",)))
                        continue
            is_parity_read |= parity in inputs
            for varnode in inputs:
                if type(varnode) is tuple:
                    if varnode[0] == TEMPORARY:
                        needed.add(varnode[1] // TEMPORARY_ALIGNMENT)
                    elif varnode[0] == REGISTER and dead:
                        start, size = varnode[1:]
                        dead.difference_update([(REGISTER, start + i, 1) for i in range(size)])
            kept.append(operation)
        operations[:] = kept[::-1]
