"""What tells a finding from one like it: its causes, and the lines around it.

A fingerprint has too few digits to give a password away, and enough to show that it has changed.
"""

import re
from typing import Final

from fold.model.finding import Finding, Location, Step
from fold.model.ids import stable_id
from fold.system.sources import Sources

_DIGITS: Final = 5
_LONGEST_EXPRESSION: Final = 12  # lines
_PIECE: Final = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1|\w+|->|::|\S""", re.DOTALL)
_JOINTS: Final = (".", "->", "::")
_NAME: Final = re.compile(r'[\w"]')
_NEIGHBOURS: Final = (0, -1, 1, -2, 2)


def add_fingerprints(finding: Finding, sources: Sources) -> None:
    place, evidence = finding.location, finding.evidence
    if place.line:
        lines = (sources.line(place.path, place.line + shift) for shift in _NEIGHBOURS)
        evidence.context = [_short("".join(line.split())) for line in lines]
    origins = [step for step in finding.trace if step.kind == "origin"]
    parts = [(step.function, _expression_at(step, sources)) for step in origins]
    if finding.detector == "hardcoded-secret":
        text = "".join(sources.line(place.path, place.line + more) + "\n" for more in range(3))
        value = re.match(r"-----.{80}|[^\s\"'`]*", text[place.column - 1 :], re.DOTALL)
        parts.append(("", value[0] if value else ""))
    elif origins and finding.lane == "tree-sitter" and not finding.related:
        parts.append(("", _expression_at(place, sources)))
    ways = evidence.causes or [""]  # the engine names the exits on which a block is lost
    evidence.causes = sorted(_short(evidence.ground, parts, way) for way in ways)


def _short(*parts: object) -> str:
    return stable_id(*parts)[:_DIGITS]


def _expression_at(place: Location | Step, sources: Sources) -> str:
    """A name with the members, calls and subscripts that follow it, however it is laid out."""
    numbers = range(place.line, place.line + _LONGEST_EXPRESSION) if place.line else ()
    text = "\n".join(sources.line(place.path, number) for number in numbers)
    pieces: list[str] = []
    depth = 0
    for found in _PIECE.finditer(text, max(place.column - 1, 0)):
        piece = f'"{found[0][1:-1]}"' if found[1] else found[0]
        follows_a_name = bool(pieces) and pieces[-1] not in _JOINTS
        if piece in ("(", "["):
            depth += 1
        elif piece in (")", "]") and depth:
            depth -= 1
            del pieces[len(pieces) - (pieces[-1] == ",") :]
        elif not depth and piece not in _JOINTS and (follows_a_name or not _NAME.match(piece)):
            break
        pieces.append(piece)
    return "".join(pieces)
