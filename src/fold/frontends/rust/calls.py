"""Lowers a call: to a body of the workspace, to what `std` does, or to unknown code."""

from typing import Final

from fold.engine import events
from fold.frontends.rust import flows, numbers, pointers, sequences
from fold.frontends.rust.crate import Definition, exported_symbol, is_panic
from fold.frontends.rust.site import Site, result_kind
from fold.frontends.rust.types import head, is_slice, kind_of, last_name, parse_type, pointee
from fold.frontends.rust.values import Typed, Value
from fold.ir import rust
from fold.ir.program import Declaration, TypeShape
from fold.ir.rust import POINTER

_EXPANSIONS: Final = (
    pointers.EXPANSIONS | sequences.EXPANSIONS | numbers.EXPANSIONS | flows.EXPANSIONS
)
_CLOSURE_CALLS: Final = ("Fn::call", "FnMut::call_mut", "FnOnce::call_once")
_READERS: Final = ("read", "read_exact", "recv", "recv_from", "read_at")


def lower_call(site: Site) -> Value:
    values, callee = site.values, site.callee
    target = values.crate.resolve(callee)
    if is_panic(callee):
        if values.definition.takes_ownership and not site.is_guarded:
            values.model(events.PANIC, "")
        site.model("panic", "")
        values.may_unwind()
        return site.nothing
    if values.definition.takes_ownership:
        _note_risks(site, target)
    flows.announce_sinks(site, is_own=target is not None)
    if target is not None:
        kinds = target.body.parameters
        arguments = [site.typed(i, kind) for i, kind in enumerate(kinds[: len(site.operands)])]
        return _call_body(site, target, arguments)
    closure = values.crate.closure(callee.self_type) if callee.key in _CLOSURE_CALLS else None
    if closure is not None:
        return _call_body(site, closure, _closure_arguments(site, closure))
    expansion = _EXPANSIONS.get(callee.key)
    result = None if expansion is None else expansion(site)
    return _call_unknown(site) if result is None else result


def _note_risks(site: Site, target: Definition | None) -> None:
    """Tell of the calls that matter while unsafe code has an invariant broken."""
    values, callee = site.values, site.callee
    # Without arguments, a trait's function mostly gives a constant, such as a size.
    does_work = bool(site.operands) or callee.key == "Default::default"
    runs_user_code = does_work and values.crate.runs_user_code(callee)
    if callee.key in _CLOSURE_CALLS:
        site.name = values.code.name_of(site[0]) or "the closure"
    if runs_user_code or (callee.method in _READERS and (callee.trait or flows.source_of(callee))):
        buffers = [site.typed(i) for i, kind in enumerate(site.types) if _has_slice(kind)]
        if buffers:
            site.model(events.LEND, "", *buffers)
    if values.crate.sets_length(callee):
        grows = values.steps.get(site.value(len(site.operands) - 1, "usize")) == "+"
        site.model(events.GROW_OWN if grows else events.SET_LENGTH, "")
    if site.is_guarded:
        return
    if callee.key in _CLOSURE_CALLS:
        target = values.crate.closure(callee.self_type)
    is_unwrap = callee.method in ("unwrap", "expect") and bool(callee.key)
    if runs_user_code or is_unwrap or (target is not None and target.is_safe and target.may_panic):
        site.model(events.RUNS_USER_CODE if runs_user_code else events.MAY_PANIC, "")
        values.may_unwind()


def _has_slice(kind: str) -> bool:
    """A closure gets its arguments in a tuple."""
    parts = parse_type(kind).arguments if head(kind) == "tuple" else (kind,)
    return any(is_slice(pointee(it)) for it in parts)


def _closure_arguments(site: Site, closure: Definition) -> list[Typed]:
    """They arrive as one tuple, and the closure may take itself by reference."""
    values, (own, *kinds) = site.values, closure.body.parameters
    environment = site.typed(0)
    if own[0] == "&" and site.types[0][:1] != "&":
        environment = values.array([environment]), POINTER
    parts = [(rust.field_offset(index), kind_of(kind)) for index, kind in enumerate(kinds)]
    return [environment, *((values.part(site.value(1), at, kind), kind) for at, kind in parts)]


def _call_body(site: Site, target: Definition, arguments: list[Typed]) -> Value:
    values = site.values
    values.callees.append(target)
    symbol = values.crate.symbol(target)
    _declare(site, symbol, target.name, target.body.parameters)
    return _call_symbol(site, symbol, arguments)


def _declare(site: Site, symbol: str, name: str, kinds: list[str]) -> None:
    """For the case that its body is not lowered."""
    access = "".join(map(flows.access_of, kinds))
    owner = TypeShape(f"{rust.MODEL_PREFIX}unknown", 0)
    site.values.declarations.setdefault(symbol, Declaration(name, access, owner=owner))


def _call_symbol(site: Site, symbol: str, arguments: list[Typed]) -> int:
    values = site.values
    kinds = zip(arguments, site.types, strict=False)
    checked = [
        a for a, kind in kinds if a[0] >= 0 and (a[1] != POINTER or _is_range_or_slice(kind))
    ]
    before = values.model("before call", rust.USIZE) if checked else 0
    result = values.call(symbol, result_kind(site.result), arguments)
    if checked:
        values.model("after call", "", (before, rust.USIZE), *checked)
    return result


def _is_range_or_slice(kind: str) -> bool:
    return is_slice(pointee(kind)) or head(kind).startswith("Range")


def _call_unknown(site: Site) -> Value:
    values, callee = site.values, site.callee
    arguments = site.all()
    package = callee.path.partition("::")[0]
    if package in values.crate.siblings and not callee.trait:
        symbol = exported_symbol(package, last_name(callee.self_type), callee.method)
        _declare(site, symbol, callee.path, site.types)
        return _call_symbol(site, symbol, arguments)
    access = "".join(map(flows.access_of, site.types))
    model = flows.source_of(callee) or flows.model_of(site, access)
    is_standard = callee.path.startswith("std::")
    name = callee.key if is_standard and callee.key else callee.path
    kind = result_kind(site.result)
    return values.model(model, kind, *arguments, name=name, access=access, is_known=is_standard)
