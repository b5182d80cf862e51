"""Finds the flows that start in one file: from its handlers, and from each of its functions."""

from typing import Final, NamedTuple, final

from fold.frontends.web.context import Context
from fold.frontends.web.flow_log import FlowLog
from fold.frontends.web.handler_inputs import HandlerInputs
from fold.frontends.web.handlers import Handlers
from fold.frontends.web.interpreter import Interpreter, OutOfSteps
from fold.frontends.web.knowledge import Knowledge, Sink
from fold.frontends.web.library import Arguments
from fold.frontends.web.modules import Modules, Project
from fold.frontends.web.scopes import Closure, File, Frame, Method
from fold.frontends.web.sinks import body_of
from fold.frontends.web.values import HTML
from fold.ir.web import TOP_LEVEL, Flow, Store

_MOST_STEPS: Final = 60_000  # for one function
_MOST_STEPS_OF_A_FILE: Final = 3_000_000
_RETURNED_PAGE: Final = Sink(
    names=[], detector="unsafe-html", outcome="the HTML that this route returns"
)


class FileFlows(NamedTuple):
    flows: list[Flow]
    reads: dict[str, str]
    cut_short: list[str]  # functions
    unknown_calls: int  # that input went into
    used: dict[str, tuple[list[str], bytes]]  # of imported files; while it is the same, so is this
    stores: list[Store]


def find_flows(path: str, project: Project, knowledge: Knowledge) -> FileFlows:
    modules = Modules(project, knowledge)
    file = modules.file(path)
    return _Finder(modules, file).find() if file else FileFlows([], modules.reads, [], 0, {}, [])


@final
class _Finder:
    def __init__(self, modules: Modules, file: File) -> None:
        self._file = file
        self._context = Context(modules, file.frame)
        self._log = FlowLog(self._context)
        self._handlers = Handlers(self._context)
        self._interpreter = Interpreter(self._context, self._log, self._handlers)
        self._functions = self._interpreter.functions
        self._inputs = HandlerInputs(self._context, self._interpreter, self._functions, file)
        self._budget = _MOST_STEPS_OF_A_FILE
        self._cut_short: list[str] = []

    def find(self) -> FileFlows:
        self._attempt(None, None)
        done: set[object] = set()
        while self._context.closures or self._handlers.registered:
            handlers, self._handlers.registered = self._handlers.registered, []
            waiting, self._context.closures = self._context.closures, []
            own = [it for it in reversed(waiting) if it.frame.file is self._file]
            for code, route in [*handlers, *((closure, None) for closure in own)]:
                node = (code.closure if isinstance(code, Method) else code).node
                if id(node) not in done:
                    done.add(id(node))
                    self._attempt(code, route)
        flows = self._log.confirmed()
        # Flows have places, which may move while the code stays the same.
        used = {} if flows or self._log.stores else self._context.modules.used()
        used.pop(self._file.path, None)
        reads, stores = self._context.modules.reads, sorted(self._log.stores)
        return FileFlows(flows, reads, self._cut_short, self._context.unknown_calls, used, stores)

    def _attempt(self, code: Closure | Method | None, route: str | None) -> None:
        closure = code.closure if isinstance(code, Method) else code
        context = self._context
        context.frame, context.cleared, context.is_alive = self._file.frame, frozenset(), True
        context.modules.fixed_sources = frozenset()
        self._interpreter.steps_left = allowed = min(_MOST_STEPS, self._budget)
        try:
            if closure is None:
                for statement in self._file.body.parts:
                    self._interpreter.run(statement)
            else:
                context.frame = closure.frame
                context.cleared = closure.cleared if route is None else frozenset()
                closure.frame.variables.update(closure.plain_responses)
                self._follow(closure, route)
        except (OutOfSteps, RecursionError):
            self._cut_short.append(closure.name if closure else TOP_LEVEL)
        self._budget -= allowed - self._interpreter.steps_left

    def _follow(self, closure: Closure, route: str | None) -> None:
        node = closure.node
        parameters = node.parameters
        receiver = self._functions.usual_instance(closure.owner) if closure.owner else None
        if receiver and self._context.is_python:
            is_static = any(it.text == "staticmethod" for it in node.decorators)
            receiver, parameters = (None, parameters) if is_static else (receiver, parameters[1:])
        self._context.frame = Frame(closure.frame.file, closure.name, closure.frame)
        if self._context.is_python:
            given, is_page = self._inputs.python_arguments(node, parameters, route)
        else:
            given = self._inputs.script_arguments(node, parameters, route is not None)
            is_page = False
        frame = self._functions.enter(closure, receiver, Arguments(given, {}))
        self._context.frame = frame
        for value, _, _ in frame.returns:
            self._log.sent_as_html |= (value.items or (value,))[0].pages
        for value, statement, _ in frame.returns if is_page else ():
            taints = [it for body in body_of(value) for it in body.taints if HTML not in it.safe]
            self._log.report(_RETURNED_PAGE, statement, "", taints)
