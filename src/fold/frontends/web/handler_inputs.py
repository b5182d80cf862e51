"""The arguments that a framework gives to a function of the file."""

import re
from typing import Final, final

from msgspec.structs import replace

from fold.frontends.web import routes
from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.functions import Functions
from fold.frontends.web.knowledge import DJANGO, FRAMEWORKS
from fold.frontends.web.scopes import File
from fold.frontends.web.validators import HARMLESS_TYPE, Validators, constrained, is_enumeration
from fold.frontends.web.values import (
    CLEAN,
    PATH,
    REQUEST,
    RESPONSE,
    Taint,
    Value,
    made_safe,
    with_field,
)
from fold.ir.outline import Spot
from fold.ir.web import Node, dotted, walk

_REQUEST_TYPE: Final = re.compile(
    r"(?:\w+\.)?(?:Next|NextApi|Http|Fastify|Auth\w*)?Request(?:<.*)?"
)
_TEXT_TYPE: Final = re.compile(r"|(?:(?:Annotated|Optional|Union)\[)*(?:str|bytes)\b.*")
_ROUTE_VARIABLE: Final = re.compile(r"<(?:(\w+)(?:\([^)]*\))?:)?(\w+)>")
_REQUEST_PATHS: Final = frozenset({"request.path", "request.base_url"})
_INJECTED: Final = frozenset({"Query", "Body", "Param", "Headers"})  # NestJS
_NEXT_PAGE: Final = re.compile(r"(?:^|/)app/(?:.*/)?(?:page|layout)\.[jt]sx?$")


@final
class HandlerInputs:
    def __init__(
        self, context: Context, evaluator: Evaluator, functions: Functions, file: File
    ) -> None:
        self._context = context
        self._evaluator = evaluator
        self._functions = functions
        self._file = file

    def _input(self, node: Node, name: str, is_data: bool = False) -> Value:
        spot = Spot(self._context.frame.file.path, node.line, node.column, self._context.frame.name)
        step = spot, f"`{name}` comes from the request"
        return Value(taints=(Taint((name,), frozenset(), (step,)),), is_data=is_data)

    def python_arguments(
        self, function: Node, parameters: list[Node], route: str | None
    ) -> tuple[list[Value], bool]:
        """Also whether a string that it returns is sent as a page."""
        libraries = self._context.frame.file.libraries
        decorators = list(filter(routes.is_route_decorator, function.decorators))
        patterns = [route] if route is not None else list(map(routes.pattern_of, decorators))
        is_django = bool(libraries & DJANGO) or (route is not None and "flask" not in libraries)
        is_fastapi = any(self._is_fastapi(it) for it in decorators)
        variables = {name: kind for it in patterns for kind, name in _ROUTE_VARIABLE.findall(it)}
        if patterns and not any(mark in it for it in patterns for mark in "<{\0"):
            self._context.modules.fixed_sources = _REQUEST_PATHS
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
            is_segment = variables.get(name, "path") != "path" or f"{{{name}}}" in "".join(patterns)
            if is_segment and given[-1].taints:  # no route matches one with a `/` in it
                given[-1] = replace(given[-1], taints=made_safe(given[-1].taints, [PATH]))
        if is_fastapi:
            return given, any("HTMLResponse" in it.text for d in decorators for it in walk(d))
        return given, bool(patterns) and not is_django

    def _sent(self, parameter: Node) -> Value:
        """FastAPI has checked the fields of a model against their types."""
        sent = self._input(
            parameter, parameter.parts[0].text, not _TEXT_TYPE.fullmatch(parameter.text)
        )
        for model in self._functions.typed(parameter).classes:
            sent = Validators(self._functions).validated(sent, model)
        if "UploadFile" in parameter.text:
            return replace(sent, path="request.files.upload")
        return constrained(sent, parameter)

    def _is_fastapi(self, decorator: Node) -> bool:
        router = self._evaluator.value(decorator.parts[0].parts[0]).path
        return router.startswith("fastapi") or (
            "fastapi" in self._context.frame.file.libraries and not router.startswith("flask")
        )

    def _is_sent(self, parameter: Node) -> bool:
        """By the caller of a FastAPI route, as text, and not made by a dependency."""
        written = parameter.text + "".join(map(dotted, parameter.parts[1:]))
        if HARMLESS_TYPE.fullmatch(parameter.text) or re.search("Depends|Security", written):
            return False
        if _TEXT_TYPE.fullmatch(parameter.text) or not parameter.text.isidentifier():
            return True
        instance = self._functions.typed(parameter)
        if not instance.classes:
            return parameter.text in ("dict", "list", "UploadFile")
        return not is_enumeration(instance)

    def _is_server_action(self, function: Node) -> bool:
        """Next.js lets any client call it."""
        is_exported = any(it.text == "export" for it in self._file.bindings.get(function.text, ()))
        bodies = [function.parts[1], *[self._file.body] * is_exported]
        return any(first.text == "use server" for body in bodies for first in body.parts[:1])

    def script_arguments(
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
                is_text = not HARMLESS_TYPE.fullmatch(parameter.text)
                given[position] = self._input(parameter, name) if is_text else CLEAN
        if not parameters:
            return given
        if self._is_server_action(function):
            return [
                CLEAN if HARMLESS_TYPE.fullmatch(it.text) else self._input(it, name or "input")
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
