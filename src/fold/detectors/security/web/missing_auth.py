import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Final

from fold.detectors.base import Remark, Rule
from fold.ir.web import Route

_OPEN_BY_NATURE: Final = re.compile(
    r"(?i)^/?$|log[-_]?(?:in|out)|sign[-_]?(?:in|up|out)|regist|forgot|reset|confirm|verif|callback"
    r"|(?<![a-z])(?:o?auth|sso|token|refresh|health\w*|ping|status|ready|live\w*|heartbeat|version"
    r"|public|static|assets|docs|about|home|index|contact|robots|favicon|sitemap|webhooks?|setup"
    r"|well-known|share|privacy|terms|tos)(?![a-z])"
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

    Not reported: routes that are open by nature, such as login, health and webhooks; routes that
    are marked as public; and routers of which no route is guarded. A guard that another file puts
    in front of one route only is not seen.
    """

    name = "missing-auth"
    cwe = 306

    @staticmethod
    def remarks(routes: Iterable[Route]) -> Iterator[Remark]:
        routers: dict[str, list[Route]] = defaultdict(list)
        for route in routes:
            is_open = route.is_public or _is_open_by_nature(route)
            if route.guards or not is_open:
                routers[route.router].append(route)
        for members in routers.values():
            for route in {it.spot: it for it in members if not it.guards}.values():
                guarded = _guarded_siblings(route, members)
                if guarded:
                    guard = Counter(it.guards[0] for it in guarded).most_common(1)[0][0]
                    how = guard if " " in guard else f"`{guard}`"
                    who = "its sibling has" if len(guarded) == 1 else "its siblings have"
                    message = f"`{route.title}` has no authentication, where {who} {how}"
                    steps = tuple((it.spot, f"`{it.title}` is guarded") for it in guarded[:2])
                    yield Remark(route.spot, message, route.title, "heuristic", steps=steps)


def _is_open_by_nature(route: Route) -> bool:
    if route.pattern in ("", "/"):
        return route.method in _READS
    return "admin" not in route.pattern and bool(_OPEN_BY_NATURE.search(route.pattern))


def _start(route: Route) -> str:
    found = _FIXED_START.match(route.pattern)
    return found[1] if found else ""


def _guarded_siblings(route: Route, members: list[Route]) -> list[Route]:
    others = [it for it in members if it.spot != route.spot]
    near = [it for it in others if _start(it) == _start(route)]
    siblings = near or others
    if route.method in _READS and "admin" not in route.pattern:
        siblings = [it for it in siblings if it.method in _READS or it.method == "ANY"]
    elif route.method not in _READS:
        siblings = [it for it in siblings if it.guards or it.method not in _READS]
    guarded = [it for it in siblings if it.guards]
    is_enough = len(guarded) >= max(
        (_LEAST_SHARE if near else _LEAST_DISTANT_SHARE) * len(siblings), 1 if near else 2
    )
    return guarded if is_enough else []
