"""What each instruction does to the state, but for calls and jumps."""

from collections.abc import Callable
from typing import Any, Final, final

from fold.engine import events, limits
from fold.engine.execution import beliefs
from fold.engine.execution.holdings import Holdings
from fold.engine.memory import objects, resources
from fold.engine.memory.contents import Filled, Uninitialized, fresh
from fold.engine.memory.journal import Drop
from fold.engine.memory.locals import Locals
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import FAR, Memory
from fold.engine.symbolic import arithmetic, floats, logic, terms
from fold.engine.symbolic.arithmetic import OPERATORS, add, plus
from fold.engine.symbolic.merging import PathEnded
from fold.engine.symbolic.rewriting import rewrite
from fold.engine.symbolic.terms import (
    ADDRESS,
    CONSTANT,
    SYMBOL,
    UNDEFINED_LEAF,
    ZERO,
    Term,
    constant,
)
from fold.ir import instructions as ir
from fold.ir.types import Scalar, scalar

_WIDEST_INTERVAL: Final = 1 << 130
_ALIGNMENT: Final = 16  # of every object, as far as tests of alignment go
# `read` gives these whole and well-formed, so they are no input.
_KERNEL_RECORDS: Final = "inotify_event.", "fanotify_event_metadata."


@final
class Instructions:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.locals: Locals  # of the running function
        self.holdings = Holdings(memory)
        self.handlers: dict[type, Callable[[Any], None]] = {
            ir.Copy: self._copy,
            ir.Binary: self._binary,
            ir.Compare: self._compare,
            ir.Convert: self._convert,
            ir.Offset: self._offset,
            ir.Load: self._load,
            ir.Store: self._store,
            ir.CopyBytes: self._copy_bytes,
            ir.ZeroBytes: self._zero_bytes,
            ir.Opaque: self._opaque,
            ir.Begin: self._begin,
            ir.End: self._end,
            ir.Undefine: self._undefine,
            ir.Use: self._use,
        }

    def operand(self, operand: int) -> Term:
        """A value that is about to be stored or passed on: a null or zero learns its place."""
        memory = self.memory
        if operand < 0:
            value = self.locals.body.constants[~operand]
            if type(value) is ir.Null:
                return memory.null("null starts here")
            if memory.state.registers[operand] is ZERO:
                return terms.mark(0, terms.ZERO_LEAF, memory.provenance("zero starts here"))
        return memory.state.registers[operand]

    def _copy(self, copy: ir.Copy) -> None:
        memory, body = self.memory, self.locals.body
        registers = memory.state.registers
        is_variable = copy.dest in body.variables
        if is_variable:
            self._drop(registers[copy.dest])
        value = registers[copy.source]
        if value is ZERO and copy.source < 0:
            if (is_variable and body.variables[copy.dest] != "u1") or type(
                body.constants[~copy.source]
            ) is ir.Null:
                value = self._assigned(copy.source, body.names[copy.dest])
        elif is_variable and value.op == SYMBOL and value.sources == terms.UNTRUSTED:
            value.name = value.name or body.names[copy.dest]
        elif is_variable and value.op == terms.SUM and value.is_pointer:
            beliefs.at_assignment(memory, body.names[copy.dest], value)
        registers[copy.dest] = value

    def _assigned(self, operand: int, name: str) -> Term:
        value = self.operand(operand)
        if name and value.op == terms.MARK:
            value.info.message = f"`{name}` is set to {'null' if value.is_pointer else 'zero'}"
        return value

    def _drop(self, value: Term) -> None:
        if value.sources & ADDRESS:
            memory = self.memory
            memory.journal.drops.append(
                Drop(lambda: value, memory.state.path, memory.position.site, True)
            )

    def _binary(self, step: ir.Binary) -> None:
        memory = self.memory
        registers = memory.state.registers
        left, right, kind = registers[step.left], registers[step.right], scalar(step.type)
        operator = step.operator
        if operator in ("div", "rem"):
            self._check_divisor(right, step)
        if kind.is_float:
            registers[step.dest] = floats.binary(operator, kind, left, right)
            return
        if operator in ("add", "sub"):
            if left.is_pointer and right.is_pointer:
                left, right = map(memory.state.path.simplify, (left, right))
            result = add(left, right, 1 if operator == "add" else -1)
        elif _tests_alignment(operator, left, right):
            result = arithmetic.operate(OPERATORS[operator], _as_if_aligned(left), right)
        else:
            for operand in (left, right):
                if operand.is_pointer:
                    self.holdings.give_up(operand)
                    memory.escape(operand)  # its bits live on where they cannot be followed
            if operator in ("shl", "shr"):
                right = self._shift_count(right, step, kind)
            result = arithmetic.operate(OPERATORS[operator], left, right)
        if result.low < kind.low or result.high > kind.high:
            result = self._out_of_range(result, step, kind)
        if limits.TERM_DEPTH.is_passed_by(result.depth) or terms.is_worth_abstracting(result):
            result = terms.abstracted(result) if not result.is_pointer else result
        registers[step.dest] = result

    def _check_divisor(self, divisor: Term, step: ir.Binary) -> None:
        if divisor.low <= 0 <= divisor.high:
            self.memory.events.emit(
                events.DIVIDE, (divisor,), self.locals.name(step.right), step.type
            )
            if step.type[0] != "f":
                self.memory.assume(logic.truth(divisor))

    def _shift_count(self, count: Term, step: ir.Binary, kind: Scalar) -> Term:
        if count.low >= 0 and count.high < kind.bits:
            return count
        self.memory.events.emit(events.SHIFT, (count,), self.locals.name(step.right), step.type)
        return arithmetic.wrap_to(count, 0, (kind.bits - 1).bit_length())

    def _out_of_range(self, exact: Term, step: ir.Binary, kind: Scalar) -> Term:
        memory = self.memory
        if exact.is_pointer:
            return exact
        low, high = memory.bounds(exact)
        if kind.low <= low and high <= kind.high:
            return (
                exact if exact.high - exact.low < _WIDEST_INTERVAL else arithmetic.wrap(exact, kind)
            )
        if not step.wraps and step.operator in ("add", "sub", "mul", "div"):
            detail = f"{step.operator} {step.type}"
            memory.events.emit(events.ARITHMETIC, (exact,), self.locals.name(step.dest), detail)
            if kind.signed and step.operator != "mul" and low <= kind.high and high >= kind.low:
                return exact  # overflow is undefined, so go on as if it did not happen
            if kind.signed and exact.op == terms.SUM and exact.high - exact.low < 1 << 80:
                return exact
        return arithmetic.wrap(exact, kind)

    def _compare(self, step: ir.Compare) -> None:
        memory = self.memory
        registers = memory.state.registers
        left, right = registers[step.left], registers[step.right]
        compare = floats.compare if step.type[0] == "f" else logic.compare
        result = compare(step.operator, left, right)
        if step.operator in ("eq", "ne") and left.op == terms.ITE and _is_address(right):
            # As in `out == &own`: each choice alone is known to be that object, or another.
            first, second = (compare(step.operator, it, right) for it in left.arguments[1:])
            if not (first.symbols or second.symbols):
                result = logic.choose(left.arguments[0], first, second)
        if step.written and not memory.position.frame.depth:
            name = self.locals.name(step.left if step.left >= 0 else step.right)
            memory.journal.tested.update((left, right))
            memory.journal.comparisons.add(logic.relation_of(result))
            memory.events.emit(events.TEST, (left, right, result), name, step.operator)
        if min(step.left, step.right) >= 0:
            memory.journal.counting.add(logic.relation_of(result))
        if left.op == right.op == SYMBOL and step.type[0] == "p" and step.operator in ("eq", "ne"):
            memory.journal.compared_pointers.setdefault(left, {})[right] = None
            memory.journal.compared_pointers.setdefault(right, {})[left] = None
        registers[step.dest] = result
        self.locals.compared = step, left, right

    def _convert(self, step: ir.Convert) -> None:
        memory = self.memory
        registers = memory.state.registers
        value, before, after = registers[step.source], scalar(step.source_type), scalar(step.type)
        if before.is_float and after.is_float:
            value = floats.resize(value, after)
        elif before.is_float:
            value = floats.to_integer(value, memory.bounds(value), after)
        elif after.is_float:
            value = floats.from_integer(memory.settled(value), after)
        elif value.is_pointer and value.high and not _is_distance(value):
            if after.bits < before.bits and before.is_pointer:
                memory.escape(value)
                value = arithmetic.wrap(value, after)
        else:
            wrapped = memory.wrap(value, after)
            if wrapped is not value and step.implicit and after.bits < before.bits:
                memory.events.emit(
                    events.NARROW, (value,), self.locals.name(step.source), step.type
                )
            is_null = value.is_pointer and value.low == value.high == 0
            value = ZERO if is_null and not after.is_pointer else wrapped
        registers[step.dest] = value

    def _offset(self, step: ir.Offset) -> None:
        memory = self.memory
        registers = memory.state.registers
        base, index = memory.state.path.simplify(registers[step.base]), registers[step.index]
        if index.op == CONSTANT and not step.count and abs(index.value) < FAR:
            registers[step.dest] = plus(base, index.value * step.scale)
            return
        if step.count:
            highest = step.count - step.accessed
            if index.low < 0 or index.high > highest:
                name = self.locals.name(step.dest)
                memory.events.emit(events.INDEX, (index, constant(highest)), name, str(step.count))
                if index.sources & terms.COUNTER and memory.bounds(index)[0] > highest:
                    raise PathEnded  # the array is too short for the loop to get this far
        distance = arithmetic.as_offset(arithmetic.scale(index, step.scale), memory.pointer.bits)
        registers[step.dest] = pointer = add(base, distance)
        if pointer.op == terms.SUM and distance.op != CONSTANT:
            self._note_window(base, pointer, step)

    def _note_window(self, base: Term, pointer: Term, step: ir.Offset) -> None:
        """A subscript stays inside its array, so a write through it spares the other members."""
        targets = self.memory.objects.all_targets(base)
        if len(targets) == 1 and targets[0].offset.op == CONSTANT:
            start = targets[0].offset.value
            if step.count or (step.accessed and start > 0):
                end = start + step.count * step.scale if step.count else FAR
                self.memory.windows[plus(pointer, -pointer.value)] = start, end

    def _load(self, load: ir.Load) -> None:
        memory = self.memory
        registers = memory.state.registers
        kind = scalar(load.type)
        pointer = plus(registers[load.address], load.offset)
        self._access(pointer, kind, load.address, events.READ)
        if load.field.startswith(_KERNEL_RECORDS):
            registers[load.dest] = fresh(kind, terms.UNKNOWN)
            return
        value = fresh(kind, terms.UNKNOWN) if load.volatile else memory.load(pointer, kind)
        name = self.locals.body.names[load.dest]
        if value.leaves & UNDEFINED_LEAF:
            if not load.raw:
                value = self._initialized(value, name, kind)
        elif value.op == SYMBOL and not value.name and value.sources != ADDRESS:
            value.name = name or "?"
            if value.sources == terms.CALLER_MEMORY and not load.raw:
                memory.events.emit(events.VALUE, (value,), name)
        if value.depth < 2 and value.depends_on_unknown:
            beliefs.at_load(memory, load, pointer, value, kind)
        elif (
            kind.is_pointer
            and load.field
            and value.op == terms.ITE
            and value not in memory.journal.limits
        ):
            beliefs.at_merged_load(memory, load.field, pointer, value)
        if kind.is_pointer and memory.position.root.name == "main":
            value = beliefs.or_end_of_arguments(memory, pointer, value)
        if kind.size == 1 and pointer.sources & terms.COUNTER:
            self.locals.character = value, pointer
        if kind.is_pointer and memory.state.held:
            self.holdings.at_load(pointer, value)
        if kind.is_pointer and load.field:
            self.locals.members[load.dest] = load.field
        elif kind.is_pointer and load.address < 0:
            self.locals.members[load.dest] = self.locals.symbol(load.address)
        registers[load.dest] = value

    def _access(self, pointer: Term, kind: Scalar, operand: int, how: str) -> None:
        """An access by name needs no event unless it is out of bounds."""
        if operand < 0:
            _, obj, offset, _ = self.memory.objects.all_targets(pointer)[0]
            if obj is not None and (
                obj.extent is None or 0 <= offset.value <= obj.extent.low - kind.size
            ):
                return
        self.memory.access(pointer, constant(kind.size), self.locals.name(operand), how)

    def _initialized(self, value: Term, name: str, kind: Scalar) -> Term:
        """Tell the detectors, and go on as if the value had been set."""
        self.memory.events.emit(events.VALUE, (value,), name)
        return _without_uninitialized(value, {}) or fresh(kind, terms.IMPRECISE)

    def _store(self, store: ir.Store) -> None:
        memory = self.memory
        registers = memory.state.registers
        kind = scalar(store.type)
        pointer = plus(registers[store.address], store.offset)
        self._access(pointer, kind, store.address, events.WRITE)
        value = registers[store.value]
        if value is ZERO and kind.size > 1:
            name = store.field.rpartition(".")[2]
            value = self._assigned(store.value, name or self.locals.name(store.address))
        if store.volatile and value.is_pointer:
            self.holdings.give_up(value)
            memory.escape(value)  # reading it back gives an unknown value
        is_block = value.is_pointer and value.high and not memory.position.frame.depth
        if is_block and store.field and store.field in memory.program.facts.owned:
            memory.events.emit(
                events.REPLACE, (memory.load(pointer, kind), value, pointer), "", store.field
            )
        if memory.state.held and kind.is_pointer and self.holdings.is_active:
            self.holdings.at_store(pointer, value, bool(store.field))
        memory.store(pointer, kind, value)
        # Two unknown pointers are taken to be apart, unless the code has found them equal.
        for other in memory.journal.compared_pointers.get(registers[store.address], ()):
            is_same = logic.equal(registers[store.address], other)
            if other is not registers[store.address] and memory.state.path.decide(is_same):
                memory.store(plus(other, store.offset), kind, value)

    def _copy_bytes(self, copy: ir.CopyBytes) -> None:
        memory = self.memory
        target, source, size = (memory.state.registers[o] for o in ir.operands(copy))
        memory.access(source, size, self.locals.name(copy.source), events.READ)
        memory.access(target, size, self.locals.name(copy.target), events.WRITE)
        memory.copy(target, source, size)
        for obj in memory.objects_of(source) if memory.state.held else ():
            if obj.kind == objects.STACK:
                self.holdings.give_up(obj.base)

    def _zero_bytes(self, zero: ir.ZeroBytes) -> None:
        memory = self.memory
        target, size = memory.state.registers[zero.target], memory.state.registers[zero.size]
        zeros = Filled(ZERO, source=memory.provenance("it is zero-initialized here"))
        memory.overwrite(target, size, lambda _owner, _offset: zeros)

    def _opaque(self, step: ir.Opaque) -> None:
        memory = self.memory
        registers = memory.state.registers
        touched = [registers[operand] for operand in step.touches]
        for pointer in touched:
            self.holdings.give_up(pointer)
            memory.escape(pointer)
        memory.havoc(memory.reachable(touched), terms.IMPRECISE)
        registers[step.dest] = fresh(scalar(step.type), terms.IMPRECISE) if step.type else ZERO

    def _begin(self, begin: ir.Begin) -> None:
        memory = self.memory
        state = memory.state
        slot: MemoryObject = state.registers[begin.slot].info
        state.released.pop(slot, None)
        if not begin.resumes:
            subject = f"`{slot.name}` is declared" if slot.name else "a temporary is made"
            slot.provenance = memory.provenance(f"{subject} here")
            state.layers[slot] = Uninitialized(memory.provenance(f"{subject} without a value"))

    def _end(self, end: ir.End) -> None:
        memory = self.memory
        value = memory.state.registers[end.slot]
        if end.slot >= 0:
            self._drop(value)
            return
        slot: MemoryObject = value.info
        subject = f"`{slot.name}` goes out of scope" if slot.name else "the temporary is destroyed"
        resources.release(memory, slot, memory.provenance(subject))
        memory.state.layers.pop(slot, None)

    def _undefine(self, step: ir.Undefine) -> None:
        body = self.locals.body
        kind = scalar(body.variables[step.dest])
        source = self.memory.provenance(f"`{body.names[step.dest]}` is declared without a value")
        self.memory.state.registers[step.dest] = terms.undefined(kind.low, kind.high, source)

    def _use(self, use: ir.Use) -> None:
        state, body = self.memory.state, self.locals.body
        value = state.path.simplify(state.registers[use.source])
        if value.leaves & UNDEFINED_LEAF:
            kind = scalar(body.variables[use.source])
            value = self._initialized(value, body.names[use.source], kind)
        state.registers[use.source] = value


