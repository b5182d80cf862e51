"""Rules for `new`, `delete`, `throw` and lambdas."""

from contextlib import nullcontext

from fold.frontends.clang import kinds, types
from fold.frontends.clang.calls import construct
from fold.frontends.clang.context import INIT_RULES, VALUE_RULES, Lowering, Place, rule
from fold.frontends.clang.initializers import copy_initialize
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.records import Field, Record
from fold.frontends.clang.symbols import Symbols
from fold.frontends.clang.types import CType
from fold.ir import instructions as ir
from fold.ir import intrinsics

THIS_CAPTURE = 0  # stands for `this` among the locations of captured declarations


@rule(VALUE_RULES, kinds.NEW)
def _new(lowering: Lowering, node: Node) -> int:
    shape = lowering.printed.new_shape(node)
    element = lowering.types.of(node).target
    if shape is None or element.size < 0:
        return lowering.unsupported(node, reason="new expression")
    placed, is_array, has_initializer = shape
    operands = node.operands
    initializer = None
    if operands and (has_initializer or _constructor_of(operands[-1], element, lowering)):
        initializer = operands.pop()
    code = lowering.code
    size, count = code.integer(element.size), None
    if is_array and operands:
        count = lowering.value(operands.pop())
        size = code.binary("mul", lowering.size_type, count, size, wraps=True)
    placement = operands[0] if placed and operands else None
    pointer, may_fail = _storage(lowering, node, placement, size, is_array)
    after = code.new_block()
    if may_fail:
        succeeded = code.new_block()
        lowering.branch_on_pointer(pointer, succeeded, after)
        code.current = succeeded
    if initializer is not None:
        with lowering.building(pointer) if placement is None or may_fail else nullcontext():
            _initialize_new(lowering, initializer, Place(pointer, 0, element), count, size)
    code.fall_into(after)
    return pointer


def _constructor_of(node: Node, element: CType, lowering: Lowering) -> Node | None:
    called = node.referenced if node.kind == kinds.CALL else None
    if called is None or called.kind != kinds.CONSTRUCTOR:
        return None
    same = lowering.types.of(node).innermost.unqualified is element.innermost.unqualified
    return called if same else None


def _has_own_allocator(lowering: Lowering, element: CType) -> bool:
    return element.category == types.RECORD and lowering.records.of(element).has_own_allocator


def _storage(
    lowering: Lowering, node: Node, placement: Node | None, size: int, is_array: bool
) -> tuple[int, bool]:
    """The memory of a `new` expression, and whether it may be null."""
    kind = lowering.types.of(placement) if placement else None
    if placement is not None and kind is not None and kind.is_pointer:
        pointer = lowering.value(placement)
        lowering.locate(node)
        arguments = (pointer, lowering.pointer), (size, lowering.size_type)
        lowering.call_named(intrinsics.BEGIN_LIFE, "", *arguments)
        return pointer, False
    no_throw = kind is not None and "nothrow_t" in kind.spelling
    if (kind is not None and not no_throw) or _has_own_allocator(
        lowering, lowering.types.of(node).target
    ):
        return lowering.code.opaque(lowering.pointer, "custom operator new"), False
    name = intrinsics.NEW_ARRAY if is_array else intrinsics.NEW
    if no_throw:
        name = intrinsics.NEW_ARRAY_NOTHROW if is_array else intrinsics.NEW_NOTHROW
    lowering.locate(node)
    return lowering.call_named(name, lowering.pointer, (size, lowering.size_type)), no_throw


def _initialize_new(
    lowering: Lowering, initializer: Node, target: Place, count: int | None, size: int
) -> None:
    constructor = _constructor_of(initializer, target.type, lowering)
    if count is None:
        lowering.initialize(initializer, target)
        return
    if constructor is None or initializer.last_token == ")":
        lowering.code.emit(ir.ZeroBytes(lowering.code.at, target.address, size))
    if constructor is not None:
        construct(lowering, initializer, constructor, target, count)
    elif initializer.kind == kinds.INIT_LIST:
        lowering.initialize(initializer, target._replace(type=lowering.types.of(initializer)))


@rule(VALUE_RULES, kinds.DELETE)
def _delete(lowering: Lowering, node: Node) -> int:
    code = lowering.code
    operand = node.children[-1]
    element = lowering.types.of(operand).target
    pointer = storage = lowering.value(operand)
    lowering.locate(node)
    is_array = lowering.printed.deletes_array(node)
    if is_array is None or _has_own_allocator(lowering, element):
        return code.opaque("", "custom operator delete", [pointer])
    after = code.new_block()
    if element.size > 0 and lowering.records.needs_destruction(element):
        alive = code.new_block()
        lowering.branch_on_pointer(pointer, alive, after)
        code.current = alive
        argument = pointer, lowering.pointer
        place = Place(pointer, 0, element.innermost)
        destructor = lowering.records.of(element.innermost).destructor
        if is_array:
            size = lowering.call_named(intrinsics.ARRAY_BYTES, lowering.size_type, argument)
            each = code.integer(place.type.size)
            lowering.destroy(place, code.binary("div", lowering.size_type, size, each))
        elif destructor is not None and api.CXXMethod_isVirtual(destructor.cursor):
            storage = lowering.call_named(intrinsics.COMPLETE_OBJECT, lowering.pointer, argument)
            code.names[storage] = code.name_of(pointer)
            lowering.destroy(place, virtual=True)
        else:
            lowering.destroy(place)
    release = intrinsics.DELETE_ARRAY if is_array else intrinsics.DELETE
    arguments = [(storage, lowering.pointer)]
    is_class = element.category == types.RECORD and element.size > 0 and not is_array
    if is_class and not lowering.records.of(element).has_virtual_destructor:
        arguments.append((code.integer(element.size), lowering.size_type))
    lowering.call_named(release, "", *arguments)
    code.fall_into(after)
    return code.integer(0)


