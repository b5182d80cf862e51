"""Access paths: how a lock or a tested value is reached from parameters and globals."""

from typing import Final, final

NUMBER: Final = "number"
PARAMETER: Final = "parameter"
GLOBAL: Final = "global"
FUNCTION: Final = "function"
LOCAL: Final = "local"  # the address of one
UNKNOWN: Final = "unknown"  # what the register `number` was last given
SOME: Final = "some"  # a lock of the class `text`, which callers cannot name
SHIFTED: Final = "shifted"
ELEMENT: Final = "element"
LOAD: Final = "load"
EQUAL: Final = "eq"
LESS: Final = "lt"
NOT: Final = "not"

_DEEPEST: Final = 12


@final
class Path:
    """Interned, so two are the same if they are one object."""

    __slots__ = ("depth", "is_portable", "kind", "number", "parts", "registers", "text")

    def __init__(self, kind: str, number: int, text: str, parts: "tuple[Path, ...]") -> None:
        self.kind = kind
        self.number = number
        self.text = text  # a symbol, or the member that is loaded
        self.parts = parts
        self.depth = 0
        self.registers = 1 << number if kind == UNKNOWN else 0  # of the unknowns in it
        self.is_portable = kind not in (LOCAL, UNKNOWN)  # it means something to a caller
        for part in parts:
            self.depth = max(self.depth, part.depth + 1)
            self.registers |= part.registers
            self.is_portable = self.is_portable and part.is_portable

    @property
    def base(self) -> "Path":
        """The address without its offsets."""
        path = self
        while path.kind in (SHIFTED, ELEMENT):
            path = path.parts[0]
        return path

    @property
    def is_too_deep(self) -> bool:
        return self.depth > _DEEPEST


@final
class Paths:
    def __init__(self) -> None:
        self._known: dict[tuple[str, int, str, tuple[Path, ...]], Path] = {}
        self.zero = self.number(0)

    def make(
        self, kind: str, number: int = 0, text: str = "", parts: tuple[Path, ...] = ()
    ) -> Path:
        key = kind, number, text, parts
        found = self._known.get(key)
        if found is None:
            found = self._known[key] = Path(kind, number, text, parts)
        return found

    def number(self, value: int) -> Path:
        return self.make(NUMBER, value)

    def shifted(self, base: Path, offset: int) -> Path:
        if base.kind == SHIFTED:
            base, offset = base.parts[0], base.number + offset
        return self.make(SHIFTED, offset, "", (base,)) if offset else base

    def element(self, base: Path, index: Path, scale: int) -> Path:
        if index.kind == NUMBER:
            return self.shifted(base, index.number * scale)
        return self.make(ELEMENT, scale, "", (base, index))

    def negated(self, condition: Path) -> Path:
        if condition.kind == NUMBER:
            return self.number(int(not condition.number))
        return condition.parts[0] if condition.kind == NOT else self.make(NOT, 0, "", (condition,))

    def truth(self, value: Path) -> Path:
        is_condition = value.kind in (EQUAL, LESS, NOT)
        return value if is_condition else self.compared("ne", value, self.zero)

    def compared(self, operator: str, left: Path, right: Path) -> Path:
        if operator in ("gt", "le") or (operator in ("eq", "ne") and left.kind == NUMBER):
            left, right = right, left
        is_order = operator not in ("eq", "ne")
        if left.kind == right.kind == NUMBER:
            holds = left.number < right.number if is_order else left is right
            condition = self.number(int(holds))
        elif not is_order and right is self.zero and left.kind in (EQUAL, LESS, NOT):
            condition = self.negated(left)
        elif not is_order and right is self.zero and left.base.kind in (GLOBAL, LOCAL, FUNCTION):
            condition = self.zero
        else:
            condition = self.make(LESS if is_order else EQUAL, 0, "", (left, right))
        return self.negated(condition) if operator in ("ne", "le", "ge") else condition

    def in_caller(self, path: Path, arguments: list[Path], memory: dict[Path, Path]) -> Path:
        """A callee's portable path, at a call with these arguments."""
        if path.kind == PARAMETER:
            return arguments[path.number] if path.number < len(arguments) else self.make(SOME)
        if not path.parts:
            return path
        parts = tuple([self.in_caller(part, arguments, memory) for part in path.parts])
        if path.kind == SHIFTED:
            return self.shifted(parts[0], path.number)
        if path.kind == ELEMENT:
            return self.element(parts[0], parts[1], path.number)
        if path.kind in (EQUAL, LESS):
            return self.compared(path.kind, parts[0], parts[1])
        if path.kind == NOT:
            return self.negated(parts[0])
        if path.kind == LOAD and parts[0] in memory:
            return memory[parts[0]]
        return self.make(path.kind, path.number, path.text, parts)
