from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.companions import BadDelete
from fold.engine.checker import (
    Candidate,
    MemoryObject,
    ProgramMade,
    Provenance,
    objects,
    suppressions,
)
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import TRUE, Term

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
    So is an object that is deleted through a base class with no virtual destructor.

        int *values = new int[count];
        delete values;

    Not reported: pointers whose allocation is out of sight.
    """

    name = "bad-free"
    cwe = 590
    companion = BadDelete

    def on_release(self, event: Event) -> Candidates:
        if not event.terms[0].sources & terms.ADDRESS:
            return
        for condition, obj, offset, _ in self.context.targets(event.terms[0]):
            problem = self._problem(event, obj, offset) if obj else ""
            if obj and problem:
                source = obj.provenance or self._choice_of(condition)
                if offset.low != offset.high:
                    condition = logic.both(condition, logic.truth(offset))
                subject = quoted(event.name, "the pointer")
                base = self.context.sliced_base(obj) if _is_sliced(event, obj) else None
                mend = base[2] if base else None
                yield Candidate(
                    ProgramMade(condition, source, is_result=True),
                    f"{subject} is released by `{event.callee}`, but {problem}",
                    event.name,
                    obj,
                    after=(mend,) if mend else (),
                    leader=mend,
                    doubt_if_unproved=suppressions.STATIC_SENTINEL
                    if obj.kind == objects.GLOBAL
                    else None,
                )

    def fault_release(self, event: Event) -> Term:
        cases = []
        for reached, obj, offset, _ in self.context.targets(event.terms[0]):
            if obj is not None:
                fits = obj.kind == objects.HEAP and obj.family == event.detail
                fits = fits and not _is_sliced(event, obj)
                cases.append(logic.both(reached, logic.truth(offset) if fits else TRUE))
        return logic.any_of(cases)

    def _choice_of(self, condition: Term) -> Provenance:
        """Static storage is made nowhere, so its trace starts where the pointer is chosen."""
        source = self.context.here("")
        source.path = self.context.call_path or source.path
        for decision in self.context.decisions:
            if decision.condition.symbols & condition.symbols:
                source.path = decision.path
        return source

    def _problem(self, event: Event, obj: MemoryObject, offset: Term) -> str:
        if obj.kind in _NOT_HEAP:
            return f"{quoted(obj.name, 'its target')} {_NOT_HEAP[obj.kind]}"
        if obj.kind != objects.HEAP:
            return ""
        if obj.family != event.detail:
            return f"it comes from `{obj.family}`"
        if _is_sliced(event, obj):
            if base := self.context.sliced_base(obj):
                return f"it is a `{base[0]}`, and the destructor of `{base[1]}` is not virtual"
            return "it is of a derived class, and the destructor of this base is not virtual"
        low, high = self.context.bounds(offset)
        if low > 0 or high < 0 or not (low == high or offset.sources & terms.OPAQUE):
            # Deleting through a second base class is right if its destructor is virtual.
            return "" if event.detail == "new" else "it points into the middle of its block"
        return ""


def _is_sliced(event: Event, obj: MemoryObject) -> bool:
    extent = obj.extent
    return (
        len(event.terms) > 1
        and extent is not None
        and extent.high == extent.low > event.terms[1].low
    )
