"""Applies the program's beliefs to the values that execution meets: limits and input."""

from collections.abc import Iterator
from typing import Final

from fold.engine import events
from fold.engine.execution import unseen
from fold.engine.facts import names
from fold.engine.facts.buffers import limit_of
from fold.engine.facts.readers import filled_argument, scanned_arguments
from fold.engine.facts.values import parameter_slot, result_slot
from fold.engine.memory import objects, taint
from fold.engine.memory.contents import Cells, Joined, read_at
from fold.engine.memory.objects import BelievedLimit, MemoryObject
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import NEVER, end_of_string
from fold.engine.models.call import CallContext
from fold.engine.models.cxx.invalidation import grows
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Provenance
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.facts import RANGE_TESTED, ZERO_TESTED, Limit
from fold.ir.types import Scalar, scalar
from fold.model.text import words

_SPANNERS: Final = words("strspn strcspn")
_PARSERS: Final = words("atoi atol atoll strtol strtoll strtoul strtoull")
_SIZES: Final = words("size length Size Length count Count")
_CONTIGUOUS: Final = "std::vector::", "std::span::", "std::basic_string_view::"
_ACCESSORS: Final = words("operator[] data begin end front back at")
_LARGEST_BLOCK: Final = 256  # what is left over from whole blocks is less
_UNSTATED: Final = -1, (1 << 32) - 1, (1 << 64) - 1  # lengths that say "find the end yourself"
_ALL_TESTS: Final = ZERO_TESTED | RANGE_TESTED


def at_entry(memory: Memory) -> None:
    function, facts = memory.position.root, memory.program.facts
    parameters, values = function.body.parameters, memory.parameters
    is_boundary = not function.internal and function.symbol not in facts.called
    for index, parameter in enumerate(parameters):
        pointer = values[index]
        if parameter.type[0] in "iu":
            _label_stored(
                memory,
                pointer,
                parameter_slot(function.symbol, index),
                f"`{parameter.name}` is given input here",
            )
        if not parameter.element or pointer.sources != terms.PARAMETER:
            continue
        obj, other = memory.objects.behind(pointer), limit_of(parameters, index)
        unit = parameter.element
        for paired in facts.limits.get(parameter_slot(function.symbol, index), ()):
            if paired.scale > 1:
                unit = paired.scale
            elif parameter.element == 1:
                _describe_indexed(memory, obj, paired)
            else:
                _describe_cursor(memory, pointer, paired)
        if parameter.element == memory.pointer.size:
            _describe_cursor_with_end(memory, index)
        if names.is_end(parameter.name):
            memory.journal.ends[pointer] = parameter.name
        slot = parameter_slot(function.symbol, index)
        if other is None:
            is_text = slot in facts.input_texts and _is_string(memory, index)
        else:
            is_text = is_boundary and parameter.element == 1 and parameter.is_read_only
        # A private helper that is told no length is judged in its callers, which may validate.
        is_input = slot in facts.input_buffers
        if obj.extent is None and (
            is_text or (is_input and (other is not None or not function.internal))
        ):
            obj.input = _callers_data(memory, parameter.name)
        obj.is_terminated = parameter.name == "argv" or slot in facts.terminated
        if other is None or obj.extent is not None:
            continue
        limit, end = parameters[other], values[other]
        if not limit.element:
            if parameter.element > 1 and "size" in limit.name.lower():
                continue  # it may count bytes or elements
            end = arithmetic.add(pointer, end, unit)
        evidence = memory.provenance(f"`{limit.name}` is taken for the limit of `{parameter.name}`")
        is_promised = parameter_slot(
            function.symbol, other
        ) in facts.promised or not names.is_length_of(limit.name, parameter.name)
        _limit(memory, obj, BelievedLimit(end, limit.name, evidence, is_promised))
        if obj.input is not None and not is_promised and not limit.element:
            memory.journal.free_lengths[values[other]] = evidence


def _callers_data(memory: Memory, pointer: str) -> Provenance:
    source = taint.believed_input(memory, f"`{pointer}` points to the caller's data")
    source.detail = taint.ARGUMENT
    return source


def _describe_cursor(memory: Memory, place: Term, limit: Limit) -> None:
    """The parameter points to a cursor, and another to the count of bytes that are left."""
    cursor, count = memory.load(place, memory.pointer), memory.parameters[limit.distance]
    obj, name = memory.objects.behind(cursor), f"*{count.name}"
    obj.input = _callers_data(memory, f"*{place.name}")
    evidence = memory.belief(f"`{name}` counts what is left of `*{place.name}` here", limit.place)
    end = arithmetic.add(cursor, memory.load(count, scalar(limit.type)))
    _limit(memory, obj, BelievedLimit(end, name, evidence))


