"""CMake's syntax: commands, blocks, references to variables, and conditions."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple, final

_TOKEN: Final = re.compile(
    r"""\#\[(=*)\[.*?\]\1\] | \#[^\n]*
    | \[(=*)\[(?P<raw>.*?)\]\2\]
    | "(?P<quoted>(?:\\.|[^"\\])*)"
    | (?P<word>[()] | (?:\\.|[^\s()#"\\])(?:\\.|"[^"\n]*"|[^\s()#"\\])*)""",
    re.S | re.X,
)
_REFERENCE: Final = re.compile(r"(?<!\\)\$(ENV|CACHE)?\{([^${}]*)\}")
_ESCAPES: Final = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_FALSE: Final = re.compile(r"(?i)|0|off|no|false|n|ignore|(?:.*-)?notfound")
_TRUE: Final = re.compile(r"(?i)on|yes|true|y|0*[1-9]\d*")
_BACKTRACKS: Final = re.compile(r"[*+][^()]*\)[*+]|\|[^()]*\)[*+]")
_ORDERS: Final[dict[str, Callable[[list[int], list[int]], bool]]] = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}
_UNARY: Final = ("DEFINED", "EXISTS", "IS_DIRECTORY", "COMMAND", "TARGET", "POLICY", "IS_ABSOLUTE")
_BLOCKS: Final = ("if", "foreach", "while", "function", "macro")
_DEEPEST: Final = 40
_LONGEST_VALUE: Final = 1 << 18


class Word(NamedTuple):
    text: str
    is_quoted: bool = False


class Command(NamedTuple):
    name: str
    words: list[Word]
    body: list["Command"]  # of an `if`, its branches, each with a body of its own


def parse(text: str) -> list[Command]:
    """What is malformed is passed over."""
    top: list[Command] = []
    open_blocks: list[Command] = []
    for command in _commands(text):
        block = open_blocks[-1] if open_blocks else None
        if block and command.name == f"end{block.name}":
            open_blocks.pop()
        elif block and block.name == "if" and command.name in ("elseif", "else"):
            block.body.append(command)
        else:
            holder = block.body[-1] if block and block.name == "if" else block
            (holder.body if holder else top).append(command)
            if command.name == "if":
                command.body.append(Command("if", command.words, []))
            open_blocks += [command] * (command.name in _BLOCKS)
            if len(open_blocks) > _DEEPEST:
                return []
    return top


def _commands(text: str) -> Iterator[Command]:
    name, depth = "", 0
    words: list[Word] = []
    for token in _TOKEN.finditer(text):
        plain = token["word"]
        depth += (plain == "(") - (plain == ")" and depth > 0)
        if depth and not (plain == "(" and depth == 1):
            if token["raw"] is not None:
                words.append(Word(re.sub(r"[\\$]", r"\\\g<0>", token["raw"]), True))
            elif plain or token["quoted"] is not None:
                words.append(Word(plain or token["quoted"], not plain))
        elif plain == ")":
            yield Command(name, words, [])
            name, words = "", []
        elif plain and not depth:
            name = plain.lower()


def substituted(text: str, value_of: Callable[[str], str]) -> str:
    """The innermost references first. The environment is not the project's, and reads as empty."""
    for _ in range(text.count("{")):
        text, count = _REFERENCE.subn(lambda it: "" if it[1] == "ENV" else value_of(it[2]), text)
        if not count or len(text) > _LONGEST_VALUE:
            break
    return text if len(text) <= _LONGEST_VALUE else ""


def expanded(words: list[Word], value_of: Callable[[str], str]) -> list[Word]:
    found: list[Word] = []
    for word in words:
        text = re.sub(r"(?s)\\(.)", lambda it: _ESCAPES.get(it[1], it[1]), _kept(word, value_of))
        found += [Word(text, True)] if word.is_quoted else map(Word, filter(None, text.split(";")))
    return found


def _kept(word: Word, value_of: Callable[[str], str]) -> str:
    """The backslashes of a value are no escapes."""
    return substituted(word.text, lambda name: value_of(name).replace("\\", "\\\\"))


def is_true(value: str) -> bool:
    return not _FALSE.fullmatch(value)


def pattern_of(text: str) -> re.Pattern[str] | None:
    """None if it is malformed, or could take for ever."""
    try:
        return None if _BACKTRACKS.search(text) else re.compile(text.replace("[[", "[\\["))
    except re.error:
        return None


@final
class Condition:
    """Has three values, where None is unknown. `value_of` gives None for an unset variable."""

    def __init__(
        self,
        words: list[Word],
        value_of: Callable[[str], str | None],
        test: Callable[[str, str], bool | None],
        is_known: Callable[[Word], bool] = lambda _word: True,
    ) -> None:
        self._words = words[::-1]
        self._value_of = value_of
        self._test = test
        self._is_known = is_known
        self.groups: tuple[str, ...] = ()  # of the last `MATCHES`

    def _takes(self, *keywords: str) -> str:
        words = self._words
        is_next = words and not words[-1].is_quoted and words[-1].text in keywords
        return words.pop().text if is_next else ""

    def _next(self) -> Word:
        return self._words.pop() if self._words else Word("", True)

    def holds(self) -> bool | None:
        """`AND` binds no tighter than `OR`."""
        result = self._term()
        while joint := self._takes("AND", "OR"):
            parts, decisive = (result, self._term()), joint == "OR"
            result = decisive if decisive in parts else None if None in parts else not decisive
        return result

    def _term(self) -> bool | None:
        if self._takes("NOT"):
            inner = self._term()
            return None if inner is None else not inner
        if self._takes("("):
            inner = self.holds()
            self._takes(")")
            return inner
        if test := self._takes(*_UNARY):
            return self._test(test, self._next().text)
        left = self._next()
        orders = (prefix + name for name in _ORDERS for prefix in ("", "VERSION_"))
        if relation := self._takes("STREQUAL", "MATCHES", "IN_LIST", *orders):
            right = self._next()
            return self._compare(left, relation, right) if self._is_known(left) else None
        if not self._is_known(left):
            return None
        return bool(_TRUE.fullmatch(left.text)) or (
            not left.is_quoted and is_true(self._value_of(left.text) or "")
        )

    def _operand(self, word: Word) -> str:
        value = None if word.is_quoted else self._value_of(word.text)
        return word.text if value is None else value

    def _compare(self, left: Word, relation: str, right: Word) -> bool:
        first, second = self._operand(left), self._operand(right)
        if relation == "MATCHES":
            pattern = pattern_of(right.text)
            found = pattern.search(first) if pattern else None
            self.groups = (found[0], *found.groups("")) if found else ()
            return found is not None
        if relation in ("STREQUAL", "IN_LIST"):
            return first in ([second] if relation == "STREQUAL" else second.split(";"))
        numbers = [list(map(int, re.findall(r"\d{1,18}", it))) for it in (first, second)]
        return all(numbers) and _ORDERS[relation.removeprefix("VERSION_")](*numbers)
