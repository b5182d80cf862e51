"""Terms as SMT-LIB formulas: approximately over integers, or exactly over bit-vectors."""

from typing import ClassVar, Final, final

from fold.engine.symbolic import terms
from fold.engine.symbolic.terms import Term

_MODULAR: Final = {
    terms.MULTIPLY: "bvmul",
    terms.BIT_AND: "bvand",
    terms.BIT_OR: "bvor",
    terms.BIT_XOR: "bvxor",
}
_EXACT: Final = {
    terms.DIVIDE: "bvsdiv",
    terms.REMAINDER: "bvsrem",
    terms.SHIFT_LEFT: "bvshl",
    terms.SHIFT_RIGHT: "bvashr",
}
_DIVIDING: Final = (terms.DIVIDE, terms.REMAINDER, terms.SHIFT_RIGHT)


def width_of(term: Term) -> int:
    """The bits that the term needs as a signed bit-vector."""
    return max(term.high, ~term.low, 0).bit_length() + 1


def _literal(value: int, width: int) -> str:
    return f"(_ bv{value % (1 << width)} {width})"


def _resized(text: str, have: int, want: int) -> str:
    if have < want:
        return f"((_ sign_extend {want - have}) {text})"
    return text if have == want else f"((_ extract {want - 1} 0) {text})"


class Script:
    """Collects the declarations and definitions that some conditions need."""

    logic: ClassVar[str]

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.symbols: list[Term] = []
        self._defined: set[Term] = set()
        self._bindings: list[str] | None = None

    def as_one_formula(self, conditions: list[Term]) -> str:
        """The script as one assertion of nested `let`s: Z3 reads those faster than definitions."""
        bindings: list[str] = []
        self._bindings = bindings
        whole = " ".join([self.boolean(condition) for condition in conditions])
        nested = "".join(bindings) + f"(and true {whole})" + ")" * len(bindings)
        return "".join(self.lines) + f"(assert {nested})"

    def require(self, condition: Term) -> None:
        self.lines.append(f"(assert {self.boolean(condition)})")

    def boolean(self, condition: Term) -> str:
        if not condition.arguments:
            return "true" if condition.value else "false"
        self._define(condition)
        return f"t{condition.number}"

    def _define(self, term: Term) -> None:
        if term not in self._defined:
            self._defined.add(term)
            if term.op in (terms.NOT, terms.AND):
                parts = " ".join([self.boolean(argument) for argument in term.arguments])
                self._name(term, "Bool", f"({'not' if term.op == terms.NOT else 'and'} {parts})")
            elif term.is_condition:
                self._name(term, "Bool", self._relation(term))
            else:
                self._define_number(term)

    def _name(self, term: Term, sort: str, body: str) -> None:
        if self._bindings is None:
            self.lines.append(f"(define-fun t{term.number} () {sort} {body})")
        else:
            self._bindings.append(f"(let ((t{term.number} {body}))")

    def _relation(self, term: Term) -> str:
        raise NotImplementedError

    def _define_number(self, term: Term) -> None:
        raise NotImplementedError


def _is_run_of_bits(mask: Term) -> bool:
    return 0 < mask.low == mask.high and not (mask.low + (mask.low & -mask.low)) & mask.low


