"""What an object holds: immutable layers of writes, read lazily. A join costs one new layer."""

from typing import Final, final

from fold.engine import limits
from fold.engine.symbolic import arithmetic, floats, logic, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.terms import CONSTANT, Term, constant
from fold.engine.trace import Provenance
from fold.ir.arithmetic import float_bytes, float_from_bytes
from fold.ir.types import Scalar, scalar

BYTE: Final = scalar("u8")
LONGEST_STRING: Final = 1 << 30  # in bytes, also of any other input
# Among the pointers that an object holds, this stands for all that unknown code made.
ANYWHERE: Final = terms.ZERO
_WIDEST_CELL: Final = 16
_MOST_SCALARS: Final = 1_000_003


@final
class _Target:
    """Of the function under analysis. Its `Memory` sets this."""

    def __init__(self) -> None:
        self.is_big_endian = False

    def weight(self, index: int, size: int) -> int:
        """The lowest bit that a byte in memory stands for in its value."""
        return 8 * (size - 1 - index if self.is_big_endian else index)

    def lowest_first(self, data: bytes) -> bytes:
        return data[::-1] if self.is_big_endian else data


TARGET: Final = _Target()


@final
class Read:
    """`low` and `high` bound the offset on the path that reads."""

    def __init__(self, offset: Term, kind: Scalar, low: int, high: int) -> None:
        self.offset = offset
        self.kind = kind
        self.low = low
        self.high = high
        # Each layer looks it up, and a number hashes faster than a tuple.
        is_plain = offset.op == CONSTANT and low == high == offset.value
        self.key: object = (
            low * _MOST_SCALARS + kind.number if is_plain else (offset, kind, low, high)
        )

    def shifted(self, shift: Term) -> "Read":
        offset = arithmetic.add(self.offset, shift)
        low, high = max(self.low + shift.low, offset.low), min(self.high + shift.high, offset.high)
        return Read(offset, self.kind, low, high)


@final
class Loaded:
    """Says of a symbol that it is what the caller's memory held."""

    def __init__(self, base: Term, offset: Term, kind: Scalar) -> None:
        self.base = base
        self.offset = offset
        self.kind = kind


def read_at(offset: int, kind: Scalar) -> Read:
    return Read(constant(offset), kind, offset, offset)


def fresh(kind: Scalar, origin: int, info: object = None) -> Term:
    """Any value of a type. Pointers lie in the lower half of the address space."""
    term = terms.symbol(kind.low, highest_address(kind) if kind.is_pointer else kind.high, origin)
    term.is_pointer, term.info = kind.is_pointer, info
    return term


def highest_address(pointer: Scalar) -> int:
    return (1 << min(pointer.bits - 1, 47)) - 1


def reinterpret(value: Term, stored: Scalar, wanted: Scalar) -> Term:
    """The same bytes under another type of the same size."""
    if stored is wanted or value.leaves & terms.UNDEFINED_LEAF:
        return value
    is_zero = value.op == terms.MARK and value.leaves & (terms.ZERO_LEAF | terms.NULL_LEAF)
    if is_zero and wanted.is_pointer != value.is_pointer and not wanted.is_float:
        # Machine code has one zero for numbers and pointers.
        return terms.mark(0, terms.NULL_LEAF if wanted.is_pointer else terms.ZERO_LEAF, value.info)
    if not (stored.is_float or wanted.is_float):
        return value if value.is_pointer else arithmetic.wrap(value, wanted)
    if value.low != value.high:
        return fresh(wanted, terms.UNTRUSTED if value.sources == terms.UNTRUSTED else terms.UNKNOWN)
    if stored.is_float:
        return decode(float_bytes(stored, floats.value_of(value.low)), wanted)
    return decode((value.low % (1 << 8 * stored.size)).to_bytes(stored.size, "little"), wanted)


def decode(data: bytes, kind: Scalar) -> Term:
    if kind.is_float:
        return floats.number(float_from_bytes(kind, data.ljust(8, b"\0")), kind)
    return constant(kind.wrap(int.from_bytes(data, "little")))


