from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Inspection, Remark, Survey, short, spot_of
from fold.detectors.branches import has_tests, judged, one_way_tests
from fold.engine.proofs.decisions import Bounds, Decisions
from fold.engine.proofs.queries import LocalResult, Queries
from fold.engine.proofs.walker import TooHard
from fold.engine.symbolic import terms
from fold.engine.symbolic.solver import Solver
from fold.ir import instructions as ir
from fold.ir.cfg import post_order
from fold.ir.outline import Spot
from fold.ir.program import ANY_MEMORY, Function
from fold.ir.types import scalar

# Clues that are not findings, but say how a function uses the one that is their subject.
_CALLED: Final = "called"  # with the bounds of the arguments
_NOT_REACHED: Final = "not reached"
_KEPT: Final = "kept"  # its address is, so anything may call it
_USES: Final = (_CALLED, _NOT_REACHED, _KEPT)
_MOST_CALLS: Final = 12
_LARGEST: Final = (1 << 63) - 1


class Unreachable(Inspection):
    """No feasible path from its callers reaches a function or a block.

    It is for functions that are private to their file and only ever called by name. A block is
    unreachable if the ranges of the integer arguments at every call rule it out.

        static int scale(int n, int mode) { if (mode == 2) return n * 4; return n; }
        int small(int n) { return scale(n, 0) + scale(n, 1); }

    Not reported: what `dead` reports, if that is on; blocks that only a macro's or a constant's
    present value rules out; null checks; functions that a template, a table or an inactive `#if`
    branch names; and all that `dead` leaves out.
    """

    name = "unreachable"
    cwe = 561
    needs_agreement = True

    def results(self, queries: Queries) -> list[LocalResult]:
        results = _uses(queries)
        for found in one_way_tests(queries) if "dead" not in queries.selected else ():
            if found.statement:
                cause = found.test.at, found.outcome
                results.append(found.result(found.statement, "no path reaches this code", cause))
        return results

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        program = survey.program
        own: list[tuple[Function, list[LocalResult]]] = []
        uses: dict[str, list[tuple[str, LocalResult]]] = defaultdict(list)
        for function, results in self.gathered(survey):
            own.append((function, [it for it in results if it.message not in _USES]))
            for result in results:
                if result.message in _USES:
                    uses[result.subject].append((function.symbol, result))
        private = _private_functions(survey, uses)
        reached = _reached(list(program.functions), set(private), uses)
        for symbol, spot in private.items():
            calls = [
                it for caller, it in uses[symbol] if caller in reached and it.message == _CALLED
            ]
            if symbol in reached:
                own.append((program.heads[symbol], _ruled_out(survey, symbol, calls)))
            elif any(caller != symbol for caller, _ in uses[symbol]):
                message = f"no feasible path reaches a call of `{short(spot.function)}`"
                yield Remark(spot, message, "", "proved")
        yield from self.agreed(survey, own)


def _uses(queries: Queries) -> list[LocalResult]:
    body, functions = queries.body, queries.program.functions
    private = {
        ~index: value.symbol
        for index, value in enumerate(body.constants)
        if type(value) is ir.FunctionAddress
        and value.symbol in functions
        and functions[value.symbol].internal
    }
    calls = [(call, symbol) for call, symbol, _ in queries.calls() if call.callee in private]
    kept = set(private.values()) - {symbol for _, symbol in calls}
    if not body.is_written or ANY_MEMORY in body.unsure:
        kept = set(private.values())
    elif private:
        kept |= body.functions_kept().intersection(private.values())
    results = [LocalResult(0, _KEPT, symbol) for symbol in sorted(kept)]
    called = {symbol for _, symbol in calls} - kept
    made = [it for it in queries.decisions().calls if it[0] in called] if called else []
    for symbol, bounds in made:
        ends = tuple(max(min(end, _LARGEST), -_LARGEST) for pair in bounds for end in pair)
        results.append(LocalResult(0, _CALLED, symbol, numbers=ends))
    return results + [
        LocalResult(0, _NOT_REACHED, it) for it in sorted(called - {it[0] for it in made})
    ]


def _private_functions(
    survey: Survey, uses: dict[str, list[tuple[str, LocalResult]]]
) -> dict[str, Spot]:
    """Those whose every use is a call that was studied."""
    program = survey.program
    sealed = {(spot.path, spot.line, spot.column) for spot in survey.syntax.sealed}
    spots = {
        (it.path, it.first_line, it.name): spot_of(it)
        for it in survey.outlines
        if (it.path, it.line, it.column) in sealed
    }
    kept = {symbol for symbol, found in uses.items() if any(it.message == _KEPT for _, it in found)}
    for symbol in program.functions:
        outcome = survey.outcomes.get(symbol)
        if outcome is None or outcome.cut_short:
            pool = program.heads[symbol].body.constants
            kept.update(it.symbol for it in pool if type(it) is ir.FunctionAddress)
    for variable in program.globals.values():
        kept.update(it.symbol for _, _, it in variable.cells if type(it) is ir.FunctionAddress)
    places = {symbol: (it.path, it.line, it.name) for symbol, it in program.heads.items()}
    return {it: spots[place] for it, place in places.items() if place in spots and it not in kept}


def _reached(
    symbols: list[str], private: set[str], uses: dict[str, list[tuple[str, LocalResult]]]
) -> set[str]:
    numbers = {symbol: number for number, symbol in enumerate(symbols)}
    callees: dict[int, list[int]] = defaultdict(list)
    for callee, found in uses.items():
        for caller, result in found:
            if result.message == _CALLED:
                callees[numbers[caller]].append(numbers[callee])
    # A function that nothing names is `unused-function`'s, and may be there for a debugger.
    roots = [numbers[symbol] for symbol in symbols if symbol not in private or not uses.get(symbol)]
    return {symbols[number] for number in post_order(roots, lambda caller: callees[caller])}


def _ruled_out(survey: Survey, symbol: str, calls: list[LocalResult]) -> list[LocalResult]:
    body = survey.program.functions[symbol].body
    kinds = [scalar(parameter.type) for parameter in body.parameters]
    whole: Bounds = [(-1 << 130, 1 << 130)] * len(kinds)
    sites = []
    for numbers in sorted({call.numbers for call in calls}):
        bounds = list(whole)
        for index, kind in enumerate(kinds[: len(numbers) // 2]):
            low, high = numbers[2 * index : 2 * index + 2]
            if kind.name[0] in "iu" and (low > kind.low or high < min(kind.high, _LARGEST)):
                is_open = abs(low) == _LARGEST, abs(high) == _LARGEST
                bounds[index] = kind.low if is_open[0] else low, kind.high if is_open[1] else high
        sites.append(bounds)
    if not has_tests(body) or not 0 < len(sites) <= _MOST_CALLS or whole in sites:
        return []
    terms.start_afresh()
    solver = Solver(survey.options.per_query_ms)
    try:
        anyway = {test.at for test in Decisions(survey.program, body, solver, []).decided}
        found = judged(Decisions(survey.program, body, solver, sites))
    except TooHard:
        return []  # its own study has said so
    finally:
        solver.close()
    return [
        it.result(
            it.statement,
            "no caller passes arguments that reach this code",
            (it.test.at, f"for every call, {it.outcome}"),
        )
        for it in found
        if it.statement and it.test.at not in anyway
    ]
