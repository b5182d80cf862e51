"""Locals, places and operands of one body, as registers and memory of the IR."""

import codecs
import re
from collections import Counter
from typing import Final, NamedTuple, final

from fold.frontends.rust import mir
from fold.frontends.rust.crate import Definition
from fold.frontends.rust.types import (
    NUMBERS,
    POINTERS,
    VECTORS,
    WRAPPERS,
    element_of,
    head,
    is_sequence,
    is_slice,
    kind_of,
    parse_type,
    pointee,
    size_of,
    unwrapped,
)
from fold.ir import instructions as ir
from fold.ir import rust
from fold.ir.builder import Builder
from fold.ir.program import Declaration, TypeShape
from fold.ir.rust import CELL, POINTER, USIZE

_FLOAT: Final = re.compile(r"(-?[\d.]+(?:[eE][-+]?\d+)?)f(?:32|64)")
_MOST_LISTED: Final = 32  # elements of an array whose values are kept

Typed = tuple[int, str]  # an operand of the IR, and its scalar type


class Parts(NamedTuple):
    """A record or a view that is not in memory yet. Most never need to be."""

    cells: tuple[Typed, ...]  # the tag comes first
    is_view: bool = False


Value = int | Parts


class Location(NamedTuple):
    """A cell at `address`, or else a value: that of a local, a part of one, or a whole slice."""

    type: str
    name: str
    value: Value = 0
    address: int | None = None
    offset: int = 0