def exception_name(lowering: Lowering, ctype: CType) -> str:
    if ctype.category == types.RECORD:
        return lowering.records.of(ctype).name
    return ctype.unqualified.spelling


@rule(VALUE_RULES, kinds.THROW)
def _throw(lowering: Lowering, node: Node) -> int:
    code = lowering.code
    if not node.children:
        lowering.call_named(intrinsics.RETHROW, "", may_throw=True)
    else:
        ctype = lowering.types.of(node.children[0])
        size = code.integer(max(ctype.size, 1)), lowering.size_type
        storage = lowering.call_named(intrinsics.EXCEPTION_STORAGE, lowering.pointer, size)
        lowering.initialize(node.children[0], Place(storage, 0, ctype))
        names = [exception_name(lowering, ctype)]
        if ctype.category == types.RECORD:
            names = [record.name for record, _ in lowering.records.of(ctype).subobjects()]
        joined = lowering.string(intrinsics.TYPE_SEPARATOR.join(map(str.encode, names)))
        lowering.locate(node)
        arguments = (storage, lowering.pointer), (joined, lowering.pointer)
        lowering.call_named(intrinsics.THROW, "", *arguments, may_throw=True)
    code.end(ir.Unreachable(code.at))
    return code.integer(0)


@rule(INIT_RULES, kinds.LAMBDA)
def _lambda(lowering: Lowering, node: Node, target: Place) -> bool:
    closure = lowering.records.of(lowering.types.of(node))
    captures = lowering.symbols.captures.setdefault(closure, {})
    for field, mention in captures_of(lowering.symbols, node):
        declaration = mention.referenced if mention else None
        if declaration is not None and declaration.kind != kinds.FIELD:
            captures[declaration.location.raw] = field._replace(name=declaration.spelling)
            _capture(lowering, declaration, target.member(field))
        else:
            _capture_this(lowering, field, target, captures)
    for method in closure.methods:
        if method.spelling == "operator()":
            lowering.symbols.function(method)
    return True


def captures_of(symbols: Symbols, node: Node) -> list[tuple[Field, Node | None]]:
    """Each field of a lambda's closure, with a mention of its variable."""
    # A field stands where its variable is captured or, if that is implicit, first used.
    written = {c.location.raw: c for c in node.children[-1].walk() if c.kind == kinds.NAME}
    written.update((c.location.raw, c) for c in node.children if c.kind == kinds.VARIABLE_REF)
    return [
        (it, written.get(it.node.location.raw) or _binding_named(node, it.node.token))
        for it in symbols.records.of(symbols.types.of(node)).fields
    ]


def _binding_named(closure: Node, name: str) -> Node | None:
    """A use in the body, since libclang leaves a structured binding out of the captures."""
    for use in closure.children[-1].walk():
        named = use.referenced if use.kind == kinds.NAME and use.spelling == name else None
        if named is not None and named.kind == kinds.UNEXPOSED_DECL:
            return use
    return None


def _capture(lowering: Lowering, declaration: Node, member: Place) -> None:
    source = lowering.variables.get(declaration.identity) or lowering.captures.get(
        declaration.location.raw
    )
    if source is None and declaration.initializer is not None:
        lowering.initialize(declaration.initializer, member)  # `[name = value]`
    elif source is None:
        lowering.code.opaque("", "capture", [lowering.address(member)])
    elif member.type.category == types.REFERENCE:
        lowering.store(member, lowering.address(lowering.dereferenced(source)))
    else:
        copy_initialize(lowering, member, lowering.dereferenced(source))


def _capture_this(
    lowering: Lowering, field: Field, closure: Place, captures: dict[int, Field]
) -> None:
    own: Record | None = lowering.this_class
    pointee = field.type.target if field.type.is_pointer else field.type
    if lowering.this is None or own is None or pointee.unqualified is not own.type:
        lowering.code.opaque("", "capture", [lowering.address(closure)])
        return
    captures[THIS_CAPTURE] = field
    if field.type.is_pointer:
        lowering.store(closure.member(field), lowering.this)
    else:
        copy_initialize(lowering, closure.member(field), Place(lowering.this, 0, own.type))
