"""The functions of `std` for raw pointers, `Box` and moves, in terms of the engine's models."""

from typing import Final

from fold.engine import events
from fold.frontends.rust import drops, mir
from fold.frontends.rust.site import Expansion, Site, rows
from fold.frontends.rust.types import (
    NUMBERS,
    VECTORS,
    element_of,
    head,
    is_slice,
    kind_of,
    parse_type,
    pointee,
    size_of,
    unwrapped,
)
from fold.frontends.rust.values import Value, Values
from fold.ir import instructions as ir
from fold.ir.rust import CELL, POINTER, USIZE


def cast(values: Values, operand: mir.Operand, result: str, how: str) -> Value:
    source = values.type_of(operand) or ("usize" if how == "IntToInt" else "")
    return convert(values, values.value(operand, source), source, result, how)


def convert(values: Values, value: Value, source: str, result: str, how: str) -> Value:
    before, after = kind_of(source), kind_of(result)
    highest = values.crate.highest_value(result) if how == "Transmute" else None
    if highest is not None and before[0] in "iu":
        about = (values.whole(value), before), values.count(highest)
        values.model("valid value", "", *about, name="transmute")
    if before != POINTER and after != POINTER:
        if how == "Transmute" and "f" in (before[0], after[0]):
            return values.any(after)
        return values.code.convert(values.whole(value), before, after)
    old, new = unwrapped(pointee(source)), unwrapped(pointee(result))
    if old and new:
        made = _cast_pointer(values, value, old, new)
        is_shown = values.definition.is_any_type(old) and new in NUMBERS
        is_read = value in values.number_pointers and values.definition.is_any_type(new)
        values.punned.update([made] * (is_shown or is_read))
        return made
    if head(unwrapped(source)) == head(unwrapped(result)):
        return value
    if before == POINTER:  # what is made of it can no longer be followed
        values.model("unknown", "", (values.whole(value), POINTER), name="as", access="w")
    return values.any(after)


def _cast_pointer(values: Values, value: Value, old: str, new: str) -> Value:
    if head(old) == "array" and head(new) != "array":
        view = values.as_view(value, f"&{old}")
        assert view is not None
        if is_slice(new):
            return view
        value, old = expose(values, view, element_of(old)), unwrapped(element_of(old))
    elif is_slice(old) and not is_slice(new):
        if (
            new not in NUMBERS
            and new != unwrapped(element_of(old))
            and not values.crate.is_generic(new)
        ):
            return value  # a struct that wraps a slice
        value, old = expose(values, value, element_of(old)), unwrapped(element_of(old))
    if is_slice(new) or old == new or new.startswith(("dyn ", "(dyn ")):
        return value
    if not size_of(old) or size_of(old) != size_of(new):
        are_numbers = values.count(bool(size_of(old) and size_of(new)))
        values.model("reinterpret", "", (values.whole(value), POINTER), are_numbers)
    return values.any(POINTER) if head(new) == "array" else value


def expose(values: Values, view: Value, element: str, limit: int | None = None) -> int:
    data = values.data(view)
    limit = values.length(view) if limit is None else limit
    values.model("expose", "", (data, POINTER), (limit, USIZE), values.count(size_of(element)))
    return data


def _as_pointer(site: Site) -> Value | None:
    view, owner = site.view(0), pointee(site.types[0])
    if view is None:
        return None
    values = site.values
    if head(owner) in ("CStr", "CString"):
        return values.data(view)
    limit = (
        values.model("capacity", USIZE, (values.whole(view), POINTER))
        if head(owner) == "Vec"
        else None
    )
    data = expose(values, view, element_of(owner), limit)
    values.number_pointers.update([data] * (is_slice(owner) and element_of(owner) in NUMBERS))
    return data


def _check_plain_data(site: Site) -> None:
    if site.value(0) in site.values.punned:
        site.model("needs plain data", "", site.typed(0))


def same(site: Site) -> Value:
    return site.value(0, site.result)


def _cast(site: Site) -> Value:
    return convert(site.values, site.value(0), site.types[0], site.result, "Transmute")


def _moves_by(sign: int, is_checked: bool = True) -> Expansion:
    def expand(site: Site) -> Value:
        values, count = site.values, site.number(1)
        if is_checked and sign > 0:
            size = values.count(size_of(pointee(site.types[0])))
            site.model("offset", "", site.typed(0), (count, "i64"), size)
        return site.code.offset(site[0], count, sign * CELL)

    return expand


def _owned(site: Site, kind: str, step: str, pointer: int) -> None:
    if drops.needs_drop(site.values, kind):
        site.model(step, "", (pointer, POINTER))


def _read(site: Site) -> Value:
    if site.types[0][:1] != "&":
        site.values.reach(site[0], site.nothing, site.result, site.name, "reach to read")
    _check_plain_data(site)
    _owned(site, site.result, events.DUPLICATE, site[0])
    loaded = site.code.load(kind_of(site.result), site[0])
    return site.values.named(loaded, "")


