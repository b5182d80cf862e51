"""Shares the time among campaigns: by the edges that each adds, their growth, and its weight."""

from collections import Counter
from itertools import accumulate
from typing import Final

from fold.frontends.clang.parsing import is_cxx
from fold.hunt.campaign import Campaign
from fold.hunt.entries import Entry

_FEWEST_ENTRIES: Final = 16
_MOST_ENTRIES: Final = 96
_CXX_COST: Final = 3  # its harnesses take long to compile
_PROGRAM_COST: Final = 6  # it is linked by itself
_FEWEST_PROGRAMS: Final = 2
_SECONDS_A_PROGRAM: Final = 20
_SHORTEST: Final = 0.1  # seconds
_LONGEST: Final = 10.0
_BY_WEIGHT: Final = 0.25  # of the time, since an entry may only be held up by a magic number
_BY_FILE: Final = 0.85  # of two that reach as much, the one that reads memory is the better
_FLATTENING: Final = 0.8
_FADING: Final = 0.55  # for each round without a new edge
_MOST_FADED: Final = 8
_MOST_PUPILS: Final = 6
_FEW_INPUTS: Final = 32


def affordable(ranked: list[Entry], seconds: float) -> list[Entry]:
    """The first ones, as many as are worth building for that time."""
    programs = [it for it in ranked if it.main]
    surplus = programs[max(int(seconds // _SECONDS_A_PROGRAM), _FEWEST_PROGRAMS) :]
    ranked = [it for it in ranked if it not in surplus]
    budget = min(max(seconds, _FEWEST_ENTRIES), _MOST_ENTRIES)
    totals = accumulate(map(_cost, ranked))
    return [it for it, total in zip(ranked, totals, strict=True) if total <= budget]


def _cost(entry: Entry) -> int:
    if entry.main:
        return _PROGRAM_COST
    return _CXX_COST if entry.harness and is_cxx(entry.harness.unit) else 1


def next_round(
    campaigns: list[Campaign], workers: int, left: float
) -> tuple[list[Campaign], float]:
    """Those that are furthest behind their share, and for how long to run them."""
    starts = Counter(it.entry.name for it in campaigns)
    weights = _as_shares({it: it.entry.weight / starts[it.entry.name] for it in campaigns})
    added = _as_shares(_edges_added(campaigns))

    def lead(campaign: Campaign) -> tuple[float, float]:
        share = _BY_WEIGHT * weights[campaign] + (1 - _BY_WEIGHT) * added[campaign]
        share *= _FADING ** min(campaign.dry_rounds, _MOST_FADED)
        return campaign.seconds / share, -share

    chosen = sorted(campaigns, key=lead)[:workers]
    # Each round starts by running the corpus again, so rounds grow with it.
    seconds = max(campaign.seconds for campaign in chosen) * 0.6
    return chosen, min(max(seconds, _SHORTEST), _LONGEST, left)


def _as_shares(amounts: dict[Campaign, float]) -> dict[Campaign, float]:
    """Small ones get more than their due."""
    total = sum(it**_FLATTENING for it in amounts.values()) or 1
    return {it: amount**_FLATTENING / total for it, amount in amounts.items()}


def _edges_added(campaigns: list[Campaign]) -> dict[Campaign, float]:
    """An edge counts for one of them, so that many entries to a parser do not split its time."""

    def merit(campaign: Campaign) -> float:
        harness = campaign.entry.harness
        return campaign.edges.bit_count() * (_BY_FILE if harness and harness.is_by_file else 1)

    added: dict[Campaign, float] = {}
    covered = 0
    for campaign in sorted(campaigns, key=merit, reverse=True):
        added[campaign] = (campaign.edges & ~covered).bit_count()
        # With few inputs it hardly looks at them, as a test that brings its own data.
        added[campaign] *= min(campaign.inputs / _FEW_INPUTS, 1)
        covered |= campaign.edges * (campaign.inputs >= _FEW_INPUTS)
    return added


def pupils(campaigns: list[Campaign]) -> list[tuple[Campaign, Campaign]]:
    """The heaviest that run code in which another has got further, each with that one."""
    best = sorted(campaigns, key=lambda it: -it.edges.bit_count())
    found: dict[str, tuple[Campaign, Campaign]] = {}
    for pupil in sorted(best, key=lambda it: -it.entry.weight):
        own = pupil.edges.bit_count()
        for teacher in (it for it in best if it.edges.bit_count() > own):
            if 2 * (teacher.edges & pupil.edges).bit_count() > own:
                found.setdefault(pupil.entry.name, (pupil, teacher))
    return list(found.values())[:_MOST_PUPILS]