def _describe_cursor_with_end(memory: Memory, index: int) -> None:
    """As in `take(const char **cursor, const char *end)`."""
    parameters = memory.position.root.body.parameters
    own = parameters[index]
    if own.is_read_only or names.is_length(own.name) or index + 1 == len(parameters):
        return
    end = parameters[index + 1]
    if end.element == 1 and names.is_end(end.name):
        obj = memory.objects.behind(memory.load(memory.parameters[index], memory.pointer))
        if end.is_read_only:
            obj.input = _callers_data(memory, f"*{own.name}")
        evidence = memory.provenance(f"`{end.name}` is taken for the limit of `*{own.name}`")
        _limit(memory, obj, BelievedLimit(memory.parameters[index + 1], end.name, evidence))


def _describe_indexed(memory: Memory, obj: MemoryObject, limit: Limit) -> None:
    """The function keeps an index into the text below another of its parameters."""
    end = arithmetic.add(obj.base, memory.parameters[limit.distance])
    evidence = memory.belief(f"`{limit.name}` is used as the limit here", limit.place)
    _limit(memory, obj, BelievedLimit(end, limit.name, evidence))


def _is_string(memory: Memory, index: int) -> bool:
    """Plain `char`, or bytes that are used as a string. Others may be a table or a key."""
    symbol, program = memory.position.root.symbol, memory.program
    declaration = program.declarations.get(symbol)
    targets = declaration.targets[index : index + 1] if declaration else []
    is_read = memory.position.root.body.parameters[index].is_read_only
    return (targets == ["i8"] and is_read) or parameter_slot(
        symbol, index
    ) in program.facts.terminated


def at_assignment(memory: Memory, name: str, pointer: Term) -> None:
    """As in `end = data + size`. One that is set short of the end is a margin, and no limit."""
    if len(pointer.arguments) > 1 and not pointer.value and names.is_end(name):
        parts = zip(pointer.arguments, pointer.coefficients, strict=False)
        if not any(factor < 0 and it.high < _LARGEST_BLOCK for it, factor in parts):
            memory.journal.ends[pointer] = name


def at_load(memory: Memory, load: ir.Load, address: Term, value: Term, kind: Scalar) -> None:
    """`value` is unknown, or an unknown value under another type."""
    member = load.field
    if kind.is_pointer:
        if member and value.op == terms.SYMBOL:
            _describe_member(memory, member, address, value)
        return
    if kind.is_float:
        return
    if not member and (kind.size == 1 or _is_looked_up(memory, address)):
        memory.journal.elements.add(_plain(value))
    # A cursor that may be null, or in either of two buffers, reads input if one of them holds it.
    obj = next(
        (it.object for it in memory.objects.all_targets(address) if it.object and it.object.input),
        None,
    )
    if obj is not None and obj.lengths and kind.size == 1:
        _relate_to_length(memory, obj, address, value)
    if obj is not None and obj.input is not None and (not member or obj.kind == objects.STACK):
        # A member that points to input in one struct may point to a table of numbers in another.
        if kind.size == 1 or not obj.member or obj.limits:
            taint.label_element(memory, value, obj.input, value.name.strip("?"))
    elif member:
        _label_stored(
            memory, value, member, f"`{member.rpartition('.')[2]}` is filled from input here"
        )


def _relate_to_length(memory: Memory, text: MemoryObject, address: Term, character: Term) -> None:
    """A text that was measured has its first zero there."""
    end = end_of_string(memory.state.contents(text), terms.ZERO, 1)
    offset = arithmetic.subtract(address, text.base)
    if not end.symbols & ~text.lengths and offset.op == terms.CONSTANT:
        is_at_end = logic.equal(logic.equal(offset, end), logic.is_zero(character))
        memory.journal.presumptions.append(logic.either(logic.less(end, offset), is_at_end))


