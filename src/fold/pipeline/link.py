"""Joins units into one program, which may hold several definitions of a name."""

import hashlib
import os
from collections import Counter, defaultdict

import msgspec

from fold.ir import instructions as ir
from fold.ir.facts import ProgramFacts
from fold.ir.program import Declaration, Function, Global, Program, TypeShape, Unit


class _Candidate(msgspec.Struct):
    symbol: str  # unique in the program
    units: list[Unit]


def link(units: list[Unit]) -> Program:
    units = sorted(units, key=lambda unit: unit.path)
    program = Program()
    program.functions = program.heads
    if units:
        program.pointer_type = units[0].pointer_type
        program.wide_char_size = units[0].wide_char_size
    root = os.path.commonpath([os.path.dirname(unit.path) for unit in units]) if units else ""
    names: list[dict[str, str]] = [{} for _ in units]
    exported: dict[str, list[_Candidate]] = defaultdict(list)
    places = _places(units, root)
    for unit, own, place in zip(units, names, places, strict=True):
        _name_globals(unit, place, own, exported, program)
    # A function that was skipped may write any variable of its unit.
    pairs = zip(units, names, strict=True)
    written = {it for unit, own in pairs if unit.skipped_functions for it in own.values()}
    program.facts = ProgramFacts(written_globals=written)
    merged: dict[tuple[str, bytes], _Candidate] = {}
    kept: list[tuple[Function, int]] = []
    for index, (unit, own) in enumerate(zip(units, names, strict=True)):
        identities, place = _identities(unit, own), places[index]
        for function in unit.functions:
            key = function.symbol, identities[function.symbol]
            candidate = merged.get(key)
            if candidate is None:
                taken = function.internal or function.symbol in program.functions
                symbol = f"{function.symbol}@{place}" if taken else function.symbol
                candidate = merged[key] = _Candidate(symbol, [])
                program.heads[symbol] = function
                kept.append((function, index))
                if not function.internal:
                    exported[function.symbol].append(candidate)
            candidate.units.append(unit)
            program.units.setdefault(candidate.symbol, []).append(unit.path)
            own[function.symbol] = candidate.symbol
    for unit, own in zip(units, names, strict=True):
        _resolve_references(unit, own, exported, program)
    for function, index in kept:
        own = names[index]
        function.symbol = own[function.symbol]
        function.body.constants = [_renamed(value, own) for value in function.body.constants]
    return program


def _places(units: list[Unit], root: str) -> list[str]:
    """A name for each unit, also where one file is compiled with several sets of macros."""
    seen: Counter[str] = Counter()
    places = []
    for unit in units:
        place = os.path.relpath(unit.path, root).encode(errors="backslashreplace").decode()
        places.append(f"{place}#{seen[place]}" if seen[place] else place)
        seen[place] += 1
    return places


def _name_globals(
    unit: Unit,
    place: str,
    own: dict[str, str],
    exported: dict[str, list[_Candidate]],
    program: Program,
) -> None:
    for variable in unit.globals:
        if not (variable.defined or variable.internal):
            continue
        symbol = variable.symbol
        earlier = program.globals.get(symbol)
        if earlier is not None and not variable.internal and _same_variable(earlier, variable):
            exported[symbol][0].units.append(unit)  # a tentative or inline definition
        else:
            if variable.internal or earlier is not None:
                symbol = f"{symbol}@{place}"
            program.globals[symbol] = variable
            if not variable.internal:
                exported[variable.symbol].append(_Candidate(symbol, [unit]))
        own[variable.symbol] = symbol


def _same_variable(first: Global, second: Global) -> bool:
    return (first.size, first.cells, first.texts) == (second.size, second.cells, second.texts)


def _identities(unit: Unit, own_globals: dict[str, str]) -> dict[str, bytes]:
    """Equal for two functions only if their code, and the unit-local things it uses, are equal."""
    functions = {function.symbol: function for function in unit.functions}
    found: dict[str, bytes] = {}

    def identity(function: Function) -> bytes:
        if function.symbol in found:
            return found[function.symbol]
        found[function.symbol] = b""  # recursion adds nothing new
        stored = function.stored
        digest = hashlib.sha256(stored.digest if stored else msgspec.msgpack.encode(function.body))
        digest.update(os.fsencode(function.path))
        for value in function.body.constants:
            if type(value) is ir.GlobalAddress:
                digest.update(os.fsencode(own_globals.get(value.symbol, "")))
            elif type(value) is ir.FunctionAddress:
                callee = functions.get(value.symbol)
                if callee is not None and callee.internal:
                    digest.update(identity(callee))
        found[function.symbol] = digest.digest()
        return found[function.symbol]

    for function in unit.functions:
        identity(function)
    return found


def _nearest(unit: Unit, candidates: list[_Candidate]) -> str | None:
    """By build target, then by folder. None if that leaves a choice."""
    if len(candidates) == 1:
        return candidates[0].symbol

    def closeness(candidate: _Candidate) -> tuple[bool, int, int]:
        folders = [os.path.dirname(other.path) for other in candidate.units]
        shared = [os.path.commonpath([os.path.dirname(unit.path), other]) for other in folders]
        return (
            any(unit.target and unit.target == other.target for other in candidate.units),
            max(map(len, shared)),
            -min(folder.count(os.sep) for folder in folders),
        )

    ranked = sorted(candidates, key=closeness, reverse=True)
    return ranked[0].symbol if closeness(ranked[0]) > closeness(ranked[1]) else None


def _resolve_references(
    unit: Unit, own: dict[str, str], exported: dict[str, list[_Candidate]], program: Program
) -> None:
    for symbol in [*unit.declarations, *(variable.symbol for variable in unit.globals)]:
        if symbol not in own and exported.get(symbol):
            own[symbol] = _nearest(unit, exported[symbol]) or f"{symbol}@ambiguous"
    for symbol, declaration in unit.declarations.items():
        known = program.declarations.get(linked := own.get(symbol, symbol))
        if known is None:
            program.declarations[linked] = _linked(declaration, own)
        elif declaration.no_return:
            known.no_return = True
    for variable in unit.globals:
        symbol = own.get(variable.symbol, variable.symbol)
        if program.globals.setdefault(symbol, variable) is variable:
            variable.symbol = symbol
            variable.initializer = own.get(variable.initializer, "")
            variable.cells = [(at, kind, _renamed(v, own)) for at, kind, v in variable.cells]
    for table in unit.tables:
        table.methods = {
            own.get(method, method): (own.get(target, target), shift)
            for method, (target, shift) in table.methods.items()
        }
        program.tables.setdefault(table.symbol, table).methods.update(table.methods)


def _linked(declaration: Declaration, own: dict[str, str]) -> Declaration:
    """A copy, since units share the declarations that they have in common."""

    def renamed(shape: TypeShape) -> TypeShape:
        return msgspec.structs.replace(shape, destructor=own.get(shape.destructor, ""))

    shapes = [renamed(shape) for shape in declaration.template_arguments]
    return msgspec.structs.replace(declaration, template_arguments=shapes)


def _renamed(value: ir.Constant, own: dict[str, str]) -> ir.Constant:
    if type(value) is ir.GlobalAddress:
        return ir.GlobalAddress(own.get(value.symbol, value.symbol), value.offset)
    if type(value) is ir.FunctionAddress:
        return ir.FunctionAddress(own.get(value.symbol, value.symbol))
    return value
