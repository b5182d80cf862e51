"""The guards that routes inherit from other files: of routers, controllers, and where they hang."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from fold.frontends.web.imports import short_name
from fold.ir.web import Facts, Route


def guarded_routes(facts: Iterable[Facts]) -> list[Route]:
    """Classes are matched by name, and routers by the name of their module."""
    routes: list[Route] = []
    guards: dict[str, list[str]] = defaultdict(list)
    parents: dict[str, list[str]] = defaultdict(list)
    for known in facts:
        routes += known.routes
        for scope in known.scopes:
            guards[scope.name] += scope.guards
            parents[scope.name] += scope.parents

    def inherited(route: Route) -> list[str]:
        names = [route.router, route.controller]
        for name in names:
            path, _, variable = name.rpartition(":")
            module = short_name(path, False)
            mounted = [f"{module}/{variable}", f"{module}/"] if path else []
            names += [it for it in [*parents.get(name, ()), *mounted] if it not in names]
        return [it for name in names if name for it in guards.get(name, ())]

    return [replace(it, guards=it.guards or inherited(it)) for it in routes]
