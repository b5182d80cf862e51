from fold.detectors.base import Candidates, quoted, verb
from fold.detectors.zeros import NullWatcher, may_use_null
from fold.engine.events import Event


class UncheckedAllocation(NullWatcher):
    """The result of an allocation is used without a test for failure.

    Covers `malloc`, `calloc`, `realloc`, `strdup`, `new (std::nothrow)`, and the project's own
    wrappers of them, also behind function pointers. A wrapper that never returns null is
    recognised from its body. One whose body is out of sight counts if its callers often test it.

        char *copy = malloc(length + 1);
        memcpy(copy, text, length);

    The uses of one wrapper whose callers do not test it are one finding. Where ten or more
    allocations are unchecked, and fewer than two in three are checked, all are one note.

    Not reported: uses after a test whose failing branch calls unknown code that may not return,
    as `die("no memory")` may not.
    """

    name = "unchecked-alloc"
    cwe = 690
    fixed_severity = "warning"

    def on_access(self, event: Event) -> Candidates:
        for candidate, failure in self.nulls(event) if may_use_null(event) else ():
            if failure == "allocation":
                subject = quoted(event.name, "the pointer")
                message = f"{subject} is null if the allocation fails, and is {verb(event)} here"
                yield candidate._replace(message=message)
