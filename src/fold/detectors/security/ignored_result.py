from collections import Counter
from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Comparison, Remark, Survey, one_per, short, slips_of, spot_in
from fold.engine.checker import suppressions
from fold.ir import outline
from fold.model.text import words

_MOST_SLIPS: Final = 2
_DROP_PRIVILEGES: Final = words(
    "setuid seteuid setreuid setresuid setgid setegid setregid setresgid chroot"
)


class IgnoredResult(Comparison):
    """A failure result is dropped, though its declaration or its other callers say that it matters.

    The declaration says so with `[[nodiscard]]` or `warn_unused_result`. For the project's own
    functions, the callers do if at least four pass the failure on at once, and nearly none does
    anything else. That of `setuid`, `chroot` and their kin always matters, and so does that of
    `std::remove`, of `try_lock`, or of a call with no effect. So does a `Status`, or a `bool`
    beside an error's text, in a function that deals in failures itself, also if it is stored and
    never looked at; and one bare `fwrite` or `read` among calls on that file that are tested.

        if (!load(first, &text))
            return false;
        load(second, &text);

    Not reported: a result that is cast to `void`. Only suspects, if there is no attribute: a call
    of a library, one in a function that has no result of its own or is already failing, and a
    `Status` that more than two calls drop. A comment that says why excuses a dropped `Status`, and
    so does a callee that is named for cleaning up.
    """

    name = "ignored-result"
    cwe = 252

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        program = survey.program
        found = [*slips_of(survey, outline.DROPPED), *_privileges_kept(survey)]
        for callee, dropped in program.facts.dropped_results.items():
            known = program.declarations.get(callee)
            if known is None:
                continue
            name = short(known.name)
            test = spot_in(program.heads[dropped.test[0]], dropped.test[1])
            message = f"the result of `{name}` is dropped, but {dropped.tests} other calls test it"
            steps = ((test, "its failure is passed on here"),)
            for place in dropped.places + dropped.excused:
                doubt = suppressions.NOBODY_TO_TELL.name if place in dropped.excused else ""
                doubt = suppressions.LIBRARY_RESULT.name if known.system else doubt
                spot = spot_in(program.heads[place[0]], place[1])
                found.append(Remark(spot, message, name, "heuristic", steps=steps, doubt=doubt))
        found += _unheeded(survey)
        yield from one_per(lambda it: (it.spot.path, it.spot.line), found)


def _unheeded(survey: Survey) -> Iterator[Remark]:
    found = list(slips_of(survey, outline.UNHEEDED))
    drops = Counter(it.message for it in found)  # which names the callee
    for remark in found:
        is_habit = drops[remark.message] > _MOST_SLIPS
        yield remark._replace(doubt=suppressions.DROPPED_BY_HABIT.name if is_habit else "")


def _privileges_kept(survey: Survey) -> Iterator[Remark]:
    program = survey.program
    known = {
        it for it in _DROP_PRIVILEGES if it in program.declarations and it not in program.heads
    }
    users = survey.links.users if known else {}
    for symbol in sorted({user for it in known for user in users.get(it, ())}):
        function = program.functions[symbol]
        for call, callee in function.body.direct_calls():
            if callee in known and call.is_discarded and not call.is_waived:
                message = f"if `{callee}` fails, the program goes on with its old privileges"
                yield Remark(spot_in(function, call.at), message, callee)
