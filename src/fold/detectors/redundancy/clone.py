from collections.abc import Iterator

from fold.detectors.base import Comparison, Remark, Survey, listed, short, spot_of
from fold.detectors.similarity import Group, clone_groups


class Clone(Comparison):
    """Functions are copies of each other.

    Type 2 copies differ only in names, types and literals. Type 3 copies were also edited: their
    score is the share of runs of four tokens that they have in common, and must reach
    `--clone-min-score`. A group is one finding, with its other members as related places.

    Not reported: functions with fewer statements than `--min-body-stmts`, where a use of a macro
    counts as one; functions that a macro defines; and copied parts of otherwise different bodies.
    """

    name = "clone"
    cwe = 1041

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        for members, score in clones(survey):
            first, *others = sorted(map(spot_of, members))
            is_exact = all(member.tokens == members[0].tokens for member in members)
            how = (
                "but for names and literals"
                if is_exact
                else f"in {min(round(score * 100), 99)}% of its code"
            )
            verb = "repeats" if len(others) == 1 else "repeat"
            copies = listed([other.function for other in others])
            values = ("type", "2" if is_exact else "3"), ("score", f"{score:.2f}")
            message = f"{copies} {verb} `{short(first.function)}` {how}"
            bodies = tuple((spot,) for spot in (first, *others))
            yield Remark(first, message, "", related=tuple(others), values=values, bodies=bodies)


def clones(survey: Survey) -> list[Group]:
    options = survey.options
    least_score = options.clone_min_score if options.clone_type == 3 else 1.0
    return clone_groups(survey.outlines, options.min_body_stmts, least_score)
