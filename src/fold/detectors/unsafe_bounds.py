"""What the rules about Rust's unchecked operations share: who can choose a breaking value."""

from typing import Final, NamedTuple

from fold.detectors.ranges import RangeWatcher
from fold.engine import arithmetic, events, logic, terms
from fold.engine.contents import Loaded
from fold.engine.events import Event
from fold.engine.library.rust.foreign import was_shown
from fold.engine.library.rust.values import root_of
from fold.engine.policy import Verdict
from fold.engine.terms import Term, constant
from fold.ir import rust

# A table in a private field may be known to cover every `u8` or `u16`, but not more.
_LONG_TABLE: Final = 1 << 17
_SMALL_EXAMPLE: Final = 64


class Breach(NamedTuple):
    verdict: Verdict
    arguments: list[Term]  # that the caller chooses
    is_tested: bool  # the function compares them with something, but not well enough


class BoundWatcher(RangeWatcher):
    def is_public(self) -> bool:
        """Whether the function under analysis is safe, and any code may call it."""
        frame = self.machine.frame
        while frame.caller is not None:
            frame = frame.caller.frame
        self.root = frame.function
        return not frame.function.internal

    def role_of(self, value: Term) -> str:
        """Of the parameter that a value is, or is read through."""
        parameter = root_of(value)
        if parameter.op != terms.SYMBOL or parameter.origin != terms.PARAMETER:
            return ""
        roles = (p.role for p in self.root.body.parameters if p.name == parameter.name)
        return next(roles, "")

    def _is_chosen(self, value: Term) -> bool:
        """A number, or a part of a slice, range or tuple. Private fields have invariants."""
        if value.is_pointer or not value.origin & terms.INPUT:
            return False
        return self.role_of(value) == ("value" if value.origin == terms.PARAMETER else "aggregate")

    def breach(self, event: Event) -> Breach | None:
        """Arguments with which a caller of a safe public function passes the limit."""
        if not self.is_public():
            return None
        end, limit = event.terms
        bad = logic.less(limit, end)
        involved = terms.symbols_in(bad.symbols)
        chosen = [value for value in involved if self._is_chosen(value)]
        if not chosen or any(map(_may_be_validated, chosen)):
            return None
        is_summarized = bool(self.machine.inner) and event.detail == events.UNBOUNDED
        if is_summarized and not bad.origin & terms.PARAMETER:
            return None  # a summary has lost how the callee ties a length to a capacity
        lengths = [v for v in involved if v not in chosen and v.origin & terms.OPAQUE]
        tests = self._tests_of(bad.symbols, sum(value.symbols for value in chosen))
        # Beside a field or an unknown value, only a wide addend that nothing tests tells anything.
        is_wild = not tests and any(
            value.high > _LONG_TABLE and arithmetic.coefficient_of(end, value) > 0
            for value in chosen
            if value.origin == terms.PARAMETER
            and not any(assumed.symbols & value.symbols for _, assumed in self.machine.assumptions)
        )
        if bad.origin & terms.IMPRECISE or (
            not is_wild and any(value.symbols & end.symbols for value in lengths)
        ):
            return None
        others = 0
        for test in tests:
            others |= test.symbols & ~bad.symbols
        if event.detail == events.UNBOUNDED:
            for _, assumed in self.machine.assumptions:
                others |= assumed.symbols & ~bad.symbols if assumed.symbols & bad.symbols else 0
        for value in terms.symbols_in(others):
            is_free = self._is_chosen(value) or not value.origin & terms.OPAQUE
            if not is_free or event.detail == events.UNBOUNDED:
                return None
        if any(part.origin & terms.IMPRECISE for part in self.machine.state.path.literals()):
            return None  # what was widened may be what ties the arguments to the limit
        if lengths:
            bad = logic.both(bad, logic.at_most(constant(_LONG_TABLE), limit))
        model = self.policy.feasible(bad)
        if model is None:
            return None
        plain = [logic.at_most(value, constant(_SMALL_EXAMPLE)) for value in (end, limit)]
        model = self.policy.feasible(logic.all_of([logic.less(limit, end), *plain])) or model
        is_tested = any(test.symbols & limit.symbols or not limit.symbols for test in tests)
        verdict = Verdict("untrusted-input", model, logic.less(limit, end), True)
        arguments = [value for value in chosen if value.symbols & end.symbols]
        return Breach(verdict, arguments or chosen, is_tested or not arguments)

    def _tests_of(self, involved: int, chosen: int) -> list[Term]:
        """The decisions that bear on the chosen values, directly or through other chosen ones."""
        conditions = [decision.condition for decision in self.machine.decisions]
        conditions += self.machine.state.path.literals()
        found: dict[Term, None] = {}
        for _ in range(2):
            found.update((test, None) for test in conditions if test.symbols & chosen)
            for test in found:
                for value in terms.symbols_in(test.symbols & ~involved):
                    chosen |= value.symbols if self._is_chosen(value) else 0
        return list(found)


def _may_be_validated(value: Term) -> bool:
    is_length = type(value.info) is Loaded and value.info.offset.value == rust.LENGTH
    return was_shown(value) or (is_length and was_shown(value.info.base))


def excess_of(event: Event) -> Term:
    return arithmetic.subtract(event.terms[0], event.terms[1])
