"""Follows statements: variables, branches that merge again, and loops."""

from collections.abc import Callable
from typing import Final

from msgspec.structs import replace

from fold.frontends.web import guards
from fold.frontends.web.scopes import Frame, State, merged
from fold.frontends.web.values import (
    CLEAN,
    NULL,
    UNKNOWN,
    Cleared,
    Value,
    any_member,
    joined,
    settled,
    with_field,
    with_step,
    with_unknown_member,
)
from fold.ir.outline import Spot
from fold.ir.web import Node

MOST_UNROLLED: Final = 8


class Statements:
    """`run` says whether control goes on past a statement."""

    frame: Frame
    cleared: Cleared = frozenset()
    is_alive = True  # false once a call has raised on every path

    def value(self, node: Node) -> Value:
        raise NotImplementedError

    def member(self, holder: Value, key: object, node: Node) -> Value:
        raise NotImplementedError

    def stored(self, holder: Value, target: Node, value: Value) -> None:
        raise NotImplementedError

    def spot(self, node: Node) -> Spot:
        return Spot(self.frame.file.path, node.line, node.column, self.frame.name)

    def state(self) -> State:
        return State(dict(self.frame.variables), self.cleared)

    def resume(self, states: list[State]) -> bool:
        if states:
            variables, self.cleared = merged(states)
            self.frame.variables = dict(variables)
        return bool(states)

    def run(self, node: Node) -> bool:
        method: Callable[[Node], bool] | None = getattr(self, f"run_{node.kind}", None)
        if method is None:
            self.value(node)
        goes_on = (method is None or method(node)) and self.is_alive
        self.is_alive = True
        return goes_on

    def run_block(self, node: Node) -> bool:
        if self.frame.file.language == "javascript":
            for part in node.parts:  # a function may be called above its declaration
                if part.kind == "declare" and part.parts[1].kind == "function":
                    self.value(part)
        return all(self.run(part) for part in node.parts)

    def run_if(self, node: Node) -> bool:
        condition = self.value(node.parts[0])
        if not self.is_alive:
            return False
        before, ends = self.state(), []
        for truth, branch in zip((True, False), node.parts[1:], strict=True):
            if condition.truth in (None, truth):
                self.resume([before])
                self.cleared |= condition.if_true if truth else condition.if_false
                if self.run(branch):
                    ends.append(self.state())
        return self.resume(ends)

    def run_assert(self, node: Node) -> bool:
        condition = self.value(node.parts[0]) if node.parts else CLEAN
        self.cleared |= condition.if_true
        return True

    def run_return(self, node: Node) -> bool:
        value = self.value(node.parts[0]) if node.parts else NULL
        if self.is_alive:
            self.leave(value, node)
        return False

    def leave(self, value: Value, node: Node) -> None:
        if cleared := self.cleared:
            value = settled(value, cleared)
            value = replace(
                value, if_true=value.if_true | cleared, if_false=value.if_false | cleared
            )
        self.frame.returns.append((value, node, self.state()))

    def run_raise(self, node: Node) -> bool:
        for part in node.parts:
            self.value(part)
        return False

    def run_break(self, node: Node) -> bool:
        for waiting in (self.frame.case_ends if node.text else self.frame.breaks)[-1:]:
            waiting.append(self.state())
        return False

    def run_continue(self, node: Node) -> bool:
        for waiting in self.frame.continues[-1:]:
            waiting.append(self.state())
        return False

    def run_for(self, node: Node) -> bool:
        target, source, body = node.parts
        items, is_exact = self.elements(self.value(source), node)
        exits: list[State] = []
        for item in items if is_exact else items * 2:
            before = self.state()
            self.bind(target, item, is_declared=True)
            if not self.resume(self._turn(body, exits) + ([] if is_exact else [before])):
                return self.resume(exits)
            if not is_exact and self._is_stable(before):
                break
        return self.resume([self.state(), *exits])

    def elements(self, source: Value, node: Node) -> tuple[list[Value], bool]:
        """Each of them if they are few and known; otherwise one that stands for all."""
        items = source.items
        if isinstance(source.constant, str):
            items = tuple(map(Value, source.constant[: MOST_UNROLLED + 1]))
        if items and len(items) <= MOST_UNROLLED and all(i.constant is not UNKNOWN for i in items):
            return list(items), True
        return [any_member(source, f"[{node.line}]")], False

    def run_while(self, node: Node) -> bool:
        exits: list[State] = []
        for turn in range(3):
            condition, before = self.value(node.parts[0]), self.state()
            if condition.truth is not True:
                exits.append(State(before.variables, self.cleared | condition.if_false))
            if turn == 2 or condition.truth is False:
                break
            self.cleared |= condition.if_true
            self.resume([*self._turn(node.parts[1], exits), before])
        return self.resume(exits)

    def _turn(self, body: Node, exits: list[State]) -> list[State]:
        frame = self.frame
        frame.breaks.append(exits)
        frame.continues.append([])
        ends = [self.state()] if self.run(body) else []
        frame.breaks.pop()
        return ends + frame.continues.pop()

    def _is_stable(self, before: State) -> bool:
        def gist(value: Value) -> object:
            return value.constant, [taint[:2] for taint in value.every_taint]

        now = self.frame.variables
        return all(gist(value) == gist(now[name]) for name, value in before.variables.items())

    def run_try(self, node: Node) -> bool:
        body, last, *handlers = node.parts
        before = self.state()
        ends = [self.state()] if self.run(body) else []
        interrupted = merged([before, self.state()])
        for handler in handlers:
            self.resume([interrupted])
            if self.run(handler):
                ends.append(self.state())
        self.resume(ends or [interrupted])
        return self.run(last) and bool(ends)

    def run_switch(self, node: Node) -> bool:
        subject, before = self.value(node.parts[0]), self.state()
        waiting = self.frame.case_ends if node.text else self.frame.breaks
        waiting.append([])
        falling: list[State] = []
        is_open = True  # no case so far is sure to be taken
        for case in node.parts[1:]:
            self.resume([before])
            tests = [guards.equal(subject, self.value(part)) for part in case.parts[1:]]
            may_enter = is_open and (not tests or any(test.truth is not False for test in tests))
            shown = frozenset.intersection(*[test.if_true for test in tests] or [frozenset()])
            entries = [State(before.variables, before.cleared | shown)] if may_enter else []
            is_open &= bool(tests) and not any(test.truth for test in tests)
            goes_on = self.resume(entries + falling) and self.run(case.parts[0])
            falling = [self.state()] if goes_on else []
        return self.resume(waiting.pop() + falling + ([before] if is_open else []))

    def bind(self, target: Node, value: Value, is_declared: bool = False) -> None:
        kind, parts = target.kind, target.parts
        if kind == "name":
            self.frame.rebound.add(target.text)
            value = with_step(value, self.spot(target), f"stored in `{target.text}`")
            self.set_variable(target.text, value, is_declared or self.is_python)
        elif kind in ("member", "index"):
            self.stored(self.value(parts[0]), target, value)
            self.update(target, value)
        elif kind == "default":
            self.bind(parts[0], self.or_default(value, parts[1]), is_declared)
        elif kind == "spread" and parts:
            self.bind(parts[0], value, is_declared)
        elif kind in ("list", "table"):
            for position, part in enumerate(parts):
                if part.kind == "pair":
                    member = self.member(value, self.value(part.parts[0]).constant, part)
                    self.bind(part.parts[1], member, is_declared)
                else:
                    is_rest = part.kind == "spread"
                    member = value if is_rest else self.member(value, position, part)
                    self.bind(part, member, is_declared)

    def or_default(self, value: Value, default: Node) -> Value:
        fallback = self.value(default)
        if value.constant is None:
            return fallback
        return joined(value, fallback) if value.constant is UNKNOWN else value

    @property
    def is_python(self) -> bool:
        return self.frame.file.language == "python"

    def set_variable(self, name: str, value: Value, is_own: bool) -> None:
        owner: Frame | None = self.frame
        while not is_own and owner is not None and name not in owner.variables:
            owner = owner.parent
        self.frame.variables[name] = value
        if owner is not None and owner is not self.frame and owner.parent is not None:
            owner.variables[name] = joined(owner.variables[name], settled(value, self.cleared))

    def update(self, place: Node, value: Value) -> None:
        """What `place` names has changed, and so has all that holds it."""
        if place.kind == "name":
            self.set_variable(place.text, value, is_own=False)
        elif place.kind in ("member", "index") and is_place(place):
            holder = self.value(place.parts[0])
            key = place.text if place.kind == "member" else self.value(place.parts[1]).constant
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


def is_place(node: Node) -> bool:
    while node.kind in ("member", "index"):
        node = node.parts[0]
    return node.kind == "name"
