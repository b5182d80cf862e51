"""A call of code that is not seen: it may do whatever its prototype allows."""

from fold.engine import events, limits
from fold.engine.facts import names
from fold.engine.memory import objects
from fold.engine.memory.marks import marked_cases
from fold.engine.models.c.formats import check_format
from fold.engine.models.c.posix import needs_room
from fold.engine.models.call import CallContext
from fold.engine.models.cxx.catalog import CONTAINER, VIEWS, family
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Inspection


def call_unknown(call: CallContext) -> None:
    memory, declaration = call.memory, call.declaration
    for index in declaration.non_null:
        if index < len(call.arguments):
            call.touch(index, terms.ONE, events.BIND)
    for index, count, unit, is_written in declaration.buffers:
        how = events.WRITE if is_written else events.READ
        needs_room(index, count, unit=unit, how=how)(call)
    if declaration.format_argument >= 0:
        check_format(call, declaration.format_argument, reads_strings=False)
    pointers = [argument for argument in call.arguments if argument.is_pointer]
    if declaration.parameter_shapes or declaration.owner:
        _use_views(call)
    inspection = _inspection(call, pointers) if call.call.type else None
    changed = [
        reached for index in range(len(call.arguments)) for reached in _hand_over(call, index)
    ]
    calls_back = any(
        obj.kind == objects.FUNCTION for pointer in pointers for obj in memory.objects_of(pointer)
    )
    # How iterators relate to each other and to `empty()` is known to the library, and lost here.
    shapes = [*declaration.parameter_shapes, declaration.result_shape, declaration.owner]
    is_lost = any(shape is not None and "iterator" in shape.name for shape in shapes)
    origin = terms.IMPRECISE if is_lost else terms.UNKNOWN
    if declaration.system and not calls_back:
        memory.havoc(memory.reachable(changed), origin)
    else:
        memory.havoc_world(changed)
        if call.call.is_discarded and _may_not_return(call):
            memory.journal.possible_exits.append(memory.state.path)
    if not declaration.no_throw:
        call.may_throw()
    if call.call.type:
        call.result = result = call.unknown_result(origin, inspection)
        for argument in call.arguments:
            if argument.sources & terms.UNTRUSTED:
                result.symbols |= argument.symbols  # a test of the result may be a test of it
        if result.is_pointer:
            _describe_pointer(call, result, pointers)


def _use_views(call: CallContext) -> None:
    """A library function that is given a view reads what that points to."""
    memory, declaration = call.memory, call.declaration
    first = len(call.arguments) - len(declaration.parameter_shapes)
    shapes = list(enumerate(declaration.parameter_shapes, first))
    if declaration.owner and declaration.access[first - 1 : first] == "r":
        shapes.append((first - 1, declaration.owner))
    for index, shape in shapes:
        if shape.name in VIEWS and index >= 0 and memory.state.released:
            about = memory.load(call[index], memory.pointer), terms.ZERO
            call.emit(events.ACCESS, about, call.spelling(index), events.PASS, call.name)


def _may_not_return(call: CallContext) -> bool:
    """By its name, or since it has nothing to work on but a message."""
    is_expected_back = call.symbol in call.memory.program.facts.returning
    if (is_expected_back or names.only_records(call.name)) and not names.is_fatal(call.name):
        return False
    if names.may_not_return(call.name):
        return True
    objs = [obj for it in call.arguments if it.is_pointer for obj in call.memory.objects_of(it)]
    return not names.is_finalizer(call.name) and (not objs or any(it.is_constant for it in objs))


def _inspection(call: CallContext, pointers: list[Term]) -> Inspection | None:
    """A validator may be given the input itself, or a string object that points to it."""
    objs = [obj for pointer in pointers for obj in call.memory.objects_of(pointer)]
    held = [h for obj in objs if obj.is_new for h in obj.holds if h.high]
    return call.inspection(pointers + limits.INSPECTED_POINTERS.cut(held), is_validator=True)