def _without_uninitialized(term: Term, done: dict[Term, Term | None]) -> Term | None:
    if not term.leaves & UNDEFINED_LEAF:
        return term
    if term.op == terms.ITE and term not in done:
        first, second = [_without_uninitialized(arm, done) for arm in term.arguments[1:]]
        both = first and second and logic.choose(term.arguments[0], first, second)
        done[term] = both or first or second
    return done.get(term)


def _is_distance(term: Term) -> bool:
    """Between two pointers. It may be negative, and so wraps like any number."""
    if term.op != terms.SUM:
        return False
    parts = zip(term.arguments, term.coefficients, strict=True)
    return not sum(factor for atom, factor in parts if atom.is_pointer)


def _tests_alignment(operator: str, pointer: Term, mask: Term) -> bool:
    is_known = pointer.is_pointer and bool(pointer.sources & ADDRESS)
    return is_known and operator in ("and", "rem") and 0 < mask.low == mask.high <= _ALIGNMENT


def _as_if_aligned(pointer: Term) -> Term:
    starts = terms.symbols_from(pointer, ADDRESS)

    def visit(term: Term) -> Term | None:
        return term if term.is_condition else ZERO if term in starts else None

    return rewrite(pointer, visit)


def _is_address(term: Term) -> bool:
    return term.op == SYMBOL and term.sources == terms.ADDRESS
