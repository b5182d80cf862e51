"""The only module that knows Z3. It calls the C library directly: z3py is slow to import."""

import ctypes
import functools
import importlib.util
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Final, NamedTuple, final

from fold.engine.symbolic import terms
from fold.engine.symbolic.refutation import is_refuted
from fold.engine.symbolic.rewriting import Assignment, evaluate
from fold.engine.symbolic.smtlib import ExactScript, LinearScript, Script, width_of
from fold.engine.symbolic.terms import Term
from fold.model.errors import FoldError

WORK_PER_MILLISECOND: Final = 1_000  # Z3's `rlimit`, which unlike the clock is repeatable
_WORK_PER_ADDER: Final = 2  # at the least
_VALUE: Final = re.compile(r"\(t(\d+)\s+(#b|#x|\(- |)([0-9a-f]+)\)")
_BASES: Final = {"#b": 2, "#x": 16}
_REMEMBERED_MODELS: Final = 4
_MOST_NUDGED: Final = 4


class Answer(NamedTuple):
    """A model, a proof that there is none, or neither if the solver gave up."""

    model: Assignment | None = None
    impossible: bool = False


@functools.cache
def _library() -> Any:
    package = importlib.util.find_spec("z3")
    for folder in (package.submodule_search_locations if package else None) or ():
        for name in ("libz3.so", "libz3.dylib", "libz3.dll"):
            path = os.path.join(folder, "lib", name)
            if os.path.exists(path):
                z3 = ctypes.CDLL(path)
                z3.Z3_mk_context.restype = ctypes.c_void_p
                z3.Z3_mk_context.argtypes = z3.Z3_del_context.argtypes = [ctypes.c_void_p]
                z3.Z3_set_error_handler.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
                z3.Z3_eval_smtlib2_string.restype = ctypes.c_char_p
                z3.Z3_eval_smtlib2_string.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
                return z3
    raise FoldError("Z3 was not found; reinstall the z3-solver package")