def or_end_of_arguments(memory: Memory, address: Term, value: Term) -> Term:
    """`argv[argc]` is null. That counts where `main` tests `argc`, and so knows that it matters."""
    if len(memory.parameters) < 2 or memory.without_offset(address) is not memory.parameters[1]:
        return value
    count, vector = memory.parameters[:2]
    offset = arithmetic.subtract(address, vector)
    is_tested = any(it.condition.symbols & count.symbols for it in memory.journal.decisions)
    if offset.sources & terms.OPAQUE & ~terms.UNKNOWN or offset.depends_on_unknown or not is_tested:
        return value
    running = memory.journal.loop_tests.intersection(memory.state.path.literals())
    if offset.sources & terms.COUNTER and any(it.sources & terms.IMPRECISE for it in running):
        return value  # a loop moves `argv` on, and what is left of `argc` was abstracted
    is_end = logic.equal(offset, arithmetic.scale(count, memory.pointer.size))
    if not offset.high or memory.state.path.decide(is_end) is False:
        return value
    return logic.choose(is_end, memory.null("the last argument is followed by null"), value)


def _is_looked_up(memory: Memory, address: Term) -> bool:
    """Whether a character chooses the entry of a table, as in `isspace`."""
    parts = address.arguments if address.op == terms.SUM else ()
    return any(_plain(it) in memory.journal.elements for it in parts)


def _plain(value: Term) -> Term:
    return value.arguments[0] if value.op == terms.WRAP else value


def _label_stored(memory: Memory, value: Term, slot: str, message: str) -> None:
    number = memory.program.facts.input_numbers.get(slot)
    if number is not None and number.tests != _ALL_TESTS:
        source = taint.believed_input(memory, message, number.place, number.tests)
        source.detail = taint.MEMBER
        taint.label(memory, value, source, number.bits)


def at_merged_load(memory: Memory, member: str, address: Term, pointer: Term) -> None:
    """A member of one of several structs has the count of whichever it is."""
    objs = memory.objects_of(pointer)
    for obj in objs if member in memory.program.facts.terminated else ():
        obj.is_terminated = True
    if any(it.is_new for it in objs):
        return  # it may have grown, and its count not yet
    for limit in memory.program.facts.limits.get(member, ()):
        if limit.scale and not names.is_remainder(limit.name):
            count = memory.load(arithmetic.plus(address, limit.distance), scalar(limit.type))
            end = arithmetic.add(pointer, count, limit.scale)
            memory.journal.limits.setdefault(pointer, []).append(
                _believed(memory, member, limit, end)
            )


def _believed(memory: Memory, member: str, limit: Limit, end: Term) -> BelievedLimit:
    message = f"`{limit.name}` is used as the limit of `{member.rpartition('.')[2]}` here"
    return BelievedLimit(end, limit.name, memory.belief(message, limit.place))


def _describe_member(memory: Memory, member: str, address: Term, pointer: Term) -> None:
    obj, facts = memory.objects.behind(pointer), memory.program.facts
    if obj.member or obj.kind != objects.FOREIGN:
        return
    obj.member, name = member, member.rpartition(".")[2]
    if names.is_end(name):
        memory.journal.ends[pointer] = name
    obj.is_terminated = member in facts.terminated
    if member in facts.input_buffers:
        obj.input = taint.believed_input(memory, f"`{name}` points to input")
    targets = memory.objects.all_targets(address)
    _, holder, offset, _ = targets[0]
    if holder is not None and len(targets) == 1 and offset.op == terms.CONSTANT:
        for limit in facts.limits.get(member, ()):
            _add_limit(memory, obj, holder, offset.value, limit)


def _add_limit(
    memory: Memory, obj: MemoryObject, holder: MemoryObject, offset: int, limit: Limit
) -> None:
    """The limit is read as it was when the pointer was: the function may have changed it since."""
    layer = memory.state.contents(holder)
    while type(layer) is Cells or type(layer) is Joined:
        layer = layer.below if isinstance(layer, Cells) else layer.if_true
    if layer.read(read_at(offset, memory.pointer)) is obj.base:
        value = layer.read(read_at(offset + limit.distance, scalar(limit.type)))
        end = arithmetic.add(obj.base, value, limit.scale) if limit.scale else value
        _limit(memory, obj, _believed(memory, obj.member, limit, end))


def _limit(memory: Memory, obj: MemoryObject, limit: BelievedLimit) -> None:
    obj.limits.append(limit)
    if limit.end.op == terms.SYMBOL:
        memory.journal.presumptions.append(logic.at_most(obj.base, limit.end))
    if obj.input is not None:
        memory.journal.input_limits |= limit.end.symbols


def before_call(call: CallContext) -> None:
    for index, target in enumerate(call.declaration.targets[: len(call.arguments)]):
        if (
            target == "i8"
            and parameter_slot(call.symbol, index) in call.memory.program.facts.terminated
        ):
            for obj in call.memory.objects_of(call[index]):
                obj.is_terminated |= bool(obj.limits)  # the callee takes it for a C string
    method = call.name.rpartition("::")[2]
    if method != call.name and call.declaration.access[:1] == "w" and method not in _ACCESSORS:
        elements = call.memory.journal.notes.get((_CONTIGUOUS, call[0]))
        if elements is not None:
            elements.limits = []
    if method != call.name and call.arguments and not call.declaration.system:
        _check_subscript(call, method)


