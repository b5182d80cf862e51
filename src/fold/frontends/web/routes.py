"""The routes that a file declares, and what authenticates the callers of each."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Final, final

from fold.frontends.web.imports import short_name
from fold.frontends.web.knowledge import DJANGO
from fold.frontends.web.testing import mentions_of
from fold.frontends.web.values import HOLE
from fold.ir.outline import Spot
from fold.ir.web import Module, Node, Route, Scope, dotted, walk
from fold.model.text import words_of

VERBS: Final = frozenset({"get", "post", "put", "patch", "delete", "head", "options"})
METHODS: Final = frozenset(verb.upper() for verb in VERBS)
DJANGO_ROUTES: Final = frozenset({"django.urls.path", "django.urls.re_path"})

_GUARD: Final = re.compile(
    r"(?:^| )(?:auth|auth[nz]|authed|authenticat\w+|authori[sz]\w+|passport|protect|protected|jwt"
    r"|acl|rbac|guards?|secured|permissions?|visibility|deny all"
    r"|(?:login|admin|staff member|superuser|token|roles?|api key|session)s? (?:required|only)"
    r"|(?:requires?|ensure|check|verify|assert|has|is|only|with|need|needs|validate) "
    r"(?:\w+ )?(?:login|logged|signed|admin|roles?|scopes?|token|session|api key|staff|owner"
    r"|access)"
    r"|requires? (?:\w+ )?user|current (?:active )?(?:user|superuser|admin)|user passes test"
    r"|server session|get session|oauth2 scheme)(?: |$)"
)
_WAIVER: Final = r"allow (?:any|anonymous)|(?:login|auth) not required|(?:skip|no) auth"
_OPEN: Final = re.compile(rf"(?:^| )(?:public|anonymous|{_WAIVER})(?: |$)")
# The caller proves itself with what it sends: a password, or the signature of a hook or a link.
_PROOF: Final = re.compile(
    r"(?:check|verify|compare|valid) password|bcrypt (?:compare|checkpw)|login user$|unsign"
    r"|(?:check|verify|valid\w*) (?:\w+ )?signature|compare digest|timing safe equal"
    r"|webhooks? (?:construct event|verify)"
)
_RENDERS: Final = frozenset({"render", "render_template", "TemplateResponse"})
_NO_DATA: Final = frozenset({"request", "req", "res", "settings", "templates"})
_REFUSALS: Final = frozenset({"401", "403"})
_CLIENTS: Final = re.compile(r"(?i)axios|client|http|agent|\(\)")
_NEXT_ROUTE: Final = re.compile(
    r"(?:^|/)(?:app(/.*)?/route|pages(/api(?:/.*?)?)(?:/index)?)\.[jt]s$"
)
_MOUNTS: Final = frozenset({"include_router", "register_blueprint", "use"})
_VIEW_BASE: Final = re.compile(r"(?:View|ViewSet|Resource)$")


def is_guard(name: str) -> bool:
    return bool(_GUARD.search(words_of(name)))


def is_route_decorator(node: Node) -> bool:
    callee = node.parts[0] if node.kind == "call" else node
    if callee is node or callee.kind != "member":
        return False
    pattern = pattern_of(node)
    return callee.text in ("route", "api_route") or (callee.text in VERBS and pattern[:1] in "/")


def pattern_of(call: Node) -> str:
    first = call.parts[1] if len(call.parts) > 1 else call
    first = first.parts[0] if first.kind == "keyword" else first
    return first.text if first.kind == "text" else HOLE


def routes_of(path: str, module: Module) -> tuple[list[Route], list[Scope]]:
    reader = _Reader(path, module)
    return sorted(reader.routes(), key=lambda route: route.spot), list(reader.scopes())


@final
class _Reader:
    def __init__(self, path: str, module: Module) -> None:
        self._path = path
        self._module = module
        self._nodes = list(walk(module.body))
        declared = [it for it in self._nodes if it.kind == "declare"]
        outermost_last = sorted(declared, key=lambda it: it.text == "export" or it.column == 1)
        self._values = {it.parts[0].text: it.parts[1] for it in outermost_last}
        self._classes = [it for it in self._nodes if it.kind == "class"]
        self._owners = {
            id(part): made.text
            for made in reversed(self._classes)
            for member in made.parts[1].parts
            for part in member.parts
        }
        self._refusing: dict[str, bool] = {}
        self._shared: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)  # by router

    def routes(self) -> Iterator[Route]:
        if self._module.language == "python":
            return self._python_routes()
        found = _NEXT_ROUTE.search(self._path)
        return self._next_routes(found) if found else self._express_routes()

    def scopes(self) -> Iterator[Scope]:
        """Asked after the routes."""
        for made in self._classes:
            members = [it.parts[1] for it in made.parts[1].parts if it.kind == "declare"]
            makers = [
                it.parts[1] for it in members if it.text in ("__init__", "dispatch") and it.parts
            ]
            data = [it for it in members if it.kind in ("call", "list")]
            guards = self._guards([made.parts[0], *made.decorators, *data, *makers])
            yield Scope(made.text, guards, [it.text for it in made.parts[0].parts])
        for name, value in self._values.items():
            if value.kind == "call" and value.parts[0].text.endswith(("Router", "Blueprint")):
                shared = [it for start, found in self._shared[name] if not start for it in found]
                yield Scope(f"{self._path}:{name}", shared, [value.parts[0].text])
        used: dict[str, dict[str, list[str]]] = defaultdict(dict)  # guards, by router and pattern
        for call in (it for it in self._nodes if it.kind == "call" and len(it.parts) > 1):
            callee, given = call.parts[0], call.parts[1:]
            if callee.kind == "member" and callee.text in _MOUNTS:
                child, parent = given.pop(-(callee.text == "use")), dotted(callee.parts[0])
                start = pattern_of(call)
                earlier = [
                    guard
                    for pattern, guards in used[parent].items()
                    if pattern == HOLE or start.startswith(pattern)
                    for guard in guards
                ]
                if callee.text == "use" and (guards := self._guards(call.parts[1:])):
                    used[parent].setdefault(start, []).extend(guards)
                above = [] if callee.text == "use" else [f"{self._path}:{parent}"]
                yield Scope(self._mounted(child), [*self._guards(given), *earlier], above)

    def _mounted(self, router: Node) -> str:
        """The name of the scope of a router, which may be imported."""
        is_python = self._module.language == "python"
        while router.kind == "call":
            router = router.parts[0]
        value = self._values.get(router.text, router) if router.kind == "name" else router
        if value.kind == "call":
            return f"{self._path}:{router.text}"
        module = value.parts[0] if value.kind == "member" else value
        module = self._values.get(module.text, module) if module.kind == "name" else module
        return f"{short_name(module.text, is_python)}/{value.text if is_python else ''}"

    def _guards(self, wrappers: Iterable[Node], handler: Node | None = None) -> list[str]:
        """By their names, or by what they do: turn callers away with 401 or 403."""
        found = []
        for node in (inner for wrapper in wrappers for inner in _outside_functions(wrapper)):
            if node.kind in ("name", "member") and (
                is_guard(node.text) or self._refuses(node.text)
            ):
                found.append(node.text)
        for node in walk(handler.parts[1]) if handler and handler.kind == "function" else ():
            name = node.parts[0].text if node.kind == "call" else ""
            is_question = name.startswith(("is", "has"))  # which may only choose what is shown
            if name and ((is_guard(name) and not is_question) or self._refuses(name)):
                found.append(name)
            elif _is_refusal(node):
                found.append("a check of its own")
        return list(dict.fromkeys(found))

    def _refuses(self, name: str) -> bool:
        if name not in self._refusing:
            helper = self._values.get(name)
            nodes = walk(helper) if helper and helper.kind == "function" else ()
            self._refusing[name] = any(map(_is_refusal, nodes))
        return self._refusing[name]

    def _route(
        self,
        at: Node,
        name: str,
        key: tuple[str, str, str],
        wrappers: list[Node],
        handler: Node | None,
    ) -> Route:
        guards = self._guards(wrappers, handler)
        method, pattern, router = key
        inherited = [
            guard
            for start, shared in self._shared[router]
            if pattern.startswith(start)
            for guard in shared
        ]
        spot = Spot(self._path, at.line, at.column, name or f"{method} {pattern}")
        mentions = {
            it for node in (at, handler) if node for it in mentions_of(node) if it[:1] != "/"
        }
        route = Route(
            spot, method, pattern, f"{self._path}:{router}", [*inherited, *guards], sorted(mentions)
        )
        route.is_public = _says_open(wrappers) or bool(handler and _is_meant_open(handler))
        route.is_fixed_page = bool(handler and _is_fixed_page(handler))
        route.controller = at.text if at.kind == "class" else self._owners.get(id(handler), "")
        route.handler = name or next((it.text for it in wrappers[-1:]), "")
        return route

    def _express_routes(self) -> Iterator[Route]:
        for node in self._nodes:
            callee = node.parts[0] if node.kind == "call" else node
            if callee is node or callee.kind != "member" or len(node.parts) < 2:
                continue
            holder, given, pattern = callee.parts[0], node.parts[1:], pattern_of(node)
            while holder.kind == "call" and holder.parts[0].kind == "member" and pattern == HOLE:
                if holder.parts[0].text == "route":
                    given, pattern = [holder, *given], pattern_of(holder)
                holder = holder.parts[0].parts[0]
            router, has_pattern = dotted(holder), pattern.startswith("/")
            if callee.text == "use":
                start = pattern.rstrip("*") if has_pattern else ""
                self._shared[router].append((start, self._guards(given)))
            elif callee.text in VERBS | {"all"} and has_pattern and self._is_served(router, given):
                last = given[-1]
                handler = next((it for it in walk(last) if it.kind == "function"), None)
                handler = handler or self._values.get(last.text)
                method = callee.text.upper().replace("ALL", "ANY")
                yield self._route(node, "", (method, pattern, router), given[1:], handler)

    def _is_served(self, router: str, given: list[Node]) -> bool:
        """A client's `api.get("/users", options)` looks much the same."""
        if len(given) < 2 or _CLIENTS.search(router) or given[-1].kind in ("table", "text"):
            return False
        made = dotted(self._values[router]) if router in self._values else ""
        is_router = re.search(r"(?i)(?:app|router|routes|server|express|fastify)(?:\(\))?$", router)
        return (
            bool(is_router or re.search(r"(?i)express|router", made))
            or given[-1].kind == "function"
        )

    def _next_routes(self, match: re.Match[str]) -> Iterator[Route]:
        pattern = re.sub(r"/\([^/]*\)", "", match[1] or match[2] or "/")
        for node in self._nodes:
            if node.kind != "declare" or node.text != "export":
                continue
            name, value = node.parts[0].text.removeprefix("exports."), node.parts[1]
            if name in METHODS or (name == "default" and match[2]):
                inner = [
                    self._values.get(it.text, it) if it.kind == "name" else it for it in walk(value)
                ]
                handler = next((it for it in inner if it.kind == "function"), None)
                key = name.replace("default", "ANY"), pattern, ""
                route = self._route(node, name, key, [value], handler)
                route.router = self._path[: match.start()] + "/"
                yield route

    def _python_routes(self) -> Iterator[Route]:
        for router, value in self._values.items():
            if value.kind == "call" and dotted(value).endswith(("APIRouter()", "FastAPI()")):
                self._shared[router].append(("", self._guards(value.parts[1:])))
        functions = [it for it in self._nodes if it.kind == "function"]
        for function in functions:
            for hook in function.decorators:
                if hook.kind == "member" and hook.text == "before_request":
                    guards = self._guards(function.decorators, function)
                    guards += filter(is_guard, [function.text])
                    self._shared[dotted(hook.parts[0])].append(("", guards))
        for function in functions:
            yield from self._decorated(function)
        is_django = any(it.startswith(tuple(DJANGO)) for it in self._module.imports)
        if is_django and "views" in posixpath.splitext(self._path)[0].split("/")[-2:]:
            yield from self._django_views()

    def _decorated(self, function: Node) -> Iterator[Route]:
        decorators = function.decorators
        for position, decorator in enumerate(decorators):
            if not is_route_decorator(decorator):
                continue
            # A decorator above the route wraps a function that is already registered.
            wrappers = [*decorator.parts[2:], *decorators[position + 1 :]]
            for parameter in function.parameters:
                wrappers += [*parameter.parts[1:], Node("name", parameter.text, [], 0, 0)]
            wrappers = [it for it in wrappers if not is_route_decorator(it)]
            callee = decorator.parts[0]
            listed = {it.text.upper() for it in walk(decorator) if it.kind == "text"} & METHODS
            for method in sorted(listed) or [
                callee.text.upper() if callee.text in VERBS else "GET"
            ]:
                key = method, pattern_of(decorator).replace(HOLE, "?"), dotted(callee.parts[0])
                yield self._route(decorator, function.text, key, wrappers, function)

    def _django_views(self) -> Iterator[Route]:
        called = {it.parts[0].text for it in self._nodes if it.kind == "call"}
        for statement in self._module.body.parts:
            view = statement.parts[1] if statement.kind == "declare" else statement
            if view.kind == "function" and not view.text.startswith("_"):
                parameters, wrappers = view.parameters, view.decorators
                if (
                    view.text in called
                    or not parameters
                    or parameters[0].parts[0].text != "request"
                ):
                    continue
            elif view.kind == "class" and any(
                _VIEW_BASE.search(it.text) for it in view.parts[0].parts
            ):
                wrappers = view.parts
            else:
                continue
            yield self._route(view, view.text, ("ANY", view.text, ""), wrappers, view)


