"""Shares the time among campaigns: by their entries' weights, their coverage, and its growth."""

import math
from collections import Counter
from itertools import accumulate
from typing import Final

from fold.frontends.clang.parsing import is_cxx
from fold.hunt.campaign import Campaign
from fold.hunt.entries import Entry

_ENTRIES_A_SECOND: Final = 2
_FEWEST_ENTRIES: Final = 16
_MOST_ENTRIES: Final = 96
_CXX_COST: Final = 3  # its harnesses take long to compile
_SHORTEST: Final = 0.1  # seconds
_LONGEST: Final = 5.0
_LEAST_REACHED: Final = 0.1  # an entry may only be held up by a magic number
_FLATTENING: Final = 0.8  # weights are guesses, so small entries get more than their due
_FADING: Final = 0.6  # for each round without a new edge
_MOST_FADED: Final = 6


def affordable(ranked: list[Entry], seconds: float) -> list[Entry]:
    """The first ones, as many as are worth building for that time."""
    budget = min(max(_ENTRIES_A_SECOND * seconds, _FEWEST_ENTRIES), _MOST_ENTRIES)
    costs = (_CXX_COST if it.harness and is_cxx(it.harness.unit) else 1 for it in ranked)
    return [it for it, total in zip(ranked, accumulate(costs), strict=True) if total <= budget]


def next_round(
    campaigns: list[Campaign], workers: int, left: float
) -> tuple[list[Campaign], float]:
    """Those that are furthest behind their share, and for how long to run them."""
    starts = Counter(it.entry.name for it in campaigns)
    most_edges = max(1, *(it.edges for it in campaigns))

    def lead(campaign: Campaign) -> float:
        share: float = campaign.entry.weight**_FLATTENING / starts[campaign.entry.name]
        share *= math.sqrt(max(campaign.edges / most_edges, _LEAST_REACHED))
        return campaign.seconds / (share * _FADING ** min(campaign.dry_rounds, _MOST_FADED))

    chosen = sorted(campaigns, key=lead)[:workers]
    # Each round starts by running the corpus again, so rounds grow with it.
    seconds = max(campaign.seconds for campaign in chosen) / 2
    return chosen, min(max(seconds, _SHORTEST), _LONGEST, left)
