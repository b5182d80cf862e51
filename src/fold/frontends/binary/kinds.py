"""Guesses which values are pointers, signed or floats, from how the function uses them.

A wrong guess never changes what the lowered code computes. It only costs the engine precision.
"""

from typing import Final, final

from fold.frontends.binary.calls import GUESS, SIZE
from fold.frontends.binary.image import Image
from fold.frontends.binary.lifted import Lifted
from fold.frontends.binary.values import Value

_POINTER, _NUMBER, _SIGNED, _UNSIGNED, _FLOAT, _COUNTED, _HANDED_ON = (1 << n for n in range(7))
_ADDRESSES: Final = ("frame", "anchor", "import")
_MAKES: Final = {
    **dict.fromkeys(("mul", "shl", "popcount", "clz", "zext", "concat"), _NUMBER),
    **dict.fromkeys(("sext", "sar", "sdiv", "srem", "f2i"), _NUMBER | _SIGNED),
    **dict.fromkeys(("shr", "udiv", "urem"), _NUMBER | _UNSIGNED),
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "i2f", "f2f"), _FLOAT),
}
_TAKES: Final = {
    **dict.fromkeys(("mul", "shl", "and", "or", "xor", "extract", "concat"), _NUMBER),
    **dict.fromkeys(("sext", "sar", "sdiv", "srem", "slt", "i2f"), _NUMBER | _SIGNED),
    **dict.fromkeys(("shr", "udiv", "urem"), _NUMBER | _UNSIGNED),
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "feq", "flt", "fle", "f2f", "f2i"), _FLOAT),
    "ult": _UNSIGNED,
    "zext": _UNSIGNED,
}
_OF_TYPE: Final = {"i": _NUMBER | _SIGNED, "u": _NUMBER, SIZE: _NUMBER, "f": _FLOAT}


@final
class Kinds:
    def __init__(self, lifted: Lifted, image: Image, declared: dict[Value, str]) -> None:
        self._image = image
        self._parents: dict[Value, Value] = {}
        self._marks: dict[Value, int] = {}
        self._declared = declared
        for value, type_ in declared.items():
            self._mark(value, _POINTER if type_[0] == "p" else _OF_TYPE[type_[0]])
        sums = []
        for value in lifted.live:
            operands = [operand.real() for operand in value.arguments]
            self._note(value, operands)
            if (
                value.op in ("add", "sub")
                and value.size == image.word
                and operands[1].op != "const"
            ):
                sums.append((value, *operands))
        self.results = [
            s.operand.real() for s in lifted.segments.values() if s.end == "return" and s.operand
        ]
        for guesses in (False, False, True, False):
            for total, left, right in sums:
                self._relate(total, left, right, guesses)

    def _root(self, value: Value) -> Value:
        root = value
        while root in self._parents:
            root = self._parents[root]
        if root is not value:
            self._parents[value] = root
        return root

    def _mark(self, value: Value, marks: int) -> None:
        if value.op not in ("const", "undefined"):
            root = self._root(value)
            self._marks[root] = self._marks.get(root, 0) | marks

    def _has(self, value: Value, marks: int) -> bool:
        return bool(self._marks.get(self._root(value), 0) & marks)

    def _join(self, value: Value, other: Value) -> None:
        if other.op == "const":
            is_number = _NUMBER if other.detail and other.signed != -1 else 0
            self._mark(value, _POINTER if self.is_pointer(other) else is_number)
            self._mark(value, _SIGNED if other.signed < 0 and other.size >= 4 else 0)
        elif other.op != "undefined" and value.op not in ("const", "undefined"):
            first, second = self._root(value), self._root(other)
            if first is not second:
                self._parents[second] = first
                self._mark(first, self._marks.pop(second, 0))

    def _note(self, value: Value, operands: list[Value]) -> None:
        op = value.op
        self._mark(value, _POINTER if op in _ADDRESSES else _MAKES.get(op, 0))
        for operand in operands if op in _TAKES else ():
            self._mark(operand, _TAKES[op])
        if op in ("load", "store"):
            self._mark(operands[0], _POINTER)
        elif op in ("phi", "select"):
            for operand in operands[op == "select" :]:
                self._join(value, operand)
        elif op in ("eq", "ult"):
            self._join(*(operands if operands[0].op != "const" else operands[::-1]))
        elif op == "add" and operands[1].op == "const":
            if self.is_pointer(operands[1]):
                self._mark(value, _POINTER)
                self._mark(operands[0], _NUMBER)
            else:
                self._join(value, operands[0])
                self._mark(value, _COUNTED)
        elif op in ("add", "sub") and value.size != self._image.word:
            self._join(value, operands[0])
        elif op == "call":
            callee = value.detail
            self._mark(
                value, _POINTER if callee.gives_pointer else _OF_TYPE.get(callee.result[:1], 0)
            )
            for operand, parameter in zip(operands, callee.parameters, strict=True):
                weak = (
                    _HANDED_ON
                    if parameter.type[0] in (GUESS, "p")
                    else _OF_TYPE.get(parameter.type[0], 0)
                )
                self._mark(operand, _POINTER if parameter.is_pointer else weak)

    def _relate(self, total: Value, left: Value, right: Value, guesses: bool) -> None:
        """A sum has at most one pointer in it."""
        self._mark(total, _COUNTED)
        if total.op == "sub":
            if self.is_pointer(right):
                self._mark(left, _POINTER)
                self._mark(total, _NUMBER)
            elif self.is_pointer(total) or (self.is_pointer(left) and self._has(right, _NUMBER)):
                self._mark(left, _POINTER)
                self._mark(total, _POINTER)
            elif guesses:
                self._mark(right, _COUNTED if self.is_pointer(left) else _NUMBER)
                self._mark(left, _NUMBER)
            return
        if not self.is_pointer(left) and (self.is_pointer(right) or self._has(left, _NUMBER)):
            left, right = right, left
        is_only_choice = self._has(right, _NUMBER) and not self._has(left, _NUMBER)
        if self.is_pointer(left) or (self.is_pointer(total) and is_only_choice):
            self._mark(left, _POINTER)
            self._mark(total, _POINTER)
        self._mark(right, _NUMBER if self.is_pointer(left) else _COUNTED)
        self._mark(left, _COUNTED)

    def is_pointer(self, value: Value) -> bool:
        """By evidence."""
        if value.size != self._image.word:
            return False
        if value.op == "const":
            return self._image.segment_at(value.detail) is not None
        if value in self._declared:
            return self._declared[value][0] == "p"
        return self._has(value, _POINTER)

    def type_of(self, value: Value, size: int = 0) -> str:
        """A word that is only copied may be a pointer, and must be followed like one."""
        size = size or value.size
        if size == value.size and value in self._declared:
            return self._declared[value]
        marks = self._marks.get(self._root(value), 0)
        if value.op == "const":
            marks = (
                _POINTER
                if self.is_pointer(value)
                else _NUMBER | (_SIGNED if value.signed < 0 else 0)
            )
        if size == self._image.word and (
            marks & _POINTER
            or not marks & (_NUMBER | _FLOAT | _COUNTED)
            or (marks & _HANDED_ON and not marks & (_NUMBER | _FLOAT))
        ):
            return f"p{8 * size}"
        if marks == _FLOAT and size in (4, 8):
            return f"f{8 * size}"
        is_signed = marks & _SIGNED or (size == 4 and not marks & _UNSIGNED)
        return f"{'i' if is_signed else 'u'}{8 * size}"
