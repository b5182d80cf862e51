"""Rewrites of C source that keep its meaning. They go by text, and suit plainly written code.

Each turns every line into one or more, so that a finding can be traced back to its line.
"""

import re
from collections.abc import Callable
from typing import Final

from fold.model.ids import stable_id

Rewrite = Callable[[list[str]], list[str]]

_TYPE: Final = r"(?:void|char|short|int|long|unsigned|const|double|\w+_t|FILE)\b"
_DECLARED: Final = re.compile(rf"\b(?:{_TYPE}|struct\s+\w+)[\s*]+(?!{_TYPE}|struct\b|main\b)(\w+)")
_WORD: Final = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'|//.*|#\s*include.*|\w+')
_BODY_OPENS: Final = re.compile(r"(?!\s*switch\b).*\)\s*\{\s*(?://.*)?")
_GUARD: Final = re.compile(r"(\s*)if \((.*)\)( \{|)\s*(?://.*)?")
_OPERAND: Final = r"-?\w+(?:(?:->|\.)\w+)*"
_COMPARISON: Final = re.compile(rf"({_OPERAND}) (==|!=|<=|>=|<|>) ({_OPERAND})")
_MIRRORED: Final = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_OPPOSITE: Final = {"==": "!=", "!=": "==", "<": ">=", ">": "<=", "<=": ">", ">=": "<"}


def _rename(lines: list[str]) -> list[str]:
    names = {name: f"n{stable_id(name)[:8]}" for name in _DECLARED.findall("\n".join(lines))}
    return [_WORD.sub(lambda word: names.get(word[0], word[0]), line) for line in lines]


def _insert(lines: list[str]) -> list[str]:
    spare = "\n/* spare */\nint spare{0} = {0};\nif (spare{0} > 1) spare{0}--;\n"
    return [
        line + spare.format(number) if _BODY_OPENS.fullmatch(line) else line
        for number, line in enumerate(lines)
    ]


def _of_guards(change: Callable[[str], str]) -> Rewrite:
    def rewrite(lines: list[str]) -> list[str]:
        guards = map(_GUARD.fullmatch, lines)
        return [
            f"{guard[1]}if ({change(guard[2])}){guard[3]}" if guard else line
            for line, guard in zip(lines, guards, strict=True)
        ]

    return rewrite


def _mirrored(condition: str) -> str:
    if re.fullmatch(f"!?{_OPERAND}", condition):
        return f"0 == {condition[1:]}" if condition[0] == "!" else f"0 != {condition}"
    parts = [(part, _COMPARISON.fullmatch(part)) for part in re.split(r"( \|\| | && )", condition)]
    return "".join(f"{it[3]} {_MIRRORED[it[2]]} {it[1]}" if it else part for part, it in parts)


def _negated(condition: str) -> str:
    it = _COMPARISON.fullmatch(condition)
    return f"!({it[1]} {_OPPOSITE[it[2]]} {it[3]})" if it else f"!!({condition})"


def _swap_branches(lines: list[str]) -> list[str]:
    """Of an `if` that has one statement and no `else`."""
    swapped = list(lines)
    for index, line in enumerate(lines[:-2]):
        guard = _GUARD.fullmatch(line)
        if (
            guard
            and not guard[3]
            and ";" in lines[index + 1]
            and "else" not in lines[index + 2].split()
        ):
            swapped[index] = f"{guard[1]}if (!({guard[2]})) {{}} else"
    return swapped


REWRITES: Final[dict[str, Rewrite]] = {
    "renaming": _rename,
    "harmless insertion": _insert,
    "guards mirrored": _of_guards(_mirrored),
    "guards negated twice": _of_guards(_negated),
    "guards as values": _of_guards(lambda condition: f"({condition}) ? 1 : 0"),
    "branches swapped": _swap_branches,
}
