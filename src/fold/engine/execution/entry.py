"""The arguments with which the function under analysis starts."""

from typing import Final

from fold.engine.execution import beliefs
from fold.engine.memory import taint
from fold.engine.memory.contents import LONGEST_STRING, Unknown, fresh
from fold.engine.memory.store import Memory
from fold.engine.symbolic import terms
from fold.engine.symbolic.terms import Term
from fold.ir.types import scalar
from fold.model.options import UserModel

_FUZZ_ENTRY: Final = UserModel("LLVMFuzzerTestOneInput", "entry", argument=1, length=2)


def enter(memory: Memory, models: tuple[UserModel, ...]) -> list[Term]:
    """One symbol per parameter. Those of `main` and of declared entries are untrusted."""
    function, values = memory.position.root, memory.parameters
    written = []
    for parameter in function.body.parameters:
        value = fresh(scalar(parameter.type), terms.PARAMETER)
        value.name = parameter.name
        if parameter.role != "value":
            value.low = terms.LOWEST_ADDRESS
        if parameter.role not in ("this", "result"):
            written.append(value)
        values.append(value)
    if function.name == "main":
        for value, kind in zip(values[1:], (taint.ARGUMENTS, taint.ENVIRONMENT), strict=False):
            _untrust(memory, value, kind)
    for model in (_FUZZ_ENTRY, *models):
        if model.role == "entry" and model.function == function.name:
            _declare(memory, model, written)
    beliefs.at_entry(memory)
    return values


def _untrust(memory: Memory, value: Term, kind: str) -> None:
    source = memory.provenance(f"`{value.name}` is untrusted input from {kind}", detail=kind)
    if value.is_pointer:
        obj = memory.objects.behind(value)
        obj.initial = Unknown(terms.UNTRUSTED, obj.holds, source=source)
        obj.provenance = source
    else:
        value.sources, value.info, value.depends_on_unknown = terms.UNTRUSTED, source, False


def _declare(memory: Memory, model: UserModel, parameters: list[Term]) -> None:
    """Without `argument`, every parameter of an entry point is untrusted."""
    chosen = (
        parameters if model.argument is None else parameters[model.argument - 1 : model.argument]
    )
    for value in chosen:
        _untrust(memory, value, taint.DECLARED)
    if chosen and model.length is not None and model.length <= len(parameters):
        length = parameters[model.length - 1]
        length.low, length.high = 0, min(length.high, LONGEST_STRING)
        _untrust(memory, length, taint.DECLARED)
        memory.objects.behind(chosen[0]).extent = length