def _hand_over(call: CallContext, index: int) -> list[Term]:
    """Let an argument escape as far as it may, and return what may be written through."""
    memory, declaration, argument = call.memory, call.declaration, call[index]
    if not argument.is_pointer:
        return []
    access = declaration.access[index : index + 1] or "wr"[declaration.format_argument >= 0]
    objs = memory.objects_of(argument)
    for obj in objs:
        _emit_if_released(call, index, obj)
    owner, result = declaration.owner, declaration.result_shape
    if not index and declaration.returns_aggregate and result and result.name == "std::optional":
        return [argument]  # its maker does not keep its address, so no later call fills it
    if (
        index == declaration.receiver
        and owner
        and family(owner.name)
        and _is_part(objs, owner.size)
    ):
        # A container's method changes the container, and not the object that it is a member of.
        if access == "w":
            memory.havoc_range(argument, terms.constant(owner.size), terms.UNKNOWN)
        access = "r"
    elif not declaration.system or access == "w" or (access == "r" and "::" in declaration.name):
        memory.escape(argument)
    if access == "w":
        if call.extent(index) >= 0 or any(obj.is_new for obj in objs):
            return [argument]
        memory.havoc_range(argument, terms.constant(-call.extent(index)), terms.UNKNOWN)
    held = [pointer for obj in objs for pointer in obj.holds] if access != "-" else []
    for pointer in held:
        memory.escape(pointer)
    return held


def _is_part(objs: list[objects.MemoryObject], size: int) -> bool:
    return all(it.extent.low > size if it.extent else it.kind == objects.FOREIGN for it in objs)


def _emit_if_released(call: CallContext, index: int, obj: objects.MemoryObject) -> None:
    memory = call.memory
    # An address that is passed as `void *` may be only a key.
    is_read = obj.kind == objects.FOREIGN and call.declaration.targets[index : index + 1] != [
        "void"
    ]
    declared = call.declaration
    if obj.kind == objects.STACK and declared.access[index : index + 1] == "r":
        is_read = any(size > 0 for size in declared.referent_sizes[index : index + 1])
    if obj in memory.state.released and (
        obj.kind == objects.HEAP or is_read or _held_elements(call, obj)
    ):
        about = call[index], terms.ZERO
        call.emit(events.ACCESS, about, call.spelling(index), events.PASS, call.name)


def use_own_views(call: CallContext) -> None:
    """A function that is given one of the project's views is meant to read what it points to."""
    memory = call.memory
    if not memory.state.released or call.name.endswith(("::size", "::length", "::empty")):
        return
    for index, size in enumerate(call.declaration.referent_sizes):
        for obj in memory.objects_of(call[index]) if size == 2 * memory.pointer.size else ():
            if obj.kind == objects.STACK and _is_view(call, index, obj):
                about = memory.load(call[index], memory.pointer), terms.ZERO
                call.emit(events.ACCESS, about, call.spelling(index), events.PASS, call.name)


def _held_elements(call: CallContext, obj: objects.MemoryObject) -> bool:
    """Whether it was the storage of a container that is gone."""
    state = call.memory.state
    ends = marked_cases(state.released.get(obj, terms.ZERO), state.path)
    return any(mark.info.detail == CONTAINER for _, mark in ends)


def _is_view(call: CallContext, index: int, obj: objects.MemoryObject) -> bool:
    """A pointer into a container with one more word, given by value or as a constant."""
    memory, declaration = call.memory, call.declaration
    is_input = declaration.access[index : index + 1] == "r" or not obj.name
    is_built = index == declaration.receiver and declaration.access[index] == "w"
    is_result = declaration.returns_aggregate and not index
    if declaration.system or is_built or is_result or not is_input:
        return False
    return list(obj.pointer_offsets) == [0] and any(
        _held_elements(call, it)
        for it in memory.objects_of(memory.load(call[index], memory.pointer))
    )


def _describe_pointer(call: CallContext, result: Term, pointers: list[Term]) -> None:
    memory = call.memory
    obj = memory.objects.behind(result)
    obj.holds.update(dict.fromkeys(pointers))  # it may point into them
    if call.declaration.result_is_reference:
        memory.assume(logic.truth(result))
    sizes = [call[index] for index in call.declaration.size_arguments]
    if sizes:
        obj.extent = (
            sizes[0] if len(sizes) == 1 else arithmetic.operate(terms.MULTIPLY, sizes[0], sizes[1])
        )