def before_summarized_call(call: CallContext, has_body: bool) -> None:
    """A callee that is told the size of a buffer may use all of it, unless its body says less."""
    spanned = call.memory.program.facts.spanned
    for index, other, how in _sized_arguments(call):
        if has_body and parameter_slot(call.symbol, index) not in spanned:
            continue
        size, name = call[other], call.spelling(index)
        if call.extent(index) > 0:
            about = size, terms.constant(call.extent(index))
            call.emit(events.MEMBER_ACCESS, about, name, how, call.name)
        call.emit(events.SPAN, (call[index], size), name, how, call.name)


def _is_text_with_maximum(call: CallContext, index: int) -> bool:
    """Beside a literal, or in a copy of one C string to another, a length is only a maximum."""
    declaration = call.declaration
    if not declaration.parameters[index].is_read_only or declaration.targets[index] != "i8":
        return False
    is_copy = index > 0 and (declaration.targets[index - 1], declaration.access[index - 1]) == (
        "i8",
        "w",
    )
    if is_copy or any(it.is_constant for it in call.memory.objects_of(call[index])):
        return True
    length = call.memory.string_length(call[index])
    return length.low == length.high < NEVER // 2


def _sized_arguments(call: CallContext) -> Iterator[tuple[int, int, str]]:
    """Each buffer with its size, and what is done to it."""
    declaration, types = call.declaration, call.call.argument_types
    parameters = declaration.parameters[: len(call.arguments)]
    if names.is_allocation(call.name):
        return  # the size is that of the new block
    for index, parameter in enumerate(parameters):
        other = limit_of(parameters, index)
        if other is None or not names.is_size_of(parameters[other].name, parameter.name):
            continue
        if call[other].low == call[other].high and call[other].low in _UNSTATED:
            continue
        if not _is_text_with_maximum(call, index):
            yield index, other, events.READ if parameter.is_read_only else events.WRITE
    # A hook has no prototype here. After its context comes a buffer and a size, in either order.
    is_hook = not declaration.access and names.is_writer(call.name) and len(types) == 3
    if is_hook and types[0][0] == "p" and (types[1][0] == "p") != (types[2][0] == "p"):
        yield (1, 2, events.READ) if types[1][0] == "p" else (2, 1, events.READ)


def _check_subscript(call: CallContext, method: str) -> None:
    """The project's own container has as many elements as its `size()` last said."""
    journal, key = call.memory.journal, (_SIZES, call[0])
    size = journal.notes.get(key)
    if size is None or size is terms.FALSE:
        return
    is_subscript = method == "operator[]" and len(call.arguments) == 2 and not call[1].is_pointer
    if is_subscript and not grows(call.memory.program, call.symbol):
        call.emit(events.INDEX, (call[1], arithmetic.plus(size, -1)), call.spelling(0))
    elif call.declaration.access[:1] == "w":
        journal.note(key, terms.FALSE)


