"""The rules of triage that only machine code needs. What they refuse is a suspect, as elsewhere."""

from typing import Final

from fold.engine.records import Observation
from fold.engine.trace import BRANCH
from fold.engine.triage.suppressions import Suppression
from fold.frontends.binary.code import Code
from fold.ir import instructions as ir
from fold.ir.program import Body, Program
from fold.model.text import words

OPTIMIZED_TEST: Final = Suppression("optimized-test", "an optimizer may have put the test there")
TESTED_FAILURE: Final = Suppression("tested-failure", "the code that handles it may never go on")
UNSET_REGISTER: Final = Suppression("unset-register", "a callee may have set the register")
UNKNOWN_WAY: Final = Suppression("unknown-way", "what the build dropped may rule out the way to it")
KNOWN_TEXT: Final = Suppression("known-text", "the program may know what its own text holds")

_SEARCHES: Final = words("strchr strrchr strstr strcasestr strpbrk memchr memrchr wcschr wcsstr")
_MOST_DECISIONS: Final = 3  # on the way from input or a failure
_FAULTS_OF_STATE: Final = ("oob", "uninit", "null-deref")


def doubt_of(found: Observation, program: Program, code: Code) -> Suppression | None:
    cause = found.cause
    function = program.functions[cause.function]
    is_guess = found.ground == "contradiction" and function.line not in code.unoptimized
    if is_guess and (function.line not in code.typed or _goes_round_again(found, program)):
        return OPTIMIZED_TEST
    if found.detector == "unchecked-alloc" and cause.function == found.root:
        steps = function.body.instructions()
        results = {it.dest for it in steps if type(it) is ir.Call and it.at == cause.at}
        tests = {it.at for it in steps if type(it) is ir.Compare and it.left in results}
        is_tested_first = any(cause.at < it < found.fault.at for it in tests)
        if is_tested_first or any(it.kind == BRANCH and it.at in tests for it in found.trace):
            return TESTED_FAILURE
    if found.detector == "uninit" and any(
        type(it) is ir.Undefine and it.at == cause.at for it in function.body.instructions()
    ):
        return UNSET_REGISTER
    if function.line in code.unoptimized or function.line in code.typed:
        return None
    for call, callee in function.body.direct_calls() if found.detector == "null-deref" else ():
        if (
            call.at == cause.at
            and callee in _SEARCHES
            and _is_own_text(function.body, call.arguments[0])
        ):
            return KNOWN_TEXT
    return UNKNOWN_WAY if _has_unknown_way(found, program) else None


def _has_unknown_way(found: Observation, program: Program) -> bool:
    branches = [it for it in found.trace if it.kind == BRANCH]
    if found.ground == "program-made" and found.detector in ("null-deref", "uninit"):
        for branch in branches:
            body = program.functions[branch.function].body
            tests = [it for it in body.instructions() if type(it) is ir.Compare]
            sides = [side for it in tests if it.at == branch.at for side in (it.left, it.right)]
            if any(type(it) is not ir.Call for it in _makers(body, sides)):
                return (
                    True  # an inlined helper's test of an argument, or one of the program's state
                )
    is_long = len(branches) > _MOST_DECISIONS
    if found.detector == "double-free":
        return is_long and _is_way_unknown(found)
    is_weak = is_long or found.ground in ("definite", "program-made")
    return is_weak and _is_way_unknown(found) and found.detector in _FAULTS_OF_STATE


def _makers(body: Body, registers: list[int]) -> list[ir.Load | ir.Call | None]:
    """The loads and calls that these values are computed from, with None for a parameter."""
    found: list[ir.Load | ir.Call | None] = []
    steps, pending = body.instructions(), list(dict.fromkeys(registers))
    for register in pending:
        found += [None] * (0 <= register < len(body.parameters))
        for step in (it for it in steps if register >= 0 and ir.destination(it) == register):
            if isinstance(step, ir.Load | ir.Call):
                found.append(step)
            else:
                pending += [it for it in ir.operands(step) if it not in pending]
    return found


def _is_own_text(body: Body, text: int) -> bool:
    """Whether the program has stored it, copied it or put it together."""
    return any(
        type(it) is ir.Load or (type(it) is ir.Call and body.function_named(it.callee) != "getenv")
        for it in _makers(body, [text])
    )


def _goes_round_again(found: Observation, program: Program) -> bool:
    """Whether it rests on passing `cursor != end`, which an optimizer writes for `cursor < end`."""
    tests = {(it.function, it.at) for it in found.trace if it.kind != BRANCH}
    ways = {
        (it.function, it.at): it.message.endswith("true") for it in found.trace if it.kind == BRANCH
    }
    return any(
        type(step) is ir.Compare
        and step.at == at
        and step.operator == ("ne" if holds else "eq")
        and min(step.left, step.right) >= 0
        for (function, at), holds in ways.items()
        if (function, at) in tests
        for step in program.functions[function].body.instructions()
    )


def _is_way_unknown(found: Observation) -> bool:
    return found.is_up_to_callers or not found.is_way_modelled
