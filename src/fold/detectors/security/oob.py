from fold.detectors.base import quoted
from fold.detectors.ranges import LimitTests, RangeWatcher, cause_of, is_positive
from fold.engine import arithmetic, events, logic, terms
from fold.engine.contents import BYTE, Loaded
from fold.engine.events import Event
from fold.engine.objects import MemoryObject
from fold.engine.paths import Path
from fold.engine.policy import Verdict
from fold.engine.reporting import Reporter
from fold.engine.rewriting import evaluate
from fold.engine.sites import Site
from fold.engine.strings import NEVER
from fold.engine.terms import Term
from fold.ir.instructions import line_and_column


class OutOfBounds(RangeWatcher):
    """Memory is read or written outside the object or array that the pointer belongs to.

    Covers subscripts, pointer arithmetic, loops up to their last turn, the `mem*` and `str*`
    functions and their wide forms, formatted output, `read` and its kin, arrays inside structs,
    strings without a terminator, and the containers and views of the C++ library.

        char *copy = malloc(strlen(name));
        strcpy(copy, name);

    Not reported: flexible and trailing arrays within their allocation, buffers whose size Fold
    does not know, and an index that was compared with a limit that Fold does not know.
    """

    name = "oob"
    cwe = 119

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._limits = LimitTests(reporter)
        self._last_read: tuple[Event, Path, Site] | None = None
        self._has_bad_index = False  # the access that follows from it is the same fault

    def on_test(self, event: Event) -> None:
        if self._limits.note(event):
            self._check_late_test(event)

    def _check_late_test(self, test: Event) -> None:
        """`text[i] != '"' && i < length` reads first and asks afterwards."""
        machine = self.machine
        if self._last_read is None or test.detail not in ("lt", "le"):
            return
        read, path, site = self._last_read
        same_line = line_and_column(site.at)[0] == line_and_column(machine.at)[0]
        if not same_line or path.fork_from(machine.state.path) is not path:
            return
        _, owner, offset, leaf = machine.objects.all_targets(read.terms[0])[0]
        position, length, within = test.terms
        position = arithmetic.scale(arithmetic.unwrapped(position, 32), read.terms[1].low)
        if offset.low == offset.high or arithmetic.unwrapped(offset, 32) is not position:
            return
        if not _belong_together(leaf, length) or not self.reporter.is_open(self.name, owner, site):
            return
        model = self.policy.feasible(logic.negate(within), path)
        if model is not None:
            source = machine.origin("the position is compared with the length here, too late")
            verdict = Verdict("contradiction", model, logic.negate(within), False, (source,))
            message = f"{quoted(read.name, 'the buffer')} is read here before its bound is tested"
            self.reporter.report(self.name, message, verdict, read.name, owner, site)

    def on_index(self, event: Event) -> None:
        index, highest = event.terms
        verdict = self.above(index, highest) or self.below(index, 0)
        verdict = verdict or self._off_by_one(arithmetic.subtract(index, highest), 1)
        needed = None
        if verdict is None and event.detail and self.reporter.is_open(self.name):
            outside = logic.either(logic.less(highest, index), logic.less(index, terms.ZERO))
            verdict, needed = (
                self.policy.latent(outside),
                f"0 <= {index.name or 'index'} < {event.detail}",
            )
        if verdict is not None:
            self._has_bad_index = True
            count = event.detail or evaluate(highest, verdict.model) + 1
            message = (
                f"index {evaluate(index, verdict.model)} is outside "
                f"{quoted(event.name, 'the array')}, which has {count} elements"
            )
            self._report(message, verdict, event, precondition=needed)

    def _off_by_one(self, excess: Term, unit: int) -> Verdict | None:
        is_open = excess.high > unit and self.reporter.is_open(self.name)
        return self._limits.off_by_one(excess, unit) if is_open else None

    def on_member_access(self, event: Event) -> None:
        size, room = event.terms
        verdict = self.above(size, room)
        if verdict is not None:
            message = (
                f"`{event.callee}` {event.detail}s {evaluate(size, verdict.model)} bytes, "
                f"but {quoted(event.name, 'the member')} holds {room.value}"
            )
            self._report(message, verdict, event)

    def on_access(self, event: Event) -> None:
        pointer, size = event.terms
        if event.detail not in (events.READ, events.WRITE) or not size.high:
            return
        is_computed = pointer.op == terms.SUM and len(pointer.arguments) > 1
        if is_computed and event.detail == events.READ and self.machine.call_path is None:
            self._last_read = event, self.machine.state.path, self.machine.site
        for condition, owner, offset, _ in self.machine.targets(pointer):
            if owner is not None and self.reporter.is_open(self.name, owner):
                extent = owner.extent or self._measured(owner)
                if extent is not None:
                    self._check_extent(event, condition, owner, offset, extent)
                elif offset.origin & terms.UNTRUSTED and self.machine.untrusted_input(owner.base):
                    self._check_start(event, offset)

    def _measured(self, owner: MemoryObject) -> Term | None:
        """A callee known by its summary may grow the vector before it uses the elements."""
        if owner.measure is None or self.machine.inner or self._has_bad_index:
            return None
        return owner.measure()

    def _check_extent(
        self, event: Event, reached: Term, owner: MemoryObject, offset: Term, extent: Term
    ) -> None:
        size = event.terms[1]
        if offset.low >= 0 and offset.high + size.high <= extent.low:
            return
        applies = reached if size.is_veiled else logic.both(reached, is_positive(size))
        excess = arithmetic.subtract(arithmetic.add(offset, size), extent)
        verdict = self.above(excess, 0, applies)
        verdict = verdict or self.above(arithmetic.scale(offset, -1), 0, applies)
        if verdict is None and applies is terms.TRUE and size.low == size.high:
            verdict = self._off_by_one(excess, size.low)
        if verdict is None:
            return
        start, count, room = (evaluate(term, verdict.model) for term in (offset, size, extent))
        actor = f"`{event.callee}` {event.detail}s" if event.callee else f"this {event.detail}s"
        place = f" at offset {start}" if start else ""
        target = quoted(owner.name or event.name, "the block")
        message = f"{actor} {_bytes(count)}{place}, but {target} holds {_bytes(room)}"
        if start < 0:
            message = f"{actor} {_bytes(-start)} before the start of {target}"
        if owner.origin is not None and owner.origin.message:
            verdict = verdict._replace(causes=(*verdict.causes, owner.origin))
        self._report(message, verdict, event, owner)

    def _check_start(self, event: Event, offset: Term) -> None:
        """`text[strlen(text) - 1]`: an empty line of input has no last character."""
        if offset.low != -event.terms[1].low or offset.op != terms.SUM:
            return
        verdict = self.below(offset, 0)
        if verdict is not None:
            target = quoted(event.name, "the buffer")
            self._report(f"this {event.detail}s before the start of {target}", verdict, event)

    def on_string(self, event: Event) -> None:
        verdict = self.above(event.terms[1], NEVER // 2)
        first = self.machine.load(event.terms[0], BYTE) if verdict else None
        if verdict is not None and first is not None and not first.leaves & terms.UNDEFINED_LEAF:
            subject = quoted(event.name, "the string")
            message = f"{subject} has no terminator, so `{event.callee}` reads past its end"
            self._report(message, verdict, event)

    def _report(
        self,
        message: str,
        verdict: Verdict,
        event: Event,
        owner: MemoryObject | None = None,
        precondition: str | None = None,
    ) -> None:
        cause = cause_of(verdict) if verdict.ground == "untrusted-input" else owner
        self.reporter.report(
            self.name, message, verdict, event.name, cause, precondition=precondition
        )


def _belong_together(buffer: Term, length: Term) -> bool:
    """Neighbouring members of a struct. A mere parameter may as well be a limit on a C string."""
    if type(buffer.info) is not Loaded or type(length.info) is not Loaded:
        return False
    distance = arithmetic.subtract(length.info.offset, buffer.info.offset)
    return buffer.info.base is length.info.base and distance.low == buffer.info.kind.size


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"
