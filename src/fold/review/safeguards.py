"""Checks, releases and initializations that a change to C or C++ drops or weakens.

Each counts only if what it protected is still there, and nothing in the change takes its place.
"""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Final, NamedTuple, final

from fold.model.text import words_of
from fold.review.conditions import NULLS, Test, Tokens, closing, names_in, spelt, split, tests_in
from fold.review.context import Context
from fold.review.edits import Edit, EditedFile
from fold.review.lexical import Lexical

_RELEASES: Final = re.compile(
    r"(?:^| )(?:\w*free|destroy|release|f?close|closedir|unref|decref|delete|dealloc\w*|unlock"
    r"|cleanup|deinit|dispose)(?: |$)"
)
_ALLOCATES: Final = re.compile(r"(?i).*(?:alloc|dup)\w*|new")
_SIZED: Final = re.compile(r"(?i).*(?:alloc|cpy|move|memset|cmp|read|snprintf|resize|reserve)\w*")
_WIDE: Final = re.compile(r"(?i)u?int_?64(?:_t)?|[su]64|size_t|ptrdiff_t|long")
_ARITHMETIC: Final = frozenset({"+", "-", "*", "/", "%", "<<", ">>", "+=", "-=", "*=", "++", "--"})
_STATEMENT_STARTS: Final = frozenset({";", "{", "}", ")", "else", ":", "\n"})
_LONGEST: Final = 20_000  # tokens of a function; difflib is quadratic
_WIDEST_SLIP: Final = 64  # a limit that rises by more is a new policy
_MOST_ADDED: Final = 40  # tokens: a function that gains more was rewritten, and may need no more


class Loss(NamedTuple):
    kind: str
    at: int  # among the tokens of the old function
    message: str


def review_safeguards(
    context: Context, files: list[EditedFile], sides: dict[str, tuple[Lexical, Lexical]]
) -> None:
    for path, line, loss in losses(files, sides):
        context.signals.add(loss.kind, path, line, loss.message)


def losses(
    files: list[EditedFile], sides: dict[str, tuple[Lexical, Lexical]]
) -> Iterator[tuple[str, int, Loss]]:
    functions = [
        (file.change.path, _Function(edit, *sides[file.change.path]))
        for file in files
        for edit in file.edits
    ]
    # What one function loses and another gains has only moved.
    gained = {it.gist for _, function in functions for it in function.gained}
    released = {it[0] for _, function in functions for it in function.gained_releases}
    for path, function in functions:
        if function.is_comparable:
            for loss in (*function.lost_checks(gained), *function.lost_care(released)):
                message = f"`{function.name}` {loss.message}"
                yield path, function.line_now(loss.at), loss._replace(message=message)


