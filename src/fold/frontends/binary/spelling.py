"""What the source calls a function's values, and which members and arrays its accesses mean.

DWARF says which variable is in which register. Types spread from there along loads, sums and calls,
and give the engine the hints that its beliefs rest on. None changes what the code computes.
"""

import bisect
from collections import Counter
from typing import Final, NamedTuple, final

from fold.frontends.binary.debug_info import DebugInfo, Variable
from fold.frontends.binary.frames import StackObject
from fold.frontends.binary.image import Image
from fold.frontends.binary.lifted import Lifted
from fold.frontends.binary.source_types import ARRAY, FUNCTION, NOTHING, POINTER, RECORD, Type
from fold.frontends.binary.values import Value

_DEEPEST: Final = 12  # of members in members, and of sums in sums
_LONGEST_STUB: Final = 8  # elements of a last member, which its allocation may extend
_LONGEST_NAME: Final = 60
_MOST_COPIES: Final = 3
_HEADER: Final = "(header)"  # the struct, unknown here, that lies before some data
_ROUNDS: Final = 2  # a loop's head comes before what it is given


class Subscript(NamedTuple):
    """`root + start + index * scale + rest`. Of a variable, `start` is the whole place."""

    root: Value
    start: int
    position: Value
    scale: int
    length: int
    rest: int
    name: str


class _Target(NamedTuple):
    """A pointer's: `offset` bytes into an object of the type, or into one among many of them."""

    type: Type
    offset: int
    name: str  # of the pointer, or of the object if it is a variable
    is_variable: bool = False


class _Place(NamedTuple):
    type: Type
    field: str
    name: str
    subscript: Subscript | None


class _Sum(NamedTuple):
    terms: list[tuple[Value, int]]  # each with its factor
    constant: int


def _as_sum(value: Value, factor: int = 1, depth: int = _DEEPEST) -> _Sum:
    value = value.real()
    if value.op == "const":
        return _Sum([], value.signed * factor)
    if depth and value.op == "add":
        left, right = (_as_sum(it, factor, depth - 1) for it in value.arguments)
        return _Sum(left.terms + right.terms, left.constant + right.constant)
    if depth and value.op == "mul" and value.arguments[1].op == "const":
        return _as_sum(value.arguments[0], factor * value.arguments[1].signed, depth - 1)
    return _Sum([(value, factor)], 0)


