"""Turns a lifted function into Fold's IR.

Effects keep their order. Any other value is computed where it is first needed, so flags and
scratch registers that nothing reads leave no trace. A place in the IR counts bytes from the
function's entry, where the source lane counts lines.
"""

from typing import Final, final

from fold.frontends.binary.calls import GUESS, SIZE, STRING
from fold.frontends.binary.expressions import Expressions, function_symbol
from fold.frontends.binary.flow import START
from fold.frontends.binary.image import Image
from fold.frontends.binary.kinds import Kinds
from fold.frontends.binary.lifted import (
    STACK_CELLS,
    Convention,
    Lifted,
    Parameter,
    Segment,
    Signature,
)
from fold.frontends.binary.pcode import POINT_BITS
from fold.frontends.binary.source_types import NOTHING, POINTER, Type
from fold.frontends.binary.spelling import Spelling
from fold.frontends.binary.values import Value, fits
from fold.ir import instructions as ir
from fold.ir import program
from fold.ir.types import scalar

_MOST_STACK_ARGUMENTS: Final = 16
_NEEDS_EVERY_BIT: Final = frozenset(
    {"not", "eq", "ult", "slt", "zext", "sext", "add", "sub", "mul"}
)


@final
class Lowering:
    def __init__(
        self, lifted: Lifted, image: Image, convention: Convention, spelling: Spelling
    ) -> None:
        self._lifted = lifted
        self._image = image
        self._convention = convention
        self._spelling = spelling
        self._kinds = Kinds(lifted, image, spelling.scalars)
        self.code = Expressions(lifted, image, self._kinds, spelling)
        self.declared: list[Type] = []  # per parameter
        self._starts = {point: self.code.new_block() for point in lifted.segments}
        self._relied_on: set[Value] = set()
        self.branches: dict[int, tuple[int, int]] = {}  # where a false and a true test lead
        self.parameters = self._find_parameters()
        self.result = self._find_result()

    def _entries(self) -> dict[int, tuple[Value, Value]]:
        """Per cell that is read on entry, its value and the widest part of it that is used."""
        lifted = self._lifted
        found: dict[int, tuple[Value, Value]] = {}
        ends = [Value("use", 0, (s.operand,)) for s in lifted.segments.values() if s.operand]
        for user in (*lifted.live, *ends):
            for operand in user.arguments:
                entry = operand.real()
                if entry.op == "entry":
                    is_part = user.op == "extract" and not user.detail and user.size in (1, 2, 4)
                    used = user if is_part else entry
                    if used.size > found.setdefault(entry.detail, (entry, used))[1].size:
                        found[entry.detail] = entry, used
        # A length that the code never reads still says where its buffer ends.
        for cell, (entry, used, _) in self._spelling.parameters.items():
            if cell not in found or used.size >= found[cell][1].size:
                found[cell] = entry, used
        return found

    def _find_parameters(self) -> list[Parameter]:
        """In the order in which a caller that knows nothing of the function would pass them."""
        lifted, convention, word = self._lifted, self._convention, self._image.word
        entries, first = self._entries(), convention.first_stack_cell
        usual = [*convention.arguments, *range(first, first + _MOST_STACK_ARGUMENTS * word, word)]
        others = sorted(
            c for c in entries if c not in usual and (c in convention.inputs or c >= STACK_CELLS)
        )
        forced: dict[int, str] = {}
        if lifted.entry == self._image.main:
            forced = dict(zip(usual, ("i32", self.code.pointer, self.code.pointer), strict=False))
        count = max(
            (n + 1 for n, cell in enumerate(usual) if cell in entries or cell in forced), default=0
        )
        found = []
        for cell in usual[: max(count, len(convention.arguments) if others else 0)] + others:
            register, known = self.code.register(), self._spelling.parameters.get(cell)
            self.declared.append(known[2].type if known else NOTHING)
            self.code.names[register] = known[2].name if known else f"arg{register + 1}"
            if cell in entries:
                entry, used = entries[cell]
                type_ = forced.get(cell) or self._kinds.type_of(used)
                self.code.define(entry, register, type_)
                is_pointer = self._kinds.is_pointer(entry)
                found.append(Parameter(cell, type_, is_pointer, lifted.reach.get(entry, 0)))
            else:
                found.append(Parameter(cell, forced.get(cell, f"u{8 * word}"), False, 0, False))
        return found

    def _find_result(self) -> str:
        results = self._kinds.results
        declared = self._spelling.result
        if not results or declared is NOTHING:
            return ""
        if declared is not None and declared.is_word and declared.size <= self._image.word:
            return declared.scalar
        narrow = all(fits(result, 4) for result in results) and not any(
            map(self._kinds.is_pointer, results)
        )
        if self._lifted.signature.result == "f":
            return "f32" if narrow or any(r.op == "concat" for r in results) else "f64"
        if narrow and (
            self._image.word == 4 or any(r.op == "zext" or r.detail >> 31 for r in results)
        ):
            return "i32"
        types = [self._kinds.type_of(result) for result in results if not result.is_number(0)]
        pointers = [name for name in types if name[0] == "p"]
        return next(iter(pointers or [t for t in types if t[0] != "f"]), f"u{8 * self._image.word}")

    def signature(self) -> Signature:
        return self._lifted.signature._replace(
            parameters=tuple(self.parameters),
            result=self.result,
            gives_pointer=self._gives_pointer(),
        )

    def _gives_pointer(self) -> bool:
        if self._spelling.result is not None:
            return self._spelling.result.kind == POINTER
        return any(map(self._kinds.is_pointer, self._kinds.results))

    def body(self) -> program.Body:
        code, lifted = self.code, self._lifted
        for segment in lifted.segments.values():
            for phi in segment.phis:
                code.define(phi, code.register(), self._kinds.type_of(phi), is_variable=True)
        for point, segment in lifted.segments.items():
            code.enter(self._starts[point], point)
            self._relied_on = _relied_on(segment)
            for effect in segment.effects:
                code.at = ir.position(effect.at - lifted.entry, 0)
                self._effect(effect)
            code.at = ir.position(segment.at - lifted.entry, 0)
            self._leave(point, segment)
        assert self._starts[START] == 0
        # What is left in the result register may be no result at all, so it cannot dangle.
        result = self.result if self._spelling.result else self.result.replace("p", "u")
        parameters = [
            program.Parameter(code.names[at], it.type, "value", _element(type_), type_.is_read_only)
            for at, (it, type_) in enumerate(zip(self.parameters, self.declared, strict=True))
        ]
        if lifted.entry == self._image.main:
            for parameter, name in zip(parameters, ("argc", "argv", "envp"), strict=False):
                parameter.name = name
        names = [parameter.name for parameter in parameters]
        names += [code.names.get(it, "") for it in range(len(names), code.register_count)]
        return program.Body(
            parameters, result, code.blocks, code.constants, code.slots, names, code.variables
        )

    def _effect(self, effect: Value) -> None:
        code, op = self.code, effect.op
        operands = [operand.real() for operand in effect.arguments]
        if op == "load":
            type_, dest = self._kinds.type_of(effect), code.register()
            entry = code.table_entry(operands[0], type_)
            address, offset = self._address(effect) if entry is None else (entry, 0)
            field, is_raw = self._spelling.field_of(effect), effect not in self._relied_on
            code.emit(ir.Load(code.at, dest, type_, address, offset, field, is_raw))
            code.define(effect, dest, type_)
        elif op == "store":
            value, type_ = code.natural(operands[1])
            if operands[1].is_number(0) and self._spelling.is_pointer_place(effect):
                value, type_ = code.value(operands[1], code.pointer, True), code.pointer
            address, offset = self._address(effect)
            field = self._spelling.field_of(effect)
            code.emit(ir.Store(code.at, type_, address, value, offset, field))
        elif op == "call":
            self._call(effect, operands)
        elif op == "assume":
            onward, nowhere = code.new_block(), code.new_block()
            code.branch(operands[0], onward, nowhere)
            code.current = onward
        elif op == "opaque":
            touched = [code.natural(operand)[0] for operand in operands]
            code.emit(ir.Opaque(code.at, code.register(), "", effect.detail, touched))
        else:
            code.define(effect, *code.natural(effect))

    def _address(self, access: Value) -> tuple[int, int]:
        subscript = self._spelling.subscript_of(access)
        if subscript is not None:
            return self.code.subscripted(subscript)
        address, holder = access.arguments[0].real(), self._spelling.holder_of(access)
        if holder is not None:  # members belong together if they are reached from one address
            start = Value("const", address.size, (), holder)
            return self.code.value(start, self.code.pointer), address.detail - holder
        return self.code.address(address)

    def _call(self, call: Value, operands: list[Value]) -> None:
        code, callee = self.code, call.detail
        passed = [self._argument(o, p) for o, p in zip(operands, callee.parameters, strict=True)]
        if callee.symbol:
            symbol = callee.symbol
            name = symbol if isinstance(symbol, str) else function_symbol(self._image, symbol)
            target = code.constant(ir.FunctionAddress(name))
        else:
            target = passed.pop(0)[0]
        type_ = self._kinds.type_of(call) if callee.result == GUESS else callee.result
        dest = code.register()
        arguments, types = [operand for operand, _ in passed], [name for _, name in passed]
        is_discarded = call not in code.needed
        code.emit(
            ir.Call(code.at, dest, type_, target, arguments, types, is_discarded=is_discarded)
        )
        code.define(call, dest, type_)

    def _argument(self, value: Value, parameter: Parameter) -> tuple[int, str]:
        code, type_ = self.code, parameter.type
        if type_ == GUESS:
            return code.natural(value)
        if type_ == STRING:
            text = self._image.literal(value.detail) if value.op == "const" else None
            if text is not None:
                return code.constant(ir.StringAddress(text)), code.pointer
            type_ = code.pointer
        elif type_ == SIZE:
            type_ = f"u{8 * value.size}"
        return code.value(value, type_, parameter.is_pointer), type_

    def _leave(self, point: int, segment: Segment) -> None:
        code, operand = self.code, segment.operand and segment.operand.real()
        if segment.end == "return":
            results = []
            if operand is not None and self.result:
                is_pointer = self._gives_pointer()
                results = [
                    code.value(
                        code.low_part(operand, scalar(self.result).size), self.result, is_pointer
                    )
                ]
            code.end(ir.Return(code.at, results))
        elif segment.end == "jump":
            self._pass_on(point, segment.successors[0])
        elif operand is not None:
            edges = {following: code.new_block() for following in segment.successors}
            if segment.end == "branch":
                self._note_branch(segment, operand)
                code.branch(operand, *(edges[following] for following in segment.successors))
            else:
                index = code.value(operand, f"u{8 * operand.size}")
                cases = _ranges([edges.get(case, -1) for case in segment.cases])
                code.end(ir.Switch(code.at, index, cases, code.new_block()))
            for following, edge in edges.items():
                code.current = edge
                with code.aside():
                    self._pass_on(point, following)

    def _note_branch(self, segment: Segment, condition: Value) -> None:
        if_true, if_false = ((it >> POINT_BITS) - self._image.slide for it in segment.successors)
        while condition.op == "not":
            condition, if_true, if_false = condition.arguments[0].real(), if_false, if_true
        if condition.op not in ("any", "select"):
            self.branches[segment.at - self._image.slide] = if_false, if_true

    def _pass_on(self, point: int, following: int) -> None:
        """Phis take their values all at once, and one may be the value of another."""
        code = self.code
        position = self._lifted.predecessors[following].index(point)
        phis = self._lifted.segments[following].phis
        targets = [code.natural(phi) for phi in phis]
        registers = {register for register, _ in targets}
        moves = []
        for phi, (register, type_) in zip(phis, targets, strict=True):
            source = code.value(phi.arguments[position].real(), type_, self._kinds.is_pointer(phi))
            if source in registers and source != register:
                kept = code.register()
                code.emit(ir.Copy(code.at, kept, source))
                source = kept
            moves += [ir.Copy(code.at, register, source)] if source != register else []
        for move in moves:
            code.emit(move)
        code.end(ir.Jump(code.at, self._starts[following]))


def _element(type_: Type) -> int:
    target = type_.target
    return 0 if type_.kind != POINTER else target.size if target.scalar else int(target is NOTHING)


def _relied_on(segment: Segment) -> set[Value]:
    """What a block goes through or decides by. Compilers freely copy values that were never set."""
    pending = [it.arguments[0] for it in segment.effects if it.op in ("load", "store")]
    pending += [segment.operand] if segment.operand and segment.end != "return" else []
    found: set[Value] = set()
    for named in pending:
        if (value := named.real()) not in found:
            found.add(value)
            pending += value.arguments if value.op in _NEEDS_EVERY_BIT else ()
    return found


def _ranges(targets: list[int]) -> list[tuple[int, int, int]]:
    found: list[tuple[int, int, int]] = []
    for number, target in enumerate(targets):
        if found and found[-1][1:] == (number - 1, target):
            found[-1] = found[-1][0], number, target
        elif target >= 0:
            found.append((number, number, target))
    return found
