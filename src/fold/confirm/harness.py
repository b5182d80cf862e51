"""Writes the harness of one finding: a file that includes its unit and calls its entry."""

import re
from typing import Final, final

from fold.confirm import predicates
from fold.confirm.crashes import DESTROYING
from fold.confirm.extents import is_data
from fold.confirm.model import HarnessPlan, Slot, Target, Unsupported
from fold.confirm.predicates import Predicate
from fold.confirm.project import Project, plain_symbol
from fold.confirm.seeds import RANDOM_NUMBERS
from fold.confirm.stand_ins import StandIns, comment
from fold.confirm.values import Trust, Values, declared
from fold.confirm.views import Views
from fold.engine.facts.values import parameter_slot
from fold.frontends.clang.signatures import Declarations, Signature
from fold.ir import instructions as ir
from fold.ir.program import Function, Global
from fold.model.finding import CompileUnit, Finding

_FUZZ_ENTRY: Final = "LLVMFuzzerTestOneInput"
_ENVIRONMENT: Final = frozenset({"getenv", "secure_getenv"})
_CHANCE: Final = frozenset({"rand", "rand_r", "random", "lrand48", "mrand48", "arc4random"})
_READERS: Final = re.compile(
    r"(?:__isoc\d+_)?(?:f?w?scanf|f?get(?:w?[cs]|char|line|delim)\w*|fread\w*|p?read(?:64)?|recv\w*"
    r"|f?open\w*|fdopen|popen|stat(?:64)?)|std::(?:getline|basic_[if]\w*stream::.*|basic_ofstream::.*|operator>>)"
)
_MOST_ARGUMENTS: Final = 5  # of `main`, after the program's name
_INCLUDABLE: Final = re.compile(r'[^"\n]+')


