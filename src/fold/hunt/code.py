"""The text of a fuzz target as it grows: nested blocks, their clean-ups, and fresh names."""

import copy
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Final, NamedTuple, final

from fold.confirm.model import Unsupported
from fold.model.text import words

OUTPUT_FILE: Final = "fuzz-output"

_TAKEN: Final = words(
    "data size input ready count arguments new delete this class template operator default",
    "free close fclose fopen auto bool char int long short signed unsigned void namespace",
    "const static struct union enum return try catch throw typename using export register",
)
_PLAIN: Final = frozenset(range(32, 127)) - set(b'"\\?*')


class Line(NamedTuple):
    depth: int
    text: str
    cause: str = ""  # the call to do without, if this line turns out to misuse the library


def declared(spelling: str, name: str) -> str:
    """A variable of a type, without a `const` that would keep it from being set."""
    spelling = re.sub(r"(?<=\*) ?(?:const|_*restrict_*)$", "", spelling)
    if "*" not in spelling:
        spelling = spelling.removeprefix("const ")
    if "(" in spelling or "[" in spelling:
        spelling = f"__typeof__({spelling})"
    return f"{spelling}{'' if spelling.endswith(('*', '&')) else ' '}{name}"


def c_string(text: str) -> str:
    """It can also stand in a comment."""
    spelt = (chr(it) if it in _PLAIN else f"\\{it:03o}" for it in os.fsencode(text))
    return f'"{"".join(spelt)}"'


@final
class Code:
    def __init__(self, is_cxx: bool, reserved: set[str]) -> None:
        self.is_cxx = is_cxx
        self.headers: list[str] = []
        self.definitions: list[str] = []
        self.lines: list[Line] = []
        self.answer = ""  # what callbacks return, once one needs it
        self.is_served = False  # whether callbacks can read the data
        self.choices = 0  # bytes of the input that choose options
        self.numbers: list[int] = []  # the first of the two choices for each free number
        self.calls: list[str] = []
        self.alive: dict[str, str] = {}  # per type, a pointer to an object that is in scope
        self._reserved = reserved
        self._names = set(_TAKEN)
        self._depth = 0
        self._pending: list[Line] = []  # the lines that end what is open, the innermost last

    def fresh(self, wish: str) -> str:
        stem = re.sub(r"\W", "", wish).strip("_") or "value"
        stem = f"the_{stem}" if stem in _TAKEN or stem in self._reserved else stem
        name, number = stem, 1
        while name in self._names:
            number += 1
            name = f"{stem}{number}"
        self._names.add(name)
        return name

    def cast(self, spelling: str, expression: str) -> str:
        return f"({declared(spelling, '').strip()}){expression}"

    def add(self, text: str, cause: str = "") -> None:
        self.lines.append(Line(self._depth, text, cause))

    def choice(self, helper: str = "fuzz_byte", *more: str, size: int = 1) -> str:
        """An expression that the next bytes of choices decide."""
        self.choices += size
        return f"{helper}({', '.join(['&input', str(self.choices - size), *more])})"

    def table(self, spelling: str, wish: str, values: list[str]) -> str:
        name = self.fresh(wish)
        element = (
            f"{spelling}const" if spelling.endswith("*") else f"const {declared(spelling, '')}"
        )
        self.add(f"static {element.strip()} {name}[] = {{{', '.join(values)}}};")
        return name

    def pick(self, table: str) -> str:
        return self.choice("FUZZ_PICK", table)

    def saved(self, source: str, suffixes: list[str], others: Sequence[str] = ()) -> str:
        """The path of a file with the data: a name with one of the suffixes, or one of `others`."""
        own = [f"fuzz-{source}{it}" for it in suffixes or [""]]
        names = list(map(c_string, (*own, *others)))
        chosen = self.pick(self.table("const char *", "names", names)) if names[1:] else names[0]
        path = self.fresh("path")
        self.add(f"const char *{path} = {chosen};")
        self.add(f"fuzz_save(&{source}, {path});")
        return path

    def later(self, text: str, cause: str = "") -> None:
        """A line for the end of the current scope."""
        self._pending.append(Line(self._depth, text, cause))

    def open(self, head: str, tail: str = "}", cause: str = "") -> None:
        """A block that lasts to the end of the current scope."""
        self.add(f"{head} {{".lstrip(), cause)
        self.later(tail)
        self._depth += 1

    @contextmanager
    def scope(self) -> Iterator[None]:
        depth, start, alive = self._depth, len(self._pending), dict(self.alive)
        yield
        self.alive = alive
        for line in reversed(self._pending[start:]):
            last = self.lines[-1]
            is_empty = line.text[0] == "}" and last.depth == line.depth and last.text[-1] == "{"
            if is_empty:
                self.lines.pop()
            else:
                self.lines.append(line)
        del self._pending[start:]
        self._depth = depth

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """What cannot be written to its end leaves no trace."""
        before = self._state()
        try:
            yield
        except Unsupported:
            vars(self).update(before)

    def can_write(self, write: Callable[[], object]) -> bool:
        """Leaves no trace either way."""
        before = self._state()
        try:
            write()
        except Unsupported:
            return False
        finally:
            vars(self).update(before)
        return True

    def _state(self) -> dict[str, object]:
        return {name: copy.copy(value) for name, value in vars(self).items()}
