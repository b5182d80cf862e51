"""Who may call whom, in which order functions are analysed, and which never return."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable

from fold.ir import instructions as ir
from fold.ir.cfg import post_order
from fold.ir.program import Block, Body, Program, symbols_among


def callees_of(program: Program, symbol: str, indirect: Iterable[str]) -> list[str]:
    """The functions whose summaries the analysis of one function may ask for."""
    found = set(indirect)
    pending = list(program.heads[symbol].body.constants)
    seen: set[str] = set()
    for value in pending:
        if type(value) is ir.FunctionAddress:
            found.add(value.symbol)
            declaration = program.declarations.get(value.symbol)
            found.update(
                shape.destructor
                for shape in (declaration.template_arguments if declaration else ())
            )
        elif type(value) is ir.GlobalAddress and value.symbol not in seen:
            seen.add(value.symbol)
            if value.symbol in program.globals:
                pending += [cell[2] for cell in program.globals[value.symbol].cells]
    return sorted(found & program.heads.keys())


def without_cycles(callees: dict[str, list[str]]) -> dict[str, list[str]]:
    """Callees come first. Each cycle is broken at one edge, the same one in every run."""
    symbols = list(callees)
    numbers = {symbol: number for number, symbol in enumerate(symbols)}
    edges = [[numbers[callee] for callee in callees[symbol]] for symbol in symbols]
    order = post_order(range(len(symbols)), edges.__getitem__)
    rank = {number: position for position, number in enumerate(order)}
    return {
        symbols[number]: [symbols[it] for it in edges[number] if rank[it] < rank[number]]
        for number in order
    }


def mark_no_return(program: Program) -> None:
    """From the shape of the code, so that it also holds inside a cycle of calls."""
    stuck = set(program.functions)
    stuck.update(symbol for symbol, found in program.declarations.items() if found.no_return)
    woken: dict[str, set[str]] = defaultdict(set)
    _free_by_ways_out(program, stuck)
    # Each waits once, and at the back: a large function is woken by many of its callees.
    pending = OrderedDict.fromkeys(it for it in program.functions if it in stuck)
    while pending:
        symbol = pending.popitem(last=False)[0]
        declaration = program.declarations.get(symbol)
        if symbol not in stuck or (declaration and declaration.no_return):
            continue
        blockers = _blockers(program.functions[symbol].body, stuck)
        if blockers is None:
            stuck.remove(symbol)
            pending.update(dict.fromkeys(woken.pop(symbol, ())))
        for blocker in blockers or ():
            woken[blocker].add(symbol)
    for symbol in stuck & program.declarations.keys():
        program.declarations[symbol].no_return = True


def way_out(body: Body) -> list[int] | None:
    """The operands that are called on a shortest way to a `return`, if there is one."""
    before, pending = {0: 0}, [0]
    for index in pending:
        if type(body.blocks[index].terminator) is ir.Return:
            way = [index]
            while way[-1]:
                way.append(before[way[-1]])
            steps = [step for it in way for step in body.blocks[it].instructions]
            return sorted({it.callee for it in steps if type(it) is ir.Call and not it.virtual})
        for following in body.blocks[index].successors():
            if following not in before:
                before[following] = index
                pending.append(following)
    return None


def _free_by_ways_out(program: Program, stuck: set[str]) -> None:
    """It settles most functions, and needs none of their bodies."""
    waiting: dict[str, list[str]] = defaultdict(list)
    pending = list(program.heads)
    for symbol in pending:
        head, declaration = program.heads[symbol], program.declarations.get(symbol)
        way = head.stored.way_out if head.stored else None
        if way is not None and not (declaration and declaration.no_return):
            callees = symbols_among([head.body.constants[it] for it in way])
            blocker = next((it for it in callees if it in stuck), None)
            if blocker is None:
                stuck.remove(symbol)
                pending += waiting.pop(symbol, ())
            else:
                waiting[blocker].append(symbol)


def _blockers(body: Body, stuck: set[str]) -> set[str] | None:
    """The calls that stand in every way to a `return`; None if there is a way past them all."""
    found: set[str] = set()

    def successors(index: int) -> list[int]:
        block = body.blocks[index]
        for call in block.instructions:
            if (
                type(call) is ir.Call
                and not call.virtual
                and body.function_named(call.callee) in stuck
            ):
                found.add(body.function_named(call.callee))
                blocked.add(index)
                return Block(block.instructions, ir.Unreachable(0)).successors()
        return block.successors()

    blocked: set[int] = set()
    reached = post_order([0], successors)
    returns = any(
        type(body.blocks[i].terminator) is ir.Return and i not in blocked for i in reached
    )
    return None if returns else found
