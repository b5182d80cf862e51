"""Hands each node to the part that follows its kind, within a budget of steps."""

from collections.abc import Callable
from typing import Any, final

from fold.frontends.web.assignments import Assignments
from fold.frontends.web.calls import Calls
from fold.frontends.web.context import Context
from fold.frontends.web.expressions import Expressions
from fold.frontends.web.flow_log import FlowLog
from fold.frontends.web.functions import Functions
from fold.frontends.web.handlers import Handlers
from fold.frontends.web.names import Names
from fold.frontends.web.statements import Statements
from fold.frontends.web.values import Value
from fold.ir.web import Node


class OutOfSteps(Exception):
    """One function, with all that it calls, costs more than it may."""


@final
class Interpreter:
    def __init__(self, context: Context, log: FlowLog, handlers: Handlers) -> None:
        self.steps_left = 0
        self._context = context
        names = Names(context, self)
        assignments = Assignments(context, self, names, log)
        self.functions = Functions(context, self, names, assignments)
        expressions = Expressions(context, self, names, assignments)
        calls = Calls(context, self, names, log, assignments, self.functions, handlers)
        self._statements = _by_kind("run_", Statements(context, self, assignments))
        self._expressions = _by_kind("on_", expressions) | _by_kind("on_", calls)
        self._other = expressions.on_other

    def value(self, node: Node) -> Value:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise OutOfSteps
        method: Callable[[Node], Value] = self._expressions.get(node.kind, self._other)
        return method(node)

    def run(self, node: Node) -> bool:
        """Whether control goes on past the statement."""
        method: Callable[[Node], bool] | None = self._statements.get(node.kind)
        if method is None:
            self.value(node)
        goes_on = (method is None or method(node)) and self._context.is_alive
        self._context.is_alive = True
        return goes_on


def _by_kind(prefix: str, part: object) -> dict[str, Callable[[Node], Any]]:
    names = [name for name in dir(part) if name.startswith(prefix)]
    return {name.removeprefix(prefix): getattr(part, name) for name in names}
