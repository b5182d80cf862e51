from fold.detectors.base import Candidates, quoted, verb
from fold.detectors.companions import Dangling
from fold.detectors.lifetimes import LifetimeWatcher
from fold.engine import events
from fold.engine.checker import (
    CONTAINER,
    Candidate,
    MemoryObject,
    ProgramMade,
    objects,
    suppressions,
)
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import FALSE, TRUE, Term

_CLOSERS = frozenset({"fclose", "pclose", "closedir"})


class UseAfterFree(LifetimeWatcher):
    """An object is used after it was freed or went out of scope, or its address outlives it.

    Covers heap blocks, streams, the old block of a successful `realloc`, locals and temporaries,
    and pointers and views into strings and containers that were destroyed. Returning such a
    pointer is reported at the `return`, and so is a view or a capture that is left where the caller
    can reach it, in a container that outlives its string, or with a thread or a queue of tasks.
    Also an object whose destructor was called by name.

        free(node);
        return node->next;

    Not reported: objects that a loop of unknown length may have freed, and those of a `shared_ptr`
    that was copied.
    """

    name = "uaf"
    cwe = 416
    companion = Dangling

    def on_access(self, event: Event) -> Candidates:
        if not event.terms[1].high and event.detail != events.PASS:
            return
        if not (self.context.released or event.terms[0].sources & terms.ADDRESS):
            return
        if event.callee in _CLOSERS:
            return  # that is a `double-free`
        for obj, _, candidate in self.ended(event.terms[0], event.name):
            if not self._was_reported_at_return(obj):
                use = f"{quoted(event.name, 'the pointer')} is {verb(event)} here"
                if event.name == events.CAPTURE:
                    use = (
                        f"{quoted(event.callee, 'the function')} is called here and uses a capture"
                    )
                yield candidate._replace(message=f"{use}, after {_fate(obj)}")

    def _was_reported_at_return(self, obj: MemoryObject) -> bool:
        frame = obj.provenance.site.frame if obj.provenance else None
        return (
            frame is not None
            and not frame.is_running
            and obj.kind != objects.HEAP
            and self.context.has_finding_in(frame.function.symbol)
        )

    def on_return(self, event: Event) -> Candidates:
        context = self.context
        if event.terms and context.function.body.result[:1] == "p":
            yield from self._returned(event.terms[0], "the returned pointer")
        elif (result := context.result_object) is not None:
            for pointer in context.pointers_in(result):
                yield from self._returned(
                    pointer, "a pointer in the returned object", in_object=True
                )
        yield from self.left_dangling()

    def on_destroyed(self, event: Event) -> Candidates:
        return self.destroyed(event)

    def _returned(self, pointer: Term, subject: str, in_object: bool = False) -> Candidates:
        context = self.context
        if not (pointer.sources & terms.ADDRESS or context.released):
            return
        for obj, end, candidate in self.ended(pointer, ""):
            if self._was_reported_at_return(obj):
                continue
            is_freed = obj.kind != objects.STACK and end.detail != CONTAINER
            is_doubtful = is_freed and (
                not context.returns_one_word if in_object else context.function.internal
            )
            yield candidate._replace(
                message=f"{subject} dangles, since {_fate(obj)}",
                subject=obj.name,
                doubt=suppressions.CALLERS_IN_SIGHT if is_doubtful else None,
            )
        for condition, block, _, _ in context.targets(pointer):
            is_alloca = block and block.kind == objects.STACK and block not in context.released
            if block and is_alloca and block.provenance and not self._was_reported_at_return(block):
                message = f"{subject} dangles, since it points into this function's stack"
                yield Candidate(
                    ProgramMade(condition, block.provenance), message, block.name, block
                )

    def fault_access(self, event: Event) -> Term:
        return self.may_have_ended(event.terms[0])

    def fault_return(self, event: Event) -> Term:
        known = self.context.obligations
        if self.context.result_object is not None or known.kept or known.ended or known.copies:
            return TRUE
        if not event.terms or not event.terms[0].is_pointer:
            return FALSE
        targets = self.context.targets(event.terms[0])
        local = [it.condition for it in targets if it.object and it.object.kind == objects.STACK]
        return logic.any_of([self.may_have_ended(event.terms[0]), *local])


def _fate(obj: MemoryObject) -> str:
    if obj.kind == objects.STACK:
        return f"{quoted(obj.name, 'a temporary')} went out of scope"
    if obj.kind == objects.OWNED:
        return f"{quoted(obj.name, 'a temporary')} was destroyed"
    return "it was released"
