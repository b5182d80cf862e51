from typing import NamedTuple

from fold.detectors.base import Candidates, quoted, verb
from fold.detectors.companions import Unchecked
from fold.detectors.zeros import NullWatcher, ZeroTests, may_use_null
from fold.engine import events
from fold.engine.checker import (
    Candidate,
    CheckContext,
    Latent,
    LeftEmpty,
    Omitted,
    Possible,
    ProgramMade,
    Site,
    Verdict,
    parameter_slot,
)
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import Term

_HIGHEST_FLAG = 255  # of an optional


class _Use(NamedTuple):
    event: Event
    path: PathCondition
    site: Site
    iteration: int
    assumptions: int  # how many there were, before the use itself ruled null out


class NullDereference(NullWatcher):
    """A null pointer is read, written or called.

    Reported when the program's own null reaches the use, when the result of a function that may
    return null (`strchr`, `getenv`, `fopen`, or a project function that most callers test)
    is used unchecked, and when the function's own test admits null before the use or comes after
    it. So is a parameter that the function and its callees otherwise take for optional. Empty smart
    pointers and an empty `std::optional` count as null. So do the results of `weak_ptr::lock` and
    `dynamic_cast`, and an `optional` from any function, unless an earlier test may have told what
    they give.

        struct entry *found = NULL;
        if (count > 0)
            found = &table[0];
        return found->value;

    Not reported: a parameter that no caller in sight makes null (see `--include-latent`), and a
    null whose origin and use sit under unrelated conditions that Fold cannot see into.
    """

    name = "null-deref"
    cwe = 476
    companion = Unchecked

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._tests = ZeroTests(context)
        self._uses: dict[Term, _Use] = {}

    def on_access(self, event: Event) -> Candidates:
        context = self.context
        pointer = context.without_offset(event.terms[0])
        if pointer.low > 0 or event.detail == events.PASS or context.bounds(pointer)[0] > 0:
            return
        subject = quoted(event.name, "the pointer")

        def message(verdict: Verdict) -> str:
            state = "is" if verdict.ground == "definite" else "may be"
            return f"{subject} {state} null, and is {verb(event)} here"

        for candidate, failure in self.nulls(event) if may_use_null(event) else ():
            if failure != "allocation":
                yield candidate._replace(message=message)
        if event.terms[1].low > 0 and context.is_open(pointer):
            yield from self._against_tests(event, pointer, f"{subject} is {verb(event)} here")

    def _against_tests(self, event: Event, pointer: Term, start: str) -> Candidates:
        context = self.context
        nulls = (
            context.marks_in(pointer, terms.NULL_LEAF) if pointer.leaves & terms.NULL_LEAF else []
        )
        # The function's own null is judged by where it is made, and a callee's by the test too.
        if all(mark.info.is_from_callee and context.is_open(mark.info) for _, mark in nulls):
            for candidate in self._tests.admitted(pointer, event.name):
                message = f"{start}, although the test above admits null"
                yield candidate._replace(message=message, cause=pointer)
        if pointer.sources == terms.PARAMETER and pointer in context.parameters:
            slot = parameter_slot(context.function.symbol, context.parameters.index(pointer))
            place = context.facts.optional.get(slot)
            if place is not None:
                test = context.belief(f"`{pointer.name}` is optional: it is tested here", place)
                message = f"{start}, although it is tested for null elsewhere"
                yield Candidate(Omitted(pointer, test), message, event.name, pointer)
        use = _Use(event, context.path, context.site, context.iteration, context.assumptions)
        if context.call_path is not None:
            if pointer in context.parameters and not context.path.literals(context.call_path):
                own_name = event.named(pointer.name)  # a callee uses it in any case
                self._uses.setdefault(pointer, use._replace(event=own_name, iteration=0))
        else:
            self._uses[pointer] = use
            message, needed = (
                f"{start} without a test for null",
                f"{event.name or pointer.name} != NULL",
            )
            yield Candidate(
                Latent(logic.is_zero(pointer)), message, event.name, precondition=needed
            )

    def on_test(self, event: Event) -> Candidates:
        left, right, _ = event.terms
        if left.high and right.high:
            return
        if left.is_pointer or right.is_pointer or left.high == _HIGHEST_FLAG:
            self._tests.note(event, "null")
        pointer = left if left.high else right
        use, context = self._uses.get(pointer), self.context
        # In another iteration of a loop, the same variable is tested for the sake of other values.
        if use is None or use.iteration != context.iteration:
            return
        if event.name and use.event.name == event.name and self._is_only_reason(use, pointer):
            test = context.here(f"`{event.name}` is tested for null here, too late")
            is_null = logic.is_zero(pointer)
            claim = Possible(
                "contradiction", is_null, test, path=use.path, assumptions=use.assumptions
            )
            message = f"`{event.name}` is {verb(use.event)} here, but tested for null only later"
            yield Candidate(claim, message, event.name, pointer, site=use.site)

    def _is_only_reason(self, use: _Use, pointer: Term) -> bool:
        """Whether the use lies on every path to the test, and alone makes the pointer non-null."""
        path, is_set = self.context.path, logic.truth(pointer)
        if path.fork_from(use.path) is not use.path or not path.decide(is_set):
            return False
        after_use = list(path.lineage(use.path))[-1:]
        return any(node.literal is None and node.decide(is_set) for node in after_use)

    def on_empty(self, event: Event) -> Candidates:
        subject = quoted(event.name, "the optional")
        is_local = any(
            it.name == event.name and not it.type for it in self.context.function.body.slots
        )
        left = Candidate(LeftEmpty(logic.is_zero(event.terms[0]), is_local), "", event.name)
        for candidate in (*self._tests.admitted(event.terms[0], event.name), left):
            message = (
                f"{subject} is unwrapped here, although the test above admits that it is empty"
            )
            yield candidate._replace(message=message)
        for condition, mark in self.context.marks_in(event.terms[0], terms.ZERO_LEAF):
            # The type says that a callee may give nothing, and only a test can have told otherwise.
            is_asked = any(not it.site.frame.depth for it in self.context.decisions)
            claim = ProgramMade(
                condition, mark.info, is_result=is_asked or not mark.info.is_from_callee
            )
            yield Candidate(
                claim, f"{subject} may be empty, and is unwrapped here", event.name, mark
            )
