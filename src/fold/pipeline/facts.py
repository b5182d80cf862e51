"""Facts about the whole program that the analysis of each function relies on."""

from collections import Counter, OrderedDict, defaultdict
from typing import Final, final

from fold.engine.library.table import ALLOCATORS
from fold.ir import instructions as ir
from fold.ir.cfg import post_order
from fold.ir.program import Block, Body, Function, Program
from fold.model.profile import Profile

_LONGEST_WRAPPER: Final = 30  # instructions
_MOST_SLIPS: Final = 2  # if more callers use a result untested, they know when it cannot be null
_UNKNOWN: Final = ""


def add_facts(program: Program, profile: Profile | None = None) -> None:
    collector, profile = _Collector(program), profile or Profile()
    with profile.phase("cross_unit_properties"):
        for function in program.functions.values():
            collector.scan(function)
        collector.finish()
    with profile.phase("call_graph.candidates"):
        edges = {symbol: collector.reach(symbol) for symbol in sorted(program.functions)}
    with profile.phase("call_graph.merge"):
        program.needs = _without_cycles(edges)


@final
class _Collector:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.stored: dict[str, set[str]] = defaultdict(set)  # per member or global, its functions
        self.members_called: dict[str, set[str]] = defaultdict(set)
        self.virtual_calls: dict[str, set[str]] = defaultdict(set)
        self.tested: Counter[str] = Counter()
        self.untested: Counter[str] = Counter()

    def scan(self, function: Function) -> None:
        body = function.body
        instructions = body.instructions()
        self._scan_globals(body, instructions)
        self._scan_function_pointers(function, instructions)
        self._scan_results(body, instructions)

    def _scan_globals(self, body: Body, instructions: list[ir.Instruction]) -> None:
        """A global is written if its address is used for anything but reading."""
        addresses = {
            ~index: value.symbol
            for index, value in enumerate(body.constants)
            if type(value) is ir.GlobalAddress
        }
        if not addresses:
            return
        terminators = [block.terminator for block in body.blocks]
        steps: list[ir.Instruction | ir.Terminator] = [*instructions, *terminators]
        for step in steps:
            operands = ir.operands(step)
            if type(step) is ir.Offset and step.base in addresses:
                addresses[step.dest] = addresses[step.base]
                continue
            if type(step) is ir.Load or type(step) is ir.Compare:
                continue
            if type(step) is ir.CopyBytes:
                operands = [step.target]
            elif type(step) is ir.Call:
                declaration = self.program.declarations.get(body.function_named(step.callee))
                access = declaration.access if declaration else ""
                operands = [a for i, a in enumerate(step.arguments) if access[i : i + 1] != "r"]
            self.program.written_globals |= {addresses[o] for o in operands if o in addresses}

    def _scan_function_pointers(
        self, function: Function, instructions: list[ir.Instruction]
    ) -> None:
        body = function.body
        sources: dict[int, list[int]] = defaultdict(list)
        members: dict[int, str] = {}
        for step in instructions:
            if type(step) is ir.Copy:
                sources[step.dest].append(step.source)
            elif type(step) is ir.Load and step.type[0] == "p":
                members[step.dest] = step.field or body.global_named(step.address)
        for step in instructions:
            if type(step) is ir.Store and step.type[0] == "p":
                member = step.field or body.global_named(step.address)
                for operand in post_order([step.value], lambda held: sources.get(held, ())):
                    if operand not in sources and (operand >= 0 or body.function_named(operand)):
                        self.stored[member].add(body.function_named(operand))
            elif type(step) is ir.Call:
                callee = body.function_named(step.callee)
                self.program.called.add(callee)
                self.members_called[function.symbol].add(members.get(step.callee, ""))
                if step.virtual:
                    self.virtual_calls[function.symbol].add(callee)

    def _scan_results(self, body: Body, instructions: list[ir.Instruction]) -> None:
        """Count the calls whose pointer result is, and is not, compared with null."""
        compared = {
            operand
            for step in instructions
            if type(step) is ir.Compare and step.type[0] == "p" and min(step.left, step.right) < 0
            for operand in (step.left, step.right)
        }
        kept = {step.source: step.dest for step in instructions if type(step) is ir.Copy}
        for step in instructions:
            if type(step) is ir.Call and step.type[:1] == "p":
                is_tested = step.dest in compared or kept.get(step.dest) in compared
                (self.tested if is_tested else self.untested)[body.function_named(step.callee)] += 1

    def finish(self) -> None:
        program = self.program
        for variable in program.globals.values():
            if variable.initializer:
                program.written_globals.add(variable.symbol)
            for offset, _, value in variable.cells:
                if type(value) is ir.GlobalAddress:
                    program.written_globals.add(value.symbol)
                elif type(value) is ir.FunctionAddress:
                    self.stored[variable.fields.get(offset, variable.symbol)].add(value.symbol)
        for member, functions in self.stored.items():
            known = functions - {_UNKNOWN}
            # A hook that users may replace still allocates and frees like its default.
            if member and len(known) == 1 and (known == functions or self._manages_memory(*known)):
                program.pointer_targets[member] = known.pop()
        overriders: dict[str, set[str]] = defaultdict(set)
        for table in program.tables.values():
            for method, (target, _) in table.methods.items():
                overriders[method].add(target)
        program.overriders = {method: sorted(targets) for method, targets in overriders.items()}
        program.usually_tested = {
            symbol
            for symbol, count in self.tested.items()
            if count >= 3 * max(self.untested[symbol], 1) and self.untested[symbol] <= _MOST_SLIPS
        }
        self._mark_no_return()

    def _mark_no_return(self) -> None:
        """From the shape of the code, so that it also holds inside a cycle of calls."""
        program = self.program
        stuck = set(program.functions)
        stuck.update(symbol for symbol, found in program.declarations.items() if found.no_return)
        woken: dict[str, set[str]] = defaultdict(set)
        # Each waits once, and at the back: a large function is woken by many of its callees.
        pending = OrderedDict.fromkeys(program.functions)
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

    def _manages_memory(self, symbol: str) -> bool:
        function = self.program.functions.get(symbol)
        if function is None:
            return symbol in ALLOCATORS
        body = function.body
        named = {value.symbol for value in body.constants if type(value) is ir.FunctionAddress}
        size = len(body.instructions())
        return size <= _LONGEST_WRAPPER and bool(named & ALLOCATORS)

    def reach(self, symbol: str) -> list[str]:
        """The functions whose summaries the analysis of one function may ask for."""
        program = self.program
        found = {program.pointer_targets.get(member, "") for member in self.members_called[symbol]}
        for method in self.virtual_calls[symbol]:
            found.update(program.overriders.get(method, ()))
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


def _without_cycles(callees: dict[str, list[str]]) -> dict[str, list[str]]:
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
