from fold.detectors.base import Detector, quoted
from fold.engine import terms
from fold.engine.events import Event
from fold.engine.origins import marked_cases


class Uninitialized(Detector):
    """A value is read before anything was stored in it.

    Covers locals, members, array elements and fresh heap blocks, also when a callee was meant to
    fill them in or is the one that reads them.

        int width;
        if (wide)
            width = 132;
        return width;

    Not reported: copies of whole structs, bit-fields, and objects that were handed to unknown code.
    """

    name = "uninit"
    cwe = 457

    def on_value(self, event: Event) -> None:
        path = self.machine.state.path
        for condition, garbage in marked_cases(event.terms[0], path, terms.UNDEFINED_LEAF):
            source = garbage.info
            cause = tuple(source.story())  # the same in every turn of a loop
            if self.reporter.is_open(self.name, cause):
                verdict = self.policy.program_made(condition, source)
                if verdict is not None:
                    state = "is" if verdict.ground == "definite" else "may be"
                    reader = f"`{event.callee}` reads it" if event.callee else "it is read here"
                    message = (
                        f"{quoted(event.name, 'the value')} {state} uninitialized when {reader}"
                    )
                    self.reporter.report(self.name, message, verdict, event.name, cause)
