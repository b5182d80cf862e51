"""The only module that knows Z3. It calls the C library directly: z3py is slow to import."""

import ctypes
import functools
import importlib.util
import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, Final, NamedTuple, final

from fold.engine import terms
from fold.engine.rewriting import Model, evaluate
from fold.engine.smtlib import Script, width_of
from fold.engine.terms import Term
from fold.model.errors import FoldError

WORK_PER_MILLISECOND: Final = 5_000  # Z3's `rlimit`, which unlike the clock is repeatable
_VALUE: Final = re.compile(r"\(t(\d+) #([bx])([0-9a-f]+)\)")
_REMEMBERED_MODELS: Final = 4


class Answer(NamedTuple):
    """Neither `model` nor `impossible` means that the solver gave up."""

    model: Model | None = None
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
    """One per function, since Z3's answers near its limit depend on what it saw before."""

    def __init__(self, milliseconds_per_query: int) -> None:
        self.counts: Counter[str] = Counter()
        self.seconds = 0.0
        self._work_limit = milliseconds_per_query * WORK_PER_MILLISECOND
        self._context: int | None = None
        self._answers: dict[frozenset[Term], Answer] = {}
        self._models: list[Model] = [{}]

    def close(self) -> None:
        if self._context is not None:
            _library().Z3_del_context(self._context)
            self._context = None

    def solve(self, conditions: Iterable[Term]) -> Answer:
        wanted = [
            condition for condition in dict.fromkeys(conditions) if condition is not terms.TRUE
        ]
        if terms.FALSE in wanted:
            return Answer(impossible=True)
        key = frozenset(wanted)
        answer = self._answers.get(key) or self._reuse_model(wanted)
        if answer is None:
            started = time.process_time()
            answer = self._answers[key] = self._ask(wanted)
            self.seconds += time.process_time() - started
        else:
            self.counts["avoided"] += 1
        return answer

    def _reuse_model(self, conditions: list[Term]) -> Answer | None:
        for model in self._models:
            if all(evaluate(condition, model) for condition in conditions):
                return Answer(model)
        return None

    def _run(self, commands: str) -> str:
        z3 = _library()
        if self._context is None:
            self._context = z3.Z3_mk_context(None)
            z3.Z3_set_error_handler(self._context, None)
            commands = f"(set-logic QF_BV)(set-option :rlimit {self._work_limit}){commands}"
        output: bytes = z3.Z3_eval_smtlib2_string(self._context, commands.encode())
        return output.decode()

    def _ask(self, conditions: list[Term]) -> Answer:
        script = Script()
        for condition in conditions:
            script.require(condition)
        verdict = self._run("(push)" + "\n".join(script.lines) + "(check-sat)").strip()
        self.counts["queries"] += 1
        answer = Answer(impossible=verdict == "unsat")
        if verdict == "sat":
            answer = Answer(self._read_model(script.symbols))
            self._models = [answer.model or {}, *self._models[: _REMEMBERED_MODELS - 1]]
        elif verdict != "unsat":
            if "error" in verdict and "canceled" not in verdict and "limit" not in verdict:
                raise RuntimeError(f"Z3 rejected a query: {verdict[:200]}")
            verdict = "unknown"
        self.counts[verdict] += 1
        if verdict == "unknown":
            self.close()  # a context that ran out of work refuses further commands
        else:
            self._run("(pop)")
        return answer

    def _read_model(self, symbols: list[Term]) -> Model:
        by_number = {symbol.number: symbol for symbol in symbols}
        names = " ".join([f"t{number}" for number in by_number])
        model: Model = {}
        for number, base, digits in _VALUE.findall(self._run(f"(get-value ({names}))")):
            symbol = by_number[int(number)]
            value, width = int(digits, 2 if base == "b" else 16), width_of(symbol)
            model[symbol] = value - (value >> (width - 1) << width)
        return model