@final
class Solver:
    """Decides conditions. One per function, since Z3's answers depend on its earlier queries."""

    def __init__(self, milliseconds_per_query: int) -> None:
        self.counts: Counter[str] = Counter()
        self.seconds = 0.0
        self._work_limit = milliseconds_per_query * WORK_PER_MILLISECOND
        self._contexts: dict[str, int] = {}  # by logic
        self._answers: dict[frozenset[Term], Answer] = {}
        self._models: list[Assignment] = [{}]

    def close(self) -> None:
        while self._contexts:
            _library().Z3_del_context(self._contexts.popitem()[1])

    def solve(
        self, conditions: Iterable[Term], is_futile: Callable[[], bool] | None = None
    ) -> Answer:
        """`is_futile` is asked before the costly search among bits, and may call that off."""
        wanted = [
            condition for condition in dict.fromkeys(conditions) if condition is not terms.TRUE
        ]
        if terms.FALSE in wanted:
            return Answer(impossible=True)
        key = frozenset(wanted)
        answer = self._answers.get(key) or self._reuse_model(wanted)
        if answer is None:
            started = time.process_time()
            answer = self._ask(wanted, is_futile)
            self.seconds += time.process_time() - started
            if answer is None:
                return Answer()
            self._answers[key] = answer
        else:
            self.counts["avoided"] += 1
        return answer

    def refutes_quickly(self, conditions: list[Term]) -> bool:
        """Whether linear arithmetic alone shows that they cannot all hold. For `is_futile`."""
        return self._check(LinearScript(), conditions).impossible

    def solve_text(self, script: str, names: list[str]) -> dict[str, int] | None:
        """Signed values of the bit-vectors `names` that satisfy an SMT-LIB script, if found."""
        logic = ExactScript.logic
        verdict = self._push_and_check(logic, script)
        is_solved = verdict == "sat"
        text = self._run(logic, f"(get-value ({' '.join(names)}))") if is_solved and names else ""
        self._run(logic, "(pop)")
        if verdict not in ("sat", "unsat", "unknown"):
            raise FoldError(f"Z3 rejected a predicate: {verdict[:200]}")
        values = {}
        for number, prefix, digits in _VALUE.findall(text):
            value, width = int(digits, _BASES[prefix]), len(digits) * (4 if prefix == "#x" else 1)
            values[f"t{number}"] = value - (value >> (width - 1) << width)
        return values if is_solved else None

    def _reuse_model(self, conditions: list[Term]) -> Answer | None:
        for model in self._models:
            if all(evaluate(condition, model) for condition in conditions):
                return Answer(model)
        return None

    def _ask(self, conditions: list[Term], is_futile: Callable[[], bool] | None) -> Answer | None:
        """Propagation is tried first, then linear arithmetic: each is far faster than the next."""
        self.counts["queries"] += 1
        if is_refuted(conditions):
            self.counts["unsat"] += 1
            return Answer(impossible=True)
        script = LinearScript()
        answer = self._approximate(script, conditions)
        if answer is None and script.has_masks:
            answer = self._approximate(LinearScript(spells_masks=True), conditions)
            answer = None if answer == Answer() else answer
        if answer is None:
            if is_futile is not None and is_futile():
                self.counts["called_off"] += 1
                return None
            self.counts["bit_level"] += 1
            answer = self._check(ExactScript(), conditions)
        if answer.model is not None:
            self._models = [answer.model, *self._models[: _REMEMBERED_MODELS - 1]]
        outcome = "unsat" if answer.impossible else "unknown" if answer.model is None else "sat"
        self.counts[outcome] += 1
        return answer

    def _approximate(self, script: LinearScript, conditions: list[Term]) -> Answer | None:
        """The answer of the linear script, or None if its model does not hold exactly."""
        answer = self._check(script, conditions)
        model = answer.model
        if model is None or all(evaluate(condition, model) for condition in conditions):
            return answer
        model = _nudged(model, script, conditions)
        return None if model is None else Answer(model)

    def _run(self, logic: str, commands: str) -> str:
        z3 = _library()
        if logic not in self._contexts:
            self._contexts[logic] = z3.Z3_mk_context(None)
            z3.Z3_set_error_handler(self._contexts[logic], None)
            commands = f"(set-logic {logic}){commands}"
        output: bytes = z3.Z3_eval_smtlib2_string(self._contexts[logic], commands.encode())
        return output.decode()

    def _push_and_check(self, logic: str, script: str) -> str:
        limited = f"(set-option :rlimit {self._work_limit})(check-sat)(set-option :rlimit 0)"
        return self._run(logic, f"(push){script}{limited}").strip()

    def _check(self, script: Script, conditions: list[Term]) -> Answer:
        formula = script.as_one_formula(conditions)
        # Z3 would take seconds and gigabytes to build that circuit, and only then give up.
        if type(script) is ExactScript and _WORK_PER_ADDER * script.adders > self._work_limit:
            return Answer()
        verdict = self._push_and_check(script.logic, formula)
        if verdict not in ("sat", "unsat", "unknown"):
            raise RuntimeError(f"Z3 rejected a query: {verdict[:200]}")
        model = self._read_model(script) if verdict == "sat" else None
        self._run(script.logic, "(pop)")
        return Answer(model, impossible=verdict == "unsat")

    def _read_model(self, script: Script) -> Assignment:
        by_number = {symbol.number: symbol for symbol in script.symbols}
        names = " ".join([f"t{number}" for number in by_number])
        text = self._run(script.logic, f"(get-value ({names}))") if names else ""
        model: Assignment = {}
        for number, prefix, digits in _VALUE.findall(text):
            symbol, value = by_number[int(number)], int(digits, _BASES.get(prefix, 10))
            if prefix in _BASES:
                value -= value >> (width_of(symbol) - 1) << width_of(symbol)
            model[symbol] = -value if prefix == "(- " else value
        return model


def _nudged(model: Assignment, script: Script, conditions: list[Term]) -> Assignment | None:
    """A model that meets `conditions` by moving values to an end of their ranges or to zero.

    None if there is none. A product or a mask often needs no more.
    """
    unmet = next(condition for condition in conditions if not evaluate(condition, model))
    suspects = [symbol for symbol in script.symbols if symbol.symbols & unmet.symbols]
    highest = {it: _highest(it, conditions) for it in suspects[:_MOST_NUDGED]}
    moves = [
        {suspect: value}
        for suspect, high in highest.items()
        for value in (high, suspect.low, min(max(0, suspect.low), high))
    ]
    for move in [*moves, highest]:
        attempt = {symbol: model[symbol] for symbol in script.symbols} | move
        if all(evaluate(condition, attempt) for condition in conditions):
            return attempt
    return None


def _highest(symbol: Term, conditions: list[Term]) -> int:
    parts = [
        it for each in conditions for it in (each.arguments if each.op == terms.AND else (each,))
    ]
    bounds = [it.value for it in parts if it.op == terms.AT_MOST and it.arguments[0] is symbol]
    return max(min([symbol.high, *bounds]), symbol.low)
