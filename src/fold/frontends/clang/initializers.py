"""Initializer lists, and the default, value and copy initialization of objects.

libclang shows a list as it was written, so designators and omitted braces are resolved here.
"""

from typing import final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import INIT_RULES, VALUE_RULES, Lowering, Place, rule
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.places import string_bytes
from fold.frontends.clang.records import Record, is_defaulted
from fold.ir import instructions as ir


def default_initialize(lowering: Lowering, target: Place, count: int | None = None) -> None:
    """Run the default constructor of an object, an array, or `count` objects."""
    element = target.type.innermost
    if element.category != types.RECORD or not lowering.records.of(element).needs_construction:
        return
    if target.type.category == types.ARRAY:
        count = lowering.code.integer(target.type.element_count)
    if count is not None:
        with lowering.each_element(lowering.address(target), count, element) as place:
            default_initialize(lowering, place)
        return
    record = lowering.records.of(element)
    constructor = record.constructor(api.CXXConstructor_isDefaultConstructor)
    _call_constructor(lowering, record, constructor, "construct", [target])


def value_initialize(lowering: Lowering, target: Place) -> None:
    if target.type.scalar:
        lowering.store(target, lowering.code.zero(target.type.scalar))
        return
    element = target.type.innermost
    if element.category == types.RECORD:
        written = lowering.records.of(element).constructor(api.CXXConstructor_isDefaultConstructor)
        if written is None or is_defaulted(written):
            lowering.zero_bytes(target)
    else:
        lowering.zero_bytes(target)
    default_initialize(lowering, target)


def copy_initialize(lowering: Lowering, target: Place, source: Place, move: bool = False) -> None:
    element = target.type.innermost
    if target.type.scalar:
        if target.bit_width or target.type.category == types.REFERENCE:
            lowering.store(target, lowering.load(source))
        else:
            lowering.copy_bytes(target, source)  # copying an uninitialized member is no fault
    elif element.category != types.RECORD or lowering.records.of(element).copies_as_bytes:
        lowering.copy_bytes(target, source)
    elif target.type.category == types.ARRAY:
        for offset in range(0, target.type.size, element.size):
            parts = target.part(offset, element), source.part(offset, element)
            copy_initialize(lowering, *parts, move)
    else:
        record = lowering.records.of(element)
        moving = record.constructor(api.CXXConstructor_isMoveConstructor) if move else None
        constructor = moving or record.constructor(api.CXXConstructor_isCopyConstructor)
        _call_constructor(lowering, record, constructor, "copy", [target, source])


def _call_constructor(
    lowering: Lowering, record: Record, constructor: Node | None, action: str, objects: list[Place]
) -> None:
    lowering.prepare(objects[0])
    arguments = [(lowering.address(place), lowering.pointer) for place in objects]
    if constructor is None or (record.is_library and len(constructor.arguments) >= len(objects)):
        symbol = lowering.symbols.special_member(action, record)
    else:
        symbol = lowering.symbols.function(constructor)
        for parameter in constructor.arguments[len(objects) - 1 :]:
            default = parameter.initializer
            if default is None:
                lowering.code.opaque("", "default argument", [arguments[0][0]])
                return
            arguments.append(pass_argument(lowering, default, lowering.types.of(parameter)))
    lowering.call_named(symbol, "", *arguments, may_throw=not record.is_library)


def pass_argument(lowering: Lowering, node: Node, ctype: types.CType) -> tuple[int, str]:
    """The operand and type under which a value is handed to a parameter of type `ctype`."""
    if ctype.category == types.REFERENCE:
        return lowering.bind(node, ctype.target), lowering.pointer
    if not ctype.is_aggregate:
        return lowering.value_as(node, ctype), lowering.scalar_of(ctype)
    copy = lowering.temporary(ctype)
    lowering.initialize(node, copy)
    lowering.destroy_later(copy)
    return copy.address, lowering.pointer


