"""C, C++ and Rust as tokens: where functions and tests are, and whether any code has changed.

This also sees what no build compiles, such as the other side of an `#ifdef`.
"""

import re
from bisect import bisect_right
from typing import Final, final

from fold.frontends.web.testing import NO_ASSERTION
from fold.ir.outline import Outline, Spot, token
from fold.ir.web import Definition, Facts, TestCase
from fold.model.ids import stable_id
from fold.model.text import words as word_set
from fold.review.tokens import END_OF_DIRECTIVE, tokens_of

_KEYWORDS: Final = word_set(
    "if else for while do switch case default break continue return goto sizeof try catch",
    "throw new delete match loop let mut unsafe as in",
)
_DECISIONS: Final = frozenset({"if", "for", "while", "case", "catch", "&&", "||"})
_NOT_NAMES: Final = frozenset(
    {"noexcept", "throw", "__attribute__", "decltype", "requires", "alignas"}
)
_CONTAINERS: Final = frozenset({"namespace", "class", "struct", "extern", "mod", "impl", "trait"})
_TEST_MACRO: Final = re.compile(r"(?:TYPED_|BOOST_AUTO_)?TEST(?:_F|_P|_CASE)?")
_CHECK: Final = re.compile(
    r"(?i).*(?:assert|expect|check|require|verify|fail|panic|unwrap|throw).*|\?"
)


