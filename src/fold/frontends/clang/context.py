"""The state of lowering one function, and the tables that route each kind of node to its rule.

libclang does not show value categories, so the consumer decides: it asks for a node's `value`,
for its `place`, or to `initialize` a place with it. A rule need only provide its natural one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final, NamedTuple, TypeVar, final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import SourceLocation
from fold.frontends.clang.nodes import Node, file_position
from fold.frontends.clang.printed import PrintedFunction
from fold.frontends.clang.records import Field, Record
from fold.frontends.clang.scopes import Scopes
from fold.frontends.clang.symbols import Symbols
from fold.frontends.clang.types import CType
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.builder import Builder
from fold.ir.types import BOOL, scalar

_LONGEST_NAME: Final = 60
_LONGEST_STUB: Final = 8  # elements of a last member, that stand for as many as were allocated


class Place(NamedTuple):
    """An object in memory, at `address + offset`."""

    address: int
    offset: int
    type: CType
    name: str = ""
    field: str = ""
    bit_shift: int = 0
    bit_width: int = 0
    through_pointer: bool = False
    may_extend: bool = False  # it ends an object that may have been allocated larger
    element: ir.Offset | None = None  # the subscript that produced it
    is_atomic: bool = False
    is_base: bool = False  # a constructor of a derived class is building it

    def part(self, offset: int, ctype: CType) -> "Place":
        return Place(self.address, self.offset + offset, ctype, self.name, self.field)

    def member(self, field: Field, name: str = "") -> "Place":
        return Place(
            self.address,
            self.offset + field.bit_offset // 8,
            field.type,
            name or f"{self.name}.{field.name}",
            field.hint,
            field.bit_offset % 8,
            field.bit_width,
            self.through_pointer,
            self.may_extend and field.is_last and field.type.count <= _LONGEST_STUB,
        )


ValueRule = Callable[["Lowering", Node], int]
PlaceRule = Callable[["Lowering", Node], Place | None]
InitRule = Callable[["Lowering", Node, Place], bool]
StatementRule = Callable[["Lowering", Node], None]
Rule = TypeVar("Rule")

VALUE_RULES: Final[dict[int, ValueRule]] = {}
PLACE_RULES: Final[dict[int, PlaceRule]] = {}  # None: this node is not an lvalue after all
INIT_RULES: Final[dict[int, InitRule]] = {}  # False: this node is an lvalue, so copy it
STATEMENT_RULES: Final[dict[int, StatementRule]] = {}


def rule(table: dict[int, Rule], *node_kinds: int) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        table.update(dict.fromkeys(node_kinds, function))
        return function

    return register


@final
class Lowering:
    def __init__(self, symbols: Symbols, node: Node, symbol: str) -> None:
        self.symbols = symbols
        self.types = symbols.types
        self.records = symbols.records
        self.pointer = symbols.types.pointer
        self.size_type = symbols.types.size_type
        self.node = node
        self.symbol = symbol
        self.code = Builder()
        self.scopes = Scopes(self.code)
        self.printed = PrintedFunction(node)
        self.file, self.first_line, _ = file_position(node.start)
        self.last_line = file_position(node.end)[1]
        self.variables: dict[int, Place] = {}  # a reference's place is the pointer that holds it
        self.array_sizes: dict[CType, int] = {}  # of variable-length arrays, in bytes
        self.captures: dict[int, Place] = {}  # by the location of the captured declaration
        self.this: int | None = None
        self.this_class: Record | None = None
        self.result_type: CType | None = None
        self.result_place: Place | None = None
        self.full_expression = node  # or the statement that holds it
        self.waived = 0  # the expression that was last cast to `void`
        self.addressed = 0, ""  # the last address that was taken, and its member
        self.returned_variable = 0  # the one that is constructed in the caller's storage
        self.ended: set[CType] = set()  # the classes whose destructor it has called by name
        self._places: dict[int, tuple[int, int, int]] = {}  # conversions share their operand's

    def locate(self, node: Node) -> None:
        self.locate_at(node.location)

    def locate_at(self, location: SourceLocation, column_shift: int = 0) -> None:
        self.code.at = self.position(location, column_shift)

    def position(self, location: SourceLocation, column_shift: int = 0) -> int:
        raw: int = location.raw
        place = self._places.get(raw)
        if place is None:
            place = self._places[raw] = file_position(location)
        file, line, column = place
        if file == self.file and self.first_line <= line <= self.last_line:
            return ir.position(line - self.first_line, max(column + column_shift, 1))
        return self.code.at

    def value(self, node: Node) -> int:
        """The operand that holds a scalar, or the address of anything else."""
        ctype = self.types.of(node)
        if ctype.category in (types.SCALAR, types.VOID):
            direct = VALUE_RULES.get(node.kind)
            if direct is not None:
                return direct(self, node)
            if node.kind not in PLACE_RULES:
                return self.unsupported(node)
            place = self.place(node)
            self.locate(node)
            return self.load(place)
        return self.address(self.place(node))

    def value_as(self, node: Node, ctype: CType) -> int:
        return self.convert(self.value(node), self.types.of(node), ctype)

    def convert(self, value: int, source: CType, target: CType, implicit: bool = False) -> int:
        return self.code.convert(value, self.scalar_of(source), self.scalar_of(target), implicit)

    def scalar_of(self, ctype: CType) -> str:
        return ctype.scalar or self.pointer

    def place(self, node: Node) -> Place:
        """Where an lvalue is, or a temporary that holds an rvalue."""
        locate = PLACE_RULES.get(node.kind)
        found = locate(self, node) if locate else None
        if found is not None:
            return found
        ctype = self.types.of(node)
        temporary = self.temporary(ctype)
        if ctype.category == types.SCALAR:
            self.store(temporary, VALUE_RULES.get(node.kind, Lowering.unsupported)(self, node))
        elif not INIT_RULES.get(node.kind, _no_rule)(self, node, temporary):
            self.unsupported(node, self.address(temporary))
        self.destroy_later(temporary)
        return temporary

    def initialize(self, node: Node, target: Place) -> None:
        if target.type.category == types.REFERENCE:
            self.store(target, self.bind(node, target.type.target))
        elif target.type.category == types.SCALAR:
            at = self.code.at
            value = self.value_as(node, target.type)
            self.code.at = at
            self.store(target, value)
        elif not INIT_RULES.get(node.kind, _no_rule)(self, node, target):
            self.copy_bytes(target, self.place(node))

    def bind(self, node: Node, referent: CType) -> int:
        return self.address(self.referred(node, referent))

    def referred(self, node: Node, referent: CType) -> Place:
        """What a reference is bound to. Braces around an object of its type make no copy."""
        inner = node.stripped()
        if inner.kind == kinds.INIT_LIST and len(inner.children) == 1:
            given = self.types.of(inner.children[0].stripped()).referent
            is_derived = given.category == referent.category == types.RECORD and (
                self.records.of(given).offset_of(self.records.of(referent)) is not None
            )
            if is_derived or given.unqualified is referent.unqualified:
                node = inner.children[0]
        return self.as_base(self.place(node), referent)

    def discard(self, node: Node) -> None:
        """Evaluate for the effects alone: a bare lvalue is not read."""
        inner = node.stripped()
        if inner.kind in (kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT):
            if inner.kind != kinds.NAME:
                self.place(inner)
        else:
            self.value(node)

    def test(self, node: Node, if_true: int, if_false: int) -> None:
        """Branch on a condition. `&&`, `||` and `!` become control flow."""
        inner = node
        while inner.kind in (kinds.PARENTHESES, kinds.WRAPPER) and len(inner.children) == 1:
            if inner.kind == kinds.WRAPPER and not self._keeps_truth(inner):
                break
            inner = inner.children[0]
        operator = inner.operator if inner.kind in (kinds.BINARY, kinds.UNARY) else ""
        if operator == "!":
            self.test(inner.children[0], if_false, if_true)
        elif operator in ("&&", "||"):
            second = self.code.new_block()
            left, right = inner.children
            self.test(left, *((second, if_false) if operator == "&&" else (if_true, second)))
            self.code.current = second
            with self.scopes.conditional():
                self.test(right, if_true, if_false)
        else:
            written = self.is_written(inner) and not (operator and _is_portable(inner))
            self.code.branch(self.truth(inner), if_true, if_false, written)

    def branch_on_pointer(self, pointer: int, if_set: int, if_null: int) -> None:
        """A test that the compiler adds."""
        null = self.code.zero(self.pointer)
        self.code.branch(self.code.compare("ne", self.pointer, pointer, null), if_set, if_null)

    def is_written(self, node: Node) -> bool:
        return self.symbols.with_syntax and not node.in_macro

    def note_store(self, node: Node, how: int) -> None:
        """Say what the store that was just emitted is in the source."""
        for step in self.code.blocks[self.code.current].instructions[-1:]:
            if type(step) is ir.Store and self.is_written(node):
                step.written = how

    def _keeps_truth(self, wrapper: Node) -> bool:
        child = wrapper.children[0]
        return (
            self.types.of(wrapper).scalar == BOOL
            and child.is_expression
            and self.types.of(child).category == types.SCALAR
        )

    def truth(self, node: Node) -> int:
        value = self.value(node)
        self.locate(node)
        kind = self.scalar_of(self.types.of(node))
        emitted = self.code.blocks[self.code.current].instructions
        if kind == BOOL or (
            emitted and type(emitted[-1]) is ir.Compare and emitted[-1].dest == value
        ):
            return value
        return self.code.compare("ne", kind, value, self.code.zero(kind), not node.in_macro)

    def statement(self, node: Node) -> None:
        self.locate(node)
        self.full_expression = node
        block = self.code.blocks[self.code.current]
        if not block.statement and node.kind not in (kinds.COMPOUND, kinds.EMPTY_STATEMENT):
            block.statement = self.code.at
        if node.is_expression:
            with self.scopes.scope():
                self.discard(node)
        elif node.kind in STATEMENT_RULES:
            STATEMENT_RULES[node.kind](self, node)
        else:
            self.unsupported(node)

    def unsupported(self, node: Node, *touches: int, reason: str = "") -> int:
        """An imprecise value. Whatever the construct names may have changed or escaped."""
        touched = list(touches)
        for inner in node.walk():
            declaration = inner.referenced if inner.kind == kinds.NAME else None
            known = self.variables.get(declaration.identity) if declaration else None
            if known is not None:
                touched.append(self.address(known))
        if self.this is not None:
            touched.append(self.this)
        kind = self.types.of(node).scalar if node.is_expression else ""
        what = "expression" if node.is_expression else "statement"
        return self.code.opaque(kind, reason or f"{what} of kind {node.kind}", touched)

    def unknown_place(self, node: Node, reason: str) -> Place:
        return Place(self.code.opaque(self.pointer, reason), 0, self.types.of(node))

    def temporary(self, ctype: CType, name: str = "") -> Place:
        """Storage that lasts to the end of the innermost scope."""
        slot = self.code.slot(name, max(ctype.size, 1), ctype.scalar)
        self.scopes.begin(slot)
        return Place(slot, 0, ctype, name)

    def at_pointer(self, pointer: int, ctype: CType, name: str = "") -> Place:
        return Place(pointer, 0, ctype, name, through_pointer=True, may_extend=True)

    def dereferenced(self, place: Place) -> Place:
        """What a reference refers to; any other place is itself."""
        if place.type.category != types.REFERENCE:
            return place
        return self.at_pointer(self.load(place), place.type.target, place.name)

    def is_virtual_base(self, derived: CType, base: CType) -> bool:
        """The models of the library keep its classes' layout as that of a complete object."""
        if derived.category != types.RECORD or base.category != types.RECORD:
            return False
        record = self.records.of(derived)
        return not record.is_library and record.is_virtual_base(self.records.of(base))

    def as_base(self, place: Place, wanted: CType) -> Place:
        """Convert between a class and its base, in either direction."""
        if place.type.category != types.RECORD or wanted.category != types.RECORD:
            return place
        have, want = self.records.of(place.type), self.records.of(wanted)
        if have is want:
            return place
        up, down = have.offset_of(want), want.offset_of(have)
        if self.is_virtual_base(place.type, wanted):
            given = self.address(place), self.string(want.name.encode())
            arguments = [(it, self.pointer) for it in given]
            pointer = self.call_named(intrinsics.VIRTUAL_BASE, self.pointer, *arguments)
            return self.at_pointer(pointer, wanted, place.name)
        shift = up if up is not None else -(down or 0)
        return place._replace(offset=place.offset + shift, type=wanted, may_extend=True)

    def table_of(self, record: Record, offset: int = 0) -> int:
        return self.code.constant(ir.GlobalAddress(self.symbols.virtual_table(record, offset)))

    def prepare(self, target: Place) -> None:
        """A constructor builds the virtual bases only if it finds the table of its own class."""
        record = self.records.of(target.type)
        if record.virtual_bases and not (record.is_library or target.is_base):
            self.code.store(self.pointer, target.address, self.table_of(record), target.offset)

    def require_life(self, place: Place) -> None:
        if self.ended and place.type.unqualified in self.ended:
            self.call_named(intrinsics.REQUIRE_LIFE, "", (self.address(place), self.pointer))

    def address(self, place: Place) -> int:
        operand = self.code.displace(place.address, place.offset, place.name[:_LONGEST_NAME])
        self.addressed = operand, place.field
        return operand

    def take_member(self, operand: int) -> str:
        """The member whose address was taken last, if that is the operand."""
        (address, member), self.addressed = self.addressed, (0, "")
        return member if address == operand else ""

    def load(self, place: Place) -> int:
        ctype = place.type
        if not ctype.scalar:
            return self.address(place)
        if place.bit_width:
            return self._load_bits(place)
        dest = self.code.register(place.name if len(place.name) <= _LONGEST_NAME else "")
        self.code.emit(
            ir.Load(
                self.code.at,
                dest,
                ctype.scalar,
                place.address,
                place.offset,
                place.field,
                volatile=ctype.is_volatile,
                atomic=ctype.is_atomic or place.is_atomic,
            )
        )
        return dest

    def store(self, place: Place, value: int) -> int:
        """Returns the value as the place now holds it."""
        if place.bit_width:
            return self._store_bits(place, value)
        ctype = place.type
        self.code.emit(
            ir.Store(
                self.code.at,
                self.scalar_of(ctype),
                place.address,
                value,
                place.offset,
                place.field,
                ctype.is_volatile,
                atomic=ctype.is_atomic or place.is_atomic,
            )
        )
        return value

    def _bit_layout(self, place: Place) -> tuple[str, str, int]:
        """The bytes that hold a bit-field and the field, as integer types; and its lowest bit."""
        sign = "i" if scalar(place.type.scalar).signed else "u"
        width = min(place.bit_width, place.type.size * 8)
        held = (place.bit_shift + width + 7) // 8 * 8
        shift = held - place.bit_shift - width if self.types.is_big_endian else place.bit_shift
        return f"u{held}", f"{sign}{width}", shift

    def _load_bits(self, place: Place) -> int:
        code = self.code
        holder, own, shift = self._bit_layout(place)
        whole = code.load(holder, place.address, place.offset, raw=True)
        shifted = code.binary("shr", holder, whole, code.integer(shift), wraps=True)
        if own == BOOL:
            return code.binary("and", holder, shifted, code.integer(1))
        return code.convert(shifted, holder, own)

    def _store_bits(self, place: Place, value: int) -> int:
        code = self.code
        holder, own, shift = self._bit_layout(place)
        mask = (1 << scalar(own).bits) - 1
        wide = code.convert(value, place.type.scalar, holder)
        bits = code.binary("and", holder, wide, code.integer(mask))
        whole = code.load(holder, place.address, place.offset, raw=True)
        others = code.integer(scalar(holder).high ^ (mask << shift))
        kept = code.binary("and", holder, whole, others)
        moved = code.binary("shl", holder, bits, code.integer(shift), wraps=True)
        code.store(holder, place.address, code.binary("or", holder, kept, moved), place.offset)
        return bits if own == BOOL else code.convert(bits, holder, own)

    def copy_bytes(self, target: Place, source: Place) -> None:
        size = min(target.type.size, source.type.size)
        if target.type.category == types.RECORD and self.records.of(target.type).is_empty:
            return  # an empty base shares its address with the first member
        if size > 0:
            to, origin = self.address(target), self.address(source)
            self.code.emit(ir.CopyBytes(self.code.at, to, origin, self.code.integer(size)))

    def zero_bytes(self, target: Place) -> None:
        if target.type.category == types.RECORD and self.records.of(target.type).is_empty:
            return
        if target.type.size > 0:
            size = self.code.integer(target.type.size)
            self.code.emit(ir.ZeroBytes(self.code.at, self.address(target), size))

    def size_of(self, ctype: CType) -> int:
        """An operand, since the size may be known only at run time."""
        if ctype.size >= 0:
            return self.code.integer(ctype.size)
        known = self.array_sizes.get(ctype.unqualified)
        return self.code.opaque(self.size_type, "unknown size") if known is None else known

    def string(self, data: bytes) -> int:
        return self.code.constant(ir.StringAddress(data + b"\0"))

    def function_address(self, declaration: Node) -> int:
        return self.code.constant(ir.FunctionAddress(self.symbols.function(declaration)))

    def call(
        self, callee: int, result: str, arguments: list[tuple[int, str]], may_throw: bool = False
    ) -> ir.Call:
        """Emit a call; each argument is an operand with its type."""
        call = ir.Call(
            self.code.at,
            self.code.register(),
            result,
            callee,
            [operand for operand, _ in arguments],
            [kind for _, kind in arguments],
        )
        if may_throw:
            call.unwind, call.in_try = self.scopes.unwind_target()
        self.code.emit(call)
        if call.unwind != ir.NO_BLOCK:
            self.code.fall_into(self.code.new_block())
        return call

    def call_named(
        self, name: str, result: str, *arguments: tuple[int, str], may_throw: bool = False
    ) -> int:
        """Call an intrinsic or a library function that the source does not name."""
        callee = self.code.constant(ir.FunctionAddress(name))
        return self.call(callee, result, list(arguments), may_throw).dest

    @contextmanager
    def each_element(self, first: int, count: int, element: CType) -> Iterator[Place]:
        """A loop from `first` over `count` elements, around the code emitted inside."""
        code = self.code
        index = code.register()
        code.copy(index, code.integer(0))
        head, body, after = code.new_block(), code.new_block(), code.new_block()
        code.fall_into(head)
        code.branch(code.compare("lt", self.size_type, index, count), body, after)
        code.current = body
        yield Place(code.offset(first, index, element.size), 0, element)
        code.copy(index, code.binary("add", self.size_type, index, code.integer(1), wraps=True))
        code.jump(head)
        code.current = after

    def destroy(self, place: Place, count: int | None = None, virtual: bool = False) -> None:
        """Run the destructor of an object, or of `count` objects from the last to the first."""
        element = place.type.innermost
        if not self.records.needs_destruction(element):
            return
        if place.type.category == types.ARRAY:
            count = self.code.integer(place.type.element_count)
        self.require_life(place)
        address = self.address(place)
        callee = self.code.constant(
            ir.FunctionAddress(self.symbols.destructor(self.records.of(element)))
        )
        if count is None:
            self.call(callee, "", [(address, self.pointer)]).virtual = virtual
            return
        last = self.code.displace(self.code.offset(address, count, element.size), -element.size)
        signed = self.types.difference_type
        with self.each_element(address, count, element) as forward:
            distance = self.code.binary("sub", signed, address, forward.address, wraps=True)
            self.call(callee, "", [(self.code.offset(last, distance), self.pointer)])

    @contextmanager
    def building(self, storage: int) -> Iterator[None]:
        """Around the initializer of a `new`, whose storage is taken back if that throws."""
        code, scopes = self.code, self.scopes
        pending = code.register()
        code.copy(pending, storage)

        def abandon() -> None:
            self.call_named(intrinsics.ABANDON, "", (pending, self.pointer))

        outer = scopes.top
        scopes.on_exit(abandon, only_on_throw=True)
        own = scopes.top
        yield
        if scopes.top is own:
            scopes.top = outer
        else:
            code.copy(pending, code.zero(self.pointer))  # temporaries stand above it

    def destroy_later(self, place: Place, only_on_throw: bool = False) -> None:
        if self.records.needs_destruction(place.type):
            self.scopes.on_exit(lambda: self.destroy(place), place.address, only_on_throw)


def _is_portable(test: Node) -> bool:
    """`n == (off_t)n` asks about a type that another platform may define otherwise."""
    casts = [side for side in map(Node.stripped, test.children) if side.kind in kinds.CASTS]
    return any(cast.children[0].kind == kinds.TYPE_REF for cast in casts)


def _no_rule(_lowering: Lowering, _node: Node, _target: Place) -> bool:
    return False
