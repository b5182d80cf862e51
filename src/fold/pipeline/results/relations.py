"""The functions and calls of a linked program, for `fold facts`.

Their fact IDs are made as those in the evidence of findings are, so that the two join.
"""

import os
from collections.abc import Iterator

from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.program import Body, Program
from fold.model.ids import fact_id, stable_id
from fold.pipeline.session import Run
from fold.report.facts import Relations
from fold.system.sources import shown_path


def add_program(relations: Relations, backend: str, run: Run) -> None:
    programs = run.programs or ([run.link(run.units)] if run.units else [])
    for program in programs:
        _add(relations, backend, program, run)


def _add(relations: Relations, backend: str, program: Program, run: Run) -> None:
    def identify(symbol: str) -> tuple[str, str]:
        if known := program.heads.get(symbol):
            return stable_id(backend, shown_path(known.path), symbol), known.name
        declared = program.declarations.get(symbol)
        external = stable_id(backend, symbol), declared.name if declared else symbol
        relations.add("external", *external)
        return external

    for symbol, function in program.functions.items():
        caller, name = identify(symbol)
        path, has_lines = function.path, backend != "binary"
        fact = fact_id("function", f"{os.path.basename(path)}:{name}")
        first = function.line if has_lines else 0
        relations.add("function", caller, fact, name, shown_path(path), first, backend)
        for at, kind, target in _calls(program, function.body):
            line, column = ir.line_and_column(at) if has_lines else (0, 0)
            if backend == "source":
                column = run.sources.column(path, first + line, column)
            callee, called = identify(target) if target else ("", "")
            fact = fact_id("call", name, f"calls `{called}`")
            relations.add("call", fact, caller, callee, kind, first + line, column)


def _calls(program: Program, body: Body) -> Iterator[tuple[int, str, str]]:
    """The place, the kind and the callee of each. A pointer's is empty unless linking found it."""
    steps = body.instructions()
    members = {
        step.dest: step.field or body.global_named(step.address)
        for step in steps
        if type(step) is ir.Load
    }
    for call in steps:
        if type(call) is not ir.Call:
            continue
        symbol = body.function_named(call.callee)
        if not symbol:
            yield (
                call.at,
                "indirect",
                program.facts.pointer_targets.get(members.get(call.callee, ""), ""),
            )
        elif call.virtual:
            yield from (
                (call.at, "virtual", it) for it in program.facts.overriders.get(symbol, [symbol])
            )
        elif not symbol.startswith(intrinsics.PREFIX):
            yield call.at, "direct", symbol
