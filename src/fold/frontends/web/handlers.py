"""Collects the functions that calls register as the handlers of routes."""

from typing import final

from fold.frontends.web import routes
from fold.frontends.web.context import Context
from fold.frontends.web.library import Arguments
from fold.frontends.web.scopes import Closure, Method


@final
class Handlers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.registered: list[tuple[Closure | Method, str]] = []  # each with its route

    def register(self, name: str, arguments: Arguments) -> bool:
        """Whether the call adds a route. Its handlers are then kept, to be followed later."""
        method, first = name.rpartition(".")[2], arguments.at(0)
        if self._context.is_python:
            is_route = method == "add_url_rule" or name in routes.DJANGO_ROUTES
        else:
            is_route = method in routes.VERBS | {"all", "use"} and (
                first.text.startswith("/") or name.startswith("express")
            )
        codes = [it for value in arguments.every for it in value.code] if is_route else []
        self.registered += [(it, first.text) for it in codes if isinstance(it, Closure | Method)]
        return bool(codes)