class Contents:
    __slots__ = ("_reads", "ends")

    def __init__(self) -> None:
        # Most layers are never asked, so these are made when they are needed.
        self._reads: dict[object, Term] | None = None
        self.ends: dict[tuple[Term, int], Term] | None = None  # of the strings in it

    def read(self, request: Read) -> Term:
        reads = self._reads
        if reads is None:
            reads = self._reads = {}
        value = reads.get(request.key)
        if value is None:
            limits.METER.charge(1)
            value = reads[request.key] = self._read(request)
        return value

    def _read(self, request: Read) -> Term:
        raise NotImplementedError

    def _read_bytewise(self, request: Read) -> Term:
        kind = request.kind
        parts = [self.read(read_at(request.low + index, BYTE)) for index in range(kind.size)]
        if all(part.op == terms.SYMBOL and part.leaves & terms.UNDEFINED_LEAF for part in parts):
            return terms.undefined(kind.low, kind.high, parts[0].info)
        if kind.is_pointer and any(part.high for part in parts):
            return fresh(kind, terms.IMPRECISE)
        whole = terms.ZERO
        for index, part in enumerate(parts):
            whole = arithmetic.add(whole, part, 1 << TARGET.weight(index, kind.size))
        return reinterpret(whole, scalar(f"u{8 * kind.size}"), kind)


@final
class Unknown(Contents):
    """Bytes that nothing is known about, but that stay the same between two reads."""

    __slots__ = ("_values", "base", "holds", "source", "sources", "text_end")

    def __init__(
        self,
        origin: int,
        holds: dict[Term, None],
        base: Term | None = None,
        source: Provenance | None = None,
    ) -> None:
        super().__init__()
        self.sources = origin
        self.holds = holds  # of the object: a pointer read from here is reachable from it
        self.base = base  # set if this is the caller's memory
        self.source = source  # set if it is untrusted input
        self.text_end: Term | None = None  # set if a terminator is known to stand there
        self._values: dict[object, tuple[Scalar, Term]] | None = None

    @property
    def is_blank(self) -> bool:
        """Nothing was learnt of it, so there is nothing to forget."""
        return not (self._values or self.ends or self.base or self.source)

    def _read(self, request: Read) -> Term:
        kind = request.kind
        key: object = request.offset, kind.size, kind.is_pointer, kind.is_float
        values = self._values
        if values is None:
            values = self._values = {}
        known = values.get(key)
        if known is None:
            info = Loaded(self.base, request.offset, kind) if self.base is not None else self.source
            trusted = kind.is_pointer and self.sources == terms.UNTRUSTED
            value = fresh(kind, terms.UNKNOWN if trusted else self.sources, info)
            known = values[key] = kind, value
            if kind.is_pointer:
                self.holds[ANYWHERE if self.base is None else value] = None
        return reinterpret(known[1], known[0], kind)


@final
class Presumed(Contents):
    """Values that unseen code may have changed. They may silence a finding, never cause one."""

    __slots__ = ("base", "initial", "presumptions")

    def __init__(self, initial: Contents, base: Term, presumptions: list[Term]) -> None:
        super().__init__()
        self.initial = initial
        self.base = base
        self.presumptions = presumptions

    def _read(self, request: Read) -> Term:
        value = self.initial.read(request)
        if value.sources & terms.ADDRESS:
            return value
        if value.low != value.high:
            return fresh(request.kind, terms.UNKNOWN)
        symbol = fresh(
            request.kind, terms.PRESUMED, Loaded(self.base, request.offset, request.kind)
        )
        self.presumptions.append(logic.equal(symbol, value))
        return symbol


@final
class Uninitialized(Contents):
    __slots__ = ("source",)

    def __init__(self, source: Provenance) -> None:
        super().__init__()
        self.source = source

    def _read(self, request: Read) -> Term:
        if request.offset.depends_on_unknown:
            return fresh(request.kind, terms.IMPRECISE)  # it may not even lie in this object
        return terms.undefined(request.kind.low, request.kind.high, self.source)


@final
class Filled(Contents):
    """One value, repeated."""

    __slots__ = ("size", "source", "value")

    def __init__(self, value: Term, size: int = 1, source: Provenance | None = None) -> None:
        super().__init__()
        self.value = value
        self.size = size
        self.source = source

    def _read(self, request: Read) -> Term:
        kind, value = request.kind, self.value
        if value.low == value.high:
            if value.low == 0 and kind.is_pointer and self.source is not None:
                return terms.mark(0, terms.NULL_LEAF, self.source)
            pattern = (value.low % (1 << 8 * self.size)).to_bytes(self.size, "little")
            data = (TARGET.lowest_first(pattern) * kind.size)[: kind.size]
            return decode(TARGET.lowest_first(data), kind)
        if kind.size == self.size and not kind.is_float:
            return arithmetic.wrap(value, kind)
        return fresh(kind, terms.UNKNOWN)


