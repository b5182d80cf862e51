from typing import NamedTuple

from fold.detectors.base import Candidates, Detector
from fold.engine import events
from fold.engine.checker import (
    NEEDS_DROP,
    Candidate,
    CheckContext,
    MemoryObject,
    Possible,
    Provenance,
    source_of,
)
from fold.engine.events import Event
from fold.engine.symbolic import logic
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import TRUE
from fold.ir.rust import BORROWED


class _Lapse(NamedTuple):
    """A time during which the memory is not as its owner's `drop` expects."""

    step: str
    objs: list[MemoryObject | None]
    source: Provenance
    calls: list[tuple[Event, Provenance]]  # that may panic meanwhile


class PanicSafety(Detector):
    """Rust: a call may panic while an invariant is broken, so unwinding drops what it must not.

    After `ptr::read`, `ptr::copy` or `drop_in_place` a value has two owners, or is dead but still
    owned, until a write, a new length, a flag or `mem::forget` repairs that. After a length has
    grown, elements are owned before they exist. A call in between is reported if it runs the
    caller's code (a closure, or a method or destructor of a type parameter) or can plainly panic.

        let old = ptr::read(slot);
        ptr::write(slot, change(old));

    Not reported: functions that first lower the length, or hold a guard whose `drop` runs during
    unwinding; `Copy` types; and invariants that another function repairs.
    """

    name = "panic-safety"
    cwe = 755

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._lapses: list[_Lapse] = []
        self._length_was_set = False
        self._is_written = False  # an element that the length has not yet taken in
        # A `panic!` and a repair lie on different ways, and either may be reached first.
        self._panics: list[tuple[_Lapse, Provenance]] = []
        self._repairs: list[tuple[_Lapse, PathCondition]] = []

    def on_ownership(self, event: Event) -> Candidates:
        context, step = self.context, event.detail
        if context.site.frame.depth:
            return
        objs = [target.object for target in context.targets(event.terms[0])]
        if step in (events.MAY_PANIC, events.RUNS_USER_CODE):
            here = context.here("")
            for lapse in self._lapses:
                if step == events.RUNS_USER_CODE or lapse.step != events.SHIFT_ELEMENTS:
                    lapse.calls.append((event, here))
            yield from self._check_exposed(event)
        elif step == events.PANIC:
            here = context.here("")
            self._panics += [(lapse, here) for lapse in self._lapses]
            for lapse, repaired in self._repairs:
                yield from self._check_panic(lapse, here, repaired)
        elif step in (events.DUPLICATE, events.SHIFT_ELEMENTS, events.DESTROY):
            if not self._length_was_set:
                left = "dead, but still owned" if step == events.DESTROY else "with two owners"
                source = context.here(f"`{event.callee}` leaves a value {left}")
                self._lapses.append(_Lapse(step, objs, source, []))
        elif step == events.OVERWRITE:
            self._is_written = not self._lapses
            yield from self._repair(objs, by_write=True)
        elif step in (events.SET_LENGTH, events.GROW, events.GROW_OWN, events.FORGET):
            yield from self._repair(objs, by_write=False)
            self._length_was_set |= step == events.SET_LENGTH
            was_written, self._is_written = self._is_written, False
            if step == events.GROW_OWN and not (self._length_was_set or was_written):
                source = context.here("the length grows before the new element is written")
                self._lapses.append(_Lapse(step, [], source, []))

    def _repair(self, objs: list[MemoryObject | None], by_write: bool) -> Candidates:
        remaining = []
        for lapse in self._lapses:
            if lapse.step == events.GROW_OWN:
                is_repaired = by_write
            else:
                is_repaired = not by_write or any(obj in lapse.objs for obj in objs)
            if is_repaired:
                yield from self._check(lapse)
                self._repairs.append((lapse, self.context.path))
                for open_lapse, panic in self._panics:
                    if open_lapse is lapse:
                        yield from self._check_panic(lapse, panic, self.context.path)
            if not is_repaired or (by_write and lapse.step == events.SHIFT_ELEMENTS):
                remaining.append(lapse)  # one write may fill only a part of the gap
        self._lapses = remaining

    def _check(self, lapse: _Lapse) -> Candidates:
        here = self.context.path
        fault = "a value twice" if lapse.objs else "an element that was never written"
        for event, call in lapse.calls:
            reached = logic.both(lapse.source.path.relative_to(here), call.path.relative_to(here))
            claim = Possible("program-made", reached, lapse.source, shown=TRUE)
            message = f"if `{event.callee}` panics here, unwinding drops {fault}"
            yield Candidate(claim, message, event.callee, lapse.source.site.at, site=call.site)

    def _check_panic(self, lapse: _Lapse, panic: Provenance, repaired: PathCondition) -> Candidates:
        """The way to the `panic!` must leave the way to the repair after the lapse began."""
        start, fork = lapse.source.path, panic.path.fork_from(repaired)
        is_between = start.fork_from(fork) is start and bool(repaired.literals(fork))
        if lapse.step != events.DUPLICATE or not is_between or self.context.iteration:
            return
        if panic.path.decide(repaired.relative_to(panic.path)) is False:
            claim = Possible("program-made", TRUE, lapse.source, path=panic.path)
            message = "this panic unwinds while a value has two owners, so it is dropped twice"
            yield Candidate(claim, message, "panic", lapse.source.site.at, site=panic.site)

    def _check_exposed(self, event: Event) -> Candidates:
        context = self.context
        for buffer in context.touched:
            mark = context.exposure(buffer)
            if mark is None or context.is_settled("unsafe-api", mark):
                continue
            source = source_of(mark)
            if source.detail.startswith(BORROWED):
                continue
            if (
                source.detail == NEEDS_DROP or not buffer.is_new
            ) and buffer not in context.released:
                claim = Possible(
                    "program-made", source.path.relative_to(context.path), source, shown=TRUE
                )
                message = (
                    f"if `{event.callee}` panics here, the vector keeps elements that were "
                    "never written"
                )
                yield Candidate(claim, message, event.callee, mark)
