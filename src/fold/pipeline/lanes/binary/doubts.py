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


def doubt_of(found: Observation, program: Program, code: Code) -> Suppression | None:
    cause = found.cause
    function = program.functions[cause.function]
    if found.ground == "contradiction" and function.line not in code.unoptimized | code.typed:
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
    return None
