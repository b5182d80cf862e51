import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fold.detectors.base import Remark, Rule, spot_of
from fold.ir.web import Definition, Facts, Route


class MissingTest(Rule):
    """No real test reaches a changed function or route.

    A test reaches the names that it mentions, the routes whose paths it requests, and all that
    those mention in turn. A weak test reaches nothing. Only `fold review` runs this.

    Not reported: code that is proved to do what it did, code that shares its name with something
    that is tested, and code whose tests may be those in another language.
    """

    name = "missing-test"
    cwe = 1120

    def __init__(self, mentioned: Iterable[str], files: Sequence[Facts]) -> None:
        self._reached = set(mentioned)
        self._requested = [name for name in self._reached if name.startswith("/")]
        leads_to: dict[str, list[str]] = defaultdict(list)
        for facts in files:
            for definition in facts.definitions:
                leads_to[_called_as(definition)] += definition.mentions
            for name, held in facts.holdings.items():
                leads_to[name] += held
            for route in filter(self._is_requested, facts.routes):
                self._reached.update(route.mentions)
        pending = list(self._reached)
        while pending:
            fresh = set(leads_to.pop(pending.pop(), ())) - self._reached
            self._reached |= fresh
            pending += fresh

    def _is_requested(self, route: Route) -> bool:
        """A router may be mounted below any path. A Django view has only its name to go by."""
        if not route.pattern.startswith("/"):
            words = set(re.findall(r"[a-z]{3,}", re.sub("(?=[A-Z])", " ", route.pattern).lower()))
            return any(word in path for path in self._requested for word in words)
        parts = [
            ".+" if re.search(r"[:<{\[*]", part) else re.escape(part)
            for part in route.pattern.rstrip("/").split("/")
        ]
        ending = re.compile("/".join(parts) + "/?$")
        return any(map(ending.search, self._requested))

    def remarks(self, changed: Iterable[Definition], routes: Sequence[Route]) -> Iterator[Remark]:
        """`routes` are the changed ones; each stands for its handler."""
        handlers = {(route.spot.path, route.spot.function) for route in routes}
        for route in {route.spot: route for route in routes}.values():
            if not self._is_requested(route) and route.spot.function not in self._reached:
                yield Remark(route.spot, f"no test requests `{route.title}`", route.title)
        for definition in changed:
            spot = spot_of(definition.outline)
            is_handler = (spot.path, spot.function) in handlers or " /" in spot.function
            if not is_handler and _called_as(definition) not in self._reached:
                yield Remark(spot, f"no test reaches `{spot.function}`", "")


def _called_as(definition: Definition) -> str:
    """What the language calls unasked is reached with its class."""
    *owners, name = re.split(r"\.|::", definition.outline.name)
    is_implicit = name.startswith(("__", "~", "operator")) or name in ("constructor", "drop", "fmt")
    return owners[-1] if owners and is_implicit else name
