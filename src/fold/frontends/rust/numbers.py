"""The functions of `std` for integers, `Option` and `Result`."""

from typing import Final

from fold.frontends.rust.sequences import owned_copy
from fold.frontends.rust.site import Expansion, Site, result_kind, rows
from fold.frontends.rust.types import (
    INTEGERS,
    NUMBERS,
    head,
    kind_of,
    parse_type,
    pointee,
    referent,
)
from fold.frontends.rust.values import Typed, Value
from fold.ir import rust
from fold.ir.rust import CELL, POINTER
from fold.ir.types import scalar

_VALUE_TAGS: Final = {"Option": 1, "Result": 0, "ControlFlow": 0}
_EXACT: Final = "i256"  # holds the result of any sum, and of a product of 64-bit numbers


def _pair(site: Site) -> tuple[int, int, str] | None:
    written = site.callee.self_type or "".join(site.callee.generics)
    if written not in INTEGERS:
        return None
    return site.typed(0, written)[0], site.typed(1, written)[0], INTEGERS[written]


def _extreme(site: Site) -> Value | None:
    pair = _pair(site)
    if pair is None:
        return None
    return site.values.model(site.name, pair[2], (pair[0], pair[2]), (pair[1], pair[2]))


def _clamp(site: Site) -> Value | None:
    pair = _pair(site)
    if pair is None:
        return None
    values, kind = site.values, pair[2]
    raised = values.model("max", kind, (pair[0], kind), (pair[1], kind))
    return values.model("min", kind, (raised, kind), site.typed(2, site.callee.self_type))


def _arithmetic(site: Site) -> Value | None:
    pair = _pair(site)
    if pair is None:
        return None
    values, code, (left, right, kind) = site.values, site.code, pair
    manner, _, operator = site.name.partition("_")
    if manner == "wrapping":
        return code.binary(operator, kind, left, right, wraps=True)
    exact = code.binary(operator, _EXACT, left, right, wraps=True)
    low, high = (code.integer(limit) for limit in (scalar(kind).low, scalar(kind).high))
    if manner == "checked":
        return _if_within(site, exact, kind, 1)
    if operator == "sub" or kind[0] == "i":
        exact = values.model("max", kind, (exact, kind), (low, kind))
    return values.model("min", kind, (exact, kind), (high, kind))


def _if_within(site: Site, value: int, kind: str, tag: int) -> Value:
    code, limits = site.code, scalar(kind)
    tests = (
        code.compare("ge", _EXACT, value, code.integer(limits.low)),
        code.compare("le", _EXACT, value, code.integer(limits.high)),
    )
    fits = code.binary("and", "u1", *tests)
    return site.values.record(
        fits if tag else code.compare("eq", "u1", fits, code.integer(0)), (value, kind)
    )


def _divides(site: Site) -> None:
    pair = _pair(site)
    if pair is not None:
        site.code.binary("div", pair[2], *pair[:2], wraps=True)


def _operator(site: Site) -> Value | None:
    """Arithmetic on a reference to an integer is a call."""
    kind = INTEGERS.get(referent(site.callee.self_type))
    if kind is None:
        return None
    code, operator = site.code, site.name.removesuffix("_assign")
    left, right = (
        code.load(kind, site[i])
        if site.types[i][:1] == "&"
        else site.typed(i, referent(site.callee.self_type))[0]
        for i in (0, 1)
    )
    if operator in ("div", "rem"):
        result = code.binary(operator, kind, left, right, wraps=True)
    else:
        result = site.values.model(operator, kind, (left, kind), (right, kind))
    if operator != site.name:
        code.store(kind, site[0], result)
    return result


def _converts(site: Site) -> Value | None:
    source, result = site.types[0], site.result
    if source == result or (source in NUMBERS and result in INTEGERS):
        return site.value(0)
    if source in INTEGERS and head(result) == "Result" and parse_type(result).first in INTEGERS:
        return _if_within(site, site[0], kind_of(parse_type(result).first), 0)
    if head(result) == "NonNull":
        return site.value(0)
    return owned_copy(site)


def _clone(site: Site) -> Value | None:
    if site.result in NUMBERS:
        return site.code.load(NUMBERS[site.result], site[0])
    return owned_copy(site)


def _fallible(site: Site) -> tuple[Typed, Typed] | None:
    """The receiver, and the tag that it has when it holds a value."""
    kind, value = site.types[0], site[0]
    if kind[:1] == "&":
        kind, value = pointee(kind), site.code.load(POINTER, value)
    tag = _VALUE_TAGS.get(head(kind))
    return None if tag is None else ((value, POINTER), site.values.count(tag))


def _tests(site: Site) -> Value | None:
    receiver = _fallible(site)
    if receiver is None:
        return None
    holds = site.values.model("has value", "u1", *receiver)
    is_negated = site.name in ("is_none", "is_err")
    return site.code.compare("eq", "u1", holds, site.code.integer(0)) if is_negated else holds


