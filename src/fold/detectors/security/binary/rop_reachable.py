from fold.detectors.base import Candidates, Detector
from fold.detectors.ranges import above
from fold.engine import events
from fold.engine.checker import Candidate, objects
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic


class RopReachable(Detector):
    """A stack overwrite, a missing stack protector and reusable code meet in one binary.

    Reported beside an `oob` finding that writes past the end of a stack object, if the object's
    function has no stack protector and `fold gadgets --plan` finds a chain. It ranks that finding;
    it does not show that an attack works, and address randomization is not taken into account.

    Not reported: reads, writes before an object, and overwrites of the heap or of static data.
    """

    name = "rop-reachable"
    cwe = 121
    fixed_severity = "warning"

    def on_access(self, event: Event) -> Candidates:
        """The subject is the address of the frame's function; the lane checks the rest."""
        pointer, size = event.terms
        if event.detail != events.WRITE:
            return
        for reached, obj, offset, _ in self.context.targets(pointer):
            if not (obj and obj.kind == objects.STACK and obj.extent and obj.provenance):
                continue
            for claim in above(arithmetic.add(offset, size), obj.extent, reached):
                function = obj.provenance.site.frame.function
                message = (
                    f"this overwrites the stack of `{function.name}`, which has no protector, and "
                    "the binary holds gadgets that set the arguments of a call"
                )
                yield Candidate(claim, message, str(function.line), obj, is_per_origin=True)