@final
class Harness:
    def __init__(
        self,
        project: Project,
        finding: Finding,
        entry: Function,
        unit: CompileUnit,
        declarations: Declarations,
        predicate: Predicate,
        trust: Trust,
    ) -> None:
        self.plan = HarnessPlan(unit)
        self.literals: list[bytes] = []
        self._project = project
        self._finding = finding
        self._entry = entry
        self._declarations = declarations
        self._predicate = predicate
        self._failures: list[str] = []
        program = project.program
        self._destroyer = project.destroyer_in(finding)
        self._passed: list[str] = []
        entries = [entry, *filter(None, [self._destroyer])]
        self._reachable = project.reachable(it.symbol for it in entries)
        self._functions = [program.functions[s] for s in self._reachable if s in program.functions]
        used = {
            step.field
            for function in self._functions
            for step in function.body.instructions()
            if type(step) is ir.Load
        }
        # An array is not loaded, so only its name in an expression tells that it is used.
        used.update(re.findall(r"\w+", " ".join(n for f in self._functions for n in f.body.names)))
        self._called = {
            program.declarations[s].name for s in self._reachable if s in program.declarations
        }
        is_entry = entry.name == _FUZZ_ENTRY or any(
            model.role == "entry" and model.function == entry.name for model in project.models
        )
        trust = trust._replace(lengths=True) if is_entry else trust
        views = Views(self._functions, program, declarations)
        self._values = Values(declarations.is_cxx, predicate, trust, program.facts, used, views)
        self._stand_ins = StandIns(project, declarations, self.plan, self._values)
        self._values.stand_ins = self._stand_ins

    def write(self, target: Target, sink: str, uses_result: bool, jump: str) -> str:
        """`jump` is the function by which the fault leaves the entry, if it does."""
        signature = self._declarations.find(plain_symbol(self._entry.symbol), or_instance=True)
        if signature is None or "(lambda)" in self._entry.name:
            raise Unsupported(f"a harness cannot call `{self._entry.name}`")
        if not _INCLUDABLE.fullmatch(self.plan.unit.path):
            raise Unsupported("the path of the source file cannot stand in an `#include`")
        values = self._values
        call = self._call(signature)
        self._stand_ins.for_undefined(self._reachable)
        self._stand_ins.for_jump(jump)
        world = self._world(target, sink)
        action = self._with_next_call(call, signature, self._use_of(call, signature, uses_result))
        self._find_units()
        self.plan.slots, self.plan.assumptions = values.slots, values.assumptions
        place = self._finding.location
        lines = [
            f"/* Finding {self._finding.id}:",
            f"   {self._finding.detector} at {comment(place.path)}:{place.line}",
            f"   {comment(self._finding.message)}",
            "",
            "   You may edit this file: `fold fuzz run` builds it as it stands. */",
            *self._renamings(),
            f'#include "{self.plan.unit.path}"',
            f"#undef {_FUZZ_ENTRY}",
            *(f"#include <{header}>" for header in sorted(values.headers)),
            '#include "fold_runtime.h"',
            *(f"#undef {name}" for name in self._hidden_members()),
            "",
            *self._stand_ins.definitions,
            "void fold_harness(void) {",
            *(
                f"    {line}".rstrip()
                for line in (*world, *values.lines, "", *self._failures, *action)
            ),
            "}",
        ]
        return "\n".join(lines) + "\n"

    def _hidden_members(self) -> list[str]:
        """A macro may have a member's name, as a short way to reach it."""
        members = set(re.findall(r"(?:\.|->)(\w+)", " ".join(self._values.lines)))
        return sorted(members and members & self._project.macros_of(self.plan.unit.path))

    def _renamings(self) -> list[str]:
        """A label, unlike a macro, leaves `main` its implicit `return 0`."""
        lines = [f"#define {_FUZZ_ENTRY} fold_project_fuzzer"]
        main = self._declarations.find("main")
        if main is not None:
            listed = ", ".join(parameter.shape.spelling for parameter in main.parameters) or "void"
            lines.append(f'{main.result.spelling} main({listed}) __asm__("fold_project_main");')
        return lines

    def _call(self, signature: Signature) -> str:
        values, entry = self._values, self._entry
        if entry.name == "main":
            given = zip(signature.parameters, self._command_line(), strict=False)
            return f"main({', '.join(f'({p.shape.spelling}){name}' for p, name in given)})"
        roles = [parameter.role for parameter in entry.body.parameters]
        written = [index for index, role in enumerate(roles) if role not in ("this", "result")]
        choices = [self._project.constant_arguments(entry.symbol, index) for index in written]
        owner = signature.owner
        if owner is not None and signature.role in ("method", "destructor"):
            values.object("self", owner, str(roles.index("this")))
        # What is known of a pointer to data goes by its slot.
        parameters = [
            it._replace(hint=parameter_slot(entry.symbol, index)) if is_data(it) else it
            for it, index in zip(signature.parameters, written, strict=True)
        ]
        self._passed = values.arguments(parameters, list(map(str, written)), choices)
        passed = ", ".join(self._passed)
        if owner is not None and signature.role == "constructor":
            return f"new {owner.spelling}({passed})"
        name = "fold_project_fuzzer" if entry.name == _FUZZ_ENTRY else signature.name
        if signature.role == "function":
            return f"{name}({passed})"
        assert owner is not None
        qualifier = f"{owner.spelling}::" if signature.role == "method" else ""  # not an overrider
        return f"(({owner.spelling} *)self)->{qualifier}{name}({passed})"

    def _with_next_call(self, call: str, signature: Signature, action: list[str]) -> list[str]:
        """A member that is left set or overwritten does harm only in a later call on its holder."""
        destroyer = self._destroyer
        if signature.role == "destructor":  # what its members point to is not held any more
            return [*action, "__builtin_memset((void *)self, 0, sizeof *self);"]
        if destroyer is None or signature.role == "constructor":
            return action
        if self._finding.detector == "leak":
            self._values.assumptions.append(f"`{self._entry.name}` is called twice")
            return [*self._guarded([f"{call};"]), "fold_watch_held_blocks();", *action]
        return action + self._destruction(destroyer, signature)

    def _destruction(self, destroyer: Function, entry: Signature) -> list[str]:
        """Nothing, unless it takes the holder alone and the entry was given that."""
        ending = self._declarations.find(plain_symbol(destroyer.symbol))
        if ending is None:
            return []
        shapes = [it.shape for it in ending.parameters]
        if ending.role == "destructor" and ending.owner is not None:
            held, statement = ending.owner, f"holder->{ending.name}();"
        elif ending.role == "function" and [it.kind for it in shapes] == ["pointer"]:
            held, statement = shapes[0].target.unqualified, f"{ending.name}(holder);"
        else:
            return []
        holders = [
            passed
            for it, passed in zip(entry.parameters, self._passed, strict=False)
            if it.shape.kind == "pointer" and it.shape.target.unqualified is held
        ]
        holders += ["self"] * (entry.role == "method" and entry.owner is held)
        if not holders:
            return []
        self._values.assumptions.append(f"`{destroyer.name}` is called afterwards")
        head = f"static void {DESTROYING}({declared(held, '*holder')})"
        self._stand_ins.definitions += [f"{head} {{ {statement} }}", ""]
        return [f"{DESTROYING}(({declared(held, '*')}){holders[0]});"]

    def _command_line(self) -> list[str]:
        values = self._values
        at = values.slot(Slot("0", "number", 0, 1, choices=list(range(1, _MOST_ARGUMENTS + 2))))
        values.lines += [
            f"int argc = 1 + fold_number({at}, 1) % {_MOST_ARGUMENTS + 1};",
            "char **argv = (char **)fold_object((argc + 1) * sizeof *argv);",
            "char **envp = (char **)fold_object(sizeof *envp);",
            'argv[0] = (char *)__builtin_memcpy(fold_object(8), "program", 8);',
            "fold_keep(&argv, sizeof argv);",
        ]
        for index in range(1, _MOST_ARGUMENTS + 1):
            at, most = values.bytes_at(f"{predicates.ARGUMENTS}[{index}]")
            values.lines.append(f"if (argc > {index}) argv[{index}] = fold_string({at}, {most});")
        return ["argc", "argv", "envp"]

    def _world(self, target: Target, sink: str) -> list[str]:
        values, finding = self._values, self._finding
        lines = [f"fold_stop_at_lines({target.first_line}, {target.last_line});"]
        lines += ["fold_watch_leaks();"] * (finding.detector == "leak")
        lines += [f'fold_watch_sinks("{sink}");'] * bool(sink)
        if self._called & _ENVIRONMENT:
            at, most = values.bytes_at(predicates.ENVIRONMENT)
            lines.append(f"fold_set_environment(fold_string({at}, {most}));")
        if self._called & _CHANCE:
            at = values.slot(Slot(predicates.RANDOM, "random", 0, 4 * RANDOM_NUMBERS))
            lines.append(f"fold_set_random_numbers({at});")
        failing = {v.slot for v in self._predicate.values if v.form == "failure" and v.value}
        if finding.detector == "unchecked-alloc":
            failing.add(predicates.ALLOCATIONS)
        elif finding.evidence.ground == "fallible-call" and not failing:
            failing = {predicates.ALLOCATIONS, predicates.CALLS}
        self._failures = [
            f"fold_fail_{kind}(fold_number({values.slot(Slot(kind, 'mask', 0, 4))}, 4));"
            for kind in sorted(failing)
        ]
        if failing:
            what = ["allocations"] * (predicates.ALLOCATIONS in failing)
            what += ["calls into the system"] * (predicates.CALLS in failing)
            values.assumptions.append(f"{' and '.join(what)} may fail")
        reads = values.uses_files or any(map(_READERS.fullmatch, self._called))
        if reads or values.rest_key:
            at = values.slot(Slot(values.rest_key or predicates.STREAM, "stream", 0, 0))
            lines.append(f"fold_set_{'stream' if reads else 'rest'}({at});")
            if "cin" in {variable.name.removeprefix("std::") for variable in self._variables()}:
                values.headers.add("iostream")
                lines.append("std::cin.clear();")
        return lines

    def _variables(self) -> list[Global]:
        variables = self._project.program.globals
        return [variables[symbol] for symbol in self._reachable if symbol in variables]

    def _use_of(self, call: str, signature: Signature, uses_result: bool) -> list[str]:
        result, is_cxx = signature.result, self._declarations.is_cxx
        if result.kind == "void" and signature.role != "constructor":
            lines = [f"{call};"]
        else:
            if result.kind == "reference":
                made = f"auto &&referent = {call}; auto result = &referent;"
            elif result.kind == "record" and is_cxx:
                made = f"auto &result = *new auto({call});"  # it outlives the run, with all it owns
            else:
                made = f"{'auto' if is_cxx else '__auto_type'} result = {call};"
            lines = [made, "fold_keep((const void *)&result, sizeof result);"]
            lines += ["fold_use_result((const void *)&result, sizeof result);"] * uses_result
            if result.kind == "record" and is_cxx:
                lines.append("{ auto *block = &result; fold_keep(&block, sizeof block); }")
        return self._guarded(lines)

    def _guarded(self, lines: list[str]) -> list[str]:
        if self._declarations.is_cxx and "-fno-exceptions" not in self.plan.unit.arguments:
            return ["try {", *(f"    {line}" for line in lines), "} catch (...) {", "}"]
        return lines

    def _find_units(self) -> None:
        project, own = self._project, self.plan.unit.path
        paths = set()
        for function in self._functions:
            homes = project.program.units[function.symbol]
            paths.add(own if own in homes else homes[0])
            strings = [c.data for c in function.body.constants if type(c) is ir.StringAddress]
            self.literals += [data.rstrip(b"\0") for data in strings]
        for variable in self._variables():
            self.literals += [text.rstrip(b"\0") for _, text in variable.texts]
            home = project.variable_homes.get(plain_symbol(variable.symbol))
            if home is not None:
                paths.add(home)
            elif not variable.defined:
                self.plan.undefined_variables.append(plain_symbol(variable.symbol))
        self.plan.other_units = [project.units[path] for path in sorted(paths - {own})]


def file_name(declarations: Declarations) -> str:
    return "harness.cpp" if declarations.is_cxx else "harness.c"