@final
class _Function:
    def __init__(self, edit: Edit, before: Lexical, after: Lexical) -> None:
        self.name = edit.name
        self._old, _ = before.body_of(edit.old)
        self._new, self._lines = after.body_of(edit.new)
        self._before, self._after = tests_in(self._old), tests_in(self._new)
        known = Counter(it.gist for it in self._before)
        fresh = Counter(it.gist for it in self._after) - known
        self.gained = [it for it in self._after if it.gist in fresh]
        old, new = (Counter(it for _, it in _releases(side)) for side in (self._old, self._new))
        self.gained_releases, self._lost_releases = new - old, old - new
        self._kept: dict[int, int] = {}  # old token -> new
        self._edits: list[tuple[int, int, int, int]] = []
        if edit.old and edit.new and len(self._old) + len(self._new) < _LONGEST:
            self._align()
        self._added = [it for _, _, start, end in self._edits for it in self._new[start:end]]
        self.is_comparable = bool(self._kept) and len(self._added) <= _MOST_ADDED

    def _align(self) -> None:
        """By statements first, so that a test is not matched with the pieces of others."""
        old, new = _statements(self._old), _statements(self._new)
        was, now = ([text for _, text in side[:-1]] for side in (old, new))
        for tag, a, b, c, d in difflib.SequenceMatcher(
            None, was, now, autojunk=False
        ).get_opcodes():
            there, here = old[a][0], new[c][0]
            parts = self._old[there : old[b][0]], self._new[here : new[d][0]]
            whole = [(tag, 0, len(parts[0]), 0, len(parts[1]))]
            finer = difflib.SequenceMatcher(None, *parts, autojunk=False)
            for how, i, j, k, m in finer.get_opcodes() if tag == "replace" else whole:
                if how == "equal":
                    self._kept |= {there + i + n: here + k + n for n in range(j - i)}
                else:
                    self._edits.append((there + i, there + j, here + k, here + m))

    def _place_now(self, at: int) -> int:
        return next((self._kept[it] for it in range(at, len(self._old)) if it in self._kept), -1)

    def line_now(self, at: int) -> int:
        return self._lines[self._place_now(at)]

    def lost_checks(self, gained: set[object]) -> Iterator[Loss]:
        lost = Counter(it.gist for it in self._before) - Counter(it.gist for it in self._after)
        for test in sorted(self._before, key=self._is_untouched):
            if lost[test.gist] <= 0 or test.gist in gained or not test.names:
                continue
            lost[test.gist] -= 1
            successors = [it for it in self.gained if _is_successor(test, it)]
            if weaker := next((it for it in successors if _is_weaker(test, it)), None):
                is_split = any(
                    it.sign in ("==", "!=") and it.names == test.names for it in self.gained
                )
                if not is_split and self._use_of(test):
                    message = f"weakens `{test.text}` to `{weaker.text}`"
                    yield Loss("check-removed", test.at, message)
            elif not successors and not self._is_handed_on(test) and (use := self._use_of(test)):
                yield Loss("check-removed", test.at, f"no longer tests `{test.text}`, but {use}")

    def _is_untouched(self, test: Test) -> bool:
        return all(it in self._kept for it in range(test.at, closing(self._old, test.at + 1)))

    def _is_handed_on(self, test: Test) -> bool:
        """The change gives the value another source, or calls a function that is new here."""
        for _, _, start, end in self._edits:
            for at in range(start, min(end, len(self._new) - 1)):
                word, after = self._new[at], self._new[at + 1]
                if after == "(" and word.isidentifier() and word not in self._old:
                    return True
                if after == "=" and word in test.names:
                    return True
        return False

    def _expanded(self, tokens: Tokens, before: int) -> Tokens:
        """With its value in place of a variable that went away with the test."""
        old, found = self._old, list[str]()
        for word in tokens:
            places = [it for it in range(before) if old[it : it + 2] == (word, "=")]
            is_gone = places and word not in self._new
            found += split(old[places[-1] + 2 :], [";", ","])[0] if is_gone else [word]
        return tuple(found)

    def _use_of(self, test: Test) -> str:
        """How code that stays relies on it, after the test or in its statement."""
        old, start = self._old, test.at
        later = [at for at in range(start + 1, len(old) - 1) if at in self._kept]
        left, right = self._expanded(test.left, start), self._expanded(test.right, start)
        test = test._replace(left=left, right=right)
        if not test.names <= {*self._new} and not (test.rejects and test.names & {*self._new}):
            return ""
        uses = [at for at in later if old[at] in test.names]
        if test.sign in ("<", "<="):
            is_limit = test.rejects or "MAX" in test.text
            for at in uses:
                if _is_address(old, at) or (is_limit and _is_measure(old, at)):
                    return f"still computes with `{old[at]}`"
            reads = (it for it in later if old[it] == "[" or _SIZED.fullmatch(old[it]))
            return "still uses the buffer" if test.rejects and any(reads) else ""
        if right:  # of a position with its end
            is_end = len(test.names) > 1 and (test.sign == "!=" or not test.rejects)
            read = next((it for it in uses if is_end and _is_followed(old, it)), None)
            return "" if read is None else f"still reads through `{old[read]}`"
        if test.sign == "==":
            is_empty = left[-3:-2] in (("empty",), ("isEmpty",))
            return f"still uses `{spelt(left[:-4])}`" if is_empty and later else ""
        return self._use_as_set(test, later)

    def _use_as_set(self, test: Test, later: list[int]) -> str:
        """Of a value that was tested for null or zero."""
        old = self._old
        size, subject = len(test.left), spelt(test.left)
        for at in (it for it in later if old[it : it + size] == test.left):
            before, after = old[at - 1], old[min(at + size, len(old) - 1)]
            if before in ("->", "."):
                continue
            if before in ("/", "%", "/=", "%="):
                return f"still divides by `{subject}`"
            if after in ("->", "[") or (before == "*" and not _ends_operand(old[at - 2])):
                return f"still dereferences `{subject}`"
            callee = _callee_around(old, at)
            if test.rejects and callee and not _RELEASES.search(words_of(callee)):
                return f"still passes `{subject}` to `{callee}`"
            if test.rejects and (after in _ARITHMETIC or before in _ARITHMETIC):
                return f"still computes with `{subject}`"
        made = split(old[: test.at - 1][::-1], [";"])[0] if test.rejects else ()
        if test.names & {*made} and any(map(_ALLOCATES.fullmatch, made)):
            return "its allocation can still fail"
        return ""

    def lost_care(self, released: set[str]) -> Iterator[Loss]:
        """Releases and initial values that are simply left out, and sizes that shrink."""
        old = self._old
        for at, call in _releases(old):
            names = names_in(call[1:])
            is_needed = names and names <= {*self._new} and call[0] not in released
            is_dropped = call in self._lost_releases and at not in self._kept
            if is_dropped and is_needed and not self.gained_releases and self._still_leaves(at):
                yield Loss("cleanup-removed", at, f"no longer has `{spelt(call)}` on this path")
        if len(self._added) > _MOST_ADDED // 4:
            return
        for start, end, new_start, new_end in self._edits:
            gone = [it for it in old[start:end] if it not in "{}"]
            if new_start == new_end and (message := self._without(gone, start)):
                yield Loss(message[0], start, message[1])

    def _still_leaves(self, at: int) -> bool:
        """The path that had the release is still there: the statement after it stays."""
        after = (it for it in range(at, len(self._old)) if self._old[it - 1] in ";}")
        rest = (it for it in after if it > at and self._old[it] != "}")
        for place in rest:
            statement = split(self._old[place:], [";"])[0]
            if place in self._kept or not (any(_releases((";", *statement))) or "=" in statement):
                return place in self._kept
        return True

    def _without(self, gone: list[str], at: int) -> tuple[str, str] | None:
        old, text = self._old, " ".join(gone)
        callee = _callee_around(old, at)
        if re.fullmatch(r"\+ \w+", text) and _ALLOCATES.fullmatch(callee):
            return "check-removed", f"asks `{callee}` for less: `{text}` is gone"
        if re.fullmatch(r"\( [\w ]+ \)", text) and _WIDE.fullmatch(gone[-2]):
            statement = split(old[at + len(gone) :], [";", ",", ")"])[0]
            if {"*", "<<"} & {*statement}:
                return "check-removed", f"no longer widens `{spelt(statement)}` to `{gone[-2]}`"
        if gone[:1] == ["="] and len(gone) == 2 and gone[1] in NULLS and old[at + 2] in ";,":
            return "cleanup-removed", f"no longer initializes `{old[at - 1]}`"
        if (cleared := re.fullmatch(r"memset \( &? ?([^,;]+) , 0 , [^;]*;", text)) and names_in(
            cleared[1].split()
        ) <= {*self._new}:
            return "cleanup-removed", f"no longer clears `{spelt(cleared[1].split())}`"
        if len(gone) > 3 and gone[-3] == "=" and gone[-2] in NULLS and gone.count(";") == 1:
            target = tuple(gone[:-3])
            freed = [call for place, call in _releases(old) if 0 < at - place < 30]
            if any(spelt(target) in spelt(call[1:]) for call in freed):
                return "cleanup-removed", f"leaves `{spelt(target)}` set after releasing it"
        return None