@final
class Spelling:
    def __init__(self, lifted: Lifted, debug: DebugInfo, image: Image) -> None:
        self.scalars: dict[Value, str] = {}
        # Per cell: its value on entry, the part of it that is the parameter, and the variable.
        self.parameters: dict[int, tuple[Value, Value, Variable]] = {}
        self._lifted = lifted
        self._debug = debug
        self._image = image
        self._own = debug.locals.get(lifted.entry)
        self.is_known = self._own is not None
        self.accessed: set[Value] = set()  # the addresses of elements that are read or written
        self.result = self._result_of(lifted.entry)
        self._names: dict[Value, str] = {}
        self._targets: dict[Value, _Target] = {}
        self._places: dict[Value, _Place] = {}
        branches = (it.at for it in lifted.segments.values() if it.end == "branch")
        self._tests = Counter(map(debug.lines.place, branches))
        if self._own is not None:
            self._note_variables()
            for _ in range(_ROUNDS):
                for segment in lifted.segments.values():
                    for value in (*segment.phis, *segment.effects):
                        self._follow(value)

    def name_of(self, value: Value) -> str:
        if value.op in ("zext", "sext") and value not in self._names:
            value = value.arguments[0].real()
        return self._names.get(value, "")

    def field_of(self, access: Value) -> str:
        return self._places[access].field if access in self._places else ""

    def subscript_of(self, access: Value) -> Subscript | None:
        return self._places[access].subscript if access in self._places else None

    def holder_of(self, access: Value) -> int | None:
        """The address of the static variable, if the access is of a member of one."""
        address = access.arguments[0].real()
        found = self._static(address.detail) if address.op == "const" else None
        return found.offset if found and self.field_of(access) else None

    def is_pointer_place(self, access: Value) -> bool:
        return access in self._places and self._places[access].type.kind == POINTER

    def scalar_in_frame(self, home: StackObject) -> str:
        found = self._in_frame(home.start)
        return found.type.scalar if found and found.size == home.end - home.start else ""

    def is_own_test(self, address: int) -> bool | None:
        """Whether it is neither a callee's nor a macro's. None without DWARF.

        All the tests of a macro have its line and column. A few may be copies of a loop's test.
        """
        if self._own is None:
            return None
        is_inlined = any(low <= address < high for low, high in self._own.inlined)
        return not is_inlined and self._tests[self._debug.lines.place(address)] <= _MOST_COPIES

    def _result_of(self, function: int) -> Type | None:
        """A clone, such as `parse.isra.0`, may have lost its result."""
        known = self._debug.locals.get(function)
        return None if known is None or "." in self._image.name_of(function) else known.type.target

    def _note_variables(self) -> None:
        """Of several variables that hold a value, the outermost names it."""
        held = sorted(self._lifted.held, key=lambda it: (it[1].depth, not it[1].is_parameter))
        for value, variable in held:
            value = value.real()
            if value.op in ("const", "undefined", "frame", "anchor"):
                continue
            entry = value.arguments[0] if value.op == "extract" and not value.detail else value
            if variable.is_parameter and entry.op == "entry":
                self.parameters.setdefault(entry.detail, (entry, value, variable))
            self._names.setdefault(value, variable.name)
            self._give(value, variable.type)

    def _give(self, value: Value, type_: Type) -> None:
        """A pointer to a struct says more than one to bytes or to `void`."""
        if not type_.is_word or type_.size != value.size or value.op in ("const", "undefined"):
            return
        if value.op in ("entry", "load", "call") or type_.kind == POINTER or _is_entry(value):
            self.scalars.setdefault(value, type_.scalar)
        known = self._targets.get(value)
        is_better = known is None or (known.type.kind != RECORD and type_.target.kind == RECORD)
        if type_.kind == POINTER and type_.target.size and is_better:
            self._targets[value] = _Target(type_.target, 0, self._names.get(value, ""))

    def _follow(self, value: Value) -> None:
        operands = [it.real() for it in value.arguments]
        if value.op == "phi" and value not in self._targets:
            found = next(filter(None, map(self._targets.get, operands)), None)
            if found is not None:
                self._targets[value] = found._replace(name="", is_variable=False)
        elif value.op == "phi":
            for it in operands:
                if it.op in ("call", "load"):
                    self._targets.setdefault(it, self._targets[value])
        elif value.op in ("load", "store") and value not in self._places:
            moved = value if value.op == "load" else operands[1]
            place = self._place(operands[0], moved.size)
            is_member = operands[0].op == "add" and operands[0].arguments[1].op == "const"
            self.accessed.add(operands[0].arguments[0].real() if is_member else operands[0])
            if place is not None:
                self._places[value] = place
                if value.op == "load":
                    self._names.setdefault(value, place.name[:_LONGEST_NAME])
                    self.scalars.update({value: place.type.scalar} if place.type.is_word else {})
                if value.op == "load" or place.type.kind == POINTER:
                    self._give(moved, place.type)
        elif value.op == "call":
            self._follow_call(value, operands)

    def _follow_call(self, call: Value, operands: list[Value]) -> None:
        symbol, result = call.detail.symbol, None
        if isinstance(symbol, int):
            result = self._result_of(symbol)
        elif symbol in self._debug.imports:
            result = self._debug.imports[symbol].type.target
        elif not symbol and operands and operands[0] in self._places:
            function = self._places[operands[0]].type.target
            result = function.target if function.kind == FUNCTION else None
        if result is not None:
            self._give(call, result)

    def _in_frame(self, offset: int) -> Variable | None:
        """Variables of different scopes may share their place."""
        found = [it for it in self._lifted.variables if 0 <= offset - it.offset < it.size]
        return found[0] if len({(it.offset, it.type) for it in found}) == 1 else None

    def _static(self, address: int) -> Variable | None:
        statics = self._debug.statics
        index = bisect.bisect_right(statics, address, key=lambda it: it.offset) - 1
        is_inside = index >= 0 and address - statics[index].offset < statics[index].size
        return statics[index] if is_inside else None

    def _place(self, address: Value, size: int) -> _Place | None:
        if (target := self._targets.get(address)) and target.type.kind != RECORD:
            return _descend(target, [], size, address, 0)
        base = address.arguments[0].real() if address.op == "add" else address
        if base in self._targets and (base is address or address.arguments[1].op == "const"):
            distance = 0 if base is address else address.arguments[1].signed
            terms, constant = [(base, 1)], distance
        else:
            terms, constant = _as_sum(address)
        for at, (root, factor) in enumerate(terms):
            others = terms[:at] + terms[at + 1 :]
            if factor == 1 and root.op in ("frame", "anchor"):
                variable = self._in_frame(root.detail + constant)
                return variable and _within(variable, root.detail + constant, others, size, root)
            if factor == 1 and (target := self._targets.get(root)):
                target = target._replace(offset=target.offset + constant)
                return _descend(target, others, size, root, constant)
        variable = self._static(constant)
        return variable and _within(
            variable, constant, terms, size, Value("const", self._image.word)
        )


