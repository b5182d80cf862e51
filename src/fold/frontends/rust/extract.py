"""One crate, from its MIR and its sources, to a unit."""

import os
from pathlib import Path
from typing import Final, NamedTuple

from fold.frontends.rust.constructions import constructions
from fold.frontends.rust.crate import Crate, Definition
from fold.frontends.rust.lowering import lower
from fold.frontends.rust.mir import UnknownSyntax
from fold.frontends.rust.outlines import outlines_of
from fold.frontends.rust.promises import thread_promises
from fold.frontends.rust.selection import Selection
from fold.frontends.rust.syntax import SourceFile, Syntax, modules_of
from fold.ir.outline import Spot
from fold.ir.program import Inputs, Unit
from fold.model.ids import digest
from fold.model.options import UserModel
from fold.model.profile import Profile

_LONGEST_EXCERPT: Final = 80


class CrateTask(NamedTuple):
    path: str  # its first source file
    files: tuple[str, ...]
    name: str = ""
    mir: str = ""  # without it, only the syntax is read
    folder: str = ""  # where the paths in the MIR start
    problem: str = ""
    siblings: tuple[str, ...] = ()  # the other crates of the scan


class Request(NamedTuple):
    with_outlines: bool = False
    with_code: bool = True
    in_full: bool = False  # every body, not only those that can hold a finding
    models: tuple[UserModel, ...] = ()


def extract(task: CrateTask, request: Request, profile: Profile) -> Unit:
    unit = Unit(task.path, task.name, problems=[task.problem] if task.problem else [])
    with profile.phase("parse"):
        folder = os.path.dirname(task.path)
        contents = {path: Path(path).read_bytes() for path in task.files}
        files = [
            SourceFile(path, data, () if path == task.path else modules_of(path, folder))
            for path, data in contents.items()
        ]
        unit.inputs = Inputs({path: digest(data) for path, data in contents.items()})
        syntax = Syntax(files)
        unit.syntax.promises = thread_promises(syntax)
        is_outlined = task.problem or request.with_outlines
        outlines = [it for file in files for it in outlines_of(file)] if is_outlined else []
        if task.problem:  # so that a baseline does not accept what is written later
            unit.skipped_functions = [it.name for it in outlines]
        if request.with_outlines:
            unit.outlines = outlines
        profile.count("outlines", len(unit.outlines))
        profile.count("source_lines", sum(file.data.count(b"\n") for file in files))
    if task.mir and request.with_code:
        with profile.phase("lower"):
            text = Path(task.mir).read_text(encoding="utf-8", errors="replace")
            crate = Crate(task.name, text, syntax, task.folder)
            crate.siblings = frozenset(task.siblings)
            _lower_crate(crate, request, unit, profile)
    return unit


def _lower_crate(crate: Crate, request: Request, unit: Unit, profile: Profile) -> None:
    for model in request.models:
        if model.role == "sink":
            sink = model.kind, (model.argument or 1) - 1
            crate.declared_sinks.setdefault(model.function, []).append(sink)
    declared = frozenset(m.function for m in request.models if m.role in ("source", "entry"))
    if crate.definitions and not any(definition.body.span.path for definition in crate.definitions):
        unit.problems.append("this compiler's MIR has no source spans that Fold can read")
    selection = Selection(crate, declared)
    seen = dict.fromkeys(crate.definitions if request.in_full else selection.chosen)
    pending: list[tuple[Definition, Definition | None]] = [(it, None) for it in seen]
    pending += constructions(crate)
    for definition, then in pending:
        try:
            function, callees = lower(definition, unit.declarations, request.in_full, then)
        except (UnknownSyntax, LookupError, ValueError) as error:
            excerpt = str(error)[:_LONGEST_EXCERPT]
            unit.problems.append(f"`{definition.name}` has MIR that Fold does not know: {excerpt}")
            unit.skipped_functions.append(f"{crate.name}::{definition.name}")
            continue
        unit.functions.append(function)
        profile.count("functions_encoded", then is None)
        for callee in callees:
            if callee not in seen and selection.is_needed(callee):
                seen[callee] = None
                pending.append((callee, None))
    unit.syntax.passed_over = [
        Spot(large.file.path, large.body.span.line, 1, large.name)
        for large in selection.too_large
        if large.file is not None and large not in seen
    ]
    profile.count("mir_bodies", len(crate.definitions))
