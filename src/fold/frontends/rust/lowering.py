"""Lowers one MIR body to the IR."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import Final, final

from fold.engine import events
from fold.frontends.rust import calls, drops, mir, pointers
from fold.frontends.rust.crate import OPERATORS, Definition
from fold.frontends.rust.site import Site, result_kind
from fold.frontends.rust.types import (
    INTEGERS,
    NUMBERS,
    VECTORS,
    head,
    is_slice,
    kind_of,
    parse_callee,
    parse_type,
    pointee,
    referent,
)
from fold.frontends.rust.values import Location, Typed, Value, Values
from fold.ir import instructions as ir
from fold.ir import rust
from fold.ir.program import Declaration, Function
from fold.ir.rust import CELL, POINTER
from fold.ir.simplify import simplify
from fold.ir.types import scalar
from fold.model.text import words

_RELATIONS: Final = frozenset({"Eq", "Ne", "Lt", "Le", "Gt", "Ge"})
_PLAIN_DATA: Final = VECTORS | words("slice str array tuple Option Range RangeTo RangeFrom")
_LENGTH_FIELD: Final = re.compile(
    r"(?:.*[._])?(?:(len|length|size|count|used)|head|tail|start|end|pos|idx|index)"
)


def lower(
    definition: Definition,
    declarations: dict[str, Declaration],
    in_full: bool = False,
    then: Definition | None = None,
) -> tuple[Function, list[Definition]]:
    """With the functions that it calls. Drops and cleanup paths of safe code are `in_full` only.

    A constructor may `then` call a method on what it made, with further arguments.
    """
    lowering = _Lowering(definition, declarations, in_full, then)
    return lowering.run(), lowering.values.callees


def _role(kind: str) -> str:
    """A caller chooses a `value` and all that is in an `aggregate`; other types have invariants."""
    if kind in NUMBERS or (kind[0] == "*" and not is_slice(pointee(kind))):
        return "value"
    return "aggregate" if _is_plain(referent(kind)) else "reference"


def _is_plain(kind: str) -> bool:
    parsed = parse_type(kind)
    if parsed.head in ("tuple", "Option"):
        return all(_is_plain(referent(part)) for part in parsed.arguments)
    return kind in NUMBERS or parsed.head in _PLAIN_DATA


@final
class _Lowering:
    def __init__(
        self,
        definition: Definition,
        declarations: dict[str, Declaration],
        in_full: bool,
        then: Definition | None,
    ) -> None:
        self.definition = definition
        self._then = then
        self._further: list[Typed] = []
        self._follows_memory = in_full or definition.has_unsafe_code
        self._follows_cleanup = in_full or definition.takes_ownership
        self.blocks = definition.body.parse(with_storage=self._follows_memory)
        self.values = Values(definition, self.blocks, declarations)
        self.code = self.values.code
        item, span = definition.item, definition.body.span
        self._first_line = item.node.start_point[0] + 1 if item else span.line
        self._last_line = item.node.end_point[0] + 1 if item else 1 << 30
        self._is_written = True  # the statement is in the function's own text
        self._numbers: dict[int, int] = {}
        self._pending: list[tuple[int, int]] = []  # each with the place that leads to it
        self._entries = Counter(
            target for block in self.blocks.values() for _, target in block[-1].targets
        )

    def run(self) -> Function:
        definition, values, code = self.definition, self.values, self.code
        kinds = definition.body.parameters
        parameters = [
            code.parameter(values.names.get(local, f"_{local}"), kind_of(kind), _role(kind))
            for local, kind in enumerate(kinds, 1)
        ]
        further = self._then.body.parameters[1:] if self._then else []
        for local, kind in enumerate(further, 2):
            name = (self._then or definition).body.names.get(local, f"_{local}")
            name += "'" * (name in values.names.values())
            self._further.append((code.parameter(name, kind_of(kind), _role(kind)), kind_of(kind)))
        values.begin(parameters)
        parameters += [register for register, _ in self._further]
        for register, kind in zip(parameters, kinds + further, strict=True):
            if is_slice(pointee(kind)):
                values.model("slice parameter", "", (register, POINTER))
        code.jump(self._block(0))
        while self._pending:
            first, code.at = self._pending.pop()
            code.current = self._numbers[first]
            number: int | None = first
            while number is not None:
                number = self._lower_block(self.blocks[number])
        body = simplify(code.finish("" if self._then else result_kind(values.types[0])))
        body.variables = values.variables
        path = definition.file.path if definition.file else definition.body.span.path
        symbol = definition.crate.symbol(definition)
        symbol += rust.THEN + definition.crate.symbol(self._then) if self._then else ""
        return Function(
            symbol, definition.name, path, self._first_line, not definition.is_public, body
        )

    def _block(self, number: int) -> int:
        if number not in self._numbers:
            self._numbers[number] = self.code.new_block()
            self._pending.append((number, self.code.at))
        return self._numbers[number]

    def _lower_block(self, block: mir.Block) -> int | None:
        """The block that goes on in the same straight line, if any."""
        *statements, end = block
        for statement in statements:
            self._move_to(statement.span)
            # The compiler's own checks carry the span of the operation that they guard.
            self._is_written &= end.kind != "assert" or statement.span != end.span
            self._statement(statement)
        self._move_to(end.span)
        following = self._terminator(end)
        if following is not None and self._entries[following] > 1:
            self.code.jump(self._block(following))
            return None
        return following

    def _move_to(self, span: mir.Span) -> None:
        """The code of another file's macro is placed at the last statement of this one."""
        self._is_written = False
        if span.path == self.definition.body.span.path:
            self._is_written = self._first_line <= span.line <= self._last_line
            self.code.at = ir.position(span.line - self._first_line, span.column)

    def _statement(self, statement: mir.Statement) -> None:
        values, place = self.values, statement.place
        if place is None:
            raise mir.UnknownSyntax(statement.kind)
        if statement.kind in ("StorageLive", "StorageDead"):
            self._storage(place.local, statement.kind == "StorageLive")
        elif statement.kind == "set discriminant":
            record = values.whole(values.read(values.locate(place)))
            self.code.store(rust.TAG_TYPE, record, self.code.integer(int(statement.text)))
        else:
            value = self._rvalue(statement, values.place_type(place))
            location = values.write(place, value)
            if location is not None and self.definition.takes_ownership:
                self._note_store(place, location, value)

    def _storage(self, local: int, begins: bool) -> None:
        values, code = self.values, self.code
        slot = values.slots.get(local)
        if slot is None:
            return
        if begins:
            code.emit(ir.Begin(code.at, slot, resumes=True))
            return
        if head(values.types[local]) == "array" and local not in values.moved:
            elements = values.named(
                values.model("peek", POINTER, (slot, POINTER)), code.name_of(slot)
            )
            values.model("expire", "", (elements, POINTER))
        code.emit(ir.End(code.at, slot))

    def _note_store(self, place: mir.Place, location: Location, value: Value) -> None:
        """A number or a flag in a field may be what tells `drop` which elements are alive."""
        steps = [step.kind for step in place.projections]
        if location.type in (*INTEGERS, "bool") and steps[-1] == "field" and "deref" in steps:
            is_length = _LENGTH_FIELD.fullmatch(location.name)
            sign = self.values.steps.get(value)
            if is_length or sign or (isinstance(value, int) and value < 0):
                grows = is_length and is_length[1] and sign == "+"
                self.values.model(events.GROW_OWN if grows else events.SET_LENGTH, "")

    def _rvalue(self, statement: mir.Statement, result: str) -> Value:
        values, code, kind = self.values, self.code, statement.kind
        operands = statement.operands
        source = operands[0].place if operands else None
        if kind == "use":
            return values.value(operands[0], result)
        if kind == "borrow" and source is not None:
            return self._borrow(source, is_raw=statement.text.startswith("raw"))
        if kind in mir.BINARY:
            return self._binary(kind, operands, result)
        if kind == "cast":
            return pointers.cast(values, operands[0], statement.text, statement.detail)
        if kind == "record":
            return self._record(statement, result)
        if kind == "array":
            return values.array([values.typed(o, parse_type(result).first) for o in operands])
        if kind == "repeat":
            return values.array([])
        if kind == "discriminant" and source is not None:
            return values.part(values.read(values.locate(source)), rust.TAG, rust.TAG_TYPE)
        if kind in ("PtrMetadata", "Len") and source is not None:
            location = values.locate(source)
            view = values.read(location)
            is_view = is_slice(pointee(location.type) or location.type)
            return values.length(view) if is_view else values.any(kind_of(result))
        if kind in ("Not", "Neg"):
            operand, number = values.typed(operands[0], result)
            if number == "u1":
                return code.compare("eq", number, operand, code.integer(0))
            if kind == "Neg" and number[0] == "i":
                return values.model("sub", number, (code.integer(0), number), (operand, number))
            if kind == "Neg":
                return code.binary("sub", number, code.zero(number), operand)
            return code.binary(
                "sub", number, code.integer(scalar(number).wrap(-1)), operand, wraps=True
            )
        return values.any(kind_of(result))

    def _borrow(self, place: mir.Place, is_raw: bool) -> Value:
        values = self.values
        location = values.locate(place, "" if is_raw else "reach to read")
        if is_slice(location.type):
            return location.value
        address = values.address(location)
        is_from_raw = values.types[place.local][0] == "*" and place.projections
        if is_from_raw and not is_raw and self.definition.has_unsafe_code:
            values.model("use", "", (address, POINTER))
        return address

    def _record(self, statement: mir.Statement, result: str) -> Value:
        values = self.values
        variant = parse_callee(statement.text).method if statement.text else ""
        tag = values.crate.tag(result, variant)
        known = values.any(rust.TAG_TYPE) if tag is None else self.code.integer(tag)
        expected = parse_type(result).arguments
        is_uniform = head(result).startswith("Range") or head(result) == "Option"
        fields = [
            values.typed(o, expected[0] if is_uniform and expected else "")
            for o in statement.operands
        ]
        return values.record(known, *fields)

    def _binary(self, operation: str, operands: tuple[mir.Operand, ...], result: str) -> Value:
        values, code = self.values, self.code
        is_checked = head(result) == "tuple"
        written = values.type_of(operands[0])
        if operation in _RELATIONS:
            written = written or values.type_of(operands[1]) or "usize"
        else:
            written = written or (parse_type(result).first if is_checked else result)
        (left, kind), (right, _) = (values.typed(operand, written) for operand in operands)
        if operation in _RELATIONS:
            return code.compare(operation.lower(), kind, left, right, self._is_written)
        if operation == "Offset":
            return code.offset(left, right, CELL)
        operator = OPERATORS.get(re.sub("WithOverflow|Unchecked|Checked", "", operation))
        if operator is None:
            return values.any(kind_of(result))
        if operation in ("Shl", "Shr") and right >= 0:
            fits = f"u{(scalar(kind).bits - 1).bit_length()}"
            right = values.model("shift", fits, (right, kind), values.count(0))
        if not is_checked:
            return code.binary(operator, kind, left, right, wraps=True)
        first, second = code.name_of(left), code.name_of(right)
        sign = {"add": "+", "sub": "-", "mul": "*"}[operator]
        name = f"{first} {sign} {second}" if first and second and " " not in first + second else ""
        exact = values.named(values.model(operator, kind, (left, kind), (right, kind)), name)
        values.steps[exact] = sign
        return values.record(0, (exact, kind), (code.integer(0), "u1"))

    def _terminator(self, end: mir.Statement) -> int | None:
        values, code = self.values, self.code
        targets = dict(end.targets)
        if end.kind == "switch":
            return self._switch(end)
        if end.kind == "return":
            self._return()
            return None
        if end.kind == "resume":
            code.end(ir.Unwind(code.at))
            return None
        if end.kind == "assert" and end.text.startswith('"index out of bounds'):
            length, index = (values.typed(operand, "usize") for operand in end.operands[1:])
            if end.operands[1].constant == "0_usize":
                values.model("panic", "")  # `[][i]` is how a `const fn` used to panic
            values.model("index", "", index, length, name="this subscript")
        elif end.kind == "drop" and end.place is not None:
            kind = values.place_type(end.place)
            if self._follows_memory or head(kind) == "Box":
                location = values.locate(end.place)
                drops.drop(values, values.read(location), kind, "drop")
        elif end.kind == "asm":
            self._assembly(end)
        elif end.kind == "call" and end.place is not None:
            cleanup = targets.get("unwind") if self._follows_cleanup else None
            site = Site(
                values, end, cleanup is not None and cleanup in self._guarded, self._is_written
            )
            values.unwind = ir.NO_BLOCK if cleanup is None else self._block(cleanup)
            result = calls.lower_call(site)
            if "return" in targets:
                values.write(end.place, result)
        following = targets.get("return", targets.get("success"))
        if following is None:
            code.end(ir.Unreachable(code.at))
        return following

    def _assembly(self, end: mir.Statement) -> None:
        values = self.values
        given = [
            mir.Operand(mir.Place(int(n))) for n in re.findall(r"(?:move|copy) _(\d+)", end.text)
        ]
        self.code.opaque("", "inline assembly", [values.typed(operand)[0] for operand in given])
        for local in map(int, re.findall(r"(?:out\(\w+\)|=>) _(\d+)", end.text)):
            output = self.code.opaque(kind_of(values.types[local]), "inline assembly")
            values.write(mir.Place(local), output)

    @cached_property
    def _guarded(self) -> set[int]:
        """The blocks that lead to the drop of a local which may be there to repair an invariant."""
        values, sources = self.values, defaultdict(list)
        pending = []
        for number, block in self.blocks.items():
            end = block[-1]
            for _, target in end.targets:
                sources[target].append(number)
            if end.kind == "drop" and end.place is not None and not end.place.projections:
                kind = values.types[end.place.local]
                is_local = end.place.local > len(self.definition.body.parameters)
                if is_local and values.crate.is_guard(kind):
                    pending.append(number)
        found = set(pending)
        for number in pending:
            pending += [source for source in sources[number] if source not in found]
            found.update(sources[number])
        return found

    def _switch(self, end: mir.Statement) -> int | None:
        code = self.code
        value, kind = self.values.typed(end.operands[0], "bool")
        *listed, (_, default) = end.targets
        cases = [(scalar(kind).wrap(int(label)), target) for label, target in listed]
        if cases and self.blocks[default][0].kind == "unreachable":
            default = cases.pop()[1]
            is_truth = len(listed) == 2 and {label for label, _ in listed} == {"0", "1"}
        else:
            is_truth = False
        known = code.integer_of(value)
        if known is not None or not cases:
            return next((target for case, target in cases if case == known), default)
        if len(cases) == 1 and (cases[0][0] == 0 or is_truth):
            if kind != "u1" and not is_truth and self._is_written:
                value = code.compare("ne", kind, value, code.integer(0), written=True)
            sides = self._block(default), self._block(cases[0][1])
            code.branch(value, *(sides[::-1] if cases[0][0] else sides))
        elif max(abs(case) for case, _ in cases) >> 63:
            for case, target in cases:
                other = code.new_block()
                code.branch(
                    code.compare("eq", kind, value, code.integer(case)), self._block(target), other
                )
                code.current = other
            code.jump(self._block(default))
        else:
            ranges = [(case, case, self._block(target)) for case, target in cases]
            code.end(ir.Switch(code.at, value, ranges, self._block(default)))
        return None

    def _go_on(self, method: Definition, made: int) -> None:
        values, wrapper = self.values, head(self.values.types[0])
        if wrapper in ("Option", "Result"):
            made = values.model(
                "unwrap", POINTER, (made, POINTER), values.count(wrapper == "Option")
            )
        if method.body.parameters[0][0] == "&":
            made = values.array([(made, POINTER)])
        values.callees.append(method)
        result = result_kind(method.body.types[0])
        values.call(values.crate.symbol(method), result, [(made, POINTER), *self._further])

    def _return(self) -> None:
        values, code = self.values, self.code
        kind = values.types[0]
        result = values.read(values.locate(mir.Place(0))) if result_kind(kind) else None
        if self._then is not None and result is not None:
            self._go_on(self._then, values.whole(result))
            result = None
        elif self.definition.has_unsafe_code:
            if result is not None and (head(kind) in VECTORS or is_slice(pointee(kind))):
                values.model("returned", "", (values.data(result), POINTER))
            if self.definition.is_safe:
                values.model(events.LEAVE, "")
        code.end(ir.Return(code.at, [] if result is None else [values.whole(result)]))
