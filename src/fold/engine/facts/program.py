"""Collects all facts, in one pass over the bodies."""

from collections.abc import Callable, Iterable

from fold.engine.facts import call_graph, globals
from fold.engine.facts.beliefs import NullResults, OptionalParameters
from fold.engine.facts.buffers import Buffers
from fold.engine.facts.evidence import Evidence
from fold.engine.facts.exits import Returning
from fold.engine.facts.function_pointers import FunctionPointers, overriders_in
from fold.engine.facts.inputs import Inputs
from fold.engine.facts.ownership import Owners
from fold.engine.facts.pointer_calls import pointer_calls_in
from fold.engine.facts.results import StatusResults
from fold.engine.facts.texts import Texts
from fold.engine.facts.values import Values
from fold.ir.facts import ProgramFacts
from fold.ir.program import Program
from fold.model.profile import Profile


def evidence_in(symbols: Iterable[str], program: Program, with_beliefs: bool) -> Evidence:
    """Beside their code, it reads only their callees' declarations, and which have a body."""
    seen = Evidence()
    pointers, nulls = FunctionPointers(program, seen.pointers), NullResults(seen.nulls)
    statuses, exits = StatusResults(seen.statuses), Returning(seen.exits)
    buffers, inputs, texts = Buffers(seen.buffers), Inputs(seen.inputs), Texts(seen.texts)
    owners, optional = Owners(seen.owners, seen.members), OptionalParameters(seen.optional)
    for symbol in symbols:
        function = program.functions[symbol]
        instructions = function.body.instructions()
        seen.written_globals |= globals.written_in(function.body, instructions, program)
        pointers.scan(function, instructions)
        nulls.scan(function.body, instructions)
        if with_beliefs:
            for callee, call in pointer_calls_in(function, program):
                seen.pointer_calls[callee].append(call)
            statuses.scan(function)
            exits.scan(function.body)
            values = Values(function, program)
            for collector in (buffers, inputs, owners, optional, texts):
                collector.scan(values)
    return seen


def add_facts(
    program: Program,
    profile: Profile | None = None,
    with_beliefs: bool = False,
    gather: Callable[[Iterable[str], Program, bool], Evidence] = evidence_in,
) -> None:
    """Beliefs rest on the names and types of C and C++ source."""
    profile = profile or Profile()
    with profile.phase("cross_unit_properties"):
        call_graph.mark_no_return(program)
        seen = gather(program.functions, program, with_beliefs)
        written = {*program.facts.written_globals, *globals.written_by_initializers(program)}
        calls, pointers = seen.pointers, FunctionPointers(program, seen.pointers)
        buffers, inputs = Buffers(seen.buffers), Inputs(seen.inputs)
        owners = Owners(seen.owners, seen.members)
        owners.solve()
        limits = buffers.limits()
        input_buffers, filled, input_numbers = inputs.facts(limits.keys())
        targets, overriders = pointers.targets(), overriders_in(program)
    virtual = {name for names in calls.virtual_calls.values() for name in names}
    dispatched = {it for name in virtual for it in overriders.get(name, ())}
    usually_tested = NullResults(seen.nulls).usually_tested()
    fallible = dict.fromkeys(usually_tested - {""} if with_beliefs else (), "call")

    def callees(symbol: str) -> list[str]:
        indirect = [targets.get(member, "") for member in calls.members_called[symbol]]
        indirect += [it for name in calls.virtual_calls[symbol] for it in overriders.get(name, ())]
        return call_graph.callees_of(program, symbol, indirect)

    with profile.phase("call_graph.candidates"):
        edges = {symbol: callees(symbol) for symbol in sorted(program.functions)}
    with profile.phase("call_graph.merge"):
        program.needs = call_graph.without_cycles(edges)
    program.facts = ProgramFacts(
        written_globals=written | seen.written_globals,
        called=calls.called,
        usually_tested=usually_tested,
        pointer_targets=targets,
        overriders=overriders,
        pointers_called=dict(calls.pointers_called),
        dropped_results=StatusResults(seen.statuses).dropped(),
        pointer_calls=dict(seen.pointer_calls),
        named=seen.inputs.named,
        limits=limits,
        input_buffers=input_buffers,
        input_texts=Texts(seen.texts).untested(calls.called | dispatched),
        terminated=buffers.terminated() - {""},
        spanned=buffers.spanned(),
        promised=inputs.promised(pointers.in_tables()),
        filled=filled,
        input_numbers=input_numbers,
        ownership=owners.ownership(),
        fallible=fallible | dict.fromkeys(owners.allocators(), "allocation"),
        jumps=owners.jumps(name for name, it in program.declarations.items() if it.no_return),
        returning=Returning(seen.exits).returning() - program.heads.keys(),
        owned=owners.owned(),
        frees=owners.frees(),
        allocators=owners.unseen_allocators(),
        forgotten=owners.forgotten(),
        destroyed=owners.destroyed(),
        optional=OptionalParameters(seen.optional).optional(),
    )
