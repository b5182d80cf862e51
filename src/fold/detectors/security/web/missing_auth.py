import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Final

from fold.detectors.base import Remark, Rule
from fold.ir.web import Route
from fold.model.text import words_of

_OPEN_BY_NATURE: Final = re.compile(
    r"(?i)^/?$|log[-_]?(?:in|out)|sign[-_]?(?:in|up|out)|regist|forgot|reset|confirm|verif|callback"
    r"|(?<![a-z])(?:o?auth|sso|token|refresh|health\w*|ping|status|ready|live\w*|heartbeat|version"
    r"|public|static|assets|docs|about|home|index|contact|robots|favicon|sitemap|webhooks?|setup"
    r"|well-known|share|privacy|terms|tos|(?:readi|live)ness|readyz|unsubscribe|badges?|help|faq"
    r"|pricing|openapi|swagger|csrf)(?![a-z])|password.?recover|recover.?password"
)
# In the words of a path or of a handler's name. One cannot be asked to log in before these.
_DOOR: Final = re.compile(
    r"(?:^| )(?:log ?(?:in|out)|sign ?(?:in|up|out)|(?:forgot|recover) password|health ?check"
    r"|healthz?|liveness|readiness)(?: (?:view|handler|controller|page|user))?$"
)
_FIXED_START: Final = re.compile(r"(?:/api)?(?:/v\d+)?/?([^/]*)")
_READS: Final = frozenset({"GET", "HEAD", "OPTIONS"})
_LEAST_SHARE: Final = 2 / 3
_LEAST_DISTANT_SHARE: Final = 3 / 4


class MissingAuth(Rule):
    """A route lacks the authentication that its siblings have.

    Siblings share a router, a blueprint, a Django views module or a Next.js application; those
    under the same first part of the path count before the others. At least two in three of them
    must be guarded: by middleware, a decorator, a dependency or a call whose name says so, or by
    code that answers 401 or 403. A route that only reads is not measured by siblings that write.
    Guards are inherited from the classes of routers and controllers, and from outer routers.

    Not reported: routes whose path or handler says that they are open by nature, such as login,
    health and webhooks; routes that are marked as public; handlers that check a password or a
    signature, or only render a template without data; and routers of which no route is guarded.
    Login and logout are no guarded siblings, and pages that are open on purpose count against
    distant ones. A guard that another file puts in front of one route only is not seen.

    A route that is public on purpose looks like one that was forgotten, so a scan runs this only
    when `--detectors` names it. `fold review` always does, for the routes of the changed files.
    """

    name = "missing-auth"
    cwe = 306
    is_opt_in = True

    @staticmethod
    def remarks(routes: Iterable[Route]) -> Iterator[Remark]:
        routers: dict[str, list[Route]] = defaultdict(list)
        for route in routes:
            if not _is_door(route) and (route.guards or route.is_public or not _is_open(route)):
                routers[route.router].append(route)
        for members in routers.values():
            for route in {
                it.spot: it for it in members if not (it.guards or it.is_public)
            }.values():
                guarded = _guarded_siblings(route, members)
                if guarded:
                    guard = Counter(it.guards[0] for it in guarded).most_common(1)[0][0]
                    how = guard if " " in guard else f"`{guard}`"
                    who = "its sibling has" if len(guarded) == 1 else "its siblings have"
                    message = f"`{route.title}` has no authentication, where {who} {how}"
                    steps = tuple((it.spot, f"`{it.title}` is guarded") for it in guarded[:2])
                    yield Remark(route.spot, message, route.title, "heuristic", steps=steps)


def _is_admin(route: Route) -> bool:
    return "admin" in route.pattern.lower()


def _is_door(route: Route) -> bool:
    names = route.pattern, route.handler
    return not _is_admin(route) and any(_DOOR.search(words_of(it)) for it in names)


def _is_open(route: Route) -> bool:
    if route.pattern in ("", "/"):
        return route.method in _READS
    if _is_admin(route):
        return False
    spellings = route.pattern, words_of(route.pattern) if route.pattern.isidentifier() else "-"
    return route.is_fixed_page or any(map(_OPEN_BY_NATURE.search, spellings))


def _start(route: Route) -> str:
    found = _FIXED_START.match(route.pattern)
    return found[1] if found else ""


def _guarded_siblings(route: Route, members: list[Route]) -> list[Route]:
    others = [it for it in members if it.spot != route.spot]
    closed = [it for it in others if it.guards or not it.is_public]
    near = [it for it in closed if _start(it) == _start(route)]
    siblings = near or closed
    if route.method in _READS and not _is_admin(route):
        siblings = [it for it in near or others if it.method in _READS or it.method == "ANY"]
    elif route.method not in _READS:
        siblings = [it for it in siblings if it.guards or it.method not in _READS]
    guarded = [it for it in siblings if it.guards]
    is_enough = len(guarded) >= max(
        (_LEAST_SHARE if near else _LEAST_DISTANT_SHARE) * len(siblings), 1 if near else 2
    )
    return guarded if is_enough else []
