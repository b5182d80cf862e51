"""Runs the project's own functions and constructors."""

import re
from collections.abc import Sequence
from typing import Final, final

from msgspec.structs import replace

from fold.frontends.web import library
from fold.frontends.web.assignments import Assignments, is_place
from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.library import Arguments
from fold.frontends.web.names import Names
from fold.frontends.web.records import unsaved
from fold.frontends.web.scopes import (
    Closure,
    Frame,
    Method,
    Namespace,
    merged,
)
from fold.frontends.web.values import (
    CLEAN,
    NULL,
    REQUEST,
    RESPONSE,
    Class,
    Code,
    Value,
    is_fresh,
    joined_all,
    sequence,
    taints_of,
    with_step,
)
from fold.ir.web import Node, dotted

_DEEPEST: Final = 8
_DEEPEST_WITHOUT_INPUT: Final = 3
_CLASS_NAME: Final = re.compile(r"[A-Z]\w*")


@final
class Functions:
    def __init__(
        self, context: Context, evaluator: Evaluator, names: Names, assignments: Assignments
    ) -> None:
        self._context = context
        self._evaluator = evaluator
        self._names = names
        self._assignments = assignments
        self._stack: list[Node] = []

    def call(
        self, code: Code, arguments: Arguments, node: Node, places: Sequence[Node] = ()
    ) -> Value:
        """`places` are the receiver and the arguments, for what the callee changes in them."""
        if isinstance(code, Class):
            return self.construct(code, arguments, node)
        if isinstance(code, Namespace):
            default = self._names.global_of(code.file, "exports.default") if code.file else None
            inner = [it for it in default.code if not isinstance(it, Namespace)] if default else []
            return joined_all([self.call(it, arguments, node, places) for it in inner])
        closure, receiver = (
            (code.closure, code.receiver) if isinstance(code, Method) else (code, None)
        )
        assert isinstance(closure, Closure)
        if (
            receiver is None
            and _is_constructor(closure)
            and len(self._stack) <= _DEEPEST_WITHOUT_INPUT
        ):
            return self.enter(closure, Value(fields={}), arguments).variables["this"]
        given = [receiver or CLEAN, *arguments.every]
        is_local = closure.frame.parent is not None
        is_telling = is_local or any(map(_is_telling, arguments.every)) or bool(taints_of(given))
        if not is_telling and closure.usual_result is not None and receiver is None:
            return closure.usual_result
        has_input = any(map(is_fresh, taints_of(given))) or REQUEST in (it.path for it in given)
        limit = _DEEPEST if has_input else _DEEPEST_WITHOUT_INPUT
        if len(self._stack) > limit or any(running is closure.node for running in self._stack):
            self._context.unknown_calls += bool(taints_of(given))
            return CLEAN
        if not is_telling and receiver is None and not any(it.text.isidentifier() for it in given):
            closure.usual_result = CLEAN
            unknown = Arguments([CLEAN] * len(closure.node.parameters), {})
            closure.usual_result = self._result(self.enter(closure, None, unknown))
            self._context.is_alive = True
            return closure.usual_result
        spot, passed = self._context.spot(node), f"passed to `{closure.name}`"
        arguments = Arguments(
            [with_step(it, spot, passed) for it in arguments.positional],
            {key: with_step(it, spot, passed) for key, it in arguments.named.items()},
        )
        frame = self.enter(closure, receiver, arguments)
        self._copy_out(frame, closure, [receiver, *arguments.positional], places)
        return with_step(self._result(frame), spot, f"returned by `{closure.name}`")

    def _result(self, frame: Frame) -> Value:
        self._context.is_alive = bool(frame.returns)
        return joined_all([value for value, _, _ in frame.returns])

    def _copy_out(
        self, frame: Frame, closure: Closure, given: list[Value | None], places: Sequence[Node]
    ) -> None:
        for name, value, place in zip(_names(closure, given[0]), given, places, strict=False):
            now = frame.variables.get(name)
            is_changed = now and value and _contents(now) != _contents(value)
            if now and is_changed and name not in frame.rebound and is_place(place):
                self._assignments.update(place, now)

    def enter(self, closure: Closure, receiver: Value | None, arguments: Arguments) -> Frame:
        """Run it. Its variables are then those that it ends with."""
        frame = Frame(closure.frame.file, closure.name, closure.frame)
        frame.owner, frame.body = closure.owner or frame.owner, closure.node.parts[1]
        positional = list(arguments.positional)
        if receiver is not None and frame.file.language == "python":
            positional.insert(0, receiver)
        elif receiver is not None:
            frame.variables["this"] = receiver
        outer, self._context.frame, cleared = self._context.frame, frame, self._context.cleared
        self._stack.append(closure.node)
        try:
            self._bind_parameters(closure.node.parameters, positional, dict(arguments.named))
            frame.rebound.clear()
            if self._evaluator.run(closure.node.parts[1]):
                self._context.leave(NULL, closure.node)
            self._context.cleared = cleared
            if frame.returns:
                frame.variables, self._context.cleared = merged(
                    [state for _, _, state in frame.returns]
                )
        finally:
            self._stack.pop()
            self._context.frame = outer
        return frame

    def _bind_parameters(
        self, parameters: list[Node], positional: list[Value], named: dict[str, Value]
    ) -> None:
        for position, parameter in enumerate(parameters):
            target = parameter.parts[0]
            value = positional[position] if position < len(positional) else None
            value = value or named.pop(target.text, None)
            if target.kind == "spread":
                keywords = library.merged_tables([Value(fields=dict(named.items()))])
                value = keywords if named and value is None else sequence(positional[position:])
            elif value is None:
                value = (
                    self._evaluator.value(parameter.parts[1]) if len(parameter.parts) > 1 else CLEAN
                )
            self._assignments.bind(
                target, self.typed(parameter) if value is CLEAN else value, is_declared=True
            )

    def typed(self, parameter: Node, frame: object = None) -> Value:
        """An instance of the project's class, or the library's, that its annotation names."""
        if not _CLASS_NAME.fullmatch(parameter.text):
            return CLEAN
        scope = frame if isinstance(frame, Frame) else self._context.frame
        return self.instance_of(
            self._context.within(scope, lambda: self._names.variable(parameter))
        )

    def instance_of(self, kind: Value) -> Value:
        classes = [it for it in kind.code if isinstance(it, Class)]
        if classes:
            return self.usual_instance(classes[0])
        return Value(path=f"{kind.path}()") if "." in kind.path else CLEAN

    def usual_instance(self, made: Class) -> Value:
        if made.usual_instance is None:
            made.usual_instance = Value(classes=(made,), fields={})
            made.usual_instance = self.construct(made, Arguments([CLEAN] * 12, {}), made.node)
        return made.usual_instance

    def construct(
        self, made: Class, arguments: Arguments, node: Node, instance: Value | None = None
    ) -> Value:
        instance = instance or Value(classes=(made,), fields={})
        maker = made.find("__init__") or made.find("constructor")
        closure = maker.code[0] if maker and maker.code else None
        if not isinstance(closure, Closure):
            # The fields of a data class, which are in the order of its parameters.
            names = [name for name, member in made.members.items() if not member.code]
            names *= self._context.is_python
            given = dict(zip(names, arguments.positional, strict=False)) | arguments.named
            is_record = not made.bases or any("pydantic" in base.path for base in made.bases)
            fields = dict(given.items()) if is_record else {}
            if not is_record:  # it may be a model, whose fields count once it is saved
                return unsaved(replace(instance, fields={}), made.node.text, arguments)
            return replace(instance, fields=fields, held=taints_of(fields.values()))
        if len(self._stack) > _DEEPEST or any(running is closure.node for running in self._stack):
            return instance
        frame = self.enter(closure, instance, arguments)
        return frame.variables.get(_names(closure, instance)[0], instance)


def _names(closure: Closure, receiver: Value | None) -> list[str]:
    """Of the receiver, and then of the parameters."""
    names = [parameter.parts[0].text for parameter in closure.node.parameters]
    if closure.frame.file.language != "python":
        return ["this", *names]
    return names if receiver is not None and names else ["", *names]


def _is_constructor(closure: Closure) -> bool:
    """As JavaScript had them before classes: `function Store() { this.find = ... }`."""
    targets = (it.parts[0] for it in closure.node.parts[1].parts if it.kind == "assign")
    return closure.node.text[:1].isupper() and any(dotted(it).startswith("this.") for it in targets)


def _contents(value: Value) -> object:
    return value.held, value.pages, value.is_plain


def _is_telling(value: Value) -> bool:
    return bool(value.code or value.fields or value.items or value.pages) or value.path in (
        REQUEST,
        RESPONSE,
    )
