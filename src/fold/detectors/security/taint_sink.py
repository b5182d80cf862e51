from fold.detectors.base import Candidates, Detector, quoted
from fold.engine import events
from fold.engine.checker import Candidate, Untrusted, objects, suppressions, taint
from fold.engine.events import Event
from fold.engine.symbolic import logic
from fold.engine.symbolic.terms import Term

_SINKS = {
    "command": "runs as a command",
    "format": "takes as its format string",
    "path": "opens as a path",
    events.CONFINED_PATH: "opens below a fixed folder, which `..` or a leading `/` can leave",
    "sql": "runs as SQL",
}


class TaintSink(Detector):
    """Untrusted input becomes a command, a format string, a path or an SQL statement.

    Input is what comes from arguments, the environment, standard input, files and sockets, and
    from the sources declared in `fold.toml`. It is followed through copies and formatting.

        snprintf(command, sizeof command, "ls %s", argv[1]);
        system(command);

    Not reported: input that a condition on the way inspects (with `strcmp`, `strspn`, `strpbrk`,
    a validating function or a loop over its characters), and paths that come from the program's
    own user: only the network and declared sources count for those.
    """

    name = "taint-sink"
    cwe = 74
    needs_every_step = True

    def on_sink(self, event: Event) -> Candidates:
        for condition, source in self.context.input_in(event.terms[0]):
            is_own = event.detail == "path" and source.detail not in (taint.NETWORK, taint.DECLARED)
            message = (
                f"{quoted(event.name, 'the string')} holds input from {source.detail}, "
                f"which `{event.callee}` {_SINKS[event.detail]}"
            )
            doubt = suppressions.OWN_USER_PATH if is_own else None
            yield Candidate(Untrusted(condition, source), message, event.name, doubt=doubt)

    def fault_sink(self, event: Event) -> Term:
        targets = self.context.targets(event.terms[0])
        foreign = [
            it.condition for it in targets if it.object and it.object.kind == objects.FOREIGN
        ]
        return logic.any_of(foreign + [it for it, _ in self.context.input_in(event.terms[0])])
