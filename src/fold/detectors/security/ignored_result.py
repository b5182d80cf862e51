from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Comparison, Remark, Survey, short, slips_of, spot_in
from fold.ir import outline
from fold.ir.program import Program, users_of
from fold.model.text import words

_DROP_PRIVILEGES: Final = words(
    "setuid seteuid setreuid setresuid setgid setegid setregid setresgid chroot"
)


class IgnoredResult(Comparison):
    """A failure result is dropped, though its declaration or its other callers say that it matters.

    The declaration says so with `[[nodiscard]]` or `warn_unused_result`. For the project's own
    functions, the callers do if at least
    four pass the failure on at once, and nearly none does anything else. That of `setuid`, `chroot`
    and their kin always matters.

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
            # What a library's result means, and when it cannot fail, is for its manual to say.
            known = program.declarations.get(callee)
            name = short(known.name) if known and not known.system else ""
            test = spot_in(program.heads[dropped.test[0]], dropped.test[1])
            message = f"the result of `{name}` is dropped, but {dropped.tests} other calls test it"
            for symbol, at in dropped.places if name else ():
                spot = spot_in(program.heads[symbol], at)
                steps = ((test, "its failure is passed on here"),)
                found[spot.path, spot.line] = Remark(spot, message, name, "heuristic", steps=steps)
        found.update({(it.spot.path, it.spot.line): it for it in _privileges_kept(program)})
        found.update({(it.spot.path, it.spot.line): it for it in slips_of(survey, outline.DROPPED)})
        yield from found.values()


def _privileges_kept(program: Program) -> Iterator[Remark]:
    known = {
        it for it in _DROP_PRIVILEGES if it in program.declarations and it not in program.heads
    }
    users = users_of(program) if known else {}
    for symbol in sorted({user for it in known for user in users.get(it, ())}):
        function = program.functions[symbol]
        for call, callee in function.body.direct_calls():
            if callee in known and call.is_discarded and not call.is_waived:
                message = f"if `{callee}` fails, the program goes on with its old privileges"
                yield Remark(spot_in(function, call.at), message, callee)