@final
class Lexical:
    def __init__(self, path: str, lines: list[str]) -> None:
        text = "\n".join(lines) + "\n"
        self.facts = Facts()
        self.rest: list[str] = []  # outside functions and tests
        self._bodies: dict[tuple[int, int], range] = {}
        self._path = path
        self._is_rust = path.endswith(".rs")
        self.words, self._starts = tokens_of(text, self._is_rust)
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self._read()

    def _spot(self, index: int, name: str) -> Spot:
        line = bisect_right(self._line_starts, self._starts[index])
        return Spot(self._path, line, self._starts[index] - self._line_starts[line - 1] + 1, name)

    def body_of(self, function: Definition | None) -> tuple[tuple[str, ...], list[int]]:
        """Its tokens, and the line of each."""
        span = self._bodies[function.outline.line, function.outline.column] if function else []
        return tuple(self.words[it] for it in span), [self._spot(it, "").line for it in span]

    def _read(self) -> None:
        words, start, index = self.words, 0, 0
        owners: list[tuple[str, bool]] = []  # each container's name, and whether it is for tests
        while index < len(words):
            word, head = words[index], words[start:index] if words[index] in "{};" else []
            for_tests = any(it for _, it in owners) or (self._is_rust and _is_for_tests(head))
            if word == "#" and not self._is_rust:
                end = words.index(END_OF_DIRECTIVE, index)
                self.rest += words[start : end + 1]
                start = index = end + 1
                continue
            if word == "{":
                name_at = self._name_in(start, index)
                if name_at is not None:
                    index = self._function(start, name_at, index, owners, for_tests)
                    head = []
                elif "=" not in head and not _CONTAINERS.isdisjoint(head):
                    owners.append((_owner_of(head), for_tests))
                else:
                    index = self._closing(index)
                    head = words[start:index]
                word = "" if name_at is not None else word
            elif word == "}":
                del owners[-1:]
            if word in "{};":
                is_private_prototype = (
                    head[:1] == ["static"] and head[-1] == ")" and "=" not in head
                )
                self.rest += (
                    [*head, word] if word and not (for_tests or is_private_prototype) else []
                )
                start = index + 1
            index += 1
        self.rest += words[start:]

    def _closing(self, index: int) -> int:
        depth = 0
        for at in range(index, len(self.words)):
            depth += (self.words[at] == "{") - (self.words[at] == "}")
            if not depth:
                return at
        return len(self.words) - 1

    def _name_in(self, start: int, end: int) -> int | None:
        """Of the function whose body opens at `end`."""
        words, depth, found = self.words, 0, list[int]()
        if self._is_rust:
            return next(
                (
                    at + 1
                    for at in range(start, end - 1)
                    if words[at] == "fn" and words[at + 1] != "("
                ),
                None,
            )
        for at in range(start, end):
            word = words[at]
            if word == "operator":
                return at
            if not depth and word == "=" and "template" not in words[start:at]:
                return None
            if not depth and word in (":", "->") and found:
                break
            if not depth and word == "(" and at > start:
                name_at = at - 1 - (words[at - 1] == ")")  # `int (name) (…)` keeps macros off it
                found += (
                    [name_at]
                    if words[name_at].isidentifier() and words[name_at] not in _NOT_NAMES
                    else []
                )
            depth += (word == "(") - (word == ")")
        is_type = words[end - 1] != ")" and words[start] in ("class", "struct", "typedef", "enum")
        plain = [at for at in found if not words[at].isupper()]
        return None if is_type or not found else (plain or found)[-1]

    def _function(
        self,
        start: int,
        name_at: int,
        opening: int,
        owners: list[tuple[str, bool]],
        for_tests: bool,
    ) -> int:
        words, end = self.words, self._closing(opening)
        first = name_at - (words[name_at - 1] == "~")
        while first - 2 >= start and words[first - 1] == "::":
            first -= 2
        name = "::".join([*(it for it, _ in owners if it), "".join(words[first : name_at + 1])])
        head, body = words[start:opening], words[opening : end + 1]
        spot, last_line = self._spot(name_at, name), self._spot(end, name).line
        mentions = sorted({word for word in body + head if word.isidentifier()})
        if for_tests or _TEST_MACRO.fullmatch(words[name_at]):
            is_case = not self._is_rust or "test" in head
            title = name if self._is_rust else "".join(words[name_at + 2 : opening - 1])
            can_fail = any(
                map(_CHECK.fullmatch, body + head[: name_at - start])
            ) or self._asks_helper(mentions)
            weakness = NO_ASSERTION if is_case and not can_fail else ""
            self.facts.tests.append(
                TestCase(self._spot(name_at, title), last_line, weakness, mentions)
            )
            return end
        decisions = sum(
            word in _DECISIONS or word == ("=>" if self._is_rust else "?") for word in body
        )
        statements = sum(word in (";", "if", "while", "switch", "match") for word in body)
        shape = [token(_shape_of(word)) for word in body]
        outline = Outline(
            name, spot.path, spot.line, spot.column, last_line, statements, 1 + decisions, shape
        )
        self._bodies[spot.line, spot.column] = range(opening, end + 1)
        is_exported = "pub" in head if self._is_rust else "static" not in head
        mentions += ["#if"] * ("#" in body and not self._is_rust)
        self.facts.definitions.append(
            Definition(outline, stable_id(*head, *body), mentions, [], is_exported)
        )
        return end

    def _asks_helper(self, mentions: list[str]) -> bool:
        helpers = [
            (it.outline.name, it.mentions) for it in self.facts.definitions if not self._is_rust
        ]
        helpers += [(it.spot.function, it.mentions) for it in self.facts.tests]
        return any(
            name.rpartition("::")[2] in mentions and any(map(_CHECK.fullmatch, words))
            for name, words in helpers
        )


def _shape_of(word: str) -> str:
    if word in _KEYWORDS:
        return word
    return (
        "name"
        if word.isidentifier()
        else "literal"
        if word[0].isdigit() or word[-1] in "\"'"
        else word
    )


def _is_for_tests(head: list[str]) -> bool:
    return "test" in head and bool(re.search(r"#\[(?:cfg\(test\)|(?:\w+::)?test\b)", "".join(head)))


def _owner_of(head: list[str]) -> str:
    text = re.sub(r"<[^{]*?>", "", " ".join(head))
    found = re.search(r"\bfor (\w+)", text) or re.search(
        r"\b(?:class|struct|impl|trait) (?:[A-Z_]+ (?=\w))?(\w+)", text
    )
    return found[1] if found else ""
