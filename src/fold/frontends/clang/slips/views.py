"""Views of strings and arrays that are kept for longer than what they view.

A run loses these where the view passes through a container, or through code out of sight.
"""

import itertools
from typing import Final, NamedTuple

from fold.frontends.clang import kinds, types
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.tree import (
    INSERTS,
    STRING,
    Fault,
    Faults,
    Tree,
    assignment,
    constructs,
    is_same,
    library_name,
    local,
    own_member,
    receiver,
    unconverted,
)
from fold.frontends.clang.types import CType
from fold.ir.outline import DANGLING
from fold.model.text import words

_OWNERS: Final = (STRING, "std::vector")
_VIEWS: Final = (f"{STRING}_view", "std::span")
_NAMED: Final = ("map", "set", "vector")  # templates that stand in for the library's
_FORGETS: Final = words("clear erase pop_back pop_front pop resize swap operator=")


class _Viewed(NamedTuple):
    node: Node
    variable: Node | None  # without one, it is a temporary


def assigned_views(tree: Tree) -> Faults:
    for variable in tree.of(kinds.VARIABLE):
        made = variable.initializer if _is_view(tree, tree.type_of(variable).referent) else None
        viewed = _viewed(tree, made) if made else None
        if viewed and viewed.variable is None and _is_used_next(tree, variable, variable):
            yield _of_temporary(viewed, variable.spelling)
    for store in tree.binaries("=") + tree.calls("operator="):
        sides = assignment(store)
        is_view = sides is not None and _is_view(tree, tree.type_of(sides[0]))
        viewed = _viewed(tree, sides[1]) if sides and is_view else None
        if sides is None or viewed is None or not tree.is_statement(store):
            continue
        target, name = local(sides[0]), tree.written(sides[0])
        if viewed.variable is None:
            if target is None or _is_used_next(tree, target, store):
                yield _of_temporary(viewed, name)
        elif _is_last_output(tree, sides[0], store) and _stays(tree, viewed.variable, store):
            yield _of_local(store, viewed.variable, name)


def held_views(tree: Tree) -> Faults:
    """An object of the project's is made from a temporary, and keeps a view of it."""
    for variable in tree.of(kinds.VARIABLE):
        record, made = tree.record(tree.type_of(variable)), variable.initializer
        if record is None or record.is_library or made is None or not tree.mentions(variable):
            continue
        made = made.stripped()
        kept = _kept_arguments(tree, made)
        if made.kind == kinds.INIT_LIST and not record.bases:
            pairs = zip(record.fields, made.children, strict=False)
            kept = [value for field, value in pairs if _is_view(tree, field.type)]
        for viewed in [_viewed(tree, it) for it in kept]:
            if viewed and viewed.variable is None and _is_used_next(tree, variable, variable):
                yield _of_temporary(viewed, variable.spelling)


def _kept_arguments(tree: Tree, call: Node) -> list[Node]:
    """Those with which a constructor in sight initializes a view or a reference."""
    called = call.referenced if constructs(call) else None
    definition = called.definition if called else None
    if definition is None:
        return []
    kept = set()
    for name, value in itertools.pairwise(definition.children):
        member = name.referenced if name.kind == kinds.MEMBER_REF else None
        ctype = tree.type_of(member) if member else None
        if ctype and (ctype.category == types.REFERENCE or _is_view(tree, ctype)):
            source = local(unconverted(value))
            kept.add(source.identity if source else 0)
    pairs = zip(definition.arguments, call.arguments, strict=False)
    return [given for parameter, given in pairs if parameter.identity in kept]


def stored_views(tree: Tree) -> Faults:
    for call in tree.calls(*INSERTS):
        holder = receiver(call)
        if holder is None or not (library_name(call) or _kind_of(tree, holder).endswith(_NAMED)):
            continue
        name = tree.written(holder)
        for element, value in _stored(tree, call, holder):
            viewed = _viewed(tree, value) if _is_view(tree, element) else None
            if viewed is None:
                continue
            if viewed.variable is None:
                yield _of_temporary(viewed, name)
            elif _outlives(tree, holder, viewed.variable, call):
                yield _of_local(call, viewed.variable, name)