@rule(INIT_RULES, kinds.STRING_LITERAL)
def _string_init(lowering: Lowering, node: Node, target: Place) -> bool:
    data = string_bytes(lowering, node)
    if 0 <= target.type.size < len(data):
        data = data[: target.type.size]
    elif target.type.size > len(data):
        lowering.zero_bytes(target)
    code = lowering.code
    literal = code.constant(ir.StringAddress(data))
    code.emit(ir.CopyBytes(code.at, lowering.address(target), literal, code.integer(len(data))))
    return True


@rule(VALUE_RULES, kinds.INIT_LIST, kinds.PAREN_LIST_INIT)
def _scalar_list(lowering: Lowering, node: Node) -> int:
    ctype = lowering.types.of(node)
    if node.children:
        return lowering.value_as(node.children[0], ctype)
    return lowering.code.zero(lowering.scalar_of(ctype))


@rule(INIT_RULES, kinds.INIT_LIST, kinds.PAREN_LIST_INIT)
def _aggregate_list(lowering: Lowering, node: Node, target: Place) -> bool:
    if target.type.category == types.OTHER:
        lowering.unsupported(node, lowering.address(target), reason="vector initializer")
        return True
    items = node.children
    if len(items) == 1 and _fills(lowering, items[0], target):
        lowering.initialize(items[0], target)
        return True
    lowering.zero_bytes(target)
    _ListWalk(lowering, target).run(items)
    return True


def _fills(lowering: Lowering, item: Node, target: Place) -> bool:
    """Whether an item without braces of its own initializes all of an aggregate."""
    if item.stripped().kind == kinds.STRING_LITERAL:
        return target.type.category == types.ARRAY and target.type.target.scalar[:1] in ("i", "u")
    return lowering.types.of(item).unqualified is target.type.unqualified


@final
class _Level:
    """An aggregate that is being filled, and the index of its next part."""

    def __init__(self, lowering: Lowering, place: Place) -> None:
        self.place = place
        self.index = 0
        self.filled: set[int] = set()
        self.record: Record | None = None
        self.count = place.type.count if place.type.count >= 0 else 1 << 62
        if place.type.category == types.RECORD:
            self.record = lowering.records.of(place.type)
            self.count = len(self.record.bases) + len(self.record.fields)

    def part(self, index: int) -> Place:
        if self.record is None:
            element = self.place.type.target
            return self.place.part(index * element.size, element)
        bases = self.record.bases
        if index < len(bases):
            return self.place.part(bases[index].offset, bases[index].record.type)
        return self.place.member(self.record.fields[index - len(bases)])

    def take(self) -> Place:
        self.filled.add(self.index)
        part = self.part(self.index)
        self.index = self.count if self.record and self.record.is_union else self.index + 1
        return part


