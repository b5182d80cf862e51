"""Stores values in variables, members and patterns."""

import re
from typing import Final, final

from msgspec.structs import replace

from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.flow_log import FlowLog
from fold.frontends.web.library import Arguments
from fold.frontends.web.names import Names
from fold.frontends.web.scopes import (
    Frame,
)
from fold.frontends.web.values import (
    UNKNOWN,
    Value,
    joined,
    settled,
    with_field,
    with_step,
    with_unknown_member,
)
from fold.ir.web import Node

_SETS_TYPE: Final = re.compile(r"(?i)mimetype|content[-_]type")


@final
class Assignments:
    def __init__(self, context: Context, evaluator: Evaluator, names: Names, log: FlowLog) -> None:
        self._context = context
        self._evaluator = evaluator
        self._names = names
        self._log = log

    def bind(self, target: Node, value: Value, is_declared: bool = False) -> None:
        kind, parts = target.kind, target.parts
        if kind == "name":
            self._context.frame.rebound.add(target.text)
            value = with_step(value, self._context.spot(target), f"stored in `{target.text}`")
            self._set_variable(target.text, value, is_declared or self._context.is_python)
        elif kind in ("member", "index"):
            self._stored(self._evaluator.value(parts[0]), target, value)
            self.update(target, value)
        elif kind == "default":
            self.bind(parts[0], self._or_default(value, parts[1]), is_declared)
        elif kind == "spread" and parts:
            self.bind(parts[0], value, is_declared)
        elif kind in ("list", "table"):
            for position, part in enumerate(parts):
                if part.kind == "pair":
                    member = self._names.member(
                        value, self._evaluator.value(part.parts[0]).constant, part
                    )
                    self.bind(part.parts[1], member, is_declared)
                else:
                    is_rest = part.kind == "spread"
                    member = value if is_rest else self._names.member(value, position, part)
                    self.bind(part, member, is_declared)

    def _or_default(self, value: Value, default: Node) -> Value:
        fallback = self._evaluator.value(default)
        if value.constant is None:
            return fallback
        return joined(value, fallback) if value.constant is UNKNOWN else value

    def _set_variable(self, name: str, value: Value, is_own: bool) -> None:
        owner: Frame | None = self._context.frame
        while not is_own and owner is not None and name not in owner.variables:
            owner = owner.parent
        self._context.frame.variables[name] = value
        if owner is not None and owner is not self._context.frame and owner.parent is not None:
            owner.variables[name] = joined(
                owner.variables[name], settled(value, self._context.cleared)
            )

    def update(self, place: Node, value: Value) -> None:
        """What `place` names has changed, and so has all that holds it."""
        if place.kind == "name":
            self._set_variable(place.text, value, is_own=False)
        elif place.kind in ("member", "index") and is_place(place):
            holder = self._evaluator.value(place.parts[0])
            key = (
                place.text
                if place.kind == "member"
                else self._evaluator.value(place.parts[1]).constant
            )
            items = holder.items
            if items is not None and type(key) is int and -len(items) <= key < len(items):
                changed = list(items)
                changed[key] = value
                holder = replace(holder, items=tuple(changed), held=holder.held + value.every_taint)
            elif key is UNKNOWN or items is not None:
                holder = with_unknown_member(holder, value)
            else:
                holder = with_field(holder, key, value)
            self.update(place.parts[0], holder)

    def _stored(self, holder: Value, target: Node, value: Value) -> None:
        key = target.text or "".join(part.text for part in target.parts[1:])
        if (
            _SETS_TYPE.fullmatch(key)
            and isinstance(value.constant, str)
            and "html" not in value.text
        ):
            self._retype(target.parts[0], holder)
        if target.kind == "member" and holder.model and holder.taints:
            self._log.store(holder.model, key, value, target)
        if target.kind == "member" and value.taints:
            name = f"{holder.path or '?'}.{target.text}="
            meaning = self._context.modules.knowledge.meaning(
                self._context.frame.file.language, name
            )
            call = replace(target, parts=[target])
            self._log.check(meaning, name, call, holder, Arguments([value], {}))

    def _retype(self, place: Node, response: Value) -> None:
        """Or its headers. It is no page any more, under whichever name."""
        if response.pages:
            self._log.retyped |= response.pages
            place = place.parts[0] if place.kind == "member" and place.text == "headers" else place
            self.update(place, replace(self._evaluator.value(place), pages=frozenset()))
            variables = self._context.frame.variables
            for name in [name for name, it in variables.items() if it.pages == response.pages]:
                variables[name] = replace(variables[name], pages=frozenset())


def is_place(node: Node) -> bool:
    while node.kind in ("member", "index"):
        node = node.parts[0]
    return node.kind == "name"