def _statements(tokens: Tokens) -> list[tuple[int, Tokens]]:
    """Each with its start, and then the end."""
    starts = [0, *(at + 1 for at, it in enumerate(tokens[:-1]) if it in ";{}"), len(tokens)]
    return [(at, tokens[at:end]) for at, end in zip(starts, [*starts[1:], 0], strict=True)]


def _releases(tokens: Tokens) -> Iterator[tuple[int, Tokens]]:
    for at, word in enumerate(tokens[:-1]):
        if word == "delete":
            yield at, split(tokens[at:], [";"])[0]
        is_call = tokens[at + 1] == "(" and tokens[at - 1] in {*_STATEMENT_STARTS, "->", "."}
        if is_call and word != "delete" and _RELEASES.search(words_of(word)):
            yield at, tokens[at : closing(tokens, at + 1) + 1]


def _is_successor(old: Test, new: Test) -> bool:
    """It asks the same kind of question of the same values, or of others in their place."""
    if old.sign in ("<", "<=") and new.sign in ("<", "<="):
        return bool(old.names & new.names) or old.left == new.left or old.right == new.right
    return old.names <= new.names or (not old.right and not new.right)


def _terms(tokens: Tokens, sign: int) -> Counter[Tokens]:
    """A sum, with its constant under no name."""
    found: Counter[Tokens] = Counter()
    parts = [("+",), *split(tokens, ["+", "-"])]
    for (operator,), part in zip(parts[::2], parts[1::2], strict=True):
        number = re.fullmatch(r"(0[xX][\da-fA-F]+|\d+)[uUlL]*", "".join(part))
        size = int(number[1], 16 if "x" in number[1].lower() else 10) if number else int(bool(part))
        found[() if number else part] += size * (sign if operator == "+" else -sign)
    return found