@final
class Values:
    def __init__(
        self,
        definition: Definition,
        blocks: dict[int, mir.Block],
        declarations: dict[str, Declaration],
    ) -> None:
        self.definition = definition
        self.crate = definition.crate
        self.types = definition.body.types
        self.names = definition.body.names
        self.code = Builder()
        self.declarations = declarations
        self.variables: dict[int, str] = {}
        self.slots: dict[int, int] = {}
        self.unwind = ir.NO_BLOCK
        self.callees: list[Definition] = []
        self.steps: dict[Value, str] = {}  # the results of checked arithmetic, with its sign
        self.number_pointers: set[Value] = set()  # to the elements of slices of numbers
        self.punned: set[Value] = set()  # cast between numbers and a type that the caller chooses
        self.moved: set[int] = set()
        self._assignments = Counter(range(1, len(definition.body.parameters) + 1))
        self._borrowed: set[int] = set()
        self._in_memory: set[int] = set()  # a field of it is borrowed or assigned
        self._known: dict[int, Value] = {}  # of the locals that are assigned once
        self._registers: dict[int, int] = {}
        for block in blocks.values():
            for statement in block:
                self._survey(statement)

    def _survey(self, statement: mir.Statement) -> None:
        place = statement.place
        if place is not None and statement.kind not in ("drop", "StorageLive", "StorageDead"):
            if self._is_whole(place) and statement.kind != "set discriminant":
                self._assignments[place.local] += 1
            elif not place.projections or place.projections[0].kind != "deref":
                self._in_memory.add(place.local)
        for source, _, is_moved in statement.operands:
            if source is not None and is_moved:
                self.moved.add(source.local)
            if source is not None and statement.kind == "borrow":
                if self._is_whole(source):
                    self._borrowed.add(source.local)
                elif source.projections[0].kind != "deref":
                    self._in_memory.add(source.local)

    def _is_whole(self, place: mir.Place) -> bool:
        kind = self.types[place.local]
        for step in place.projections:
            if step.kind != "field" or not _is_transparent(kind):
                return False
            kind = step.type
        return True

    def model(
        self,
        model: str,
        result: str,
        *arguments: Typed,
        name: str = "",
        access: str = "",
        is_known: bool = True,
    ) -> int:
        """Call one of the engine's models. `name` is what findings call it."""
        symbol = f"{model}|{name}|{access}"
        if symbol not in self.declarations:
            owner = TypeShape(rust.MODEL_PREFIX + model, 0)
            self.declarations[symbol] = Declaration(name, access, system=is_known, owner=owner)
        return self.call(symbol, result, list(arguments))

    def call(self, symbol: str, result: str, arguments: list[Typed]) -> int:
        code = self.code
        dest, callee = code.register(), code.constant(ir.FunctionAddress(symbol))
        operands, kinds = [a[0] for a in arguments], [a[1] for a in arguments]
        code.emit(ir.Call(code.at, dest, result, callee, operands, kinds))
        return dest

    def may_unwind(self) -> None:
        """Give the call that was just emitted the edge to its cleanup."""
        call = self.code.blocks[self.code.current].instructions[-1]
        if type(call) is ir.Call and self.unwind != ir.NO_BLOCK:
            call.unwind, call.in_try = self.unwind, True

    def count(self, value: int) -> Typed:
        return self.code.integer(value), USIZE

    def any(self, kind: str) -> int:
        return self.model("any", kind)

    def named(self, operand: int, name: str) -> int:
        if operand >= 0 and name and not self.code.names[operand]:
            self.code.names[operand] = name
        return operand

    def whole(self, value: Value) -> int:
        if isinstance(value, int):
            return value
        if value.is_view:
            return self.model("view", POINTER, *value.cells[1:])
        return self.model("record", POINTER, *value.cells)

    def record(self, tag: int, *fields: Typed) -> Parts:
        return Parts(((tag, rust.TAG_TYPE), *fields))

    def view(self, data: int, length: int) -> Parts:
        return Parts(((0, ""), (data, POINTER), (length, USIZE)), is_view=True)

    def part(self, value: Value, offset: int, kind: str) -> int:
        if isinstance(value, Parts) and offset // CELL < len(value.cells):
            return value.cells[offset // CELL][0]
        return self.code.load(kind, self.whole(value), offset)

    def data(self, view: Value) -> int:
        name = self.code.name_of(view) if isinstance(view, int) else ""
        return self.named(self.part(view, rust.DATA, POINTER), name)

    def length(self, view: Value) -> int:
        if isinstance(view, Parts):
            return view.cells[2][0]
        name = self.code.name_of(view)
        return self.named(self.model("length", USIZE, (view, POINTER)), name and f"{name}.len()")

    def array_length(self, kind: str) -> int:
        written = parse_type(unwrapped(kind)).arguments[-1]
        return (
            self.code.integer(int(written))
            if written.isdigit()
            else self.constant(written, "usize")
        )

    def array(self, elements: list[Typed]) -> int:
        return self.model("record", POINTER, *elements[:_MOST_LISTED])

    def as_view(self, value: Value, kind: str) -> Value | None:
        """The elements of a slice, array or vector, or of a reference to one."""
        parsed = parse_type(unwrapped(kind))
        if parsed.head in VECTORS:
            return value
        if parsed.head == "array":
            return self.view(self.whole(value), self.array_length(kind))
        target = pointee(kind)
        if is_slice(target):
            return value
        if not target or not is_sequence(target):
            return None
        address = self.whole(value)
        return self.as_view(
            self.named(self.code.load(POINTER, address), self.code.name_of(address)), target
        )

    def begin(self, parameters: list[int]) -> None:
        for local in sorted(self._borrowed):
            self.slots[local] = self.code.slot(self.names.get(local, ""), CELL)
        for local, register in enumerate(parameters, 1):
            if local in self.slots or self._assignments[local] > 1:
                self._assign(local, register)
            else:
                self._known[local] = register

    def _register(self, local: int) -> int:
        if local not in self._registers:
            self._registers[local] = self.code.register(self.names.get(local, ""))
            self.variables[self._registers[local]] = kind_of(self.types[local])
        return self._registers[local]

    def _assign(self, local: int, value: Value) -> None:
        if local in self.slots:
            self.code.store(kind_of(self.types[local]), self.slots[local], self.whole(value))
            return
        is_single = self._assignments[local] == 1 and local not in self._registers
        if (
            is_single
            and isinstance(value, Parts)
            and local not in self._in_memory
            and (not value.is_view or local not in self.names)
        ):
            self._known[local] = value
        elif is_single and local not in self.names:
            self._known[local] = self.whole(value)
        else:
            self.code.copy(self._register(local), self.whole(value))
            if is_single:
                self._known[local] = self._registers[local]

    def _local(self, local: int) -> Location:
        kind, name = self.types[local], self.names.get(local, "")
        if local in self.slots:
            return Location(kind, name, address=self.slots[local])
        value = self._known.get(local)
        if value is None:
            value = self.code.register(name)
            self.code.copy(value, self._register(local))
        return Location(
            kind, name or (self.code.name_of(value) if isinstance(value, int) else ""), value
        )

    def locate(self, place: mir.Place, check: str = "reach to read") -> Location:
        """`check` is the model that judges a raw pointer on the way, if any."""
        location = self._local(place.local)
        for step in place.projections:
            if step.kind == "deref":
                location = self._dereference(location, check)
            elif step.kind == "field":
                location = self._field(location, step)
            else:
                location = self._element(location, step)
        return location

    def _dereference(self, pointer: Location, check: str) -> Location:
        value, target = self.read(pointer), pointee(pointer.type)
        if is_slice(target):
            return Location(target, pointer.name, value)
        address = self.whole(value)
        if pointer.type[0] == "*" and check and self.definition.has_unsafe_code:
            self.reach(address, self.code.integer(1), target, "a dereference", check)
        return Location(target, pointer.name, address=address)

    def reach(
        self, pointer: int, count: int, element: str, name: str, check: str = "reach"
    ) -> None:
        about = (pointer, POINTER), (count, USIZE), self.count(size_of(element))
        self.model(check, "", *about, name=name)

    def _field(self, whole: Location, step: mir.Projection) -> Location:
        if _is_transparent(whole.type):
            return whole._replace(type=step.type)
        if is_slice(step.type):
            if whole.address is None:
                return whole._replace(type=step.type)
            is_wrapper = step.number == 0  # then a pointer to it is the view itself
            view = self.address(whole) if is_wrapper else self.any(POINTER)
            return Location(step.type, whole.name, view)
        fields = self.crate.fields(whole.type) if whole.name else None
        field = fields[step.number][0] if fields and step.number < len(fields) else ""
        name = f"{whole.name}.{field}" if field else ""
        record, offset = self.read(whole), rust.field_offset(step.number)
        if isinstance(record, Parts) and step.number + 1 < len(record.cells):
            return Location(step.type, name, record.cells[step.number + 1][0])
        return Location(step.type, name, address=self.whole(record), offset=offset)

    def _element(self, sequence: Location, step: mir.Projection) -> Location:
        code, value = self.code, self.read(sequence)
        view = value if is_slice(sequence.type) else self.as_view(value, sequence.type)
        if view is None:
            raise mir.UnknownSyntax(f"a subscript of `{sequence.type}`")
        data, element = self.data(view), element_of(sequence.type)
        if step.kind == "subslice":
            start = code.displace(data, step.number * CELL)
            if not is_slice(sequence.type):
                return Location(sequence.type, "", start)
            shorter = code.integer(step.number - step.end)
            length = code.binary("sub", USIZE, self.length(view), shorter, wraps=True)
            return Location(sequence.type, "", self.view(start, length))
        index = code.integer(step.number)
        if step.kind == "index":
            index = self.whole(self.read(self._local(step.number)))
        elif step.number < 0:
            index = code.binary("add", "i64", self.length(view), index, wraps=True)
        name = sequence.name and f"{sequence.name}[{code.name_of(index) or '_'}]"
        return Location(element, name, address=code.offset(data, index, CELL))

    def read(self, location: Location) -> Value:
        if location.address is None:
            return location.value
        loaded = self.code.load(kind_of(location.type), location.address, location.offset)
        return self.named(loaded, location.name)

    def address(self, location: Location) -> int:
        if location.address is not None:
            return self.code.displace(location.address, location.offset, location.name)
        return self.array([(self.whole(location.value), kind_of(location.type))])

    def write(self, place: mir.Place, value: Value) -> Location | None:
        """The cell, unless it is a whole local."""
        if self._is_whole(place):
            self._assign(place.local, value)
            return None
        location = self.locate(place, "reach")
        if location.address is not None:
            self.code.store(
                kind_of(location.type), location.address, self.whole(value), location.offset
            )
        return location

    def place_type(self, place: mir.Place) -> str:
        kind = self.types[place.local]
        for step in place.projections:
            if step.kind == "deref":
                kind = pointee(kind)
            elif step.kind != "subslice":
                kind = step.type or element_of(kind)
        return kind

    def type_of(self, operand: mir.Operand) -> str:
        """Empty for a constant whose text does not show it."""
        if operand.place is not None:
            return self.place_type(operand.place)
        text = operand.constant
        number = self.crate.number(text)
        if number is not None:
            return number[1]
        if _FLOAT.fullmatch(text):
            return text[-3:]
        if text.startswith("ZeroSized: "):
            return text[11:]
        return "&str" if text[:1] == '"' else self.crate.constant_type(text)

    def value(self, operand: mir.Operand, expected: str = "") -> Value:
        if operand.place is None:
            return self._constant(operand.constant, self.type_of(operand) or expected)
        location = self.locate(operand.place)
        value = self.read(location)
        if isinstance(value, int) and not operand.is_moved and self._may_change(location.type):
            return self.named(self.model("copy", POINTER, (value, POINTER)), location.name)
        return value

    def _may_change(self, kind: str) -> bool:
        """Whether two copies of such a value must not share a record."""
        name = head(kind)
        return name in ("array", "tuple") or name.rpartition("::")[2] in self.crate.syntax.types

    def typed(self, operand: mir.Operand, expected: str = "") -> Typed:
        kind = self.type_of(operand) or expected
        return self.whole(self.value(operand, kind)), kind_of(kind)

    def constant(self, text: str, kind: str) -> int:
        return self.whole(self._constant(text, kind))

    def _constant(self, text: str, kind: str) -> Value:
        code, number = self.code, self.crate.number(text)
        if number is not None:
            return code.integer(number[0])
        if real := _FLOAT.fullmatch(text):
            return code.constant(ir.Real(float(real[1])))
        if text == "()" or text.startswith(("fn ", "ZeroSized")):
            return code.integer(1)
        if text.startswith(('"', 'b"')):
            data = _literal(text)
            address = code.constant(ir.StringAddress(data + b"\0"))
            elements = self.model("literal", POINTER, (address, POINTER))
            if text[0] == '"':
                return self.view(elements, code.integer(len(data)))
            return self.array([(elements, POINTER)])
        if kind in NUMBERS:
            return self.named(
                self.model("constant", NUMBERS[kind], name=text), text.rpartition("::")[2]
            )
        return self.any(kind_of(kind))


def _is_transparent(kind: str) -> bool:
    return head(kind) in WRAPPERS or head(kind) in POINTERS


def _literal(text: str) -> bytes:
    plain = re.sub(r"\\\\|\\u\{(\w+)\}", lambda m: chr(int(m[1], 16)) if m[1] else m[0], text)
    return codecs.escape_decode(plain[plain.index('"') + 1 : -1].encode())[0]