@final
class _ListWalk:
    def __init__(self, lowering: Lowering, target: Place) -> None:
        self.lowering = lowering
        self.levels = [_Level(lowering, target)]

    def run(self, items: list[Node]) -> None:
        for item in items:
            if self._is_designated(item):
                self._designate(item.children[:-1], item.children[-1])
            else:
                self._place(item)
        while self.levels:
            self._close()

    def _is_designated(self, item: Node) -> bool:
        return (
            item.kind == kinds.WRAPPER
            and len(item.children) > 1
            and self.lowering.types.of(item).category == types.VOID
        )

    def _designate(self, designators: list[Node], value: Node) -> None:
        while len(self.levels) > 1:
            self._close()
        last = None
        remaining = list(designators)
        while remaining:
            designator = remaining.pop(0)
            level = self.levels[-1]
            if level.record is not None:
                self._find_member(designator)
            else:
                level.index = int(designator.evaluate() or 0)
                nested = level.place.type.target.category == types.ARRAY
                if remaining and remaining[0].is_expression and not nested:
                    last = int(remaining.pop(0).evaluate() or 0)  # GNU `[first ... last]`
            if remaining:
                self._descend()
        level = self.levels[-1]
        self._place(value)
        while last is not None and level is self.levels[-1] and level.index <= last:
            self._place(value)

    def _find_member(self, designator: Node) -> None:
        wanted = designator.referenced
        while wanted is not None and (record := self.levels[-1].record) is not None:
            for index, field in enumerate(record.fields):
                inside = (
                    not field.name
                    and field.type.category == types.RECORD
                    and self.lowering.records.of(field.type).find(wanted) is not None
                )
                if inside or field.node.identity == wanted.identity:
                    self.levels[-1].index = len(record.bases) + index
                    break
            else:
                return
            if not inside:
                return
            self._descend()

    def _descend(self) -> None:
        self.levels.append(_Level(self.lowering, self.levels[-1].take()))

    def _place(self, item: Node) -> None:
        lowering = self.lowering
        while True:
            level = self.levels[-1]
            if level.index >= level.count:
                if len(self.levels) == 1:
                    return  # an excess element, which the compiler drops too
                self._close()
                continue
            part = level.part(level.index)
            if part.type.category not in (types.RECORD, types.ARRAY) or (
                item.kind == kinds.INIT_LIST or _fills(lowering, item, part)
            ):
                break
            if part.type.category == types.RECORD and self._has_constructors(part):
                break
            self._descend()
        self._initialize(item, level.take())

    def _has_constructors(self, part: Place) -> bool:
        record = self.lowering.records.of(part.type)
        if record.is_library:
            return record.template_name != "std::array"
        return any(
            method.kind == kinds.CONSTRUCTOR and not is_defaulted(method)
            for method in record.methods
        )

    def _initialize(self, item: Node, part: Place) -> None:
        lowering = self.lowering
        given = lowering.types.of(item)
        if given.is_unresolved:
            lowering.code.opaque("", "overloaded name in a list", [lowering.address(part)])
            return
        if part.type.category == types.RECORD and given.unqualified is not part.type.unqualified:
            if item.kind != kinds.INIT_LIST or self._has_constructors(part):
                # The list as written lacks the constructor call that converts the item.
                touched = [lowering.address(part)]
                for leaf in _leaves(item):
                    value = lowering.value(leaf)
                    if lowering.scalar_of(lowering.types.of(leaf))[0] == "p":
                        touched.append(value)
                lowering.code.opaque("", "converted list element", touched)
                return
        elif part.type.category == types.RECORD and _is_lvalue(item):
            copy_initialize(lowering, part, lowering.place(item))
            return
        if item.kind == kinds.INIT_LIST and part.type.category == types.SCALAR:
            if item.children:
                self._initialize(item.children[0], part)
        else:
            lowering.initialize(item, part)

    def _close(self) -> None:
        """In C++, the parts that were left out still get their defaults and constructors."""
        level = self.levels.pop()
        lowering = self.lowering
        record = level.record
        if not lowering.symbols.is_cxx or (record and record.is_union):
            return
        if record is None:
            first = max(level.filled, default=-1) + 1
            if first < level.count < 1 << 62 and level.place.type.target.category == types.RECORD:
                count = lowering.code.integer(level.count - first)
                default_initialize(lowering, level.part(first), count)
            return
        for index in range(level.count):
            if index in level.filled:
                continue
            member = index - len(record.bases)
            default = record.default_value(record.fields[member]) if member >= 0 else None
            if default is None:
                default_initialize(lowering, level.part(index))
                continue
            outer = lowering.this, lowering.this_class
            lowering.this, lowering.this_class = lowering.address(level.place), record
            lowering.initialize(default, level.part(index))
            lowering.this, lowering.this_class = outer


def _leaves(item: Node) -> list[Node]:
    if item.kind != kinds.INIT_LIST:
        return [item]
    return [leaf for child in item.operands for leaf in _leaves(child)]


def _is_lvalue(item: Node) -> bool:
    inner = item.stripped()
    return inner.kind in (kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT, kinds.UNARY)
