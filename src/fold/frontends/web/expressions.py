"""Follows expressions, but for calls."""

import operator
from collections.abc import Callable
from typing import Any, Final, final

from msgspec.structs import replace

from fold.frontends.web import guards, library
from fold.frontends.web.assignments import Assignments
from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.names import Names
from fold.frontends.web.scopes import (
    Closure,
)
from fold.frontends.web.sequences import collected, elements
from fold.frontends.web.values import (
    CLEAN,
    UNKNOWN,
    Class,
    Value,
    concatenated,
    joined,
    joined_all,
    part_of,
    sequence,
    settled,
    taints_of,
)
from fold.ir.web import Node

_WORDS: Final = {"true": Value(True), "false": Value(False), "null": Value(None)}
_ARITHMETIC: Final[dict[str, Callable[[Any, Any], object]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_LARGEST_NUMBER: Final = 1 << 64


@final
class Expressions:
    def __init__(
        self, context: Context, evaluator: Evaluator, names: Names, assignments: Assignments
    ) -> None:
        self._context = context
        self._evaluator = evaluator
        self._names = names
        self._assignments = assignments

    def on_other(self, node: Node) -> Value:
        for part in node.parts:
            self._evaluator.run(part)
        return CLEAN

    def on_text(self, node: Node) -> Value:
        return Value(node.text)

    def on_word(self, node: Node) -> Value:
        return _WORDS[node.text]

    def on_number(self, node: Node) -> Value:
        is_plain = node.text.isascii() and node.text.isdecimal() and len(node.text) < 19
        return Value(int(node.text)) if is_plain else CLEAN

    def on_regex(self, node: Node) -> Value:
        pattern, _, flags = node.text[1:].rpartition("/")
        return Value(path=guards.REGEX, sketch=pattern, is_whole="g" in flags)

    def on_name(self, node: Node) -> Value:
        return self._names.variable(node)

    def on_module(self, node: Node) -> Value:
        return self._context.modules.imported(self._context.frame.file, node.text)

    def on_member(self, node: Node) -> Value:
        return self._names.member(self._evaluator.value(node.parts[0]), node.text, node)

    def on_index(self, node: Node) -> Value:
        holder, key = map(self._evaluator.value, node.parts)
        return self._names.member(holder, key.constant, node)

    def on_slice(self, node: Node) -> Value:
        whole, *bounds = map(self._evaluator.value, node.parts)
        limits: list[Any] = [bound.constant for bound in bounds]
        if all(it is None or type(it) is int for it in limits) and limits[2] != 0:
            if isinstance(whole.constant, str):
                return Value(whole.constant[slice(*limits)])
            if whole.items is not None:
                return sequence(whole.items[slice(*limits)])
        return Value(taints=part_of(whole.every_taint, f"[{node.line}:]"), is_data=whole.is_data)

    def on_concat(self, node: Node) -> Value:
        return concatenated([self._evaluator.value(part) for part in node.parts])

    def on_unary(self, node: Node) -> Value:
        operand = self._evaluator.value(node.parts[0])
        if node.text == "!":
            return guards.negated(operand)
        is_negative = node.text == "-" and type(operand.constant) is int
        return Value(_ARITHMETIC["-"](0, operand.constant)) if is_negative else CLEAN

    def on_binary(self, node: Node) -> Value:
        sign = node.text
        if sign in ("&&", "||", "??"):
            return self._either(node)
        operands = [self._evaluator.value(part) for part in node.parts]
        left, right = operands[0], operands[-1]
        if sign in ("==", "!=", "in", "not in"):
            test = guards.contains(right, left) if "in" in sign else guards.equal(left, right)
            return guards.negated(test) if sign in ("!=", "not in") else test
        if sign in _ARITHMETIC and all(type(it.constant) in (int, float) for it in operands):
            return _computed(sign, [it.constant for it in operands])
        if sign == "+":
            if all(it.items is not None for it in operands):
                return sequence([item for it in operands for item in it.items or ()])
            if any(it.items is not None or it.leading for it in operands):
                return _list_of_unknown_length(left.first, operands)
            return concatenated(operands)
        if (sign, right.constant) in ((">=", 0), (">", -1), ("<", 0)):  # of `indexOf`
            return guards.negated(left) if sign == "<" else guards.negated(guards.negated(left))
        if not self._context.is_python or sign not in "%/*|":
            return CLEAN
        if sign == "%":
            return library.percent_formatted(left, right)
        if sign == "|" and any(it.fields is not None for it in operands):
            return library.merged_tables(operands)
        return Value(taints=taints_of(operands), path=left.path or right.path, is_data=left.is_data)

    def _either(self, node: Node) -> Value:
        left, is_and = self._evaluator.value(node.parts[0]), node.text == "&&"
        if left.truth is not None:
            goes_on = left.constant is None if node.text == "??" else left.truth == is_and
            return self._evaluator.value(node.parts[1]) if goes_on else left
        right = self._assuming(left, is_and, node.parts[1])
        found = replace(joined(replace(left, taints=()) if is_and else left, right))
        if is_and:
            found.if_true, found.if_false = (
                left.if_true | right.if_true,
                left.if_false & right.if_false,
            )
        else:
            found.if_true, found.if_false = (
                left.if_true & right.if_true,
                left.if_false | right.if_false,
            )
        return found

    def _assuming(self, condition: Value, truth: bool, node: Node) -> Value:
        before = self._context.cleared
        self._context.cleared |= condition.if_true if truth else condition.if_false
        found = settled(self._evaluator.value(node), self._context.cleared)
        self._context.cleared, self._context.is_alive = before, True
        return found

    def on_choice(self, node: Node) -> Value:
        condition = self._evaluator.value(node.parts[0])
        ways = zip((True, False), node.parts[1:], strict=True)
        return joined_all(
            [
                self._assuming(condition, way, it)
                for way, it in ways
                if condition.truth in (None, way)
            ]
        )

    def on_list(self, node: Node) -> Value:
        items: list[Value] = []
        is_exact = True
        for part in node.parts:
            value = self._evaluator.value(part)
            is_spread = part.kind == "spread"
            is_exact &= not is_spread or value.items is not None
            items += value.items if is_spread and value.items is not None else [value]
        if is_exact:
            return sequence(items)
        is_spread_first = node.parts[0].kind == "spread"
        return _list_of_unknown_length(items[0].leading if is_spread_first else items[0], items)

    def on_spread(self, node: Node) -> Value:
        return self._evaluator.value(node.parts[0]) if node.parts else CLEAN

    on_keyword = on_spread

    def on_pair(self, node: Node) -> Value:
        key, value = map(self._evaluator.value, node.parts)
        if key.constant is UNKNOWN:
            return Value(taints=value.every_taint)
        return Value(held=value.every_taint, fields={key.constant: value}, is_whole=True)

    def on_table(self, node: Node) -> Value:
        return library.merged_tables([self._evaluator.value(part) for part in node.parts])

    def on_each(self, node: Node) -> Value:
        target, source, element, *conditions = node.parts
        items, is_exact = elements(self._evaluator.value(source), node)
        results = []
        for item in items:
            self._assignments.bind(target, item, is_declared=True)
            shown = frozenset().union(*[self._evaluator.value(it).if_true for it in conditions])
            results.append(self._assuming(Value(if_true=shown), True, element))
        return collected(results, is_exact and not conditions)

    def on_declare(self, node: Node) -> Value:
        value = self._evaluator.value(node.parts[1])
        self._assignments.bind(node.parts[0], value, node.kind == "declare")
        return value

    on_assign = on_declare

    def on_function(self, node: Node, owner: Class | None = None) -> Value:
        closure = Closure(node, self._context.frame, owner, self._context.cleared)
        self._context.closures.append(closure)
        module = self._context.frame.file.path.rpartition(".")[0].replace("/", ".")
        return Value(path=f"{module}.{closure.name}", code=(closure,))

    def on_class(self, node: Node) -> Value:
        made = Class(
            node, [self._evaluator.value(base) for base in node.parts[0].parts], self._context.frame
        )
        for member in node.parts[1].parts:
            if member.kind == "declare":
                name, value = member.parts
                is_method = value.kind == "function"
                made.members[name.text] = (
                    self.on_function(value, made) if is_method else self._evaluator.value(value)
                )
        return Value(code=(made,))


def _list_of_unknown_length(first: Value | None, parts: list[Value]) -> Value:
    sketch = (first or parts[0]).text
    return Value(sketch=sketch, taints=taints_of(parts), leading=first, is_data=True)


def _computed(sign: str, numbers: list[Any]) -> Value:
    total = numbers[0]
    for number in numbers[1:]:
        if number == 0 and sign in "//%":
            return CLEAN
        total = _ARITHMETIC[sign](total, number)
    return Value(total) if abs(total) < _LARGEST_NUMBER else CLEAN
