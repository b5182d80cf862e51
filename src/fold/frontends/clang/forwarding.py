"""Functions of the C++ library that only pass their arguments on, lowered as what they call."""

from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import Lowering
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.records import Record, is_copy_or_move, is_defaulted
from fold.frontends.clang.types import CType

_ACCESSORS: Final = ("begin", "end", "cbegin", "cend", "size", "empty", "data")


def is_library(function: Node, *names: str) -> bool:
    return function.spelling in names and function.qualified_name() == f"std::{function.spelling}"


def accessor_for(lowering: Lowering, function: Node, arguments: list[Node]) -> Node | None:
    """The method of a container that `std::begin` or one of its kin calls."""
    if len(arguments) != 1 or not is_library(function, *_ACCESSORS):
        return None
    ctype, result = lowering.types.of(arguments[0]), lowering.types.of(function).result
    record = lowering.records.of(ctype) if ctype.category == types.RECORD else None
    for method in record.methods if record and record.is_library else ():
        is_named = method.spelling == function.spelling and not method.arguments
        if is_named and lowering.types.of(method).result is result:
            return method
    return None


def made_by(lowering: Lowering, function: Node) -> Record | None:
    """The project's class that `make_unique` or `make_shared` makes one object of."""
    if not is_library(function, "make_unique", "make_shared"):
        return None
    for ctype in lowering.types.of(function).result.template_arguments[:1]:
        if ctype.category == types.RECORD and ctype.size > 0:
            record = lowering.records.of(ctype)
            return None if record.is_library else record
    return None


def constructor_for(lowering: Lowering, record: Record, arguments: list[Node]) -> Node | None:
    """The only written constructor that takes so many, if they need no conversion by a class."""
    fitting = [
        method
        for method in record.methods
        if method.kind == kinds.CONSTRUCTOR
        and len(method.arguments) == len(arguments)
        and not (is_copy_or_move(method) or is_defaulted(method))
        and not api.CXXMethod_isDeleted(method.cursor)
    ]
    has_template = any(it.kind == kinds.FUNCTION_TEMPLATE for it in record.node.children)
    if len(fitting) != 1 or has_template or not record.node.children:
        return None
    pairs = zip(lowering.types.of(fitting[0]).parameters, arguments, strict=True)
    return fitting[0] if all(_fits(wanted, lowering.types.of(it)) for wanted, it in pairs) else None


def _fits(wanted: CType, given: CType) -> bool:
    if wanted.category == types.REFERENCE:
        return wanted.target.unqualified is given.unqualified
    is_number = {wanted.scalar[:1], given.scalar[:1]} <= {"i", "u"} and wanted.scalar != "u1"
    return wanted.category == types.SCALAR and (is_number or wanted is given.unqualified)
