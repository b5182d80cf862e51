from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Inspection, Remark, Survey, spot_in
from fold.engine.proofs.queries import LocalResult, Queries
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.program import Body, Function, Program

_RELEASERS: Final = frozenset(
    {"free", "fclose", "pclose", "closedir", "dlclose", intrinsics.DELETE, intrinsics.DELETE_ARRAY}
)
_DEEPEST_WRAPPER: Final = 2
# What a function does with the pointer that is a local result's subject.
_LEFT_SET: Final = "left set"
_TESTED: Final = "tested"
_ASSIGNED: Final = "assigned"


class StaticPointerAsymmetry(Inspection):
    """A static or global pointer is released and left set, while other code tests it for null.

    That code takes a pointer which is not null for a live object, so it uses the old block or does
    not allocate a new one. The project's own wrappers of `free` count as releases.

        char *buffer(void) { if (!cache) cache = malloc(64); return cache; }
        void drop(void) { free(cache); }

    Not reported: pointers that are assigned again on every way out, or by every caller; tests that
    only guard the release; and releases in `main` or just before the program ends.
    """

    name = "static-ptr-asymmetry"
    cwe = 825

    def results(self, queries: Queries) -> list[LocalResult]:
        body = queries.body
        held = _loaded_globals(body)
        results = [LocalResult(0, _ASSIGNED, it) for it in sorted(_assigned(body))]
        released = set()
        for number, block in enumerate(body.blocks if held else ()):
            for index, step in enumerate(block.instructions):
                for operand in _released(queries.program, body, step, 0):
                    if operand in held and queries.function.name != "main":
                        released.add(held[operand])
                        if _is_left_set(queries.program, body, held[operand], number, index):
                            results.append(LocalResult(step.at, _LEFT_SET, held[operand]))
        assigned = {result.subject for result in results if result.message == _ASSIGNED}
        for step in body.instructions() if held else ():
            if type(step) is ir.Compare and min(step.left, step.right) < 0:
                pointer = held.get(max(step.left, step.right))
                if pointer and (pointer not in released or _allocates(body, pointer, assigned)):
                    results.append(LocalResult(step.at, _TESTED, pointer))
        return results

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        program = survey.program
        found: dict[tuple[str, str], list[tuple[Function, LocalResult]]] = defaultdict(list)
        for function, results in self.gathered(survey):
            for result in results:
                found[result.message, result.subject].append((function, result))
        callers: dict[str, set[str]] = defaultdict(set)
        for caller, callees in program.needs.items():
            for callee in callees:
                callers[callee].add(caller)
        for (what, pointer), places in sorted(found.items(), key=lambda item: item[0]):
            tests = found.get((_TESTED, pointer))
            assigners = {function.symbol for function, _ in found.get((_ASSIGNED, pointer), ())}
            name = program.globals[pointer.rpartition("+")[0]].name
            for function, result in places if what == _LEFT_SET and tests else ():
                others = callers[function.symbol]
                if function.internal and others and others <= assigners:
                    continue
                assert tests
                steps = ((spot_in(tests[0][0], tests[0][1].at), "this tests whether it is set"),)
                message = f"`{name}` is released and left set, but other code tests it for null"
                yield Remark(spot_in(function, result.at), message, name, "heuristic", steps=steps)


def _variable(body: Body, step: ir.Load | ir.Store) -> str:
    value = body.constant_of(step.address) if step.type[0] == "p" else None
    return f"{value.symbol}+{value.offset + step.offset}" if type(value) is ir.GlobalAddress else ""


def _loaded_globals(body: Body) -> dict[int, str]:
    """The registers that hold the value of a pointer with static storage."""
    loads = [step for step in body.instructions() if type(step) is ir.Load]
    return {load.dest: pointer for load in loads if (pointer := _variable(body, load))}


def _assigned(body: Body) -> set[str]:
    stores = [step for step in body.instructions() if type(step) is ir.Store]
    return {_variable(body, store) for store in stores} - {""}


def _allocates(body: Body, pointer: str, assigned: set[str]) -> bool:
    """Whether a function that releases the pointer also gives it an object."""
    return pointer in assigned and any(
        type(step) is ir.Store and step.value >= 0 and _variable(body, step) == pointer
        for step in body.instructions()
    )


def _callee(body: Body, step: ir.Instruction) -> str:
    return body.function_named(step.callee) if type(step) is ir.Call else ""


def _released(program: Program, body: Body, step: ir.Instruction, depth: int) -> list[int]:
    symbol = _callee(body, step)
    if type(step) is not ir.Call or not symbol:
        return []
    wrapper = program.functions.get(symbol)
    if wrapper is None:
        return step.arguments[:1] if symbol in _RELEASERS else []
    if depth >= _DEEPEST_WRAPPER or wrapper.body.result:
        return []
    inner = wrapper.body.instructions()
    if any(type(it) is ir.Binary and it.operator == "sub" for it in inner):
        return []  # it counts references
    sources = {it.dest: it.source for it in inner if type(it) is ir.Copy}
    freed = {op for it in inner for op in _released(program, wrapper.body, it, depth + 1)}
    parameters = {sources.get(sources.get(op, op), sources.get(op, op)) for op in freed}
    return [argument for index, argument in enumerate(step.arguments) if index in parameters]


def _is_left_set(program: Program, body: Body, pointer: str, number: int, index: int) -> bool:
    """Whether some way from a release to a `return` leaves the variable alone."""
    seen: set[int] = set()
    pending = [(number, index + 1)]
    while pending:
        number, first = pending.pop()
        block = body.blocks[number]
        if not any(_settles(program, body, pointer, step) for step in block.instructions[first:]):
            if type(block.terminator) is ir.Return:
                return True
            pending += [(target, 0) for target in block.successors() if target not in seen]
            seen.update(block.successors())
    return False


def _settles(program: Program, body: Body, pointer: str, step: ir.Instruction) -> bool:
    if type(step) is ir.Store:
        return _variable(body, step) == pointer
    symbols = [body.global_named(operand) for operand in ir.operands(step)]
    if type(step) is not ir.Load and pointer.rpartition("+")[0] in symbols:
        return True  # its address is passed on, as to `memset`
    symbol = _callee(body, step)
    declaration, callee = program.declarations.get(symbol), program.functions.get(symbol)
    if declaration is not None and declaration.no_return:
        return True
    return callee is not None and pointer in _assigned(callee.body)
