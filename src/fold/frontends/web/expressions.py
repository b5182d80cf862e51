"""Follows expressions, but for calls."""

import operator
from collections.abc import Callable
from typing import Any, Final

from msgspec.structs import replace

from fold.frontends.web import guards, library
from fold.frontends.web.knowledge import DJANGO
from fold.frontends.web.modules import Modules
from fold.frontends.web.scopes import Class, Closure, File, Frame, Method, Namespace
from fold.frontends.web.statements import Statements
from fold.frontends.web.values import (
    CLEAN,
    EVERY_KIND,
    PATH,
    UNKNOWN,
    Taint,
    Value,
    concatenated,
    joined,
    joined_all,
    made_safe,
    part_of,
    sequence,
    settled,
    taints_of,
)
from fold.ir.web import Node

REQUEST: Final = "request"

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
_SAME_THING: Final = {
    **dict.fromkeys(("flask.request", "flask.globals.request", "quart.request"), REQUEST),
    **dict.fromkeys(("window", "globalThis", "builtins"), ""),
}
_NO_TEXT: Final = frozenset({"length", "size", "content_length", "port"})
_LONGEST_PATH: Final = 120
_LARGEST_NUMBER: Final = 1 << 64


class OutOfSteps(Exception):
    """One function, with all that it calls, costs more than it may."""