def _of_temporary(viewed: _Viewed, holder: str) -> Fault:
    message = f"`{holder}` keeps a pointer into a temporary, which ends with the statement"
    return Fault(viewed.node, message, DANGLING)


def _of_local(node: Node, variable: Node, holder: str) -> Fault:
    name = variable.spelling
    message = f"`{holder}` keeps a pointer into `{name}`, and outlives it"
    return Fault(node, message, DANGLING, ((variable, f"`{name}` ends with its block"),))


def _kind_of(tree: Tree, container: Node) -> str:
    return tree.class_name(tree.object_type(container)).lower()


def _stored(tree: Tree, call: Node, holder: Node) -> list[tuple[CType, Node]]:
    """What a call puts into a container, each with the type that it gets there."""
    elements, given = tree.object_type(holder).template_arguments, call.arguments
    is_map = _kind_of(tree, holder).endswith("map")
    if call.spelling == "operator[]":
        sides = assignment(tree.user(call))
        is_stored = sides is not None and is_same(call, sides[0])
        given = [given[1], sides[1]] if sides and is_stored and is_map else []
    elif is_map and len(given) == 1:
        pair = unconverted(given[0])
        is_pair = pair.kind == kinds.CALL and pair.spelling in ("pair", "make_pair")
        given = pair.arguments if is_pair else pair.children if pair.kind == kinds.INIT_LIST else []
    elif not is_map:
        given = given[-1:] if len(given) == 1 or call.spelling == "insert" else []
    return list(zip(elements[: 1 + is_map], given, strict=False))


def _is_view(tree: Tree, ctype: CType) -> bool:
    """A pointer, or a plain class that is made from a string and keeps its address."""
    if ctype.is_pointer:
        return ctype.target.category != types.VOID  # which may be only a key
    record = tree.record(ctype)
    if record is None or record.is_library:
        return record is not None and record.template_name in _VIEWS
    if len(record.fields) != 2 or record.needs_destruction or not record.copies_as_bytes:
        return False
    for method in record.methods:
        taken = [tree.class_name(it.referent) for it in tree.type_of(method).parameters]
        definition = method.definition
        if method.kind == kinds.CONSTRUCTOR and taken == [STRING] and definition:
            called = {it.spelling for it in definition.walk() if it.kind == kinds.CALL}
            keeps = any(it.type.is_pointer for it in record.fields)
            return keeps and called - {"size", "length"} in ({"data"}, {"c_str"})
    return False


def _viewed(tree: Tree, node: Node) -> _Viewed | None:
    """The function's own string or array that an expression gives a view of."""
    node = node.stripped()
    ctype = tree.type_of(node)
    if node.kind == kinds.CONDITIONAL and tree.class_name(ctype) not in _OWNERS:
        return _viewed(tree, node.children[1]) or _viewed(tree, node.children[2])
    if node.kind in {*kinds.CASTS, kinds.INIT_LIST} and _is_view(tree, ctype) and node.operands:
        return _viewed(tree, node.operands[0 if node.kind == kinds.INIT_LIST else -1])
    if node.kind == kinds.BINARY and node.operator == "+":
        return _viewed(tree, node.children[0])
    variable = local(node)
    if variable is not None:
        declared = tree.type_of(variable)
        is_array = declared.category == types.ARRAY and variable.kind == kinds.VARIABLE
        return _Viewed(node, variable) if is_array or tree.class_name(declared) in _OWNERS else None
    if node.kind == kinds.FUNCTIONAL_CAST:
        return _viewed(tree, node.children[-1])
    called = node.referenced if node.kind == kinds.CALL else None
    if called is None or called.kind not in kinds.FUNCTIONS:
        return None
    if tree.class_name(ctype) in _OWNERS:
        is_made = constructs(node) or tree.type_of(called).result.category == types.RECORD
        return _Viewed(node, None) if is_made else None
    if constructs(node):
        is_view = _is_view(tree, ctype) and bool(node.arguments)
        return _viewed(tree, node.arguments[0]) if is_view else None
    holder = receiver(node)
    if holder is not None and library_name(node) == "std::unique_ptr::get":
        owner = local(holder)
        is_own = owner is not None and tree.deletes_its_object(tree.type_of(owner))
        return _Viewed(node, owner) if is_own else None
    is_part = called.spelling in ("data", "c_str", "substr") or called.kind == kinds.CONVERSION
    return _viewed(tree, holder) if holder and is_part and library_name(node) else None


