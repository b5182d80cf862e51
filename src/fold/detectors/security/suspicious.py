from collections.abc import Iterator

from fold.detectors.base import Comparison, Remark, Survey, slips_of
from fold.ir import outline


class Suspicious(Comparison):
    """A slip that compiles, such as the size of a pointer in place of that of its object.

    Copies with a name unchanged: the same operand on both sides, the same test twice in one
    condition or chain of `else if`, a member assigned twice in a row or from its neighbour.
    Conditions that assign, always hold, or bind otherwise than they read; a string compared by
    address; a position or a descriptor taken for a truth value. Numbers: a quotient of integers
    that is used as a fraction, a 32-bit product with a factor of a million or more that is widened
    afterwards, an unsigned value that is to fall below zero, and the arguments of `memset` swapped.
    Control: a loop that cannot end, an `if` with an empty body, a function that always calls
    itself, and a missing `break`, if the next case overwrites the result, throws, or does the same
    kind of work. In C++: a guard or an exception that is made and dropped, a change to what is
    only a copy, a position that meets the end of another container, `erase(remove(…))` with no
    end, a number added to a literal, and a sort by `<=`.

        memset(key, 0, sizeof key);

    Not reported: `x != x` of a floating-point number; tests with side effects or of `volatile`
    objects; repetitions that a macro makes; and a case that a comment or an attribute lets go on.
    """

    name = "suspicious"
    cwe = 480

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        return slips_of(survey, outline.SUSPICIOUS)
