from fold.detectors.base import quoted, verb
from fold.detectors.lifetimes import LifetimeWatcher
from fold.engine import events, objects, terms
from fold.engine.contents import read_at
from fold.engine.events import Event
from fold.engine.library.containers import CONTAINER
from fold.engine.objects import MemoryObject
from fold.engine.terms import Term

_CLOSERS = frozenset({"fclose", "pclose", "closedir"})


class UseAfterFree(LifetimeWatcher):
    """An object is used after it was freed or went out of scope, or its address outlives it.

    Covers heap blocks, streams, the old block of a successful `realloc`, locals and temporaries,
    and pointers and views into strings and containers that were destroyed. Returning such a
    pointer is reported at the `return`.

        free(node);
        return node->next;

    Not reported: objects that a loop of unknown length may have freed, and shared ownership.
    """

    name = "uaf"
    cwe = 416

    def on_access(self, event: Event) -> None:
        if not event.terms[1].high and event.detail != events.PASS:
            return
        if not (self.machine.state.released or event.terms[0].origin & terms.ADDRESS):
            return
        if event.callee in _CLOSERS:
            return  # that is a `double-free`
        for owner, verdict in self.ended(event.terms[0]):
            if not self._was_reported_at_return(owner):
                subject = quoted(event.name, "the pointer")
                message = f"{subject} is {verb(event)} here, after {_fate(owner)}"
                self.reporter.report(self.name, message, verdict, event.name, owner)

    def _was_reported_at_return(self, owner: MemoryObject) -> bool:
        frame = owner.origin.site.frame if owner.origin else None
        return (
            frame is not None
            and not frame.is_running
            and owner.kind != objects.HEAP
            and self.reporter.has_finding_in(self.name, frame.function.symbol)
        )

    def on_return(self, event: Event) -> None:
        machine = self.machine
        if event.terms and machine.frame.function.body.result[:1] == "p":
            self._check_returned(event.terms[0], "the returned pointer")
        elif machine.result_place is not None:
            result = machine.objects.behind(machine.result_place)
            for offset in result.pointer_offsets:
                pointer = machine.state.contents(result).read(read_at(offset, machine.pointer))
                self._check_returned(pointer, "a pointer in the returned object", in_object=True)

    def _check_returned(self, pointer: Term, subject: str, in_object: bool = False) -> None:
        machine = self.machine
        if not (pointer.origin & terms.ADDRESS or machine.state.released):
            return
        for owner, verdict in self.ended(pointer):
            # Callers in sight are judged by what they do with it, and a stale member may be unused.
            is_freed = owner.kind != objects.STACK and verdict.causes[-1].detail != CONTAINER
            if not (is_freed and (in_object or machine.frame.function.internal)):
                message = f"{subject} dangles, since {_fate(owner)}"
                self.reporter.report(self.name, message, verdict, owner.name, owner)
        for condition, block, _, _ in machine.targets(pointer):
            is_alloca = (
                block and block.kind == objects.STACK and block not in machine.state.released
            )
            if block and is_alloca and block.origin and self.reporter.is_open(self.name, block):
                alloca = self.policy.program_made(condition, block.origin)
                if alloca is not None:
                    message = f"{subject} dangles, since it points into this function's stack"
                    self.reporter.report(self.name, message, alloca, block.name, block)


def _fate(owner: MemoryObject) -> str:
    if owner.kind == objects.STACK:
        return f"{quoted(owner.name, 'a temporary')} went out of scope"
    if owner.kind == objects.OWNED:
        return f"{quoted(owner.name, 'a temporary')} gave up its elements"
    return "it was released"
