"""Groups functions whose tokens are alike, through an index and never by all pairs."""

from collections import Counter, defaultdict
from typing import Final, NamedTuple

from fold.ir.outline import Outline

_GRAM: Final = 4
_PASSAGE: Final = 32  # tokens; rare even where every short run is common
_MOST_PROBES: Final = 24  # of a function's rarest grams
_LONGEST_POSTING: Final = 24
_MOST_CANDIDATES: Final = 6


class Group(NamedTuple):
    members: list[Outline]
    score: float  # the least likeness of a member to the group's first shape


def _grams(tokens: tuple[int, ...]) -> frozenset[int]:
    """Repeats are numbered, so that sets overlap as multisets would."""
    seen: dict[tuple[int, ...], int] = {}
    found = []
    for gram in zip(*(tokens[start:] for start in range(_GRAM)), strict=False):
        seen[gram] = count = seen.get(gram, 0) + 1
        found.append(hash((gram, count)))  # of integers, so the same in every process
    return frozenset(found)


def _passages(tokens: tuple[int, ...]) -> set[int]:
    """A quarter of them, chosen by content, so that copies choose the same."""
    found = (hash(tokens[start : start + _PASSAGE]) for start in range(len(tokens) - _PASSAGE))
    return {passage for passage in found if passage % 4 == 0}


def likeness(first: frozenset[int], second: frozenset[int]) -> float:
    return 2 * len(first & second) / max(len(first) + len(second), 1)


def clone_groups(outlines: list[Outline], least_statements: int, least_score: float) -> list[Group]:
    """Each member is like one leading shape, so a chain of small edits joins no strangers."""
    shapes: dict[tuple[int, ...], list[Outline]] = defaultdict(list)
    for outline in outlines:
        if outline.tokens and outline.statements >= least_statements:
            shapes[tuple(outline.tokens)].append(outline)
    if least_score >= 1:
        return [Group(members, 1.0) for members in shapes.values() if len(members) > 1]
    ordered = sorted(shapes, key=lambda shape: (-len(shapes[shape]), len(shape), shape))
    grams = [_grams(shape) for shape in ordered]
    passages = [_passages(shape) for shape in ordered]
    frequency = Counter(gram for own in (*grams, *passages) for gram in own)
    groups: dict[int, Group] = {}
    leaders: dict[int, list[int]] = defaultdict(list)
    for number, own in enumerate(grams):
        shared = [(frequency[gram], gram) for gram in own if frequency[gram] > 1]
        can_match = 2 * len(shared) >= least_score * (len(own) + len(shared))
        shared += [(frequency[it], it) for it in passages[number] if frequency[it] > 1]
        probes = [gram for _, gram in sorted(shared)] if can_match else []
        postings = [leaders[gram] for gram in probes if gram in leaders][:_MOST_PROBES]
        votes = Counter(leader for posting in postings for leader in posting[-_LONGEST_POSTING:])
        score, leader = max(
            ((likeness(own, grams[it]), it) for it, _ in votes.most_common(_MOST_CANDIDATES)),
            default=(0.0, 0),
        )
        members = shapes[ordered[number]]
        if score >= least_score:
            joined = groups[leader]
            joined.members.extend(members)
            groups[leader] = Group(joined.members, min(joined.score, score))
        else:
            groups[number] = Group(members, 1.0)
            for gram in probes:
                leaders[gram].append(number)
    return [group for group in groups.values() if len(group.members) > 1]
