"""The scanned code, loaded again from what the report recorded."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Final, final

from msgspec.structs import replace

from fold.confirm.documents import absolute
from fold.confirm.model import Unsupported
from fold.engine.summaries.summary import Summary
from fold.engine.trace import ORIGIN
from fold.frontends.clang.library import api
from fold.ir import instructions as ir
from fold.ir.program import Function, symbols_among
from fold.model.finding import Finding, Report
from fold.model.options import ScanOptions
from fold.pipeline.inputs.config import find_config, load_options
from fold.pipeline.lanes.source.units import SourceExtractor
from fold.pipeline.session import Run
from fold.system.sources import read_bytes

_MACRO: Final = re.compile(rb"#[ \t]*define[ \t]+(\w+)")
_OF_THE_SCAN: Final[tuple[str, ...]] = ("models", "vendored", "per_query_ms")


def plain_symbol(symbol: str) -> str:
    return symbol.partition("@")[0]


def options_of(report: Report, processes: int | None) -> ScanOptions:
    """Those of the scan, wherever it had them from, with what `fold.toml` has gained since."""
    config = find_config([report.units[0].path]) or find_config([report.directory])
    options = load_options(config, {"processes": processes})
    kept = {name: report.settings[name] for name in _OF_THE_SCAN if name in report.settings}
    scanned = load_options(None, kept)
    options.models = list(dict.fromkeys(scanned.models + options.models))
    options.vendored += [it if it[:1] == "*" else absolute(report, it) for it in scanned.vendored]
    options.per_query_ms = max(options.per_query_ms, scanned.per_query_ms)
    return options


@final
class Project:
    def __init__(self, report: Report, run: Run) -> None:
        """What `run` has already extracted or linked is taken over."""
        self.report = report
        self.models = tuple(run.options.models)
        self.per_query_ms = run.options.per_query_ms
        self.units = {unit.path: unit for unit in reversed(report.units)}
        self.summaries: Mapping[str, Summary] = run.summaries
        api.load()
        root = os.path.commonpath([os.path.dirname(path) for path in self.units])
        extractor = SourceExtractor(root, run.options)
        extracted = run.units or run.extract(extractor, report.units, extractor.recipe)
        self.degraded = {unit.path for unit in extracted if unit.problems}
        self._includes = {unit.path: unit.includes for unit in extracted}
        self.variable_homes = {
            variable.symbol: unit.path
            for unit in extracted
            for variable in unit.globals
            if variable.defined and not variable.internal
        }
        self.program = run.program or run.link(extracted, with_beliefs=True)
        self.callers: dict[str, list[str]] = defaultdict(list)
        self._named: dict[tuple[str, str], list[Function]] = defaultdict(list)
        for symbol, function in self.program.functions.items():
            self._named[function.path, function.name].append(function)
            for callee in dict.fromkeys(callee for _, callee in function.body.direct_calls()):
                if callee != symbol:
                    self.callers[callee].append(symbol)

    def summarize(self, run: Run, entries: Iterable[str], detectors: Iterable[str]) -> None:
        """Only what the entries call needs a summary."""
        wanted = dict.fromkeys(entries)
        pending = list(wanted)
        while pending:
            fresh = [c for c in self.program.needs.get(pending.pop(), ()) if c not in wanted]
            wanted.update(dict.fromkeys(fresh))
            pending += fresh
        needs = {symbol: needs for symbol, needs in self.program.needs.items() if symbol in wanted}
        run.analyse(replace(self.program, needs=needs), detectors)
        self.summaries = run.summaries

    def macros_of(self, path: str) -> set[str]:
        """The names that a unit or its headers may define."""
        texts = map(read_bytes, (path, *self._includes.get(path, ())))
        return {os.fsdecode(name) for text in texts for name in _MACRO.findall(text)}

    def functions_at(self, path: str, line: int, name: str) -> list[Function]:
        """Several, if they are instances of one template."""
        around = [
            function
            for function in self._named[absolute(self.report, path), name]
            if function.line <= line
        ]
        if not around:
            raise Unsupported(f"{path}:{line} is not in a function `{name}`; scan again")
        return [function for function in around if function.line == max(f.line for f in around)]

    def roots_of(self, finding: Finding) -> list[Function]:
        """Where the finding's chain starts. An origin may be evidence from anywhere else."""
        start = next((it for it in finding.trace if it.kind != ORIGIN), finding.location)
        return self.functions_at(start.path, start.line, start.function)

    def destroyer_in(self, finding: Finding) -> Function | None:
        """For a fault with an owned member, the function that releases it with its holder."""
        if finding.detector not in ("leak", "double-free"):
            return None
        origins = {
            (absolute(self.report, it.path), it.line) for it in finding.trace if it.kind == ORIGIN
        }
        for symbol, at in self.program.facts.owned.values():
            function = self.program.functions[symbol]
            is_cited = (function.path, function.place_of(at)[0]) in origins
            if is_cited and function not in self.roots_of(finding):
                return function
        return None

    def outermost_callers(self, symbol: str) -> list[str]:
        """The functions that lead to this one and have no caller in sight; the nearest first."""
        found = list(self.callers[symbol])
        for caller in found:
            found += [outer for outer in self.callers[caller] if outer not in found]
        outermost = [caller for caller in found if not self.callers[caller]]
        return outermost or [c for c in found if not self.program.functions[c].internal]

    def has_only_callers_in_sight(self, symbol: str) -> bool:
        function = self.program.functions[symbol]
        if not function.internal or not self.callers[symbol]:
            return False
        address = ir.FunctionAddress(symbol)
        bodies = (it.body for it in self.program.functions.values() if address in it.body.constants)
        if any(symbol in body.functions_kept() for body in bodies):
            return False
        cells = [cell for variable in self.program.globals.values() for cell in variable.cells]
        methods = [m for table in self.program.tables.values() for m in table.methods.values()]
        return all(cell[2] != address for cell in cells) and all(m[0] != symbol for m in methods)

    def constant_arguments(self, symbol: str, index: int) -> list[int]:
        """The values of an argument, if it is a constant in every call there can be."""
        if not self.has_only_callers_in_sight(symbol):
            return []
        values = set()
        for caller in map(self.program.functions.__getitem__, self.callers[symbol]):
            for call in (call for call, callee in caller.body.direct_calls() if callee == symbol):
                operand = call.arguments[index] if index < len(call.arguments) else 0
                value = caller.body.constant_of(operand)
                if type(value) is not ir.Integer:
                    return []
                values.add(value.value)
        return sorted(values)

    def reachable(self, entries: Iterable[str]) -> list[str]:
        """The functions, variables and virtual tables that running the entries may need."""
        program = self.program
        found = dict.fromkeys(entries)
        pending = list(found)
        while pending:
            symbol = pending.pop()
            values: list[ir.Constant] = []
            more = list(program.facts.overriders.get(symbol, ()))
            if symbol in program.heads:
                values = program.heads[symbol].body.constants
            elif symbol in program.globals:
                values = [value for _, _, value in program.globals[symbol].cells]
                more += filter(None, [program.globals[symbol].initializer])
            elif symbol in program.tables:
                more += [method for method, _ in program.tables[symbol].methods.values()]
            more += symbols_among(values)
            pending += [other for other in dict.fromkeys(more) if other not in found]
            found.update(dict.fromkeys(more))
        return list(found)
