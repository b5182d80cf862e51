"""What dropping a value releases."""

import re
from typing import Final

from fold.frontends.rust.types import VECTORS, head, is_slice, kind_of, parse_type, referent
from fold.frontends.rust.values import Value, Values
from fold.ir import rust
from fold.ir.rust import CELL, POINTER

_DEEPEST: Final = 3
_OWNERS: Final = re.compile(r"\b(?:\w+::)*(?=(?:Box|Vec|String|CString|Option|ManuallyDrop)\b)")


def needs_drop(values: Values, kind: str) -> bool:
    """Whether dropping such a value twice may do harm."""
    parsed = parse_type(kind)
    if parsed.head in ("slice", "array"):
        return needs_drop(values, parsed.first)
    if parsed.head in ("tuple", "Option", "Result"):
        return any(needs_drop(values, part) for part in parsed.arguments)
    if values.crate.is_generic(kind):
        return kind not in values.definition.copied_parameters
    fields = values.crate.fields(kind)
    if fields is not None and values.crate.destructor(kind) is None:
        owning = re.compile(r"\b(?:Box|Vec|String|Rc|Arc|[A-Z])\b")
        return any(owning.search(text) for _, text in fields if text[0] not in "&*")
    return parsed.head in VECTORS or parsed.head in ("Box", "Rc", "Arc") or fields is not None


def drop(
    values: Values,
    value: Value,
    kind: str,
    name: str,
    is_there: int | None = None,
    depth: int = _DEEPEST,
) -> None:
    """`is_there` holds if the variant that has the value is the one in use."""
    code, parsed = values.code, parse_type(kind)
    condition = code.integer(1) if is_there is None else is_there, "u1"
    if not depth or referent(kind) != kind:
        return
    if parsed.head in VECTORS or (parsed.head == "Box" and is_slice(parsed.first)):
        values.model("free", "", (values.data(value), POINTER), condition, name=name)
    elif parsed.head == "Box":
        pointer = values.whole(value)
        # The release comes first, so that a second drop is reported as one and not as a read.
        inner = values.model("peek", POINTER, (pointer, POINTER)) if _owns(parsed.first) else None
        values.model("free", "", (pointer, POINTER), condition, name=name)
        if inner is not None and head(parsed.first) in VECTORS:
            drop(values, inner, parsed.first, name, is_there, depth - 1)
    elif parsed.head in ("Rc", "Arc"):
        values.model("free if unshared", "", (values.whole(value), POINTER), condition, name=name)
    elif parsed.head == "Option" and _owns(parsed.first) and is_there is None:
        record = values.whole(value)
        is_some = code.convert(values.part(record, rust.TAG, rust.TAG_TYPE), rust.TAG_TYPE, "u1")
        drop(values, values.part(record, CELL, POINTER), parsed.first, name, is_some, depth - 1)
    elif is_there is not None:
        return
    elif parsed.head == "tuple":
        _drop_fields(values, value, list(parsed.arguments), name, depth)
    elif values.crate.is_generic(kind):
        if depth == _DEEPEST and needs_drop(values, kind):
            values.model("drop unknown", "", (values.whole(value), POINTER), name=name)
    else:
        _drop_own(values, value, kind, name, depth)


def _owns(kind: str) -> bool:
    return head(kind) in VECTORS or head(kind) == "Box"


def _drop_own(values: Values, value: Value, kind: str, name: str, depth: int) -> None:
    destructor = values.crate.destructor(kind)
    if destructor is not None:
        value = values.whole(value)
        values.callees.append(destructor)
        receiver = values.array([(value, POINTER)]), POINTER
        values.call(values.crate.symbol(destructor), "", [receiver])
    written = [_OWNERS.sub("std::", text) for _, text in values.crate.fields(kind) or ()]
    _drop_fields(values, value, written, name, depth)


def _drop_fields(values: Values, value: Value, kinds: list[str], name: str, depth: int) -> None:
    for index, kind in enumerate(kinds):
        if _owns(kind) or head(kind) == "Option" or values.crate.fields(kind):
            field = values.part(value, rust.field_offset(index), kind_of(kind))
            drop(values, field, kind, name, None, depth - 1)