def _is_weaker(old: Test, new: Test) -> bool:
    """It admits more, taking what only one of them adds to be positive."""
    if not {old.sign, new.sign} <= {"<", "<="} or old.rejects != new.rejects:
        return False
    room: Counter[Tokens] = Counter({(): (new.sign == "<=") - (old.sign == "<=")})
    for tokens, sign in ((new.right, 1), (new.left, -1), (old.right, -1), (old.left, 1)):
        room.update(_terms(tokens, sign))
    return any(room.values()) and all(0 <= it <= _WIDEST_SLIP for it in room.values())


def _ends_operand(word: str) -> bool:
    return word in ")]" or (word[-1].isalnum() and word != "return")


def _enclosing(tokens: Tokens, at: int) -> Iterator[int]:
    """The brackets around a token, within its statement."""
    depth = 0
    for place in range(at - 1, 0, -1):
        if tokens[place] in ";{}":
            return
        depth += (tokens[place] in ")]") - (tokens[place] in "([")
        if depth < 0:
            depth = 0
            yield place


def _callee_around(tokens: Tokens, at: int) -> str:
    names = (tokens[it - 1] for it in _enclosing(tokens, at) if tokens[it] == "(")
    found = next((it for it in names if it.isidentifier()), "")
    return "" if found in ("if", "while", "for", "switch", "return", "sizeof") else found


def _is_followed(tokens: Tokens, at: int) -> bool:
    return tokens[at + 1] == "[" or (tokens[at - 1] == "*" and not _ends_operand(tokens[at - 2]))


def _is_address(tokens: Tokens, at: int) -> bool:
    """It is an index, a divisor, a pointer that is followed, or the size of a block."""
    return (
        any(tokens[it] == "[" for it in _enclosing(tokens, at))
        or _is_followed(tokens, at)
        or tokens[at - 1] in ("/", "%")
        or bool(_SIZED.fullmatch(_callee_around(tokens, at)))
    )


def _is_measure(tokens: Tokens, at: int) -> bool:
    start = at
    while tokens[start - 1] in ("->", "."):
        start -= 2
    is_computed = not _ARITHMETIC.isdisjoint((tokens[start - 1], tokens[at + 1]))
    return is_computed or _is_address(tokens, at) or bool(_callee_around(tokens, at))
