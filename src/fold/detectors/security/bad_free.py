from fold.detectors.base import Detector, quoted
from fold.engine import logic, objects, terms
from fold.engine.events import Event
from fold.engine.objects import MemoryObject
from fold.engine.sites import Origin
from fold.engine.terms import Term

_NOT_HEAP = {
    objects.STACK: "is on the stack",
    objects.GLOBAL: "has static storage",
    objects.LITERAL: "is a literal",
    objects.FUNCTION: "is a function",
}


class BadFree(Detector):
    """What is released was not allocated that way.

    Covers pointers to the stack, to globals and to literals, pointers into the middle of a block,
    and the wrong deallocator: `free` after `new`, `delete` after `new[]`, `fclose` after `popen`.

        int *values = new int[count];
        delete values;

    Not reported: pointers whose allocation is out of sight.
    """

    name = "bad-free"
    cwe = 590

    def on_release(self, event: Event) -> None:
        if not event.terms[0].origin & terms.ADDRESS:
            return
        for condition, owner, offset, _ in self.machine.targets(event.terms[0]):
            problem = self._problem(event, owner, offset) if owner else ""
            if owner and problem and self.reporter.is_open(self.name, owner):
                source = owner.origin or self._choice_of(condition)
                if offset.low != offset.high:
                    condition = logic.both(condition, logic.truth(offset))
                verdict = self.policy.program_made(condition, source, is_result=True)
                # A static sentinel is kept from `free` by an invariant, such as a capacity of 0.
                if verdict is not None and (verdict.is_proved or owner.kind != objects.GLOBAL):
                    subject = quoted(event.name, "the pointer")
                    message = f"{subject} is released by `{event.callee}`, but {problem}"
                    verdict = verdict._replace(causes=(source,) if source.message else ())
                    self.reporter.report(self.name, message, verdict, event.name, owner)

    def _choice_of(self, condition: Term) -> Origin:
        """Static storage is made nowhere, so its story starts where the pointer is chosen."""
        source = self.machine.origin("")
        source.path = self.machine.call_path or source.path
        for decision in self.machine.decisions:
            if decision.condition.symbols & condition.symbols:
                source.path = decision.path
        return source

    def _problem(self, event: Event, owner: MemoryObject, offset: Term) -> str:
        if owner.kind in _NOT_HEAP:
            return f"{quoted(owner.name, 'its target')} {_NOT_HEAP[owner.kind]}"
        if owner.kind != objects.HEAP:
            return ""
        if owner.family != event.detail:
            return f"it comes from `{owner.family}`"
        low, high = self.machine.bounds(offset)
        if low > 0 or high < 0 or not (low == high or offset.origin & terms.OPAQUE):
            # Deleting through a second base class is right if its destructor is virtual.
            return "" if event.detail == "new" else "it points into the middle of its block"
        return ""
