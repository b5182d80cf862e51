"""Finds the flows that start in one file: from its handlers, and from each of its functions."""

import re
from typing import Final, NamedTuple, final

from fold.frontends.web import routes
from fold.frontends.web.calls import NO_ARGUMENTS, RESPONSE, Calls
from fold.frontends.web.expressions import REQUEST, OutOfSteps
from fold.frontends.web.knowledge import DJANGO, FRAMEWORKS, Knowledge, Sink, is_named
from fold.frontends.web.library import Arguments
from fold.frontends.web.modules import Modules, Project
from fold.frontends.web.scopes import Closure, File, Frame, Method
from fold.frontends.web.sinks import body_of
from fold.frontends.web.values import CLEAN, HTML, Taint, Value, with_field
from fold.ir.outline import Spot
from fold.ir.web import TOP_LEVEL, Flow, Node, dotted, walk

_MOST_STEPS: Final = 60_000  # for one function
_MOST_STEPS_OF_A_FILE: Final = 3_000_000
_RETURNED_PAGE: Final = Sink(names=[], detector="unsafe-html")
_REQUEST_TYPE: Final = re.compile(
    r"(?:\w+\.)?(?:Next|NextApi|Http|Fastify|Auth\w*)?Request(?:<.*)?"
)
_HARMLESS_TYPE: Final = re.compile(
    r"(?:(?:Annotated|Optional|[Ll]ist)\[)*(?:\w+\.)?"
    r"(?:int|float|bool|number|boolean|UUID\d?|date|datetime|Decimal|Literal|Response)\b.*"
)
_TEXT_TYPE: Final = re.compile(r"|(?:(?:Annotated|Optional|Union)\[)*(?:str|bytes)\b.*")
_ROUTE_VARIABLE: Final = re.compile(r"<(?:(\w+)(?:\([^)]*\))?:)?(\w+)>")
_REQUEST_PATHS: Final = frozenset({"request.path", "request.base_url"})
_INJECTED: Final = frozenset({"Query", "Body", "Param", "Headers"})  # NestJS
_NEXT_PAGE: Final = re.compile(r"(?:^|/)app/(?:.*/)?(?:page|layout)\.[jt]sx?$")


class FileFlows(NamedTuple):
    flows: list[Flow]
    reads: dict[str, str]
    cut_short: list[str]  # functions
    unknown_calls: int  # that input went into
    used: dict[str, tuple[list[str], bytes]]  # of imported files; while it is the same, so is this


def find_flows(path: str, project: Project, knowledge: Knowledge) -> FileFlows:
    modules = Modules(project, knowledge)
    file = modules.file(path)
    return _Finder(modules, file).find() if file else FileFlows([], modules.reads, [], 0, {})