def _integer(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


@final
class LinearScript(Script):
    """A script in linear integer arithmetic.

    What is not linear may be anything in its interval, so only "unsat" is final.
    """

    logic: ClassVar[str] = "QF_LIA"

    def __init__(self, spells_masks: bool = False) -> None:
        super().__init__()
        self.has_masks = False
        self._spells_masks = spells_masks  # as remainders, which cost the solver more

    def integer(self, term: Term) -> str:
        if term.low == term.high:
            return _integer(term.low)
        if term.is_condition:
            return f"(ite {self.boolean(term)} 1 0)"
        self._define(term)
        return f"t{term.number}"

    def _relation(self, term: Term) -> str:
        relation = "=" if term.op == terms.EQUALS else "<="
        return f"({relation} {self.integer(term.arguments[0])} {_integer(term.value)})"

    def _define_number(self, term: Term) -> None:
        body, name = self._linear(term), f"t{term.number}"
        if body is not None:
            self._name(term, "Int", body)
            return
        if term.op == terms.SYMBOL:
            self.symbols.append(term)
        for argument in term.arguments:
            self.integer(argument)  # so that a model gives its symbols a value
        self.lines.append(f"(declare-const {name} Int)")
        self.lines.append(f"(assert (<= {_integer(term.low)} {name} {_integer(term.high)}))")

    def _linear(self, term: Term) -> str | None:
        arguments = term.arguments
        if term.op == terms.SUM:
            pairs = zip(arguments, term.coefficients, strict=True)
            parts = [f"(* {_integer(factor)} {self.integer(atom)})" for atom, factor in pairs]
            return f"(+ {_integer(term.value)} {' '.join(parts)})"
        if term.op == terms.ITE:
            arms = " ".join([self.integer(arm) for arm in arguments[1:]])
            return f"(ite {self.boolean(arguments[0])} {arms})"
        if term.op == terms.WRAP:
            inner, modulus = arguments[0], 1 << term.coefficients[0]
            if term.low - modulus <= inner.low and inner.high <= term.high + modulus:
                value = self.integer(inner)
                lowered = f"(ite (> {value} {_integer(term.high)}) (- {value} {modulus}) {value})"
                return f"(ite (< {value} {_integer(term.low)}) (+ {value} {modulus}) {lowered})"
        if term.op in _DIVIDING and 0 < arguments[1].low == arguments[1].high:
            value, by = self.integer(arguments[0]), arguments[1].low
            if term.op == terms.SHIFT_RIGHT:
                return f"(div {value} {1 << by})"
            operator = "div" if term.op == terms.DIVIDE else "mod"
            plain, mirrored = f"({operator} {value} {by})", f"(- ({operator} (- {value}) {by}))"
            return plain if arguments[0].low >= 0 else f"(ite (< {value} 0) {mirrored} {plain})"
        if term.op == terms.BIT_AND and _is_run_of_bits(arguments[1]):
            self.has_masks = True
            if self._spells_masks:
                value, mask = self.integer(arguments[0]), arguments[1].low
                return f"(- (mod {value} {1 << mask.bit_length()}) (mod {value} {mask & -mask}))"
        return None


@final
class ExactScript(Script):
    """A script in bit-vectors, each exactly as wide as its term's interval needs."""

    logic: ClassVar[str] = "QF_BV"

    def __init__(self) -> None:
        super().__init__()
        self.adders = 0  # of one bit, that its products of two unknowns will take

    def vector(self, term: Term, width: int) -> str:
        if term.low == term.high:
            return _literal(term.low, width)
        if term.is_condition:
            return f"(ite {self.boolean(term)} {_literal(1, width)} {_literal(0, width)})"
        self._define(term)
        return _resized(f"t{term.number}", width_of(term), width)

    def _define_number(self, term: Term) -> None:
        name, width = f"t{term.number}", width_of(term)
        if term.op == terms.SYMBOL:
            self.symbols.append(term)
            low, high = _literal(term.low, width), _literal(term.high, width)
            self.lines.append(f"(declare-const {name} (_ BitVec {width}))")
            self.lines.append(f"(assert (and (bvsle {low} {name}) (bvsle {name} {high})))")
        else:
            self._name(term, f"(_ BitVec {width})", self._number(term, width))

    def _relation(self, term: Term) -> str:
        subject = term.arguments[0]
        width = width_of(subject)
        relation = "=" if term.op == terms.EQUALS else "bvsle"
        return f"({relation} {self.vector(subject, width)} {_literal(term.value, width)})"

    def _number(self, term: Term, width: int) -> str:
        op, arguments = term.op, term.arguments
        if op == terms.SUM:
            parts = [_literal(term.value, width)]
            for atom, factor in zip(arguments, term.coefficients, strict=True):
                part = self.vector(atom, width)
                if abs(factor) != 1:
                    part = f"(bvmul {_literal(abs(factor), width)} {part})"
                parts.append(part if factor > 0 else f"(bvneg {part})")
            return f"(bvadd {' '.join(parts)})"
        if op == terms.ITE:
            arms = " ".join([self.vector(arm, width) for arm in arguments[1:]])
            return f"(ite {self.boolean(arguments[0])} {arms})"
        if op == terms.WRAP:
            bits = self.vector(arguments[0], term.coefficients[0])
            return bits if term.value else f"((_ zero_extend 1) {bits})"
        if op in _MODULAR:
            self.adders += width * width if op == terms.MULTIPLY else 0
            return f"({_MODULAR[op]} {' '.join([self.vector(a, width) for a in arguments])})"
        wide = max(width, *map(width_of, arguments)) + 1
        left, right = (self.vector(argument, wide) for argument in arguments)
        result = f"({_EXACT[op]} {left} {right})"
        if op in (terms.DIVIDE, terms.REMAINDER):
            zero = _literal(0, wide)
            result = f"(ite (= {right} {zero}) {zero} {result})"
        return _resized(result, wide, width)
