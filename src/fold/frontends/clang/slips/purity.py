"""Which expressions have no effect, so that a second evaluation gives the same."""

from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.records import is_copy_or_move
from fold.frontends.clang.slips.tree import COMPARISONS, STEPS, Tree, local
from fold.frontends.clang.symbols import has_this
from fold.model.text import words, words_of

COMPARERS: Final = words("memcmp strcmp strncmp strcasecmp strncasecmp")
_LIBRARY_QUERIES: Final = COMPARERS | words(
    "strlen strchr strstr abs fabs min max tolower toupper isalpha isdigit isalnum isspace isupper",
    "islower isxdigit isnan isinf begin end front back find at operator* operator->",
)
_PREDICATES: Final = words("is has contains starts ends equal equals")
_PLAIN: Final = frozenset(
    {kinds.WRAPPER, kinds.PARENTHESES, kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT, kinds.THIS}
    | {kinds.BINARY, kinds.UNARY, kinds.C_CAST, kinds.TYPE_REF, kinds.SIZEOF, kinds.NULLPTR}
    | {kinds.INTEGER_LITERAL, kinds.CHARACTER_LITERAL, kinds.STRING_LITERAL, kinds.GNU_NULL}
    | {kinds.STATIC_CAST, kinds.NAMESPACE_REF, kinds.BOOL_LITERAL, kinds.FLOAT_LITERAL}
)
_DEEPEST_CALL: Final = 2


def is_pure(tree: Tree, node: Node) -> bool:
    for part in node.walk():
        if part.kind == kinds.CALL:
            if not _only_reads(tree, part):
                return False
        elif part.kind not in _PLAIN or _writes(part):
            return False
        if part.is_expression and tree.type_of(part).is_volatile:
            return False
    return True


def _writes(node: Node) -> bool:
    if node.kind in (kinds.BINARY, kinds.UNARY):
        return node.operator == "=" or node.operator in STEPS
    return node.kind == kinds.COMPOUND_ASSIGNMENT


def _only_reads(tree: Tree, call: Node) -> bool:
    """By its prototype and its name, or by its body."""
    callee, arguments = call.referenced, call.arguments
    if callee is None or callee.kind not in kinds.FUNCTIONS:
        return False
    if callee.kind == kinds.CONSTRUCTOR:
        is_copy = is_copy_or_move(callee) and tree.symbols.shape(tree.type_of(call)).trivial
        return is_copy or any(it.stripped().kind == kinds.STRING_LITERAL for it in arguments[:1])
    name = callee.spelling
    if name.removeprefix("operator") in COMPARISONS or name == "operator[]":
        return True
    if name in _LIBRARY_QUERIES and callee.in_system_header:
        return True
    if not _takes_only_inputs(tree, callee):
        return False
    is_named_so = not _PREDICATES.isdisjoint(words_of(name).split()[:1])
    return is_named_so or bool(api.CXXMethod_isConst(callee.cursor)) or has_no_effect(tree, callee)


def _takes_only_inputs(tree: Tree, callee: Node) -> bool:
    return all(
        it.target.is_const or it.target.category == types.FUNCTION
        for it in tree.type_of(callee).parameters
        if it.is_pointer or it.category == types.REFERENCE
    )


def has_no_effect(tree: Tree, callee: Node, depth: int = 0) -> bool:
    """Whether its body is in sight, and only computes its result."""
    if callee.in_system_header:
        is_getter = has_this(callee) and bool(api.CXXMethod_isConst(callee.cursor))
        is_getter = is_getter and not callee.spelling.startswith(("operator()", "at", "value"))
        return is_getter or callee.spelling in _LIBRARY_QUERIES
    definition = callee.definition
    if definition is None or depth > _DEEPEST_CALL or api.CXXMethod_isVirtual(callee.cursor):
        return False
    for node in definition.walk():
        if node.kind in (kinds.THROW, kinds.NEW, kinds.DELETE, kinds.ASM):
            return False
        if node.is_expression and tree.type_of(node).is_volatile:
            return False
        if node.kind == kinds.WRAPPER and len(node.children) > 1:
            return False  # an atomic operation, or `va_arg`
        if _writes(node):
            target = local(node.children[0])
            if target is None or tree.type_of(target).category == types.REFERENCE:
                return False
        elif node.kind == kinds.CALL:
            inner = node.referenced
            if inner is None or inner.kind not in kinds.FUNCTIONS:
                return False
            if not has_no_effect(tree, inner, depth + 1):
                return False
    return True
