from collections.abc import Iterator

from fold.detectors.base import quoted
from fold.detectors.unsafe_bounds import BoundWatcher
from fold.engine import events, terms
from fold.engine.events import Event
from fold.engine.library.rust.foreign import was_shown
from fold.engine.library.rust.ownership import exposure, source_of
from fold.engine.library.rust.values import root_of
from fold.engine.objects import MemoryObject
from fold.engine.policy import Verdict
from fold.ir.rust import ThreadPromise


class UnsafeApi(BoundWatcher):
    """Rust: an interface that is declared safe lets safe code cause undefined behaviour.

    Three forms are reported. An argument of a safe public function reaches an unsafe operation
    that nothing checks it for: an index, an offset, a length, a raw pointer, or bytes taken for
    UTF-8. `set_len` makes unwritten elements visible, and they are returned, read, or handed to a
    reader. A public type is declared `Send` or `Sync` without the bound that its fields need.

        pub fn at(values: &[u8], i: usize) -> u8 { unsafe { *values.get_unchecked(i) } }

    Not reported: `unsafe fn`, private and `#[doc(hidden)]` items, arguments that code which is
    not followed may have checked, and type parameters that are only in `PhantomData`.
    """

    name = "unsafe-api"
    cwe = 758

    def on_bound(self, event: Event) -> None:
        if event.detail == events.PANICS or not self.reporter.is_open(self.name):
            return
        breach = self.breach(event)
        if breach is None:
            return
        if not breach.is_tested or event.detail in (events.INVALID, events.UNBOUNDED):
            argument = breach.arguments[0]
            self._report_argument(event, argument.name or root_of(argument).name, breach.verdict)

    def on_contract(self, event: Event) -> None:
        if not self.is_public() or not self.reporter.is_open(self.name):
            return
        for condition, _, _, leaf in self.machine.targets(event.terms[0]):
            parameter = root_of(leaf)
            if event.detail == "raw":
                is_unchecked = leaf is parameter and self.role_of(leaf) == "value"
                is_unchecked = is_unchecked and leaf.is_pointer and not self._is_compared(leaf)
            else:
                is_unchecked = self.role_of(leaf) == "aggregate" and not self.machine.decisions
                is_unchecked = is_unchecked and not was_shown(leaf) and not was_shown(parameter)
            model = self.policy.feasible(condition) if is_unchecked else None
            if model is not None and self.reporter.is_open(self.name, parameter):
                verdict = Verdict("untrusted-input", model, condition, True)
                self._report_argument(event, parameter.name, verdict, parameter)

    def _is_compared(self, pointer: terms.Term) -> bool:
        """With another pointer. That it is not null says nothing of where it points."""
        return any(
            decision.condition.symbols & pointer.symbols
            and decision.condition.symbols != pointer.symbols
            for decision in self.machine.decisions
        )

    def _report_argument(
        self, event: Event, argument: str, verdict: Verdict, cause: object = None
    ) -> None:
        operation = f"`{event.callee}`" if event.callee.isidentifier() else event.callee
        message = (
            f"{quoted(argument, 'an argument')} of the safe public function "
            f"`{self.root.name}` reaches {operation} unchecked"
        )
        self.reporter.report(self.name, message, verdict, argument, cause)

    def on_ownership(self, event: Event) -> None:
        machine = self.machine
        if event.detail == events.LEND:
            buffers = machine.reachable(term for term in event.terms if term.is_pointer)
            self._check_exposed(buffers, f"`{event.callee}` is given them")
        elif event.detail == events.LEAVE and not machine.frame.depth:
            alive = [owner for owner in machine.state.memory if owner not in machine.state.released]
            self._check_exposed(alive, "the function returns")

    def on_access(self, event: Event) -> None:
        if event.detail == events.READ and not event.callee:
            self._check_exposed(self.machine.owners(event.terms[0]), "one of them is read")

    def _check_exposed(self, buffers: list[MemoryObject], then: str) -> None:
        for buffer in buffers:
            mark = exposure(buffer, self.machine.state.contents(buffer))
            if mark is None or not self.reporter.is_open(self.name, site=source_of(mark).site):
                continue
            source = source_of(mark)
            model = self.policy.feasible(source.path.guard_seen_from(self.machine.state.path))
            if model is not None and not self.reporter.is_settled("panic-safety", mark):
                verdict = Verdict(
                    "program-made", model, terms.TRUE, True, (self.machine.origin(then),)
                )
                message = f"`set_len` exposes uninitialized elements, and then {then}"
                self.reporter.report(self.name, message, verdict, "set_len", mark, source.site)


def broken_promises(promises: list[ThreadPromise]) -> Iterator[tuple[ThreadPromise, str]]:
    """Each `unsafe impl` that lacks a bound, once, with its message."""
    reported: set[tuple[str, int]] = set()
    for promise in promises:
        missing = _missing_bound(promise)
        if missing and (promise.path, promise.line) not in reported:
            reported.add((promise.path, promise.line))
            verb = "shares" if "shared" in promise.holdings else "holds"
            yield (
                promise,
                f"`{promise.type}` {verb} a `{promise.parameter}`, and is declared "
                f"`{promise.trait}` without the bound `{promise.parameter}: {missing}`",
            )


def _missing_bound(promise: ThreadPromise) -> str:
    is_send, is_sync = "Send" in promise.bounds, "Sync" in promise.bounds
    holdings = set(promise.holdings)
    if "counted" in holdings and not is_sync:
        return "Send + Sync"
    if "shared" in holdings and "raw" not in holdings and not is_sync:
        return "Sync"
    if promise.trait == "Send":
        # A raw pointer may stand for a shared borrow as well as for ownership.
        is_sound = (
            is_send or not holdings & {"owned", "raw"} or (is_sync and "owned" not in holdings)
        )
        return "" if is_sound else "Send"
    if promise.is_moved_by_shared_methods and not is_send:
        return "Send"
    # A lock is `Sync` for contents that are only `Send`.
    return "" if is_send or is_sync or not holdings else "Sync"
