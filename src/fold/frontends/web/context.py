"""Where the interpreter stands, which all of its parts share."""

from collections.abc import Callable
from typing import Protocol, final

from msgspec.structs import replace

from fold.frontends.web.modules import Modules
from fold.frontends.web.scopes import Closure, Frame, State, merged
from fold.frontends.web.values import Cleared, Value, settled
from fold.ir.outline import Spot
from fold.ir.web import Node


class Evaluator(Protocol):
    """What the parts of the interpreter call for the nodes inside their own."""

    def value(self, node: Node) -> Value: ...

    def run(self, node: Node) -> bool:
        """Whether control goes on past the statement."""


@final
class Context:
    def __init__(self, modules: Modules, frame: Frame) -> None:
        self.modules = modules
        self.frame = frame
        self.cleared: Cleared = frozenset()
        self.is_alive = True  # false once a call has raised on every path
        self.closures: list[Closure] = []  # made so far, to be followed if nothing calls them
        self.unknown_calls = 0  # that input went into

    @property
    def is_python(self) -> bool:
        return self.frame.file.language == "python"

    def spot(self, node: Node) -> Spot:
        return Spot(self.frame.file.path, node.line, node.column, self.frame.name)

    def state(self) -> State:
        return State(dict(self.frame.variables), self.cleared)

    def resume(self, states: list[State]) -> bool:
        if states:
            variables, self.cleared = merged(states)
            self.frame.variables = dict(variables)
        return bool(states)

    def within(self, frame: Frame, action: Callable[[], Value]) -> Value:
        outer, self.frame = self.frame, frame
        try:
            return action()
        finally:
            self.frame = outer

    def leave(self, value: Value, node: Node) -> None:
        if cleared := self.cleared:
            value = settled(value, cleared)
            value = replace(
                value, if_true=value.if_true | cleared, if_false=value.if_false | cleared
            )
        self.frame.returns.append((value, node, self.state()))
