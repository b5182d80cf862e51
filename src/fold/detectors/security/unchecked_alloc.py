from fold.detectors.base import quoted, verb
from fold.detectors.zeros import NullWatcher
from fold.engine.events import Event


class UncheckedAllocation(NullWatcher):
    """The result of an allocation is used without a test for failure.

    Covers `malloc`, `calloc`, `realloc`, `strdup`, `new (std::nothrow)`, and the project's own
    wrappers of them, also behind function pointers. A wrapper that never returns null is
    recognised from its body.

        char *copy = malloc(length + 1);
        memcpy(copy, text, length);

    Not reported: uses after a test whose failing branch calls an unknown `void` function, since
    that function may not return.
    """

    name = "unchecked-alloc"
    cwe = 690

    def on_access(self, event: Event) -> None:
        for condition, source, failure in self.nulls(event):
            if failure == "allocation" and self.reporter.is_open(self.name, source):
                verdict = self.policy.program_made(condition, source, is_result=True)
                if verdict is not None:
                    subject = quoted(event.name, "the pointer")
                    message = (
                        f"{subject} is null if the allocation fails, and is {verb(event)} here"
                    )
                    self.reporter.report(self.name, message, verdict, event.name, source)
