from collections.abc import Iterator

from fold.detectors.base import Comparison, Remark, Survey, short, spot_of


class Complexity(Comparison):
    """A function has more ways through it than a reader can keep apart.

    McCabe's number is one more than the decisions that are written out: each `if`, loop, `case`,
    `catch`, `?:`, `&&` and `||`. A `switch` adds one per `case`, and the way that no `case` takes
    is the function's first. It is reported from `--complexity-threshold` on. A lambda has a number
    of its own.

    Not reported: decisions inside macros, `do … while (0)`, and the hidden ways that destructors
    and exceptions take.
    """

    name = "complexity"
    cwe = 1121

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        threshold = survey.options.complexity_threshold
        for outline in survey.outlines:
            if outline.complexity >= threshold:
                message = f"`{short(outline.name)}` has a complexity of {outline.complexity}"
                values = ("complexity", str(outline.complexity)), ("threshold", str(threshold))
                yield Remark(spot_of(outline), message, "", values=values)
