"""Collects all facts, in one pass over the bodies."""

from fold.engine.facts import call_graph, globals
from fold.engine.facts.beliefs import NullResults
from fold.engine.facts.function_pointers import FunctionPointers, overriders_in
from fold.ir.facts import ProgramFacts
from fold.ir.program import Program
from fold.model.profile import Profile


def add_facts(program: Program, profile: Profile | None = None) -> None:
    profile, pointers, results = profile or Profile(), FunctionPointers(program), NullResults()
    with profile.phase("cross_unit_properties"):
        written = {*program.facts.written_globals, *globals.written_by_initializers(program)}
        for function in program.functions.values():
            instructions = function.body.instructions()
            written |= globals.written_in(function.body, instructions, program)
            pointers.scan(function, instructions)
            results.scan(function.body, instructions)
        targets, overriders = pointers.targets(), overriders_in(program)
        call_graph.mark_no_return(program)

    def callees(symbol: str) -> list[str]:
        indirect = [targets.get(member, "") for member in pointers.members_called[symbol]]
        indirect += [
            it for name in pointers.virtual_calls[symbol] for it in overriders.get(name, ())
        ]
        return call_graph.callees_of(program, symbol, indirect)

    with profile.phase("call_graph.candidates"):
        edges = {symbol: callees(symbol) for symbol in sorted(program.functions)}
    with profile.phase("call_graph.merge"):
        program.needs = call_graph.without_cycles(edges)
    program.facts = ProgramFacts(
        written_globals=written,
        called=pointers.called,
        usually_tested=results.usually_tested(),
        pointer_targets=targets,
        overriders=overriders,
    )
