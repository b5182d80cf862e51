from collections.abc import Iterator

from fold.detectors.base import Comparison, Remark, Survey, slips_of
from fold.ir import outline


class Suspicious(Comparison):
    """A slip that compiles, such as the size of a pointer in place of that of its object.

    Also a copied comparison with one name unchanged, so that both sides are the same; the same test
    twice in one condition or one chain of `else if`; comparisons that exclude each other or always
    hold; `!` before a comparison; a string compared by address; the last two arguments of `memset`
    swapped; and a 32-bit product with a factor of a million or more that is widened afterwards.
    Also an unsigned counter that is to fall below zero, a loop whose test nothing changes, an `if`
    with an empty body, and a function that always calls itself. In C++: a guard or an exception
    that is made and dropped, a position that meets the end of another container, and
    `erase(remove(…))` with no end.

        memset(key, 0, sizeof key);

    Not reported: `x != x` of a floating-point number; tests with side effects or of `volatile`
    objects; and repetitions that a macro makes.
    """

    name = "suspicious"
    cwe = 480

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        return slips_of(survey, outline.SUSPICIOUS)