class Expressions(Statements):
    modules: Modules
    steps_left = 0
    closures: list[Closure]  # made so far, to be followed if nothing calls them

    def value(self, node: Node) -> Value:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise OutOfSteps
        method: Callable[[Node], Value] = getattr(self, f"on_{node.kind}", self.on_other)
        return method(node)

    def within(self, frame: Frame, action: Callable[[], Value]) -> Value:
        outer, self.frame = self.frame, frame
        try:
            return action()
        finally:
            self.frame = outer

    def on_other(self, node: Node) -> Value:
        for part in node.parts:
            self.run(part)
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
        name, frame = node.text, self.frame
        if name in frame.variables:
            return frame.variables[name]
        while frame.parent is not None and name not in frame.variables:
            frame = frame.parent
        found = frame.variables.get(name) or self.global_of(frame.file, name)
        if found is None:
            return Value(path=_SAME_THING.get(name, name) or "window")
        if name in frame.file.reassigned and found.constant is not UNKNOWN:
            return replace(found, constant=UNKNOWN, maybe=found.constants)
        return found

    def global_of(self, file: File, name: str) -> Value | None:
        if name not in file.asked and name not in file.frame.variables:
            file.asked.add(name)
            found = self.within(file.frame, lambda: self._work_out(file, name))
            if found is not _WORDS["null"]:
                file.frame.variables[name] = found
        return file.frame.variables.get(name)

    def _work_out(self, file: File, name: str) -> Value:
        values, cleared = list[Value](), self.cleared
        for statement in file.bindings.get(name, ()):
            self.run(statement)
            if statement.parts[0].kind in ("member", "index"):
                values.clear()
            values.append(file.frame.variables.get(name, CLEAN))
        self.cleared = cleared
        if values:
            return replace(joined_all(values))
        for source in file.wildcards:
            for code in self.modules.imported(file, source).code:
                if isinstance(code, Namespace) and code.file:
                    found = self._exported(code.file, name.removeprefix("exports."))
                    if found is not None:
                        return found
        return _WORDS["null"]

    def _exported(self, file: File, name: str) -> Value | None:
        if file.language == "python":
            return self.global_of(file, name)
        is_declared = any(statement.text == "export" for statement in file.bindings.get(name, ()))
        return self.global_of(file, name if is_declared else f"exports.{name}")

    def on_module(self, node: Node) -> Value:
        return self.modules.imported(self.frame.file, node.text)

    def on_member(self, node: Node) -> Value:
        return self.member(self.value(node.parts[0]), node.text, node)

    def on_index(self, node: Node) -> Value:
        holder, key = map(self.value, node.parts)
        return self.member(holder, key.constant, node)

    def member(self, holder: Value, key: object, node: Node) -> Value:
        if not isinstance(key, str) or (
            holder.fields is not None and (key in holder.fields or holder.others)
        ):
            return library.item(holder, key, f"[{node.line}]")
        own = self.own_members(holder, key, node)
        if own:
            return joined_all(own)
        if key == "headers" and holder.pages:
            return Value(path=f"{holder.path}.{key}", pages=holder.pages)
        if key == "default" and not holder.taints:
            return holder
        if key == REQUEST and holder.classes and self.frame.file.libraries & DJANGO:
            return Value(path=REQUEST)
        taints = () if key in _NO_TEXT else part_of(holder.taints, key)
        if key in ("name", "stem", "suffix") and holder.path.startswith("pathlib."):
            taints = made_safe(taints, [PATH])
        if not holder.path:
            return Value(taints=taints) if taints else CLEAN
        return self.reached(
            key if holder.path == "window" else f"{holder.path}.{key}", node, taints
        )

    def own_members(self, holder: Value, name: str, node: Node) -> list[Value]:
        """Those that the project's modules and classes define."""
        found: list[Value | None] = []
        for code in holder.code:
            if isinstance(code, Class):
                found.append(self._bound(code.find(name), holder, "classmethod"))
            elif isinstance(code, Namespace):
                found.append(self._module_member(code, name, node))
        found += [self._bound(owner.find(name), holder, "") for owner in holder.classes]
        return list(filter(None, found))

    def _module_member(self, module: Namespace, name: str, node: Node) -> Value | None:
        file = module.file
        if file is None or file.language == "python":
            return (file and self.global_of(file, name)) or self.modules.inner(module, name)
        found = self._exported(file, name)
        whole = None if found else self._exported(file, "default")
        return self.member(whole, name, node) if whole else found

    @staticmethod
    def _bound(member: Value | None, receiver: Value, only: str) -> Value | None:
        closure = member.code[0] if member and member.code else None
        if member is None or not isinstance(closure, Closure):
            return member
        decorators = [it.text for it in closure.node.decorators]
        is_python = closure.frame.file.language == "python"
        if is_python and ("staticmethod" in decorators or (only and only not in decorators)):
            return member
        return replace(member, code=(Method(closure, receiver),))

    def reached(
        self, path: str, node: Node, taints: tuple[Taint, ...] = (), key: str = ""
    ) -> Value:
        """A library's object, which is input if a pack says so."""
        path = _SAME_THING.get(path, path)[:_LONGEST_PATH]
        sources = self.modules.knowledge.meaning(self.frame.file.language, path).sources
        if not sources or path in self.modules.fixed_sources:
            return Value(taints=taints, path=path)
        step = self.spot(node), f"`{path}` is untrusted input"
        immune = EVERY_KIND.difference(sources[0].detectors or EVERY_KIND)
        taint = Taint((path, key) if key else (path,), immune, (step,), immune)
        return Value(taints=(taint,), path=path, is_data=sources[0].structured)

    def on_slice(self, node: Node) -> Value:
        whole, *bounds = map(self.value, node.parts)
        limits: list[Any] = [bound.constant for bound in bounds]
        if all(it is None or type(it) is int for it in limits) and limits[2] != 0:
            if isinstance(whole.constant, str):
                return Value(whole.constant[slice(*limits)])
            if whole.items is not None:
                return sequence(whole.items[slice(*limits)])
        return Value(taints=part_of(whole.every_taint, f"[{node.line}:]"), is_data=whole.is_data)

    def on_concat(self, node: Node) -> Value:
        return concatenated([self.value(part) for part in node.parts])

    def on_unary(self, node: Node) -> Value:
        operand = self.value(node.parts[0])
        if node.text == "!":
            return guards.negated(operand)
        is_negative = node.text == "-" and type(operand.constant) is int
        return Value(_ARITHMETIC["-"](0, operand.constant)) if is_negative else CLEAN

    def on_binary(self, node: Node) -> Value:
        sign = node.text
        if sign in ("&&", "||", "??"):
            return self._either(node)
        operands = [self.value(part) for part in node.parts]
        left, right = operands[0], operands[-1]
        if sign in ("==", "!=", "in", "not in"):
            test = guards.contains(right, left) if "in" in sign else guards.equal(left, right)
            return guards.negated(test) if sign in ("!=", "not in") else test
        if sign in _ARITHMETIC and all(type(it.constant) in (int, float) for it in operands):
            return _computed(sign, [it.constant for it in operands])
        if sign == "+":
            if all(it.items is not None for it in operands):
                return sequence([item for it in operands for item in it.items or ()])
            if any(it.items is not None for it in operands):
                first = (left.items or (CLEAN,))[0]
                return Value(sketch=first.text, taints=taints_of(operands), is_data=True)
            return concatenated(operands)
        if (sign, right.constant) in ((">=", 0), (">", -1), ("<", 0)):  # of `indexOf`
            return guards.negated(left) if sign == "<" else guards.negated(guards.negated(left))
        if not self.is_python or sign not in "%/*|":
            return CLEAN
        if sign == "%":
            return library.percent_formatted(left, right)
        return Value(taints=taints_of(operands), path=left.path or right.path, is_data=left.is_data)

    def _either(self, node: Node) -> Value:
        left, is_and = self.value(node.parts[0]), node.text == "&&"
        if left.truth is not None:
            goes_on = left.constant is None if node.text == "??" else left.truth == is_and
            return self.value(node.parts[1]) if goes_on else left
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
        before = self.cleared
        self.cleared |= condition.if_true if truth else condition.if_false
        found = settled(self.value(node), self.cleared)
        self.cleared, self.is_alive = before, True
        return found

    def on_choice(self, node: Node) -> Value:
        condition = self.value(node.parts[0])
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
            value = self.value(part)
            is_spread = part.kind == "spread"
            is_exact &= not is_spread or value.items is not None
            items += value.items if is_spread and value.items is not None else [value]
        if is_exact:
            return sequence(items)
        return Value(sketch=items[0].text, taints=taints_of(items), is_data=True)

    def on_spread(self, node: Node) -> Value:
        return self.value(node.parts[0]) if node.parts else CLEAN

    on_keyword = on_spread

    def on_pair(self, node: Node) -> Value:
        key, value = map(self.value, node.parts)
        if key.constant is UNKNOWN:
            return Value(taints=value.every_taint)
        return Value(held=value.every_taint, fields={key.constant: value}, is_whole=True)

    def on_table(self, node: Node) -> Value:
        return library.merged_tables([self.value(part) for part in node.parts])

    def on_each(self, node: Node) -> Value:
        target, source, element, *conditions = node.parts
        items, is_exact = self.elements(self.value(source), node)
        results = []
        for item in items:
            self.bind(target, item, is_declared=True)
            shown = frozenset().union(*[self.value(it).if_true for it in conditions])
            results.append(self._assuming(Value(if_true=shown), True, element))
        return collected(results, is_exact and not conditions)

    def on_declare(self, node: Node) -> Value:
        value = self.value(node.parts[1])
        self.bind(node.parts[0], value, node.kind == "declare")
        return value

    on_assign = on_declare

    def on_function(self, node: Node, owner: Class | None = None) -> Value:
        closure = Closure(node, self.frame, owner)
        self.closures.append(closure)
        module = self.frame.file.path.rpartition(".")[0].replace("/", ".")
        return Value(path=f"{module}.{closure.name}", code=(closure,))

    def on_class(self, node: Node) -> Value:
        made = Class(node, self.frame, [self.value(base) for base in node.parts[0].parts])
        for member in node.parts[1].parts:
            if member.kind == "declare":
                name, value = member.parts
                is_method = value.kind == "function"
                made.members[name.text] = (
                    self.on_function(value, made) if is_method else self.value(value)
                )
        return Value(code=(made,))


def collected(results: list[Value], is_exact: bool) -> Value:
    if is_exact:
        return sequence(results)
    one = joined_all(results)
    return Value(
        held=one.every_taint, others=one, is_data=True, if_true=one.if_true, if_false=one.if_false
    )


def _computed(sign: str, numbers: list[Any]) -> Value:
    total = numbers[0]
    for number in numbers[1:]:
        if number == 0 and sign in "//%":
            return CLEAN
        total = _ARITHMETIC[sign](total, number)
    return Value(total) if abs(total) < _LARGEST_NUMBER else CLEAN
