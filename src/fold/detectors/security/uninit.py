from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.companions import Unset
from fold.engine.checker import (
    Candidate,
    Loaded,
    Possible,
    ProgramMade,
    Verdict,
    names,
    suppressions,
)
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term


class Uninitialized(Detector):
    """A value is read before anything was stored in it.

    Covers locals, members, array elements and fresh heap blocks, also when a callee was meant to
    fill them in or is the one that reads them. Also a member that a constructor leaves unset,
    if the destructor releases it or a method reads it before any store.

        int width;
        if (wide)
            width = 132;
        return width;

    Not reported: copies of whole structs, bit-fields, and objects that were handed to unknown code.
    """

    name = "uninit"
    cwe = 457
    companion = Unset
    needs_every_step = True

    def on_value(self, event: Event) -> Candidates:
        def message(verdict: Verdict) -> str:
            state = "is" if verdict.ground == "definite" else "may be"
            reader = f"`{event.callee}` reads it" if event.callee else "it is read here"
            return f"{quoted(event.name, 'the value')} {state} uninitialized when {reader}"

        for condition, unset in self.context.marks_in(event.terms[0], terms.UNDEFINED_LEAF):
            cause = tuple(unset.info.trace())  # the same in every iteration of a loop
            is_scanned = names.is_element(event.name) and self.context.rests_on_sentinel(condition)
            doubt = suppressions.LOOP_MAY_STOP if is_scanned else None
            claim = ProgramMade(condition, unset.info)
            yield Candidate(claim, message, event.name, cause, doubt=doubt)

    def on_return(self, _event: Event) -> Candidates:
        """A constructor leaves a pointer unset that the destructor releases."""
        context = self.context
        owner, _, name = context.function.name.rpartition("::")
        if name != owner.rpartition("::")[2] or not context.parameters:
            return
        this = context.parameters[0]
        owned, unset = context.facts.destroyed.get(owner, ()), []
        for member in owned:
            loaded = context.pointer_at(arithmetic.plus(this, member.offset)).info
            unset += [member] * (type(loaded) is Loaded and loaded.base is this)
        # One that sets none of them leaves that to its caller, as the compiler's own does.
        for member in unset if len(unset) < len(owned) else ():
            name = member.slot.rpartition(".")[2]
            release = context.belief(f"the destructor releases `{name}` here", member.place)
            message = f"this constructor leaves `{name}` uninitialized, and the destructor reads it"
            yield Candidate(Possible("contradiction", terms.TRUE, release), message, name)

    def fault_value(self, event: Event) -> Term:
        cases = self.context.marks_in(event.terms[0], terms.UNDEFINED_LEAF)
        return logic.any_of([condition for condition, _ in cases])
