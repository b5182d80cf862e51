"""How the project itself calls its public functions, in its tests, examples and own code."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Final, final

from fold.confirm.project import plain_symbol
from fold.engine.facts import values as origins
from fold.engine.facts.values import Invocation, Value, Values, parameter_slot, result_slot
from fold.hunt import vocabulary
from fold.hunt.flows import Flows
from fold.hunt.literals import suffixes_in
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.cfg import Graph
from fold.ir.program import Function, Program, symbols_among
from fold.model.text import words
from fold.system.sources import Sources

FREE: Final = "free"
DELETE: Final = intrinsics.DELETE

_ALLOCATORS: Final = words("malloc calloc realloc strdup strndup")
_WIDEST_NUMBER: Final = 16  # bytes
_ON_FAILURE: Final = re.compile(r"\s*\w*(?:err|fail|bad|bail|abort|oom|nomem)\w*:(?!:)", re.I)


@final
class Habits:
    """Slots name parameters and results, with the positions that they have in the IR."""

    def __init__(
        self, program: Program, public: Collection[str], is_own: Callable[[str], bool]
    ) -> None:
        self.calls: Counter[str] = Counter()
        self.numbers: dict[str, Counter[int]] = defaultdict(Counter)
        self.texts: dict[str, Counter[bytes]] = defaultdict(Counter)
        self.nulls: set[str] = set(program.facts.optional)
        self.makers: dict[str, Counter[str]] = defaultdict(Counter)  # of what a function is given
        self.releases: dict[str, Counter[str]] = defaultdict(Counter)
        # Per function, those that every user has called on the same object before, in order.
        self.before: dict[str, list[str]] = {}
        self.members: dict[str, Counter[int]] = defaultdict(Counter)  # constants that they get
        # Per function, those without parameters that every caller has called before.
        self.preludes: dict[str, list[str]] = {}
        self.set_by_users: set[str] = set()  # members
        self.repeated: set[str] = set()  # called in a loop, on an object from outside it
        self.flows = Flows(program)
        self._called_inside: set[str] = set()
        self._sources = Sources()
        self._program = program
        self._public = public
        for symbol, head in program.heads.items():
            if any(plain_symbol(it) in public for it in symbols_among(head.body.constants)):
                self._learn(program.functions[symbol], not is_own(head.path))

    def _learn(self, function: Function, is_user: bool) -> None:
        history: dict[Value, list[str]] = defaultdict(list)
        starts: dict[Value, int] = {}
        bare: list[str] = []
        values = Values(function, self._program)
        for write in values.writes:
            self.set_by_users.update([write.step.field] * is_user)
            if write.value.kind == origins.CONSTANT and write.value.number and write.step.field:
                self.members[write.step.field][write.value.number] += 1
        calls = sorted(values.calls, key=lambda call: call.step.at)
        loops = [it.blocks for it in Graph(function.body).loops]
        for call in calls:
            symbol, first = plain_symbol(call.symbol), next(iter(call.arguments), None)
            is_release = symbol == DELETE or vocabulary.says(call.name, vocabulary.FINALIZES)
            if first and is_release and first.kind in (origins.RESULT, origins.OUTPUT):
                self.releases[_plain_slot(first.slot)][symbol] += 1
            if symbol not in self._public:
                continue
            self.calls[symbol] += 1
            self._called_inside.update([symbol] * (not is_user))
            self.preludes[symbol] = [it for it in self.preludes.get(symbol, bare) if it in bare]
            bare += [symbol] * (not call.arguments and symbol not in bare)
            self.makers[symbol].update(
                plain_symbol(it.call.symbol) for it in call.arguments if it.call
            )
            self._note_constants(function, call, symbol)
            if is_user and first and first.kind in (origins.RESULT, origins.OUTPUT, origins.LOCAL):
                earlier = [it for it in dict.fromkeys(history[first]) if it != symbol]
                self.before[symbol] = [
                    it for it in self.before.get(symbol, earlier) if it in earlier
                ]
                # What sets the object up in the same loop makes a new one for each turn.
                around = [it for it in loops if call.block in it]
                start = starts.setdefault(first, first.call.block if first.call else call.block)
                if any(start not in it for it in around):
                    self.repeated.add(symbol)
                history[first].append(symbol)

    def _note_constants(self, function: Function, call: Invocation, symbol: str) -> None:
        for index, operand in enumerate(call.step.arguments):
            slot, constant = parameter_slot(symbol, index), function.body.constant_of(operand)
            if type(constant) is ir.Integer:
                self.numbers[slot][constant.value] += 1
            elif type(constant) is ir.StringAddress:
                self.texts[slot][constant.data[:-1]] += 1
            elif type(constant) is ir.Null:
                self.nulls.add(slot)

    def slot(self, symbol: str, index: int | None, count: int = 0) -> str:
        """Of the result, or of one among `count` written parameters. Hidden ones come first."""
        if index is None:
            return result_slot(symbol)
        head = self._program.heads.get(symbol)
        hidden = max(len(head.body.parameters) - count, 0) if head else 0
        return parameter_slot(symbol, index + hidden)

    def width(self, slot: str) -> int:
        """The most that a length is, if the library itself calls with it and it is always small."""
        symbol, numbers = slot.rpartition("#")[0], self.numbers[slot]
        is_fixed = symbol in self._called_inside and numbers.total() == self.calls[symbol]
        return max(numbers) if is_fixed and max(numbers) <= _WIDEST_NUMBER else 0

    def suffixes(self, symbols: Iterable[str]) -> list[str]:
        return suffixes_in(self._program, symbols)

    def frees_argument(self, symbol: str) -> bool:
        return parameter_slot(symbol, 0) in self._program.facts.frees

    def returns_new_block(self, symbol: str, depth: int = 4) -> bool:
        """Whether all that it returns is null, or comes from `malloc` and is kept nowhere."""
        if symbol in _ALLOCATORS or symbol not in self._program.heads or not depth:
            return symbol in _ALLOCATORS
        values = self.flows.values(symbol)
        stored = {write.value.base for write in values.writes}
        results = [it for _, it in values.returns if it.kind != origins.CONSTANT]
        return bool(results) and all(
            it.kind == origins.RESULT
            and it.call is not None
            and it not in stored
            and self.returns_new_block(it.call.symbol, depth - 1)
            for it in results
        )

    def failure_result(self, symbol: str, depth: int = 4) -> int | None:
        """A negative result if it has one, else that after a label for errors, else its first."""
        if symbol not in self._program.heads or not depth:
            return None
        function = self._program.functions[symbol]
        returns = sorted(self.flows.values(symbol).returns, key=lambda it: it[0])
        results = [it for _, it in returns]
        numbers = [it.number for it in results if it.kind == origins.CONSTANT]
        if numbers and min(numbers) < 0:
            return min(numbers)
        if len(results) > 1 and results[-1].kind == origins.CONSTANT:
            lines = range(*(function.place_of(at)[0] for at, _ in returns[-2:]))
            if any(_ON_FAILURE.match(self._sources.line(function.path, it)) for it in lines):
                return results[-1].number
            if results[0].kind == origins.CONSTANT and results[0].number == results[-1].number:
                return next((it for it in numbers if it != results[-1].number), None)
        # An early `return` may be a short cut to success, so a callee's result comes first.
        passed_on = [it.call.symbol for it in results if it.kind == origins.RESULT and it.call]
        deeper = self.failure_result(passed_on[-1], depth - 1) if passed_on else None
        is_early = len(results) > 1 and results[0].kind == origins.CONSTANT
        return results[0].number if deeper is None and is_early else deeper


def _plain_slot(slot: str) -> str:
    symbol, _, position = slot.rpartition("#")
    return f"{plain_symbol(symbol)}#{position}"
