from fold.detectors.ranges import RangeWatcher
from fold.engine import arithmetic, events, objects
from fold.engine.events import Event


class RopReachable(RangeWatcher):
    """A stack overwrite, a missing stack protector and reusable code meet in one binary.

    Reported beside an `oob` finding that writes past the end of a stack object, if the object's
    function has no stack protector and `fold gadgets --plan` finds a chain. It ranks that finding;
    it does not show that an attack works, and address randomization is not taken into account.

    Not reported: reads, writes before an object, and overwrites of the heap or of static data.
    """

    name = "rop-reachable"
    cwe = 121
    fixed_severity = "warning"

    def on_access(self, event: Event) -> None:
        """The subject is the address of the frame's function; the lane checks the rest."""
        pointer, size = event.terms
        if event.detail != events.WRITE:
            return
        for reached, owner, offset, _ in self.machine.targets(pointer):
            if not (owner and owner.kind == objects.STACK and owner.extent and owner.origin):
                continue
            verdict = self.above(arithmetic.add(offset, size), owner.extent, reached)
            if verdict is not None:
                function = owner.origin.site.frame.function
                message = (
                    f"this overwrites the stack of `{function.name}`, which has no protector, and "
                    "the binary holds gadgets that set the arguments of a call"
                )
                self.reporter.report(self.name, message, verdict, str(function.line), owner)