def after_call(call: CallContext, has_body: bool, result: Term) -> Term:
    """Returns the result, which may now be null."""
    memory, facts, step = call.memory, call.memory.program.facts, call.call
    name, symbol = call.name, call.symbol
    if has_body or not call.declaration.system:
        memory.journal.passed |= terms.mask_of(it for it in call.arguments if not it.is_pointer)
    for pointer in call.arguments:
        if pointer.is_pointer and pointer.sources & terms.FROM_CALLER:
            memory.journal.shown.update(it for it in memory.objects_of(pointer) if it.input)
    if has_body:
        filled = [
            it for it in range(len(call.arguments)) if parameter_slot(symbol, it) in facts.filled
        ]
    else:
        index = filled_argument(name, call.declaration, step.argument_types)
        filled = [] if index is None or not facts.input_buffers else [index]
    for obj in (obj for index in filled for obj in memory.objects_of(call[index]) if obj.is_new):
        obj.input = taint.believed_input(
            memory, f"`{name}` reads input into `{obj.name or 'the block'}`"
        )
    for index in scanned_arguments(name, call.declaration, step.argument_types):
        for obj in memory.objects_of(call[index]) if call[index].is_pointer else ():
            if obj.kind == objects.STACK:
                obj.input = taint.believed_input(memory, f"`{name}` reads input into `{obj.name}`")
    if name.rpartition("::")[2] in _SIZES and len(call.arguments) == 1 and "::" in name:
        memory.journal.note((_SIZES, call[0]), result)
        if name.startswith(_CONTIGUOUS) and call.declaration.template_arguments:
            element = call.declaration.template_arguments[0].size
            _describe_elements(call, memory.load(call[0], memory.pointer), element)
    elif name.endswith("::data") and names.holds_bytes(name.rpartition("::")[0]):
        _describe_elements(call, result, 1)
    reader = unseen.reader_of(call, has_body) if symbol in facts.named else None
    if reader is not None:
        return unseen.take_as_input(call, reader, result)
    if result.is_pointer and result_slot(symbol) in facts.terminated:
        for obj in memory.objects_of(result):
            obj.is_terminated |= obj.kind == objects.FOREIGN
    if result.op != terms.SYMBOL or not result.sources & (terms.UNKNOWN | terms.IMPRECISE):
        return result
    if len(call.arguments) == 1 and _plain(call[0]) in memory.journal.elements:
        memory.journal.elements.add(result)  # it classifies a character
    if result.is_pointer:
        return _described(call, symbol, result)
    if names.reports_error(name) and (code := _error_code(call)):
        return logic.choose(logic.is_zero(result), code, result)
    number = facts.input_numbers.get(result_slot(symbol))
    if number is not None and has_body and not names.reads_bits(name):
        source = taint.believed_input(memory, f"`{name}` gives input", None, number.tests)
        taint.label(memory, result, source, number.bits)
    elif name in _PARSERS or name in _SPANNERS:
        text = taint.believed_text(memory, call[0])
        if text is not None:
            taint.label(memory, result, text, taint.TEXT_BITS * (name in _SPANNERS))
        elif call[0].sources == terms.PARAMETER and memory.position.root.internal:
            memory.journal.parsed |= result.symbols
    return result


def _error_code(call: CallContext) -> Term | None:
    """In `return report_error(context, code)`, the result is no success if the code is none.

    A caller that tests the result expects either.
    """
    typed = zip(call.arguments, call.call.argument_types, strict=False)
    code = next((it for it, kind in typed if kind == call.call.type), None)
    steps = call.memory.position.frame.function.body.instructions() if code else []
    if any(type(it) is ir.Compare and call.call.dest in (it.left, it.right) for it in steps):
        return None
    return code if code and call.memory.state.path.decide(logic.truth(code)) else None


def _describe_elements(call: CallContext, pointer: Term, element: int) -> None:
    """The elements of a container end where its `size()` says, until it is changed."""
    memory, size = call.memory, call.memory.journal.notes.get((_SIZES, call[0]), terms.FALSE)
    if size.op != terms.SYMBOL or pointer.op != terms.SYMBOL or element <= 0:
        return
    obj = memory.objects.behind(pointer)
    if obj.kind == objects.FOREIGN and not obj.limits:
        evidence = memory.provenance(f"`{call.spelling(0)}` says here how many elements it has")
        if element == 1 and call[0] in memory.parameters and "string" not in call.name:
            obj.input = _callers_data(memory, call.spelling(0))
        end = arithmetic.add(obj.base, size, element)
        _limit(memory, obj, BelievedLimit(end, "size()", evidence))
        memory.journal.note((_CONTIGUOUS, call[0]), obj)


def _described(call: CallContext, symbol: str, pointer: Term) -> Term:
    memory, facts = call.memory, call.memory.program.facts
    # What one object of the C++ library holds says nothing of another.
    if symbol and result_slot(symbol) in facts.input_buffers and call.declaration.owner is None:
        memory.objects.behind(pointer).input = taint.believed_input(
            memory, f"`{call.name}` gives input"
        )
    failure = facts.fallible.get(symbol)
    if failure is None or memory.bounds(pointer)[0] > 0 or call.declaration.system:
        return pointer
    if failure == "call" and call.recalled() is not None:
        return pointer  # as in `if (first(list)) use(first(list));`
    call.remember(pointer)
    pointer.low = 1  # and no assumption, which a summary would lose
    name = call.name.removeprefix(intrinsics.PREFIX)
    null = memory.null(f"`{name}` may return null, as its other callers expect", failure)
    null.info.is_belief = True
    failed = memory.failure(failure)
    sizes = [it for it in call.arguments if not it.is_pointer and failure == "allocation"]
    # For a size of zero, null is no failure.
    return logic.choose(logic.all_of([failed, *map(logic.truth, sizes[-1:])]), null, pointer)
