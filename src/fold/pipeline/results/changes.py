"""The code that a change bears on, for `--changed-since`."""

import os
from collections import defaultdict
from typing import final

from fold.ir.program import Unit, symbols_among
from fold.model.finding import Finding


@final
class Reach:
    def __init__(self, changed: set[str]) -> None:
        self._changed = changed
        self.files = set(changed)  # real paths, with the units that include a changed file
        self._functions: set[tuple[str, str]] = set()

    def extend(self, units: list[Unit]) -> None:
        """By what these units include, and by the functions and variables that they refer to."""
        users: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        pending: list[str] = []
        for unit in units:
            read = map(os.path.realpath, (unit.path, *unit.includes))
            is_changed = not self._changed.isdisjoint(read)
            if is_changed:
                self.files.add(os.path.realpath(unit.path))
                pending += [variable.symbol for variable in unit.globals if variable.defined]
            for function in unit.functions:
                user = function.symbol, os.path.realpath(function.path), function.name
                for symbol in symbols_among(function.body.constants):
                    users[symbol].append(user)
                if is_changed or user[1] in self._changed:
                    pending.append(function.symbol)
                    self._functions.add(user[1:])
        for used in pending:
            for symbol, path, name in users.pop(used, ()):
                self._functions.add((path, name))
                pending.append(symbol)

    def touches(self, finding: Finding) -> bool:
        places = [(os.path.realpath(it.path), it.function) for it in finding.trace]
        others = *finding.places, *finding.evidence.generated
        places += [(os.path.realpath(it.path), it.function) for it in others]
        return any(it[0] in self._changed or it in self._functions for it in places)
