from fold.detectors.base import Detector, quoted
from fold.engine import events, terms
from fold.engine.events import Event
from fold.engine.library import inputs
from fold.engine.policy import Verdict
from fold.engine.sites import Origin
from fold.engine.terms import Term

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

    def on_sink(self, event: Event) -> None:
        for condition, source in self.machine.untrusted_input(event.terms[0]):
            if event.detail == "path" and source.detail not in (inputs.NETWORK, inputs.DECLARED):
                continue
            if not self.reporter.is_open(self.name) or self._is_inspected(source):
                continue
            model = self.policy.feasible(condition)
            if model is not None:
                is_proved = not condition.origin & terms.IMPRECISE
                verdict = Verdict("untrusted-input", model, condition, is_proved, (source,))
                message = (
                    f"{quoted(event.name, 'the string')} holds input from {source.detail}, "
                    f"which `{event.callee}` {_SINKS[event.detail]}"
                )
                self.reporter.report(self.name, message, verdict, event.name)

    def _is_inspected(self, source: Origin) -> bool:
        guards = self.machine.state.path.literals()
        return self.policy.is_inspected(source, searches=True) or any(
            _tests_a_character(guard, source) for guard in guards
        )


def _tests_a_character(condition: Term, source: Origin) -> bool:
    """Looking for the end of the string or of the line is no validation."""
    if not any(
        s.info is source and s.high - s.low == 255 for s in terms.symbols_in(condition.symbols)
    ):
        return False
    if condition.op in (terms.NOT, terms.ALL):
        return any(_tests_a_character(part, source) for part in condition.arguments)
    subject = condition.arguments[0]
    character = subject.arguments[0] if subject.op == terms.WRAP else subject
    if character.info is source:
        return condition.value not in (0, ord("\n"))
    return subject.is_veiled and subject.op != terms.SUM  # a table or a function classifies it
