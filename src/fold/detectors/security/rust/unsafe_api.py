from collections.abc import Iterator

from fold.detectors.base import Candidates, Detector, quoted
from fold.engine import events
from fold.engine.checker import (
    CallerChosen,
    Candidate,
    MemoryObject,
    Possible,
    role_of,
    root_of,
    source_of,
    suppressions,
)
from fold.engine.events import Event
from fold.engine.symbolic.terms import TRUE, Term
from fold.ir.rust import BORROWED, THEN, ThreadPromise


class UnsafeApi(Detector):
    """Rust: an interface that is declared safe lets safe code cause undefined behaviour.

    Four forms are reported. An argument of a safe public function reaches an unsafe operation
    that nothing checks it for: an index, an offset, a length, a raw pointer, or bytes taken for
    UTF-8. `set_len` makes unwritten elements visible, and they are returned, read, or handed to a
    reader, as a slice of a vector's spare capacity may be; or `assume_init`, `mem::uninitialized`
    or `mem::zeroed` makes a value that is not valid. Any type that the caller chooses is shown as
    bytes, or read from them. A type that other crates can get hold of, or one that it holds, is
    declared `Send` or `Sync` without the bound that its fields or its methods need.

        pub fn at(values: &[u8], i: usize) -> u8 { unsafe { *values.get_unchecked(i) } }

    Not reported: `unsafe fn`, private and `#[doc(hidden)]` items, arguments that code which is
    not followed may have checked, and type parameters that are only in `PhantomData`, unless
    a method moves their values.
    """

    name = "unsafe-api"
    cwe = 758

    def on_bound(self, event: Event) -> Candidates:
        if event.detail != events.PANICS and THEN not in self.context.function.symbol:
            claim = CallerChosen(event, event.detail not in (events.INVALID, events.UNBOUNDED))
            yield Candidate(claim, lambda verdict: self._message(event, verdict.subject), "")

    def on_contract(self, event: Event) -> Candidates:
        context = self.context
        if event.detail == "initialized":
            yield from self._check_initialized(event)
            return
        if event.detail == "plain data":
            claim = Possible("untrusted-input", TRUE, is_proved=True)
            message = f"`{event.callee}` takes a type of the caller's choice for plain bytes"
            yield from [Candidate(claim, message, event.callee)] * (not context.site.frame.depth)
            return
        is_open = not context.function.internal and THEN not in context.function.symbol
        for condition, _, _, leaf in context.targets(event.terms[0]) if is_open else ():
            parameter, role = root_of(leaf), role_of(context.function, leaf)
            if event.detail == "raw":
                is_argument = leaf is parameter and role == "value" and leaf.is_pointer
                doubt = suppressions.GUARDED_INPUT if self._is_compared(leaf) else None
            else:
                is_argument = role == "aggregate"
                is_shown = context.was_shown(leaf) or context.was_shown(parameter)
                doubt = suppressions.VALIDATED_INPUT if is_shown or context.decisions else None
            if is_argument:
                claim = Possible("untrusted-input", condition, is_proved=True)
                message = self._message(event, parameter.name)
                yield Candidate(claim, message, parameter.name, parameter, doubt=doubt)

    def _check_initialized(self, event: Event) -> Candidates:
        claim = Possible("program-made", event.terms[0], is_proved=True)
        taken = "zeros" if event.callee == "zeroed" else "memory that nothing has written"
        message = f"`{event.callee}` takes {taken} for a valid value"
        yield Candidate(claim, message, event.callee)

    def _is_compared(self, pointer: Term) -> bool:
        """With another pointer. That it is not null says nothing of where it points."""
        return any(
            decision.condition.symbols & pointer.symbols
            and decision.condition.symbols != pointer.symbols
            for decision in self.context.decisions
        )

    def _message(self, event: Event, argument: str) -> str:
        operation = f"`{event.callee}`" if event.callee.isidentifier() else event.callee
        return (
            f"{quoted(argument, 'an argument')} of the safe public function "
            f"`{self.context.function.name}` reaches {operation} unchecked"
        )

    def on_ownership(self, event: Event) -> Candidates:
        context = self.context
        if event.detail == events.LEND:
            buffers = context.reachable(term for term in event.terms if term.is_pointer)
            yield from self._exposed(buffers, f"`{event.callee}` is given them", is_lent=True)
        elif event.detail == events.LEAVE and not context.site.frame.depth:
            alive = [obj for obj in context.touched if obj not in context.released]
            yield from self._exposed(alive, "the function returns")

    def on_access(self, event: Event) -> Candidates:
        if event.detail == events.READ and not event.callee:
            buffers = [it.object for it in self.context.targets(event.terms[0]) if it.object]
            yield from self._exposed(buffers, "one of them is read")

    def _exposed(self, buffers: list[MemoryObject], then: str, is_lent: bool = False) -> Candidates:
        context = self.context
        for mark in filter(None, map(context.exposure, buffers)):
            source = source_of(mark)
            borrower = source.detail.partition(BORROWED)[2]
            actor = borrower or "set_len"
            if (is_lent or not borrower) and not context.is_settled("panic-safety", mark):
                reached = source.path.relative_to(context.path)
                claim = Possible(
                    "program-made", reached, context.here(then), is_proved=True, shown=TRUE
                )
                message = f"`{actor}` exposes uninitialized elements, and then {then}"
                yield Candidate(claim, message, actor, mark, site=source.site)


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
    if promise.is_lent_by_shared_methods and holdings and not is_sync:
        return "Sync"
    # A lock is `Sync` for contents that are only `Send`.
    return "" if is_send or is_sync or not holdings else "Sync"
