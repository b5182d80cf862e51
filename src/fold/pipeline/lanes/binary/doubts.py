"""The rules of triage that only machine code needs. What they refuse is a suspect, as elsewhere."""

from typing import Final

from fold.engine.records import Observation
from fold.engine.trace import BRANCH
from fold.engine.triage.suppressions import Suppression
from fold.frontends.binary.code import Code
from fold.ir import instructions as ir
from fold.ir.program import Program

OPTIMIZED_TEST: Final = Suppression("optimized-test", "an optimizer may have put the test there")
TESTED_FAILURE: Final = Suppression("tested-failure", "the code that handles it may never go on")
UNSET_REGISTER: Final = Suppression("unset-register", "a callee may have set the register")
UNKNOWN_WAY: Final = Suppression("unknown-way", "what the build dropped may rule out the way to it")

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
        if any(it.kind == BRANCH and it.at in tests for it in found.trace):
            return TESTED_FAILURE
    if found.detector == "uninit" and any(
        type(it) is ir.Undefine and it.at == cause.at for it in function.body.instructions()
    ):
        return UNSET_REGISTER
    is_bare = function.line not in code.unoptimized and function.line not in code.typed
    is_long = sum(it.kind == BRANCH for it in found.trace) > _MOST_DECISIONS
    is_weak = is_long or found.ground in ("definite", "program-made")
    if is_bare and is_weak and not found.is_way_modelled and found.detector in _FAULTS_OF_STATE:
        return UNKNOWN_WAY
    return None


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
