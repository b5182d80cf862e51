from fold.detectors.base import Candidates, quoted
from fold.detectors.lifetimes import LifetimeWatcher
from fold.engine.checker import objects
from fold.engine.events import Event
from fold.engine.symbolic.terms import Term


class DoubleFree(LifetimeWatcher):
    """A block, stream or descriptor is released twice.

    Either release may be in a callee, a destructor, or behind an allocator hook.

        if (parse(buffer) < 0)
            free(buffer);
        free(buffer);

    Not reported: two releases under unrelated conditions that Fold cannot see into, such as
    reference counts.
    """

    name = "double-free"
    cwe = 415

    def on_release(self, event: Event) -> Candidates:
        for obj, _, candidate in self.ended(event.terms[0], event.name):
            if obj.kind in (objects.HEAP, objects.FOREIGN):
                subject = quoted(event.name, "it")
                yield candidate._replace(
                    message=f"{subject} is released a second time by `{event.callee}`"
                )

    def fault_release(self, event: Event) -> Term:
        return self.may_have_ended(event.terms[0])