@final
class _Finder(Calls):
    def __init__(self, modules: Modules, file: File) -> None:
        self.modules = modules
        self.frame = file.frame
        self.flows, self.pending_rules, self.plain_calls = set(), [], set()
        self.closures, self.stack, self.retyped = [], [], set()
        self._sent_as_html: set[Flow] = set()
        self._file = file
        self._budget = _MOST_STEPS_OF_A_FILE
        self._cut_short: list[str] = []
        self._registered: list[tuple[Closure | Method, str]] = []  # each with its route

    def find(self) -> FileFlows:
        self._attempt(None, None)
        done: set[object] = set()
        while self.closures or self._registered:
            handlers, self._registered = self._registered, []
            waiting, self.closures = self.closures, []
            own = [it for it in reversed(waiting) if it.frame.file is self._file]
            for code, route in [*handlers, *((closure, None) for closure in own)]:
                node = (code.closure if isinstance(code, Method) else code).node
                if id(node) not in done:
                    done.add(id(node))
                    self._attempt(code, route)
        self.flows -= self.retyped - self._sent_as_html
        for rule, flow in self.pending_rules:
            here = flow.spot.path, flow.spot.function
            calls = [call[2] for call in self.plain_calls if call[:2] == here]
            if not any(is_named(name, rule.unless_calls) for name in calls):
                self.flows.add(flow)
        # Flows have places, which may move while the code stays the same.
        used = {} if self.flows else self.modules.used()
        used.pop(self._file.path, None)
        return FileFlows(
            sorted(self.flows), self.modules.reads, self._cut_short, self.unknown_calls, used
        )

    def _attempt(self, code: Closure | Method | None, route: str | None) -> None:
        closure = code.closure if isinstance(code, Method) else code
        self.frame, self.cleared, self.is_alive = self._file.frame, frozenset(), True
        self.modules.fixed_sources = frozenset()
        self.steps_left = allowed = min(_MOST_STEPS, self._budget)
        try:
            if closure is None:
                for statement in self._file.body.parts:
                    self.run(statement)
            else:
                self.frame = closure.frame
                self._follow(closure, route)
        except (OutOfSteps, RecursionError):
            self._cut_short.append(closure.name if closure else TOP_LEVEL)
        self._budget -= allowed - self.steps_left

    def handlers_registered(self, name: str, arguments: Arguments) -> bool:
        method, first = name.rpartition(".")[2], arguments.at(0)
        if self.is_python:
            is_route = method == "add_url_rule" or name in routes.DJANGO_ROUTES
        else:
            is_route = method in routes.VERBS | {"all", "use"} and (
                first.text.startswith("/") or name.startswith("express")
            )
        codes = [it for value in arguments.every for it in value.code] if is_route else []
        self._registered += [(it, first.text) for it in codes if isinstance(it, Closure | Method)]
        return bool(codes)

    def _follow(self, closure: Closure, route: str | None) -> None:
        node = closure.node
        parameters = node.parameters
        receiver = self.usual_instance(closure.owner) if closure.owner else None
        if receiver and self.is_python:
            is_static = any(it.text == "staticmethod" for it in node.decorators)
            receiver, parameters = (None, parameters) if is_static else (receiver, parameters[1:])
        self.frame = Frame(closure.frame.file, closure.name, closure.frame)
        if self.is_python:
            given, is_page = self._python_arguments(node, parameters, route)
        else:
            given, is_page = self._script_arguments(node, parameters, route is not None), False
        frame = self.enter(closure, receiver, Arguments(given, {}) if given else NO_ARGUMENTS)
        self.frame = frame
        for value, _, _ in frame.returns:
            self._sent_as_html |= (value.items or (value,))[0].pages
        for value, statement, _ in frame.returns if is_page else ():
            taints = [it for body in body_of(value) for it in body.taints if HTML not in it.safe]
            self.report(_RETURNED_PAGE, statement, "", taints)

    def _input(self, node: Node, name: str, is_data: bool = False) -> Value:
        spot = Spot(self.frame.file.path, node.line, node.column, self.frame.name)
        step = spot, f"`{name}` comes from the request"
        return Value(taints=(Taint((name,), frozenset(), (step,)),), is_data=is_data)

    def _python_arguments(
        self, function: Node, parameters: list[Node], route: str | None
    ) -> tuple[list[Value], bool]:
        """Also whether a string that it returns is sent as a page."""
        libraries = self.frame.file.libraries
        decorators = list(filter(routes.is_route_decorator, function.decorators))
        patterns = [route] if route is not None else list(map(routes.pattern_of, decorators))
        is_django = bool(libraries & DJANGO) or (route is not None and "flask" not in libraries)
        is_fastapi = any(self._is_fastapi(it) for it in decorators)
        variables = {name: kind for it in patterns for kind, name in _ROUTE_VARIABLE.findall(it)}
        if patterns and not any(mark in it for it in patterns for mark in "<{\0"):
            self.modules.fixed_sources = _REQUEST_PATHS
        given = []
        for parameter in parameters:
            name, annotation = parameter.parts[0].text, parameter.text
            if (_REQUEST_TYPE.fullmatch(annotation) and libraries & FRAMEWORKS) or (
                name == REQUEST and is_django
            ):
                given.append(Value(path=REQUEST))
            elif is_fastapi and self._is_sent(parameter):
                given.append(self._sent(parameter))
            elif variables.get(name, "int") in ("", "str", "string", "path"):
                given.append(self._input(parameter, name))
            else:
                given.append(CLEAN)
        if is_fastapi:
            return given, any("HTMLResponse" in it.text for d in decorators for it in walk(d))
        return given, bool(patterns) and not is_django

    def _sent(self, parameter: Node) -> Value:
        """FastAPI has checked the fields of a model against their types."""
        sent = self._input(
            parameter, parameter.parts[0].text, not _TEXT_TYPE.fullmatch(parameter.text)
        )
        for model in self.typed(parameter).classes:
            for field in model.node.parts[1].parts:
                if field.kind == "declare" and _HARMLESS_TYPE.fullmatch(field.text):
                    sent = with_field(sent, field.parts[0].text, CLEAN)
        return sent

    def _is_fastapi(self, decorator: Node) -> bool:
        router = self.value(decorator.parts[0].parts[0]).path
        return router.startswith("fastapi") or (
            "fastapi" in self.frame.file.libraries and not router.startswith("flask")
        )

    def _is_sent(self, parameter: Node) -> bool:
        """By the caller of a FastAPI route, as text, and not made by a dependency."""
        written = parameter.text + "".join(map(dotted, parameter.parts[1:]))
        if _HARMLESS_TYPE.fullmatch(parameter.text) or re.search("Depends|Security", written):
            return False
        if _TEXT_TYPE.fullmatch(parameter.text) or not parameter.text.isidentifier():
            return True
        classes = self.typed(parameter).classes
        if not classes:
            return parameter.text in ("dict", "list", "UploadFile")
        return not any("enum." in base.path for base in classes[0].bases)

    def _is_server_action(self, function: Node) -> bool:
        """Next.js lets any client call it."""
        is_exported = any(it.text == "export" for it in self._file.bindings.get(function.text, ()))
        bodies = [function.parts[1], *[self._file.body] * is_exported]
        return any(first.text == "use server" for body in bodies for first in body.parts[:1])

    def _script_arguments(
        self, function: Node, parameters: list[Node], is_route: bool
    ) -> list[Value]:
        names = [parameter.parts[0].text.lstrip("_") for parameter in parameters]
        given = [CLEAN] * len(parameters)
        request, response = Value(path=REQUEST), Value(path=RESPONSE)
        for position, (name, parameter) in enumerate(zip(names, parameters, strict=True)):
            has_response = names[position + 1 :][:1] in (["res"], ["response"], ["reply"], ["resp"])
            if (
                _REQUEST_TYPE.fullmatch(parameter.text)
                or name == "req"
                or (name == REQUEST and has_response)
            ):
                given[position] = request
                given[position + 1 : position + 1 + has_response] = [response] * has_response
            elif any(dotted(it).removesuffix("()") in _INJECTED for it in parameter.parts[2:]):
                is_text = not _HARMLESS_TYPE.fullmatch(parameter.text)
                given[position] = self._input(parameter, name) if is_text else CLEAN
        if not parameters:
            return given
        if self._is_server_action(function):
            return [
                CLEAN if _HARMLESS_TYPE.fullmatch(it.text) else self._input(it, name or "input")
                for name, it in zip(names, parameters, strict=True)
            ]
        context = CLEAN
        for key in ("params", "searchParams", "query"):
            context = with_field(context, key, self._input(parameters[-1], key, is_data=True))
        if function.text in routes.METHODS:
            return [request, context][: len(parameters)]
        if function.text == "getServerSideProps":
            return [with_field(with_field(context, "req", request), "res", response)]
        exports = self._file.bindings.get("exports.default", ())
        is_default = any(
            it.parts[1] is function or it.parts[1].text == function.text for it in exports
        )
        if is_default and function.text and _NEXT_PAGE.search(self._file.path):
            return [context]
        if is_route and len(parameters) < 4 and all(it is CLEAN for it in given):
            return [request, response, CLEAN][: len(parameters)]
        return given