@final
class Text(Contents):
    """The bytes of a literal."""

    __slots__ = ("data",)

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.data = data

    def _read(self, request: Read) -> Term:
        if request.low == request.high and 0 <= request.low < len(self.data):
            size = request.kind.size
            data = self.data[request.low : request.low + size].ljust(size, b"\0")
            return decode(TARGET.lowest_first(data), request.kind)
        return fresh(request.kind, terms.UNKNOWN)


Cell = tuple[Scalar, Term]


@final
class Cells(Contents):
    """Values at known offsets, which do not overlap."""

    __slots__ = ("below", "cells")

    def __init__(self, below: Contents, cells: dict[int, Cell]) -> None:
        super().__init__()
        self.below = below
        self.cells = cells

    def overlapping(self, start: int, end: int) -> list[int]:
        cells = self.cells
        if len(cells) <= end - start + _WIDEST_CELL:
            return [at for at, cell in cells.items() if at < end and at + cell[0].size > start]
        nearby = range(start - _WIDEST_CELL + 1, end)
        return [at for at in nearby if at in cells and at + cells[at][0].size > start]

    def _read(self, request: Read) -> Term:
        kind = request.kind
        touched = self.overlapping(request.low, request.high + kind.size)
        if not touched:
            return self.below.read(request)
        if request.low == request.high:
            stored, value = self.cells[touched[0]]
            if touched[0] == request.low and stored.size == kind.size:
                return reinterpret(value, stored, kind)
            if kind.size == 1:
                return _byte_of(value, stored, request.low - touched[0], kind)
            return self._read_bytewise(request)
        same_size = all(self.cells[at][0].size == kind.size for at in touched)
        if not same_size or limits.CELL_CANDIDATES.is_passed_by(len(touched)):
            return self._any_of(touched, request) if same_size else fresh(kind, terms.IMPRECISE)
        if (
            request.offset.depends_on_unknown
            and not request.offset.sources & terms.COUNTER
            and len(touched) > 2
        ):
            return self._any_of(touched, request)
        touched.sort()
        covered = len(touched) * kind.size >= request.high + kind.size - request.low
        result = self.below.read(request)
        for at in touched:
            value = reinterpret(self.cells[at][1], self.cells[at][0], kind)
            here = logic.equal(request.offset, constant(at))
            result = value if covered and at == touched[0] else logic.choose(here, value, result)
        return result

    def _any_of(self, offsets: list[int], request: Read) -> Term:
        """An entry of a table: within the range of the entries, but which one is lost."""
        kind = request.kind
        value = fresh(kind, terms.UNKNOWN)
        entries = [self.cells[at][1] for at in offsets if self.cells[at][0] is kind]
        if len(entries) == len(offsets) and type(self.below) is Filled and not kind.is_pointer:
            entries.append(self.below.read(request))
            value.low = max(kind.low, min(entry.low for entry in entries))
            value.high = min(kind.high, max(entry.high for entry in entries))
        return constant(value.low) if value.low == value.high else value


def _byte_of(value: Term, stored: Scalar, index: int, kind: Scalar) -> Term:
    if value.op == terms.SYMBOL and value.leaves & terms.UNDEFINED_LEAF:
        return terms.undefined(kind.low, kind.high, value.info)
    if value.is_pointer and value.high:
        return fresh(kind, terms.IMPRECISE)
    bits = reinterpret(value, stored, scalar(f"u{8 * stored.size}"))
    shift = constant(TARGET.weight(index, stored.size))
    return arithmetic.wrap(arithmetic.operate(terms.SHIFT_RIGHT, bits, shift), kind)


def with_cell(contents: Contents, offset: int, kind: Scalar, value: Term) -> Contents:
    if type(contents) is not Cells:
        return Cells(contents, {offset: (kind, value)})
    cells = contents.cells.copy()
    old = cells.get(offset)
    if old is None or old[0].size != kind.size:
        for at in contents.overlapping(offset, offset + kind.size):
            stored, whole = cells.pop(at)
            for index in range(stored.size):
                if not offset <= at + index < offset + kind.size:
                    cells[at + index] = BYTE, _byte_of(whole, stored, index, BYTE)
    cells[offset] = kind, value
    return Cells(contents.below, cells)