def _outside_functions(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts if node.kind != "function" else node.decorators:
        yield from _outside_functions(part)


def _says_open(wrappers: list[Node]) -> bool:
    names = (it for node in wrappers for it in _outside_functions(node) if it.kind != "text")
    return any(_OPEN.search(words_of(it.text)) for it in names)


def _is_meant_open(handler: Node) -> bool:
    return any(
        _asks_who_calls(it)
        or _waives(it)
        or (it.kind == "call" and _PROOF.search(words_of(dotted(it))))
        for it in walk(handler)
    )


def _waives(node: Node) -> bool:
    """As `skipAuth: true` does."""
    if node.kind not in ("pair", "keyword") or node.parts[-1].text != "true":
        return False
    return bool(re.fullmatch(_WAIVER, words_of(node.text or node.parts[0].text)))


def _is_fixed_page(handler: Node) -> bool:
    """It renders a template, and has nothing but constants and settings to put into it."""
    nodes = list(walk(handler.parts[1])) if handler.kind == "function" else []
    called = {it.parts[0].text for it in nodes if it.kind == "call"}
    own = {it.parts[0].text for it in nodes if it.kind in ("declare", "assign")}
    names = {it.text for it in nodes if it.kind == "name"}
    return bool(called) and called <= _RENDERS and names <= _RENDERS | _NO_DATA | own


def _asks_who_calls(node: Node) -> bool:
    """Then its author has thought of it, and something out of sight may turn strangers away."""
    if node.kind == "call":
        return is_guard(node.parts[0].text)
    if node.kind == "member" and node.text in ("user", "auth"):
        return node.parts[0].text in ("req", "request", "g", "ctx", "locals")
    return node.kind == "name" and node.text in ("auth", "current_user", "currentUser")


def _is_refusal(node: Node) -> bool:
    if node.kind == "number":
        return node.text in _REFUSALS
    return node.kind in ("name", "member") and bool(
        re.search(r"(?i)unauthori[sz]ed|forbidden|PermissionDenied", node.text)
    )
