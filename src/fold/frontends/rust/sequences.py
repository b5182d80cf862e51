"""The functions of `std` for slices, vectors, strings and ranges."""

from typing import Final

from fold.engine import events
from fold.frontends.rust import drops
from fold.frontends.rust.pointers import same
from fold.frontends.rust.site import Expansion, Site, rows
from fold.frontends.rust.types import (
    INTEGERS,
    VECTORS,
    WRAPPERS,
    element_of,
    head,
    is_sequence,
    is_slice,
    kind_of,
    parse_type,
    pointee,
)
from fold.frontends.rust.values import Value
from fold.ir.rust import CELL, DATA, LENGTH, POINTER, USIZE
from fold.model.text import words

_RANGES: Final = words("Range RangeInclusive RangeTo RangeToInclusive RangeFrom RangeFull")


def _length(site: Site) -> Value | None:
    view = site.view(0)
    if view is None:
        return None
    length = site.values.length(view)
    if site.name == "len":
        return length
    return site.code.compare("eq", USIZE, length, site.code.integer(0), site.is_written)


def _as_slice(site: Site) -> Value | None:
    """Also what `Deref`, `AsRef` and their kin do for the types that are known here."""
    values, target = site.values, pointee(site.result)
    if is_slice(target) and is_sequence(site.types[0]):
        view = site.view(0)
        return None if view is None else values.view(values.data(view), values.length(view))
    if head(pointee(site.types[0])) in WRAPPERS - {"Pin"}:
        return site[0]
    return None


def _ends(site: Site, length: int) -> tuple[int, int] | None:
    """Of the range in the second argument. An inclusive one is kept with its end moved on."""
    values, code, kind = site.values, site.code, head(site.types[1] or "RangeFull")
    if kind not in _RANGES or (not site.types[1] and "RangeFull" not in site.operands[1].constant):
        return None
    if kind == "RangeFull":
        return code.integer(0), length
    first = values.part(site.value(1), DATA, USIZE)
    if kind in ("Range", "RangeInclusive"):
        return first, values.part(site.value(1), LENGTH, USIZE)
    if kind == "RangeFrom":
        return first, length
    return code.integer(0), _plus(site, first, 1) if kind == "RangeToInclusive" else first


def _plus(site: Site, value: int, amount: int) -> int:
    return site.code.binary("add", "i128", value, site.code.integer(amount), wraps=True)


def _subscript(check: str) -> Expansion:
    """`check` is the prefix of the model that judges the position; `get` needs none."""

    def expand(site: Site) -> Value | None:
        values, code = site.values, site.code
        view = site.view(0)
        if view is None:
            return None
        site.name = "this subscript" if site.callee.trait else site.name
        is_optional = head(site.result) == "Option"
        result = parse_type(site.result).first if is_optional else site.result
        data, length = values.data(view), values.length(view)
        if not is_slice(pointee(result)) or site.types[1] == "usize":
            if site.types[1] not in ("usize", ""):
                return None
            index = site.number(1)
            if not is_optional:
                site.model(f"{check}index", "", (index, USIZE), (length, USIZE))
            element = code.offset(data, index, CELL)
            if is_slice(pointee(result)) or not is_optional:
                return element
            return values.record(code.compare("lt", USIZE, index, length), (element, POINTER))
        ends = _ends(site, length)
        if ends is None:
            return None
        start, end = ends
        if site.name == "get_unchecked_mut" and "MaybeUninit" not in result:
            site.model("borrow spare", "", (data, POINTER), (end, USIZE))
        if not is_optional:
            if end != length:
                site.model(f"{check}range", "", (end, USIZE), (length, USIZE))
            if code.integer_of(start) != 0:
                site.model(f"{check}range", "", (start, USIZE), (end, USIZE))
        part = values.view(
            code.offset(data, start, CELL), code.binary("sub", "i128", end, start, True)
        )
        if not is_optional:
            return part
        tests = code.compare("le", USIZE, start, end), code.compare("le", USIZE, end, length)
        return values.record(code.binary("and", "u1", *tests), (values.whole(part), POINTER))

    return expand


def _split_at(site: Site) -> Value | None:
    values, code, view = site.values, site.code, site.view(0)
    if view is None:
        return None
    data, length, middle = values.data(view), values.length(view), site.number(1)
    check = "unchecked range" if site.name.endswith("unchecked") else "range"
    site.model(check, "", (middle, USIZE), (length, USIZE))
    rest = values.view(
        code.offset(data, middle, CELL), code.binary("sub", "i128", length, middle, True)
    )
    halves = [(values.whole(half), POINTER) for half in (values.view(data, middle), rest)]
    return values.record(code.integer(0), *halves)


def _end_element(site: Site) -> Value | None:
    values, code, view = site.values, site.code, site.view(0)
    if view is None:
        return None
    length = values.length(view)
    index = code.integer(0) if site.name.startswith("first") else _plus(site, length, -1)
    element = code.offset(values.data(view), index, CELL)
    return values.record(code.compare("ne", USIZE, length, code.integer(0)), (element, POINTER))


def _vector(site: Site, length: int, capacity: int, data: int | None = None) -> int:
    elements = [] if data is None else [(data, POINTER)]
    return site.model("vector", POINTER, (length, USIZE), (capacity, USIZE), *elements)


def _new_vector(site: Site) -> Value:
    zero = site.code.integer(0)
    return _vector(site, zero, site.number(0) if site.operands else zero)


def _repeated(site: Site) -> Value:
    site.name = "vec!"
    return _vector(site, site.number(1), site.number(1))


