from fold.detectors.base import quoted
from fold.detectors.lifetimes import LifetimeWatcher
from fold.engine import objects
from fold.engine.events import Event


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

    def on_release(self, event: Event) -> None:
        for owner, verdict in self.ended(event.terms[0]):
            if owner.kind in (objects.HEAP, objects.FOREIGN):
                message = (
                    f"{quoted(event.name, 'it')} is released a second time by `{event.callee}`"
                )
                self.reporter.report(self.name, message, verdict, event.name, owner)
