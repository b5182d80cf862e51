"""A call of code that is not seen: it may do whatever its prototype allows."""

from fold.engine import events, logic, objects, terms
from fold.engine.library.call import Invocation
from fold.engine.library.formats import check_format
from fold.engine.terms import Term


def call_unknown(call: Invocation) -> None:
    machine, declaration = call.machine, call.declaration
    for index in declaration.non_null:
        if index < len(call.arguments) and not declaration.system:
            call.touch(index, terms.ONE, events.BIND)
    if declaration.format_argument >= 0:
        check_format(call, declaration.format_argument, reads_strings=False)
    pointers = [argument for argument in call.arguments if argument.is_pointer]
    inspection = call.inspection(pointers) if call.call.type else None
    changed: list[Term] = []
    calls_back = False
    for index, argument in enumerate(call.arguments):
        if not argument.is_pointer:
            continue
        access = declaration.access[index : index + 1] or (
            "r" if declaration.format_argument >= 0 else "w"
        )
        owners = [target.object for target in machine.targets(argument) if target.object]
        calls_back |= any(owner.kind == objects.FUNCTION for owner in owners)
        for owner in owners:
            _announce_if_released(call, index, owner)
        if access == "w":
            changed.append(argument)
        elif access == "r":
            for held in [held for owner in owners for held in owner.holds]:
                changed.append(held)
                machine.escape(held)
        if not declaration.system or (
            access != "-" and (access == "w" or "::" in declaration.name)
        ):
            machine.escape(argument)
    if declaration.system and not calls_back:
        machine.havoc(machine.reachable(changed))
    else:
        machine.havoc_world(changed)
        if call.call.is_discarded:
            machine.possible_exits.append(machine.state.path)
    if not declaration.no_throw:
        call.may_throw()
    if call.call.type:
        call.result = result = call.unknown_result(info=inspection)
        for argument in call.arguments:
            if argument.origin & terms.UNTRUSTED:
                result.symbols |= argument.symbols  # a test of the result may be a test of it
        if result.is_pointer:
            _describe_pointer(call, result, pointers)


def _announce_if_released(call: Invocation, index: int, owner: objects.MemoryObject) -> None:
    if owner.kind == objects.HEAP and owner in call.machine.state.released:
        about = call[index], terms.ZERO
        call.machine.announce(events.ACCESS, about, call.spelling(index), events.PASS, call.name)


def _describe_pointer(call: Invocation, result: Term, pointers: list[Term]) -> None:
    machine = call.machine
    owner = machine.objects.behind(result)
    owner.holds.update(dict.fromkeys(pointers))  # it may point into them
    if call.declaration.result_is_reference:
        machine.assume(logic.truth(result))
    sizes = [call[index] for index in call.declaration.size_arguments]
    if len(sizes) == 1:
        owner.extent = sizes[0]
