"""The tests in a C or C++ function, read from its tokens, in a form that ignores their spelling."""

import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from fold.model.text import words

Tokens = tuple[str, ...]

NULLS: Final = words("NULL nullptr 0 false FALSE")
_OPENING: Final = frozenset("([{")
_CLOSING: Final = frozenset(")]}")
_ORDERS: Final = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}  # each with its negation
_EXITS: Final = re.compile(
    r"return|goto|break|continue|throw|(?i:.*(?:abort|exit|longjmp|err|fail|panic|fatal|die).*)"
)
_HINTS: Final = re.compile(r"(?i).*likely|__builtin_expect")
_REQUIRES: Final = re.compile(
    r"(?i).*(?:check|enforce|require|ensure|verify|return_\w*if|fail_if).*"
)
_CLAMPS: Final = re.compile(r"(?i)(?:\w+_)?(?:min|max|clamp|lim)")
_NOT_VARIABLES: Final = NULLS | words(
    "sizeof int unsigned long short char const size_t static_cast std this void struct"
)


class Test(NamedTuple):
    """`left sign right`, as it holds where the code goes on to what the test protects."""

    left: Tokens
    sign: str  # `<`, `<=`, `==` or `!=`
    right: Tokens
    at: int  # among the function's tokens
    text: str  # as it is written
    rejects: bool  # otherwise the code leaves, or its loop ends

    @property
    def gist(self) -> object:
        """The same for a test and its negation."""
        if self.sign in ("==", "!="):
            return frozenset((self.left, self.right))
        return (self.left, self.right) if self.sign == "<" else (self.right, self.left)

    @property
    def names(self) -> set[str]:
        return names_in(self.left + self.right)


def names_in(tokens: Sequence[str]) -> set[str]:
    """Variables, and of `a->b` the member: what stands for the value."""
    following = [*tokens[1:], ""]
    return {
        word
        for word, after in zip(tokens, following, strict=False)
        if word.isidentifier() and after not in ("->", ".", "(", "::")
        if word not in _NOT_VARIABLES and not word.isupper() and not word.endswith("_t")
    } | {
        tokens[at - 2]  # of `list.size()`
        for at in range(2, len(tokens))
        if tokens[at - 1] in (".", "->") and following[at] == "("
    }


def closing(tokens: Sequence[str], opening: int) -> int:
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at] in _OPENING) - (tokens[at] in _CLOSING)
        if depth <= 0:
            return at
    return len(tokens) - 1


def split(tokens: Sequence[str], signs: Sequence[str]) -> list[Tokens]:
    """At the signs that are outside all brackets, which are kept between the parts."""
    parts: list[Tokens] = []
    start = at = 0
    while at < len(tokens):
        if tokens[at] in signs:
            parts += tuple(tokens[start:at]), (tokens[at],)
            start = at + 1
        elif tokens[at].endswith("_cast") and "(" in tokens[at:]:
            at = tokens.index("(", at) - 1
        at = (closing(tokens, at) if tokens[at] in _OPENING else at) + 1
    return [*parts, tuple(tokens[start:])]


def spelt(tokens: Sequence[str]) -> str:
    text = " ".join(tokens)
    text = re.sub(r" ?(->|\.|::|\[) ?|(?<=[(!]) | (?=[)\],;])|(?<=\w) (?=\()", r"\1", text)
    return re.sub(r"(^|[(=<>,] ?)([*&-]) ", r"\1\2", text)


