from collections.abc import Iterator

from fold.detectors.base import Comparison, Remark, Survey, short, slips_of, spot_in
from fold.ir import outline


class IgnoredResult(Comparison):
    """A failure result is dropped, though its declaration or its other callers say that it matters.

    The declaration says so with `[[nodiscard]]` or `warn_unused_result`. The callers do if at least
    four pass the failure on at once, and nearly none does anything else.

        if (!load(first, &text))
            return false;
        load(second, &text);

    Not reported: a result that is cast to `void`; and, without an attribute, a call in a function
    that has no result of its own or is already failing.
    """

    name = "ignored-result"
    cwe = 252

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        program = survey.program
        found = {}
        for callee, dropped in program.facts.dropped_results.items():
            name = (
                short(program.declarations[callee].name) if callee in program.declarations else ""
            )
            test = spot_in(program.heads[dropped.test[0]], dropped.test[1])
            message = f"the result of `{name}` is dropped, but {dropped.tests} other calls test it"
            for symbol, at in dropped.places if name else ():
                spot = spot_in(program.heads[symbol], at)
                steps = ((test, "its failure is passed on here"),)
                found[spot.path, spot.line] = Remark(spot, message, name, "heuristic", steps=steps)
        found.update({(it.spot.path, it.spot.line): it for it in slips_of(survey, outline.DROPPED)})
        yield from found.values()