def _is_used_next(tree: Tree, variable: Node, store: Node) -> bool:
    later = tree.mentions_after(variable, store)
    sides = assignment(tree.user(later[0])) if later else None
    if not later or (sides is not None and is_same(later[0], sides[0])):
        return False
    return any(tree.method_on(it) not in ("size", "length", "empty") for it in later)


def _is_last_output(tree: Tree, target: Node, store: Node) -> bool:
    """A member, or a parameter through which the caller gets it, is left so."""
    member = own_member(target)
    if member is not None:  # which nothing that is called later can read or reset
        later = [it for it in tree.of(kinds.CALL) if tree.follows(it, store)]
        is_last = not later and not tree.mentions_after(member, store)
        return is_last and tree.class_of(target) == "" and not tree.around(store, kinds.LAMBDA)
    is_pointed = target.kind == kinds.UNARY and target.operator == "*"
    output = local(target.children[0] if is_pointed else target)
    if output is None or output.kind != kinds.PARAMETER or tree.around(store, kinds.LAMBDA):
        return False
    is_output = is_pointed or tree.type_of(output).category == types.REFERENCE
    return is_output and not tree.mentions_after(output, store)


def _stays(tree: Tree, variable: Node, after: Node) -> bool:
    """Whether its elements end with it, and are not moved or swapped elsewhere."""
    for mention in tree.mentions_after(variable, after):
        user = tree.user(mention)
        user = tree.user(user) if constructs(user) else user
        if user.spelling in ("move", "swap", "release") or user.kind == kinds.RETURN:
            return False
    return True


def _finds_key(tree: Tree, container: Node, call: Node) -> bool:
    """`if (map.count(key)) map[key] = …` keeps the key that is there."""
    search = tree.call_on(container)
    test = tree.user(search) if search and search.spelling == "find" else search
    if test is None or test.spelling not in ("count", "contains", "operator!="):
        return False
    branch = tree.user(test)
    return branch.kind == kinds.IF and tree.is_inside(call, branch.children[1])


def _outlives(tree: Tree, holder: Node, variable: Node, call: Node) -> bool:
    """Whether the container is still in use when the variable ends, and has not let go of it."""
    if holder.kind == kinds.UNARY and holder.operator == "*":
        holder = holder.children[0].stripped()
    container = local(holder) or own_member(holder)
    if container is None or not _stays(tree, variable, call) or tree.around(call, kinds.LAMBDA):
        return False
    others = [it for it in tree.mentions(container) if not tree.is_inside(it, call)]
    if any(tree.method_on(it) in _FORGETS and tree.follows(it, call) for it in others):
        return False
    if call.spelling == "operator[]" and any(_finds_key(tree, it, call) for it in others):
        return False
    if container.kind != kinds.VARIABLE:
        declared = tree.type_of(container)
        is_shared = declared.is_pointer or declared.category == types.REFERENCE
        return is_shared or container.kind == kinds.FIELD
    block = tree.around(variable, kinds.COMPOUND, kinds.RANGE_FOR)
    if block is None or variable.kind != kinds.VARIABLE or tree.is_inside(container, block):
        return False
    is_searched = _kind_of(tree, holder).endswith(("map", "set"))  # by the next insertion
    return is_searched or any(tree.follows(it, block) for it in others)