def _write(site: Site) -> Value:
    kind = pointee(site.types[0])
    site.values.reach(site[0], site.nothing, kind, site.name)
    _owned(site, kind, events.OVERWRITE, site[0])
    site.code.store(kind_of(kind), site[0], site.typed(1, kind)[0])
    return site.nothing


def _fill(site: Site) -> Value:
    kind = pointee(site.result)
    _owned(site, kind, events.OVERWRITE, site[0])
    site.code.store(kind_of(kind), site[0], site.typed(1, kind)[0])
    return site[0]


def _copies(source: int, target: int) -> Expansion:
    def expand(site: Site) -> Value:
        kind, count = pointee(site.types[source]), site.number(2)
        for index in (source, target):
            site.values.reach(site[index], count, kind, site.name)
        _owned(site, kind, events.OVERWRITE, site[target])
        _owned(site, kind, events.SHIFT_ELEMENTS, site[source])
        site.model("copy elements", "", site.typed(source), site.typed(target), (count, USIZE))
        return site.nothing

    return expand


def _write_bytes(site: Site) -> None:
    site.values.reach(site[0], site.number(2), pointee(site.types[0]), site.name)


def _slice_from_parts(site: Site) -> Value:
    count = site.number(1)
    if not site.name.startswith("slice_"):
        site.values.reach(site[0], count, pointee(site.types[0]), site.name)
        site.model("use", "", site.typed(0))
    if site.name == "from_raw_parts_mut" and "MaybeUninit" not in site.types[0]:
        site.model("borrow spare", "", site.typed(0), (count, USIZE))
    _check_plain_data(site)
    return site.values.view(site[0], count)


def _vector_from_parts(site: Site) -> Value:
    _check_plain_data(site)
    site.model("needs object", "", site.typed(0))
    fields = site.typed(0), (site.number(1), USIZE), (site.number(2), USIZE)
    return site.values.whole(site.values.record(site.code.integer(0), *fields))


def _from_raw(site: Site) -> Value | None:
    site.model("needs object", "", site.typed(0))
    if head(site.result) == "CString":
        unknown = site.values.any(USIZE), USIZE
        return site.values.record(site.code.integer(0), site.typed(0), unknown, unknown)
    return site[0]


def _drop_in_place(site: Site) -> Value:
    values, kind = site.values, pointee(site.types[0])
    kind = unwrapped(kind) if site.name != "drop_in_place" else kind
    if not drops.needs_drop(values, kind):
        return site.nothing
    site.model(
        events.DESTROY, "", (values.data(site.value(0)) if is_slice(kind) else site[0], POINTER)
    )
    if (
        values.crate.is_generic(element_of(kind) if is_slice(kind) else kind)
        and not site.is_guarded
    ):
        site.model(events.RUNS_USER_CODE, "")
    if not is_slice(kind):
        drops.drop(values, site.code.load(POINTER, site[0]), kind, site.name)
    return site.nothing


def _drop(site: Site) -> Value:
    values, kind = site.values, site.types[0]
    is_callers = values.crate.is_generic(kind) and drops.needs_drop(values, kind)
    if is_callers and values.definition.takes_ownership and not site.is_guarded:
        site.model(events.RUNS_USER_CODE, "")
    drops.drop(values, site.value(0), kind, "drop")
    return site.nothing


def _forget(site: Site) -> Value:
    if site.values.definition.takes_ownership:
        site.model(events.FORGET, "")
    return site.value(0)


def _allocate(site: Site) -> Value:
    site.values.model("looks at", "", *site.all())
    return site.model("box", POINTER)


def _deallocate(site: Site) -> Value:
    site.model("needs object", "", site.typed(0))
    site.model("free", "", site.typed(0), (site.nothing, "u1"))
    return site.nothing


def _replace(site: Site) -> Value | None:
    code, kind = site.code, kind_of(site.result)
    old = code.load(kind, site[0])
    if site.name == "replace":
        new = site.typed(1, site.result)[0]
    elif head(site.result) == "Option":
        new = site.values.whole(site.values.record(code.integer(0)))
    elif head(site.result) in VECTORS:
        new = site.model("vector", POINTER, site.values.count(0), site.values.count(0))
    else:
        new = code.zero(kind) if kind != POINTER else site.values.any(kind)
    code.store(kind, site[0], new)
    if site.result == "usize" and site.values.definition.takes_ownership:
        site.model(events.SET_LENGTH, "")
    return old


def _swap(site: Site) -> Value:
    code, kind = site.code, kind_of(pointee(site.types[0]))
    if site.types[0][:1] == "*":
        for index in (0, 1):
            site.values.reach(site[index], site.nothing, pointee(site.types[0]), site.name)
    first, second = code.load(kind, site[0]), code.load(kind, site[1])
    code.store(kind, site[0], second)
    code.store(kind, site[1], first)
    return site.nothing


def _uninitialized(site: Site) -> Value | None:
    """A record may be filled field by field, so it counts only if nothing borrows it."""
    kind = kind_of(site.result)
    if kind == POINTER and site.local in site.values.slots:
        return None
    return site.model("uninitialized", kind)


