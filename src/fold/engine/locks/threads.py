"""Which functions start as threads, and which of those run more than once at a time."""

from typing import Final, NamedTuple

from fold.engine.facts import names
from fold.engine.locks.primitives import starts_thread
from fold.engine.locks.program import Locks
from fold.ir import instructions as ir
from fold.ir.cfg import Graph, post_order
from fold.ir.facts import Place
from fold.ir.program import Body
from fold.model.text import words, words_of

_ALONE: Final = words("init initialize setup new create alloc open start stop main")


class Thread(NamedTuple):
    start: Place
    is_repeated: bool


def runs_alone(name: str) -> bool:
    """Whether it is named for setting up or tearing down, when other threads keep off."""
    owner, _, own = name.rpartition("::")
    is_special = own.lstrip("~") == owner.rpartition("::")[2]
    return is_special or names.is_finalizer(own) or not _ALONE.isdisjoint(words_of(own).split())


def threads_of(locks: Locks) -> dict[str, Thread]:
    """By the function that each runs. A function that hands on its parameter starts them too."""
    program = locks.program
    starters = sorted(it for it, known in program.declarations.items() if starts_thread(known))
    found: dict[str, Thread] = {}
    for starter in starters:
        for user in sorted(locks.users.get(starter, ())):
            body = program.functions[user].body
            graph = Graph(body)
            starts: list[tuple[int, ir.Call, str]] = []
            for index, block in enumerate(body.blocks):
                for call in block.instructions:
                    if type(call) is ir.Call and body.function_named(call.callee) == starter:
                        named = [it for it in map(body.function_named, call.arguments) if it]
                        starts += [(index, call, it) for it in named[:1]]
                        if not named and user not in starters and _hands_on(body, call):
                            starters.append(user)
            for index, call, entry in starts:
                later = _before_join(locks, graph, index, call)
                is_repeated = any(
                    it is other for _, other, to in starts if to == entry for it in later
                )
                if entry in program.heads and (entry not in found or is_repeated):
                    found[entry] = Thread((user, call.at), is_repeated)
    return found


def _hands_on(body: Body, call: ir.Call) -> bool:
    """Whether the start routine of `pthread_create`, or the like, is a parameter."""
    received = {it.name for it in body.parameters if it.type[0] == "p" and not it.element}
    return len(call.arguments) > 2 and body.name_of(call.arguments[-2]) in received


def _before_join(locks: Locks, graph: Graph, start: int, call: ir.Call) -> list[ir.Call]:
    """The calls that may follow this one before any thread is waited for."""
    body, found = graph.body, []

    def passes(steps: list[ir.Instruction]) -> bool:
        for step in steps:
            if type(step) is ir.Call:
                known = locks.program.declarations.get(body.function_named(step.callee))
                if known is not None and "join" in words_of(known.name).split():
                    return False
                found.append(step)
        return True

    steps = body.blocks[start].instructions
    after = [it is call for it in steps].index(True) + 1
    if passes(steps[after:]):
        post_order(
            graph.successors[start],
            lambda it: graph.successors[it] if passes(body.blocks[it].instructions) else [],
        )
    return found