def _unwrap(site: Site) -> Value | None:
    receiver = _fallible(site)
    if receiver is None:
        return None
    values, kind = site.values, kind_of(site.result)
    if site.name == "unwrap_unchecked":
        holds = values.model("has value", "u1", *receiver)
        site.model("valid value", "", values.count(1), (holds, "u1"))
    if site.name == "unwrap_or":
        return values.model("unwrap or", kind, *receiver, site.typed(1, site.result))
    if site.name == "unwrap_or_default" and kind != POINTER:
        return values.model("unwrap or", kind, *receiver, (site.code.zero(kind), kind))
    return values.model("unwrap or" if "_or_" in site.name else "unwrap", kind, *receiver)


def _retag(site: Site) -> Value | None:
    receiver, result = _fallible(site), parse_type(site.result)
    if receiver is None or result.head not in _VALUE_TAGS:
        return None
    payload = result.arguments[-1] if result.head == "ControlFlow" else result.first
    sample = site.nothing, kind_of(payload)
    return site.values.model(
        "retag", POINTER, *receiver, site.values.count(_VALUE_TAGS[result.head]), sample
    )


def _without_value(site: Site) -> Value | None:
    tag = _VALUE_TAGS.get(head(site.result))
    return None if tag is None else site.values.record(site.code.integer(1 - tag))


def _maps(site: Site) -> Value | None:
    """`map` and `and_then` with a closure whose body is known."""
    values, code = site.values, site.code
    closure, receiver = values.crate.closure(site.types[1]), _fallible(site)
    if closure is None or receiver is None:
        return None
    tag, environment = _VALUE_TAGS[head(site.result)], site.typed(1)
    if closure.body.parameters[0][0] == "&":
        environment = values.array([environment]), POINTER
    result, present, absent, after = code.register(), *(code.new_block() for _ in range(3))
    values.variables[result] = POINTER
    code.branch(values.model("has value", "u1", *receiver), present, absent)
    code.current = absent
    code.copy(result, values.whole(values.record(code.integer(1 - tag))))
    code.jump(after)
    code.current = present
    given, kind = kind_of(parse_type(site.types[0]).first), result_kind(closure.body.types[0])
    values.callees.append(closure)
    payload = code.load(given, receiver[0][0], CELL), given
    made = values.call(values.crate.symbol(closure), kind, [environment, payload])
    if site.name == "map":
        made = values.whole(values.record(code.integer(tag), (made, kind or rust.USIZE)))
    code.copy(result, made)
    code.fall_into(after)
    return result


def _parse(site: Site) -> Value | None:
    number = parse_type(site.result).first
    if number not in INTEGERS:
        return None
    return site.model("parse", POINTER, site.typed(0), (site.nothing, INTEGERS[number]))


def _from_bytes(site: Site) -> Value:
    kind = kind_of(site.result)
    return site.model("from bytes", kind, site.typed(0), site.values.count(scalar(kind).size))


def _valid(low: int | None, high: int | None) -> Expansion:
    def expand(site: Site) -> None:
        value = site.typed(0, "usize")
        if low is not None:
            site.model("valid value", "", site.values.count(low), value)
        if high is not None:
            site.model("valid value", "", value, site.values.count(high))

    return expand


EXPANSIONS: Final = rows(
    {
        "Ord|cmp::min|max": _extreme,
        "Add::add Sub::sub Mul::mul Div::div Rem::rem": _operator,
        "AddAssign::add_assign SubAssign::sub_assign MulAssign::mul_assign": _operator,
        "Ord::clamp": _clamp,
        "int::wrapping_add|wrapping_sub|wrapping_mul": _arithmetic,
        "int::checked_add|checked_sub|checked_mul": _arithmetic,
        "int::saturating_add|saturating_sub|saturating_mul": _arithmetic,
        "int::div_euclid|rem_euclid|div_ceil|wrapping_div|wrapping_rem|next_multiple_of": _divides,
        "From::from Into::into TryFrom::try_from TryInto::try_into": _converts,
        "Clone::clone": _clone,
        "Option|Result::is_some|is_none|is_ok|is_err": _tests,
        "Option|Result::unwrap|expect|unwrap_or|unwrap_or_else|unwrap_or_default": _unwrap,
        "Option|Result::unwrap_unchecked": _unwrap,
        "Try::branch Result::ok|map_err Option::ok_or|ok_or_else": _retag,
        "FromResidual::from_residual": _without_value,
        "Option|Result::map|and_then": _maps,
        "str::parse FromStr::from_str int::from_str_radix": _parse,
        "int::from_le_bytes|from_be_bytes|from_ne_bytes": _from_bytes,
        "NonZero::new_unchecked": _valid(1, None),
        "char|methods::from_u32_unchecked": _valid(None, 0x10FFFF),
    }
)
