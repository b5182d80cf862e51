from collections.abc import Iterator

from fold.detectors.base import Comparison, Remark, Survey


class UnusedFunction(Comparison):
    """A function is private to its file, and nothing there uses it.

    Covers `static` functions and those in unnamed namespaces, also if they only call themselves.

    Not reported: functions that are named in a template, an attribute, a table, a macro or an
    inactive `#if` branch; those marked `unused`, `used` or `constructor`; methods, operators, and
    functions in headers; and anything in a unit that does not compile.
    """

    name = "unused-function"
    cwe = 561

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        for spot in survey.syntax.unused:
            yield Remark(spot, f"`{spot.function}` is never used", "")