@final
class Element(Contents):
    """One value at an offset that is known only as a term."""

    __slots__ = ("below", "run", "value", "where")

    def __init__(self, below: Contents, where: Read, value: Term) -> None:
        super().__init__()
        self.below = below
        self.where = where
        self.value = value
        self.run: int = below.run + 1 if type(below) is Element else 1

    def _read(self, request: Read) -> Term:
        where, size = self.where, request.kind.size
        distance = arithmetic.subtract(request.offset, where.offset)
        if (
            request.high + size <= where.low
            or request.low >= where.high + where.kind.size
            or distance.high <= -size
            or distance.low >= where.kind.size
        ):
            return self.below.read(request)
        if size != where.kind.size:
            return fresh(request.kind, terms.IMPRECISE)
        value = reinterpret(self.value, where.kind, request.kind)
        same = logic.is_zero(distance)
        return value if same is terms.TRUE else _if_aliased(same, value, self.below, request)


@final
class Span(Contents):
    """The bytes from `start` to `end` are those of `source`, `shift` further on."""

    __slots__ = ("below", "end", "high", "low", "shift", "source", "start")

    def __init__(
        self, below: Contents, start: Term, end: Term, source: Contents, shift: Term = terms.ZERO
    ) -> None:
        super().__init__()
        self.below = below
        self.start = start
        self.end = end
        self.source = source
        self.shift = shift
        self.low, self.high = start.low, end.high  # the writer may know better

    def _read(self, request: Read) -> Term:
        size = request.kind.size
        if request.high + size <= self.low or request.low >= self.high:
            return self.below.read(request)
        if request.low >= self.start.high and request.high + size <= self.end.low:
            return self.source.read(request.shifted(self.shift))
        if request.low == request.high and self.start.op == self.end.op == CONSTANT:
            return self._read_bytewise(request)
        inside = logic.both(
            logic.less(self.start, plus(request.offset, size)), logic.less(request.offset, self.end)
        )
        if inside is terms.FALSE:
            return self.below.read(request)
        value = self.source.read(request.shifted(self.shift))
        return value if inside is terms.TRUE else _if_aliased(inside, value, self.below, request)


@final
class Joined(Contents):
    __slots__ = ("condition", "if_false", "if_true")

    def __init__(self, condition: Term, if_true: Contents, if_false: Contents) -> None:
        super().__init__()
        self.condition = condition
        self.if_true = if_true
        self.if_false = if_false

    def _read(self, request: Read) -> Term:
        return logic.merged(self.condition, self.if_true.read(request), self.if_false.read(request))


def _if_aliased(condition: Term, value: Term, otherwise: Contents, request: Read) -> Term:
    """Whether two opaque offsets meet is a coincidence, and no ground for calling a value unset."""
    other = otherwise.read(request)
    if condition.sources & terms.OPAQUE and (value.leaves | other.leaves) & terms.UNDEFINED_LEAF:
        limits.UNKNOWN_ALIAS.hit()
        return fresh(request.kind, terms.IMPRECISE)
    return logic.merged(condition, value, other)


@final
class Footprint:
    """Where the layers above `base` may have written."""

    def __init__(self, contents: Contents, base: Contents) -> None:
        self.cells: dict[int, Scalar] = {}
        self.ranges: list[tuple[int, int]] = []
        self.replaced = False  # all of it, as by unknown code
        self.spans: list[Span] = []  # those of the ranges that have exact bounds
        # New cells are written beside those of `base`, on the same layer below.
        older = {base, base.below} if type(base) is Cells else {base}
        for layer in _layers(contents, older):
            if type(layer) is Cells:
                inherited = base.cells if type(base) is Cells else {}
                for at, cell in layer.cells.items():
                    if inherited.get(at) is not cell:
                        self.cells[at] = cell[0]
            elif type(layer) is Element:
                self.ranges.append((layer.where.low, layer.where.high + layer.where.kind.size))
            elif type(layer) is Span:
                self.ranges.append((layer.low, layer.high))
                self.spans.append(layer)
            elif type(layer) is not Joined:
                self.replaced = True


def _layers(top: Contents, stop: set[Contents]) -> dict[Contents, None]:
    found: dict[Contents, None] = {}
    pending = [top]
    while pending:
        layer = pending.pop()
        if layer in found or layer in stop:
            continue
        found[layer] = None
        if type(layer) is Joined:
            pending += (layer.if_true, layer.if_false)
        elif type(layer) is Cells or type(layer) is Element or type(layer) is Span:
            pending.append(layer.below)
    return found
