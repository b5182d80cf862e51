"""Collects all facts, in one pass over the bodies."""

from fold.engine.facts import call_graph, globals
from fold.engine.facts.beliefs import NullResults, OptionalParameters
from fold.engine.facts.buffers import Buffers
from fold.engine.facts.exits import Returning
from fold.engine.facts.function_pointers import FunctionPointers, overriders_in
from fold.engine.facts.inputs import Inputs
from fold.engine.facts.ownership import Owners
from fold.engine.facts.results import StatusResults
from fold.engine.facts.texts import Texts
from fold.engine.facts.values import Values
from fold.ir.facts import ProgramFacts
from fold.ir.program import Program
from fold.model.profile import Profile


def add_facts(program: Program, profile: Profile | None = None, with_beliefs: bool = False) -> None:
    """Beliefs rest on the names and types of C and C++ source."""
    buffers, inputs, owners, optional = Buffers(), Inputs(), Owners(), OptionalParameters()
    texts, statuses, exits = Texts(), StatusResults(), Returning()
    profile, pointers, results = profile or Profile(), FunctionPointers(program), NullResults()
    with profile.phase("cross_unit_properties"):
        call_graph.mark_no_return(program)
        written = {*program.facts.written_globals, *globals.written_by_initializers(program)}
        for function in program.functions.values():
            instructions = function.body.instructions()
            written |= globals.written_in(function.body, instructions, program)
            pointers.scan(function, instructions)
            results.scan(function.body, instructions)
            if with_beliefs:
                statuses.scan(function)
                exits.scan(function.body)
                values = Values(function, program)
                for collector in (buffers, inputs, owners, optional, texts):
                    collector.scan(values)
        owners.solve()
        limits = buffers.limits()
        input_buffers, filled, input_numbers = inputs.facts(limits.keys())
        targets, overriders = pointers.targets(), overriders_in(program)
    virtual = {name for names in pointers.virtual_calls.values() for name in names}
    dispatched = {it for name in virtual for it in overriders.get(name, ())}
    usually_tested = results.usually_tested()
    fallible = dict.fromkeys(usually_tested - {""} if with_beliefs else (), "call")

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
        usually_tested=usually_tested,
        pointer_targets=targets,
        overriders=overriders,
        pointers_called=dict(pointers.pointers_called),
        dropped_results=statuses.dropped(),
        named=inputs.named,
        limits=limits,
        input_buffers=input_buffers,
        input_texts=texts.untested(pointers.called | dispatched),
        terminated=buffers.terminated() - {""},
        spanned=buffers.spanned(),
        promised=inputs.promised(pointers.in_tables()),
        filled=filled,
        input_numbers=input_numbers,
        ownership=owners.ownership(),
        fallible=fallible | dict.fromkeys(owners.allocators(), "allocation"),
        jumps=owners.jumps(name for name, it in program.declarations.items() if it.no_return),
        returning=exits.returning() - program.heads.keys(),
        owned=owners.owned(),
        frees=owners.frees(),
        allocators=owners.unseen_allocators(),
        forgotten=owners.forgotten(),
        destroyed=owners.destroyed(),
        optional=optional.optional(),
    )