def tests_in(tokens: Tokens) -> list[Test]:
    found: list[Test] = []
    for at, word in enumerate(tokens[:-1]):
        if word == "?":
            operand = _operand_before(tokens, at)
            found += _tests(operand, True, at - len(operand), False)
        if tokens[at + 1] != "(":
            continue
        end = closing(tokens, at + 1)
        inside = tokens[at + 2 : end]
        arguments = split(inside, [","])[::2]
        if word == "if":
            leaves = _leaves(tokens, end + 1) or _clamps(inside, tokens[end + 1 : end + 12])
            found += _tests(inside, not leaves, at, leaves)
        elif word == "while":
            found += _tests(inside, True, at, True)
        elif word == "for":
            found += [
                it for part in split(inside, [";"])[2:3] for it in _tests(part, True, at, True)
            ]
        elif _CLAMPS.fullmatch(word) and len(arguments) > 1:
            found.append(
                Test(arguments[0], "<", arguments[1], at, spelt(tokens[at : end + 1]), False)
            )
        elif _REQUIRES.fullmatch(word) and tokens[at - 1] in (";", "{", "}"):
            is_refusal = word.lower().endswith("if")
            found += [it for it in _tests(arguments[0], not is_refusal, at, True) if it.right]
    return found


def _operand_before(tokens: Tokens, end: int) -> Tokens:
    depth = 0
    for at in range(end - 1, -1, -1):
        depth += (tokens[at] in _CLOSING) - (tokens[at] in _OPENING)
        if depth < 0 or (not depth and tokens[at] in ("=", "+=", ",", ";", "return", ":", "{")):
            return tokens[at + 1 : end]
    return ()


def _leaves(tokens: Tokens, start: int) -> bool:
    """Whether the statement there ends by leaving."""
    if tokens[start : start + 1] == ("{",):
        body = tokens[start + 1 : closing(tokens, start)]
        last = next((it for it in reversed(split(body, [";", "}"])[::2]) if it), ())
    else:
        last = tokens[start : start + 1]
    return bool(last and _EXITS.fullmatch(last[0]))


def _clamps(condition: Tokens, body: Tokens) -> bool:
    """As `if (n > most) n = most;` does."""
    target = split(body[body[:1] == ("{",) :], ["="])[0]
    return condition[: len(target) + 1] in [(*target, sign) for sign in _ORDERS]


def _tests(tokens: Tokens, holds: bool, at: int, rejects: bool) -> Iterator[Test]:
    parts = split(tokens, ["&&", "||"])[::2]
    if len(parts) > 1:
        yield from (it for part in parts for it in _tests(part, holds, at, rejects))
        return
    if not tokens:
        return
    opening = int(bool(_HINTS.fullmatch(tokens[0])) and len(tokens) > 1)
    if tokens[opening] == "(" and closing(tokens, opening) == len(tokens) - 1:
        yield from _tests(tokens[opening + 1 : -1], holds, at, rejects)
        return
    sides = split(tokens, [*_ORDERS, "==", "!="])
    if len(sides) != 3 and tokens[0] == "!":
        for test in _tests(tokens[1:], not holds, at, rejects):
            yield test if test.right else test._replace(text=spelt(tokens))
        return
    left, (sign,), right = sides if len(sides) == 3 else (tokens, ("!=",), ())
    if not holds:
        sign = _ORDERS.get(sign) or ("==" if sign == "!=" else "!=")
    left, right = _plain(left), _plain(right)
    if sign[0] == ">" or (sign in ("==", "!=") and not NULLS.isdisjoint(left) and len(left) == 1):
        left, sign, right = right, sign.replace(">", "<"), left
    if sign in ("==", "!=") and len(right) == 1 and right[0] in NULLS:
        right = ()
    yield Test(left, sign, right, at, spelt(tokens), rejects)


def _plain(tokens: Tokens) -> Tokens:
    """Without casts and brackets; of an assignment, its target."""
    while tokens[:1] == ("(",) and closing(tokens, 0) == len(tokens) - 1 and len(tokens) > 1:
        tokens = tokens[1:-1]
    text = " ".join(split(tokens, ["="])[0])
    text = re.sub(r"\w+_cast <[^(]*> |(?<!\w )\( (?:\w+ )+(?:\* )*\) (?=[\w(])", "", text)
    return tuple(it for it in text.split() if it not in "()" or "(" in re.findall(r"\w (\()", text))
