"""Registers, the stack frame and memory, as one pass over a function reads and writes them."""

import bisect
import itertools
from typing import Final, final

from fold.frontends.binary import pcode
from fold.frontends.binary.frames import Access, FrameUse, Layout
from fold.frontends.binary.lifted import (
    FIRST_STACK_CELL,
    STACK_CELLS,
    TEMPORARY_CELLS,
    Convention,
)
from fold.frontends.binary.pcode import TEMPORARY_ALIGNMENT, Decoder, Varnode
from fold.frontends.binary.values import Value, Values

LAST_RESULT: Final = -2  # a cell of its own: whether the float result was set after the other one
_GUARDS: Final = ("__stack_chk_guard",)


@final
class Storage:
    def __init__(
        self,
        decoder: Decoder,
        convention: Convention,
        use: FrameUse,
        layout: Layout,
        is_unoptimized: bool,
    ) -> None:
        self.values = Values(0 if decoder.architecture.link else decoder.architecture.word)
        self.image = decoder.image
        self.architecture = decoder.architecture
        self.registers = decoder.registers
        self.word = decoder.architecture.word
        self.convention = convention
        self.use = use
        self.layout = layout
        # On x86, an address in a register then names the object that it starts in.
        self.anchors = is_unoptimized and not decoder.architecture.link
        self.state: dict[int, Value] = {}
        self.effects: list[Value] = []
        self.at = 0
        self.stored_cells: set[int] = set()  # by the current block
        self.fresh_stores: set[Access] = set()  # since the last call or write through a pointer
        # SLEIGH reads an operand in memory again for each flag that an instruction sets.
        self.accessed: dict[tuple[int, Value, int], Value] = {}
        self.sizes: dict[int, int] = {LAST_RESULT: 1}
        self.spilled: set[int] = set()  # cells whose value on entry was put in the frame
        self.assigned: list[tuple[Access, Value]] = []  # to slots of the frame
        self.has_protector = False
        self._canaries: set[Access] = set()
        self._cuts = use.cuts()
        self._register_sizes = self.registers.sizes
        self._constants: dict[Varnode, Value] = {}

    def effect(self, op: str, size: int, arguments: tuple[Value, ...], detail: object = 0) -> Value:
        value = Value(op, size, arguments, detail, self.at)
        self.effects.append(value)
        return value

    def size_of(self, cell: int) -> int:
        return self.registers.sizes.get(cell) or self.sizes.get(cell, self.word)

    def initial(self, cell: int) -> Value:
        """What a cell holds until the function writes it."""
        values, convention, size = self.values, self.convention, self.size_of(cell)
        if cell in convention.zero:
            return values.const(0, size)
        if cell in convention.kept or cell in convention.inputs or cell == convention.link:
            return values.make("entry", size, (), cell)
        if cell >= STACK_CELLS:
            inside = (cell - STACK_CELLS) % self.word
            if inside + size <= self.word:
                return values.extract(
                    values.make("entry", self.word, (), cell - inside), inside, size
                )
        return values.undefined(size)

    def get(self, cell: int) -> Value:
        return self.state.get(cell) or self.initial(cell)

    def read(self, varnode: Varnode) -> Value:
        space, offset, size = varnode
        values = self.values
        if space == pcode.CONSTANT:
            found = self._constants.get(varnode)
            if found is None:
                found = self._constants[varnode] = values.const(offset, size)
            return found
        if space == pcode.REGISTER and self._register_sizes.get(offset) == size:
            found = self.state.get(offset) or self.initial(offset)
            return found if found.size == size else values.extract(found, 0, size)
        if space == pcode.TEMPORARY:
            inside = offset % TEMPORARY_ALIGNMENT
            whole = self.state.get(TEMPORARY_CELLS + offset - inside)
            if whole is None or inside + size > whole.size:
                return values.undefined(size)
            return whole if size == whole.size else values.extract(whole, inside, size)
        if space == pcode.MEMORY:
            return self.load(values.const(offset, self.word), size)
        result: Value | None = None
        for cell, inside, length in self.registers.parts(varnode):
            part = values.extract(self.get(cell), inside, length)
            result = part if result is None else values.concat(part, result)
        assert result is not None
        return result

    def write(self, varnode: Varnode, value: Value) -> None:
        space, offset, size = varnode
        values, state = self.values, self.state
        if value.size != size:
            value = values.extend("zext", value, size)
        if space == pcode.TEMPORARY:
            inside = offset % TEMPORARY_ALIGNMENT
            cell = TEMPORARY_CELLS + offset - inside
            whole = state.get(cell)
            if inside or (whole is not None and whole.size > size):
                whole = whole or values.undefined(inside)
                value = values.insert(
                    values.extend("zext", whole, max(whole.size, inside + size)), inside, value
                )
            state[cell] = value
            self.sizes[cell] = value.size
        elif space == pcode.MEMORY:
            self.store(values.const(offset, self.word), value)
        elif self._register_sizes.get(offset) == size:
            self.set(offset, value)
        else:
            position = 0
            for cell, inside, length in self.registers.parts(varnode):
                part = values.extract(value, position, length)
                is_whole = length == self.registers.sizes[cell]
                self.set(cell, part if is_whole else values.insert(self.get(cell), inside, part))
                position += length

    def set(self, cell: int, value: Value) -> None:
        convention = self.convention
        if cell == convention.stack:
            if value.op == "frame":
                self.use.lowest = min(self.use.lowest, value.detail)
        elif value.op == "frame" and self.anchors and cell != convention.frame:
            value = self.anchored(value)
        if cell in (convention.result, convention.float_result):
            self.state[LAST_RESULT] = self.values.const(cell != convention.result, 1)
        if cell not in convention.zero or value.op != "undefined":
            self.state[cell] = value

    def anchored(self, frame: Value) -> Value:
        """An address that constants are not folded into, so it keeps saying where it began."""
        return (
            self.values.make("anchor", self.word, (), frame.detail) if frame.detail < 0 else frame
        )

    def load(self, address: Value, size: int) -> Value:
        values, word = self.values, self.word
        if size > word:
            low = self.load(address, word)
            return values.concat(
                self.load(values.add(address, values.const(word, word)), size - word), low
            )
        if address.op == "frame":
            access = address.detail, size
            self.use.loads.add(access)
            self.use.reloads_at_once |= access in self.fresh_stores
            if access in self._canaries:  # even where it lies inside an object
                return values.make("guard", size)
            if not self.layout.is_in_memory(*access):
                return self._load_variable(access)
        elif address.op == "const":
            known = self._static(address.detail, size)
            if known is not None:
                return known
        elif self._is_guard(address):
            self.has_protector = True
            return values.make("guard", size)
        key = self.at, address, size
        if key not in self.accessed:
            self.accessed[key] = self.effect("load", size, (address,))
        return self.accessed[key]

    def _static(self, address: int, size: int) -> Value | None:
        # A hook that users may replace still allocates and frees like its default.
        slot = self.image.slots.get(address, self.image.hooks.get(address))
        slot = slot if size == self.word else None
        if isinstance(slot, str):
            return self.values.make("import", size, (), slot)
        number = self.image.constant(address, size) if slot is None else slot
        return None if number is None else self.values.const(number, size)

    def _is_guard(self, address: Value) -> bool:
        if address.op == "import":
            return address.detail in _GUARDS
        return (
            address.op == "add"
            and address.arguments[0].op == "entry"
            and address.arguments[0].detail == self.convention.thread_pointer
            and address.arguments[1].is_number(self.architecture.guard_offset)
        )

    def _atoms(self, access: Access) -> list[tuple[int, int]]:
        """The cells of a slot, cut wherever some access starts or ends, with their sizes."""
        offset, size = access
        first = bisect.bisect_right(self._cuts, offset)
        inner = self._cuts[first : bisect.bisect_left(self._cuts, offset + size)]
        edges = itertools.pairwise([offset, *inner, offset + size])
        atoms = [(STACK_CELLS + start, end - start) for start, end in edges]
        self.sizes.update(atoms)
        return atoms

    def _load_variable(self, access: Access) -> Value:
        values = self.values
        result: Value | None = None
        for cell, size in self._atoms(access):
            if cell not in self.state:
                self.use.blind_loads.add(access)
            part = values.extend("zext", self.get(cell), size)
            result = part if result is None else values.concat(part, result)
        assert result is not None
        return result

    def store(self, address: Value, value: Value) -> None:
        values, word = self.values, self.word
        if value.size > word:
            if value.size > 8:  # the vector register only carried data, and holds no result
                self.state[LAST_RESULT] = values.const(0, 1)
                self.use.wide_stores.update(
                    [(address.detail, value.size)] * (address.op == "frame")
                )
            self.store(address, values.extract(value, 0, word))
            rest = values.extract(value, word, value.size - word)
            self.store(values.add(address, values.const(word, word)), rest)
            return
        if address.op != "frame":
            self.fresh_stores.clear()
        else:
            access = address.detail, value.size
            self._note_store(access, value)
            if not self.layout.is_in_memory(*access):
                for cell, size in self._atoms(access):
                    self.state[cell] = values.extract(value, cell - STACK_CELLS - access[0], size)
                    self.stored_cells.add(cell)
                return
        self.effect("store", 0, (address, value))
        self.accessed = {(self.at, address, value.size): value}

    def _note_store(self, access: Access, value: Value) -> None:
        use = self.use
        use.stores.add(access)
        self.assigned.append((access, value))
        whole = value.arguments[0] if value.op == "extract" else value
        if whole.op == "entry":
            self.spilled.add(whole.detail)
        is_saved = value.op == "entry" and value.detail in self.convention.saved
        if value.op == "guard":
            self._canaries.add(access)
        if is_saved or value.op == "guard":
            use.saves.add(access)
        else:
            self.fresh_stores.add(access)
            (use.constant_stores if value.op == "const" else use.computed_stores).add(access)


def is_stack_cell(cell: int) -> bool:
    return cell >= FIRST_STACK_CELL
