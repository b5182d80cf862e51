"""A call of code that is not seen: it may do whatever its prototype allows."""

from fold.engine import events, logic, objects, terms
from fold.engine.library.call import Invocation
from fold.engine.library.formats import check_format
from fold.engine.sites import Inspection
from fold.engine.terms import Term

_MOST_INSPECTED = 4


def call_unknown(call: Invocation) -> None:
    machine, declaration = call.machine, call.declaration
    for index in declaration.non_null:
        if index < len(call.arguments) and not declaration.system:
            call.touch(index, terms.ONE, events.BIND)
    if declaration.format_argument >= 0:
        check_format(call, declaration.format_argument, reads_strings=False)
    pointers = [argument for argument in call.arguments if argument.is_pointer]
    inspection = _inspection(call, pointers) if call.call.type else None
    changed = [
        reached for index in range(len(call.arguments)) for reached in _hand_over(call, index)
    ]
    calls_back = any(
        owner.kind == objects.FUNCTION for pointer in pointers for owner in machine.owners(pointer)
    )
    # How iterators relate to each other and to `empty()` is known to the library, and lost here.
    shapes = [*declaration.parameter_shapes, declaration.result_shape, declaration.owner]
    is_lost = any(shape is not None and "iterator" in shape.name for shape in shapes)
    origin = terms.IMPRECISE if is_lost else terms.UNKNOWN
    if declaration.system and not calls_back:
        machine.havoc(machine.reachable(changed), origin)
    else:
        machine.havoc_world(changed)
        if call.call.is_discarded:
            machine.possible_exits.append(machine.state.path)
    if not declaration.no_throw:
        call.may_throw()
    if call.call.type:
        call.result = result = call.unknown_result(origin, inspection)
        for argument in call.arguments:
            if argument.origin & terms.UNTRUSTED:
                result.symbols |= argument.symbols  # a test of the result may be a test of it
        if result.is_pointer:
            _describe_pointer(call, result, pointers)


def _inspection(call: Invocation, pointers: list[Term]) -> Inspection | None:
    """A validator may be given the input itself, or a string object that points to it."""
    owners = [owner for pointer in pointers for owner in call.machine.owners(pointer)]
    held = [h for owner in owners if owner.is_new for h in owner.holds if h.high]
    return call.inspection(pointers + held[:_MOST_INSPECTED], is_validator=True)


def _hand_over(call: Invocation, index: int) -> list[Term]:
    """Let an argument escape as far as it may, and return what may be written through."""
    machine, declaration, argument = call.machine, call.declaration, call[index]
    if not argument.is_pointer:
        return []
    access = declaration.access[index : index + 1] or "wr"[declaration.format_argument >= 0]
    owners = machine.owners(argument)
    for owner in owners:
        _announce_if_released(call, index, owner)
    if not declaration.system or access == "w" or (access == "r" and "::" in declaration.name):
        machine.escape(argument)
    if access == "w":
        if call.extent(index) >= 0 or any(owner.is_new for owner in owners):
            return [argument]
        machine.scramble(argument, terms.constant(-call.extent(index)), terms.UNKNOWN)
    held = [pointer for owner in owners for pointer in owner.holds] if access != "-" else []
    for pointer in held:
        machine.escape(pointer)
    return held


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