def _listed(site: Site) -> Value:
    site.name = "vec!"
    count = site.values.array_length(f"[_; {site.callee.generics[-1]}]")
    return _vector(site, count, count, site.code.load(POINTER, site[0]))


def owned_copy(site: Site) -> Value | None:
    if head(site.result) not in VECTORS or not is_sequence(site.types[0]):
        return None
    if head(site.types[0]) in VECTORS:
        return site.value(0)
    view = site.view(0)
    if view is None:
        return None
    length = site.values.length(view)
    return site.values.model(
        "owned copy", POINTER, (site.values.whole(view), POINTER), (length, USIZE), name=site.name
    )


def _own(site: Site) -> tuple[int, str]:
    """The record of the vector behind `self`."""
    return site.values.named(site.code.load(POINTER, site[0]), site.code.name_of(site[0])), POINTER


def _push(site: Site) -> Value:
    site.model("push", "", _own(site), site.typed(1, element_of(pointee(site.types[0]))))
    return site.nothing


def _reserve(site: Site) -> Value:
    site.model("reserve", "", _own(site), (site.number(1), USIZE))
    return site.nothing


def _extends(site: Site) -> None:
    """Only the move to a larger block; the call itself then fills it."""
    added = site.view(1)
    if added is not None:
        site.model("reserve", "", _own(site), (site.values.length(added), USIZE))


def _set_length(site: Site) -> Value:
    element = element_of(pointee(site.types[0]))
    is_blank = head(element) == "MaybeUninit" or element == "()"
    elements = 0 if is_blank else 1 + drops.needs_drop(site.values, element)
    site.model("set_len", "", _own(site), (site.number(1), USIZE), site.values.count(elements))
    return site.nothing


def _keeps_elements(site: Site) -> None:
    """What was unwritten in the vector is so in what it becomes."""
    if site.values.definition.takes_ownership:
        site.model(events.LEND, "", site.typed(0))


def _clear(site: Site) -> Value:
    _capacity(site)  # it is at least the length that is about to be forgotten
    site.code.store(USIZE, _own(site)[0], site.code.integer(0), LENGTH)
    return site.nothing


def _takes_position(model: str) -> Expansion:
    def expand(site: Site) -> None:
        view = site.view(0)
        if view is not None:
            site.model(model, "", (site.number(1), USIZE), (site.values.length(view), USIZE))

    return expand


def _inclusive_range(site: Site) -> Value | None:
    element = parse_type(site.result).first
    if element not in INTEGERS:
        return None
    first, (last, kind) = site.typed(0, element), site.typed(1, element)
    # At the type's last value the end does not fit its cell, and is never reached anyway.
    return site.values.record(site.code.integer(0), first, (_plus(site, last, 1), kind))


def _counts(kind: str) -> bool:
    return head(kind) in ("Range", "RangeInclusive") and parse_type(kind).first in INTEGERS


def _next(site: Site) -> Value | None:
    """Written out, so that the engine sees the counter and the test of a `for` loop."""
    if not _counts(site.callee.self_type):
        return None
    code, kind = site.code, kind_of(parse_type(site.callee.self_type).first)
    record = code.load(POINTER, site[0])
    current, end = code.load(kind, record, DATA), code.load(kind, record, LENGTH)
    code.store(kind, record, _plus(site, current, 1), DATA)
    return site.values.record(code.compare("lt", kind, current, end), (current, kind))


def _into_iterator(site: Site) -> Value | None:
    return site.value(0) if site.types[0] == site.result else None


def _as_text(site: Site) -> Value:
    view = site.view(0)
    if view is not None:
        site.model("needs text", "", (site.values.whole(view), POINTER))
    return site.value(0)


def _capacity(site: Site) -> Value:
    return site.model("capacity", USIZE, _own(site))


EXPANSIONS: Final = rows(
    {
        "slice|str|Vec|String::len|is_empty": _length,
        "Vec|String::capacity": _capacity,
        "Deref::deref DerefMut::deref_mut AsRef::as_ref AsMut::as_mut Borrow::borrow": _as_slice,
        "Vec|array::as_slice|as_mut_slice": _as_slice,
        "String::as_str|as_bytes|as_mut_str str::as_bytes": _as_slice,
        "PathBuf::as_path Path::new|as_os_str CString::as_c_str|as_bytes": _as_slice,
        "Index::index IndexMut::index_mut slice|str::get|get_mut": _subscript(""),
        "slice|str::get_unchecked|get_unchecked_mut": _subscript("unchecked "),
        "slice|str::split_at|split_at_mut|split_at_unchecked|split_at_mut_unchecked": _split_at,
        "slice::first|first_mut|last|last_mut": _end_element,
        "Vec|String::new|with_capacity": _new_vector,
        "vec::from_elem": _repeated,
        "boxed::box_assume_init_into_vec_unsafe": _listed,
        "slice::to_vec|into_vec ToOwned::to_owned ToString::to_string": owned_copy,
        "String::into_bytes": same,
        "Vec::push": _push,
        "Vec::reserve|reserve_exact": _reserve,
        "Vec::extend_from_slice|append String::push_str": _extends,
        "Vec::set_len": _set_length,
        "Vec::into_boxed_slice": _keeps_elements,
        "Vec::clear": _clear,
        "Vec::remove|swap_remove": _takes_position("index"),
        "Vec::insert|split_off": _takes_position("range"),
        "RangeInclusive::new": _inclusive_range,
        "Iterator::next": _next,
        "IntoIterator::into_iter": _into_iterator,
        "str|String::from_utf8_unchecked|from_utf8_unchecked_mut": _as_text,
    }
)