def _assume_init(site: Site) -> Value:
    """`mem::uninitialized` is wrong for every type that has values, whatever fills it later."""
    element = site.result
    while head(element) == "array":
        element = parse_type(element).first
    value = site.typed(0)[0] if site.operands else site.model("uninitialized", kind_of(site.result))
    is_harmless = "MaybeUninit" in element or element == "()" or site.result.endswith("; 0]")
    is_risky = site.values.crate.is_generic(element) and element[0] != "<"
    is_risky |= element in ("bool", "char") or element[0] == "&"
    is_risky |= head(element) in VECTORS | {"Box"} or element in NUMBERS
    is_risky |= not site.operands and bool(site.values.crate.fields(element))
    if is_risky and not is_harmless:
        site.model("assume initialized", "", (value, kind_of(site.result)))
    return value


def _zeroed(site: Site) -> None:
    """A type parameter that is not `Copy` may be a reference or a `Box`, like any of these."""
    values, element = site.values, site.result
    while head(element) == "array":
        element = parse_type(element).first
    is_any = element.isidentifier() and values.crate.is_generic(element)
    is_any &= element not in values.definition.copied_parameters and values.definition.is_safe
    if is_any or element[0] == "&" or head(element) in VECTORS | {"Box", "NonNull", "Rc", "Arc"}:
        site.model("assume initialized", "", (site.model("uninitialized", POINTER), POINTER))


def _is_null(site: Site) -> Value:
    return site.code.compare("eq", POINTER, site[0], site.code.constant(ir.Null()))


def _non_null(site: Site) -> Value:
    is_some = site.code.compare("ne", POINTER, site[0], site.code.constant(ir.Null()))
    return site.values.record(is_some, site.typed(0))


def _as_reference(site: Site) -> Value:
    pointer = site.code.load(POINTER, site[0])
    site.model("use", "", (pointer, POINTER))
    return pointer


def _needs_object(site: Site) -> None:
    site.model("needs object", "", site.typed(0))
    site.model("use", "", site.typed(0))


def _size_of(site: Site) -> Value:
    kind = "".join(site.callee.generics)
    if size_of(kind) and site.name == "size_of":
        return site.code.integer(size_of(kind))
    return site.values.model("constant", USIZE, name=f"{site.name}<{kind}>")


EXPANSIONS: Final = rows(
    {
        "slice|str|Vec|CString|CStr::as_ptr|as_mut_ptr": _as_pointer,
        "ptr|NonNull::add|offset": _moves_by(1),
        "ptr|NonNull::sub": _moves_by(-1),
        "ptr::wrapping_add|wrapping_offset": _moves_by(1, is_checked=False),
        "ptr|NonNull::read|read_unaligned|read_volatile": _read,
        "MaybeUninit::assume_init_read ManuallyDrop::take": _read,
        "ptr|NonNull::write|write_unaligned|write_volatile": _write,
        "ptr|intrinsics::copy|copy_nonoverlapping|copy_to|copy_to_nonoverlapping": _copies(0, 1),
        "MaybeUninit::write": _fill,
        "ptr::copy_from|copy_from_nonoverlapping": _copies(1, 0),
        "ptr|intrinsics::write_bytes": _write_bytes,
        "slice::from_raw_parts|from_raw_parts_mut": _slice_from_parts,
        "ptr::slice_from_raw_parts|slice_from_raw_parts_mut": _slice_from_parts,
        "Vec|String::from_raw_parts": _vector_from_parts,
        "Box|CString|Rc|Arc::from_raw": _from_raw,
        "CString::into_raw": lambda site: site.values.data(site.value(0)),
        "CStr::from_ptr": _needs_object,
        "ptr|NonNull::drop_in_place": _drop_in_place,
        "ManuallyDrop::drop MaybeUninit::assume_init_drop": _drop_in_place,
        "mem::drop": _drop,
        "mem::forget ManuallyDrop::new": _forget,
        "Box|Rc|Arc::new": lambda site: site.model(
            "box", POINTER, site.typed(0, parse_type(site.result).first)
        ),
        "Box::new_uninit alloc::alloc|alloc_zeroed|exchange_malloc": _allocate,
        "alloc::dealloc": _deallocate,
        "mem::replace|take ptr::replace Option::take": _replace,
        "mem|ptr::swap": _swap,
        "ptr::null|null_mut": lambda site: site.code.constant(ir.Null()),
        "MaybeUninit::uninit": _uninitialized,
        "MaybeUninit::assume_init mem::uninitialized": _assume_init,
        "mem::zeroed": _zeroed,
        "ptr::is_null": _is_null,
        "NonNull::new ptr::as_ref|as_mut": _non_null,
        "NonNull::as_ref|as_mut": _as_reference,
        "ptr|NonNull::cast": _cast,
        "mem::size_of|align_of": _size_of,
        "Box|Rc|Arc::into_raw Box::leak NonNull::new_unchecked|as_ptr "
        "ptr::cast_mut|cast_const|from_ref|from_mut "
        "ManuallyDrop::into_inner MaybeUninit::new|as_ptr|as_mut_ptr "
        "hint::must_use convert::identity": same,
    }
)
