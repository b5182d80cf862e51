from typing import NamedTuple

from fold.detectors.base import Detector
from fold.engine import events, logic, terms
from fold.engine.events import Event
from fold.engine.library.rust.ownership import NEEDS_DROP, exposure, source_of
from fold.engine.objects import MemoryObject
from fold.engine.paths import Path
from fold.engine.policy import Verdict
from fold.engine.reporting import Reporter
from fold.engine.sites import Origin


class _Lapse(NamedTuple):
    """A time during which the memory is not as its owner's `drop` expects."""

    step: str
    owners: list[MemoryObject | None]
    source: Origin
    calls: list[tuple[Event, Origin]]  # that may panic meanwhile


class PanicSafety(Detector):
    """Rust: a call may panic while an invariant is broken, so unwinding drops what it must not.

    After `ptr::read`, `ptr::copy` or `drop_in_place` a value has two owners, or is dead but still
    owned, until a write, a new length or `mem::forget` repairs that. After a length has grown,
    elements are owned before they exist. A call in between is reported if it runs the caller's
    code (a closure, or a method of a type parameter) or can plainly panic.

        let old = ptr::read(slot);
        ptr::write(slot, change(old));

    Not reported: functions that first lower the length, or hold a guard whose `drop` runs during
    unwinding; `Copy` types; and invariants that another function repairs.
    """

    name = "panic-safety"
    cwe = 755

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._lapses: list[_Lapse] = []
        self._length_was_set = False
        # A `panic!` and a repair lie on different ways, and either may be reached first.
        self._panics: list[tuple[_Lapse, Origin]] = []
        self._repairs: list[tuple[_Lapse, Path]] = []

    def on_ownership(self, event: Event) -> None:
        machine, step = self.machine, event.detail
        if machine.frame.depth:
            return
        owners = [target.object for target in machine.targets(event.terms[0])]
        if step in (events.MAY_PANIC, events.RUNS_USER_CODE):
            here = machine.origin("")
            for lapse in self._lapses:
                if step == events.RUNS_USER_CODE or lapse.step != events.SHIFT_ELEMENTS:
                    lapse.calls.append((event, here))
            self._check_exposed(event)
        elif step == events.PANIC:
            here = machine.origin("")
            self._panics += [(lapse, here) for lapse in self._lapses]
            for lapse, repaired in self._repairs:
                self._check_panic(lapse, here, repaired)
        elif step in (events.DUPLICATE, events.SHIFT_ELEMENTS, events.DESTROY):
            if not self._length_was_set:
                left = "dead, but still owned" if step == events.DESTROY else "with two owners"
                source = machine.origin(f"`{event.callee}` leaves a value {left}")
                self._lapses.append(_Lapse(step, owners, source, []))
        elif step == events.OVERWRITE:
            self._repair(owners, by_write=True)
        elif step in (events.SET_LENGTH, events.GROW, events.GROW_OWN, events.FORGET):
            self._repair(owners, by_write=False)
            self._length_was_set |= step == events.SET_LENGTH
            if step == events.GROW_OWN and not self._length_was_set:
                source = machine.origin("the length grows before the new element is written")
                self._lapses.append(_Lapse(step, [], source, []))

    def _repair(self, owners: list[MemoryObject | None], by_write: bool) -> None:
        remaining = []
        for lapse in self._lapses:
            if lapse.step == events.GROW_OWN:
                is_repaired = by_write
            else:
                is_repaired = not by_write or any(owner in lapse.owners for owner in owners)
            if is_repaired:
                self._check(lapse)
                self._repairs.append((lapse, self.machine.state.path))
                for open_lapse, panic in self._panics:
                    if open_lapse is lapse:
                        self._check_panic(lapse, panic, self.machine.state.path)
            if not is_repaired or (by_write and lapse.step == events.SHIFT_ELEMENTS):
                remaining.append(lapse)  # one write may fill only a part of the gap
        self._lapses = remaining

    def _check(self, lapse: _Lapse) -> None:
        here = self.machine.state.path
        cause = lapse.source.site.at
        for event, call in lapse.calls:
            if not self.reporter.is_open(self.name, cause, call.site):
                return
            reached = logic.both(
                lapse.source.path.guard_seen_from(here), call.path.guard_seen_from(here)
            )
            model = self.policy.feasible(reached)
            if model is not None:
                fault = "an element that was never written" if not lapse.owners else "a value twice"
                verdict = Verdict("program-made", model, terms.TRUE, False, (lapse.source,))
                message = f"if `{event.callee}` panics here, unwinding drops {fault}"
                self.reporter.report(self.name, message, verdict, event.callee, cause, call.site)

    def _check_panic(self, lapse: _Lapse, panic: Origin, repaired: Path) -> None:
        """The way to the `panic!` must leave the way to the repair after the lapse began."""
        start, fork = lapse.source.path, panic.path.fork_from(repaired)
        cause = lapse.source.site.at
        is_between = start.fork_from(fork) is start and bool(repaired.literals(fork))
        if lapse.step != events.DUPLICATE or not is_between or self.machine.turn:
            return
        is_apart = panic.path.decide(repaired.guard_seen_from(panic.path)) is False
        if is_apart and self.reporter.is_open(self.name, cause, panic.site):
            model = self.policy.feasible(terms.TRUE, panic.path)
            if model is not None:
                verdict = Verdict("program-made", model, terms.TRUE, False, (lapse.source,))
                message = "this panic unwinds while a value has two owners, so it is dropped twice"
                self.reporter.report(self.name, message, verdict, "panic", cause, panic.site)

    def _check_exposed(self, event: Event) -> None:
        state = self.machine.state
        for buffer, contents in state.memory.items():
            mark = exposure(buffer, contents)
            if mark is None or self.reporter.is_settled("unsafe-api", mark):
                continue
            source = source_of(mark)
            is_seen = source.detail == NEEDS_DROP or not buffer.is_new
            if is_seen and buffer not in state.released and self.reporter.is_open(self.name, mark):
                model = self.policy.feasible(source.path.guard_seen_from(state.path))
                if model is not None:
                    verdict = Verdict("program-made", model, terms.TRUE, False, (source,))
                    message = (
                        f"if `{event.callee}` panics here, the vector keeps elements that were "
                        "never written"
                    )
                    self.reporter.report(self.name, message, verdict, event.callee, mark)