def _is_entry(value: Value) -> bool:
    return value.op == "extract" and value.arguments[0].op == "entry"


def _within(
    variable: Variable, at: int, indices: list[tuple[Value, int]], size: int, root: Value
) -> _Place | None:
    target = _Target(variable.type, at - variable.offset, variable.name, True)
    return _descend(target, indices, size, Value("frame", 0) if root.op == "anchor" else root, at)


def _descend(
    target: _Target, indices: list[tuple[Value, int]], size: int, root: Value, distance: int
) -> _Place | None:
    """The scalar of `size` bytes that is there, for any values of the indices."""
    type_, offset, name, is_variable = target
    only = indices[0] if len(indices) == 1 else None
    field, subscript, may_extend, arrow = "", None, not is_variable, "."
    if not is_variable:
        is_element = (
            offset >= type_.size or offset < 0 or any(f % type_.size == 0 for _, f in indices)
        )
        if offset < 0 and not indices and size > type_.size:
            return _Place(NOTHING, f"{_HEADER}.{-offset}", "", None)
        if type_.kind == RECORD and not 0 <= offset < type_.size:
            return None
        indices = [it for it in indices if it[1] % type_.size]
        offset %= type_.size
        if is_element:
            name, only = name and f"{name}[]", None
        elif type_.kind == RECORD:
            arrow = "->"
        else:
            name = name and f"*{name}"
    for _ in range(_DEEPEST):
        if type_.kind == RECORD:
            members = [
                it
                for it in type_.members
                if it.offset <= offset
                and (offset + size <= it.offset + it.type.size or not it.type.size)
            ]
            members = [it for it in members if not it.type.scalar or it.type.size == size]
            if len(members) != 1:
                return None
            member = members[0]
            may_extend &= member is type_.members[-1]
            if member.name:
                field, name = (
                    f"{type_.name or field}.{member.name}",
                    name and name + arrow + member.name,
                )
                arrow = "."
            type_, offset = member.type, offset - member.offset
        elif type_.kind == ARRAY and type_.target.size:
            scale = type_.target.size
            length, name = type_.size // scale, name and f"{name}[]"
            # A compiler folds the constant part of a subscript into the address.
            is_bound = length > _LONGEST_STUB * may_extend and offset < scale
            if only is not None and only[1] == scale and is_bound and subscript is None:
                subscript = Subscript(root, distance - offset, only[0], scale, length, offset, name)
            indices = [it for it in indices if it[1] % scale]
            type_, offset, field, may_extend = type_.target, offset % scale, "", False
        else:
            is_exact = type_.scalar and type_.size == size and not offset and not indices
            return _Place(type_, field, name, subscript) if is_exact else None
    return None
