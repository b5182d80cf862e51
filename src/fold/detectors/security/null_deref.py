from typing import NamedTuple

from fold.detectors.base import quoted, verb
from fold.detectors.zeros import NullWatcher, ZeroTests
from fold.engine import events, logic, terms
from fold.engine.events import Event
from fold.engine.origins import marked_cases
from fold.engine.paths import Path
from fold.engine.policy import Verdict
from fold.engine.reporting import Reporter
from fold.engine.sites import Site
from fold.engine.terms import Term

_HIGHEST_FLAG = 255  # of an optional


class _Use(NamedTuple):
    event: Event
    path: Path
    site: Site
    turn: int
    assumptions: int  # how many there were, before the use itself ruled null out


class NullDereference(NullWatcher):
    """A null pointer is read, written or called.

    Reported when the program's own null reaches the use, when the result of a function that may
    return null (`strchr`, `getenv`, `fopen`, or a project function that nearly all callers test)
    is used unchecked, and when the function's own test admits null before the use or comes after
    it. Empty smart pointers and an empty `std::optional` count as null.

        struct entry *found = NULL;
        if (count > 0)
            found = &table[0];
        return found->value;

    Not reported: a parameter that no caller in sight makes null (see `--include-latent`), and a
    null whose origin and use sit under unrelated conditions that Fold cannot see into.
    """

    name = "null-deref"
    cwe = 476

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._tests = ZeroTests(reporter)
        self._uses: dict[Term, _Use] = {}

    def on_access(self, event: Event) -> None:
        pointer = self.machine.without_offset(event.terms[0])
        if pointer.low > 0 or event.detail == events.PASS or self.machine.bounds(pointer)[0] > 0:
            return
        subject = quoted(event.name, "the pointer")
        for condition, source, failure in self.nulls(event):
            if failure != "allocation" and self.reporter.is_open(self.name, source):
                verdict = self.policy.program_made(condition, source, is_result=True)
                if verdict is not None:
                    state = "is" if verdict.ground == "definite" else "may be"
                    message = f"{subject} {state} null, and is {verb(event)} here"
                    self.reporter.report(self.name, message, verdict, event.name, source)
        if event.terms[1].low > 0 and self.reporter.is_open(self.name, pointer):
            self._check_against_tests(event, pointer, subject)

    def _check_against_tests(self, event: Event, pointer: Term, subject: str) -> None:
        machine = self.machine
        is_made = pointer.leaves & terms.NULL_LEAF
        verdict = None if is_made else self._tests.admitted(pointer, event.name)
        if verdict is not None:
            message = f"{subject} is {verb(event)} here, although the test above admits null"
            self.reporter.report(self.name, message, verdict, event.name, pointer)
            return
        if machine.call_path is None:
            assumed = len(machine.assumptions)
            self._uses[pointer] = _Use(
                event, machine.state.path, machine.site, machine.turn, assumed
            )
        verdict = self.policy.latent(logic.is_zero(pointer))
        if verdict is not None:
            message = f"{subject} is {verb(event)} here without a test for null"
            needed = f"{event.name or pointer.name} != NULL"
            self.reporter.report(self.name, message, verdict, event.name, precondition=needed)

    def on_test(self, event: Event) -> None:
        left, right, _ = event.terms
        if left.high and right.high:
            return
        if left.is_pointer or right.is_pointer or left.high == _HIGHEST_FLAG:
            self._tests.note(event, "null")
        pointer = left if left.high else right
        use, machine = self._uses.get(pointer), self.machine
        # In another turn of a loop, the same variable is tested for the sake of other values.
        if (
            use is None
            or use.turn != machine.turn
            or use.event.name != event.name
            or not event.name
        ):
            return
        path = machine.state.path
        if path.fork_from(use.path) is not use.path or not path.decide(logic.truth(pointer)):
            return
        if not self._is_only_reason(use, pointer) or not self.reporter.is_open(
            self.name, pointer, use.site
        ):
            return
        is_null = logic.is_zero(pointer)
        model = self.policy.feasible(is_null, use.path, use.assumptions)
        if model is not None:
            test = machine.origin(f"`{event.name}` is tested for null here, too late")
            message = f"`{event.name}` is {verb(use.event)} here, but tested for null only later"
            verdict = Verdict("contradiction", model, is_null, False, (test,))
            self.reporter.report(self.name, message, verdict, event.name, pointer, use.site)

    def _is_only_reason(self, use: _Use, pointer: Term) -> bool:
        """The use lies on every path to the test, and no earlier test made the pointer safe."""
        after_use = list(self.machine.state.path.lineage(use.path))[-1:]
        return any(node.literal is None and node.decide(logic.truth(pointer)) for node in after_use)

    def on_empty(self, event: Event) -> None:
        is_open = self.reporter.is_open(self.name)
        verdict = self._tests.admitted(event.terms[0], event.name) if is_open else None
        if verdict is not None:
            subject = quoted(event.name, "the optional")
            message = (
                f"{subject} is unwrapped here, although the test above admits that it is empty"
            )
            self.reporter.report(self.name, message, verdict, event.name)
        for condition, mark in marked_cases(
            event.terms[0], self.machine.state.path, terms.ZERO_LEAF
        ):
            if self.reporter.is_open(self.name, mark):
                verdict = self.policy.program_made(condition, mark.info, is_result=True)
                if verdict is not None:
                    message = (
                        f"{quoted(event.name, 'the optional')} may be empty, and is unwrapped here"
                    )
                    self.reporter.report(self.name, message, verdict, event.name, mark)
