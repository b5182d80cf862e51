"""The resources that the function under analysis answers for, followed by their pointers alone.

This does not depend on the memory model, so it holds where a callee is too large to be followed.
"""

from typing import final

from fold.engine.memory import objects
from fold.engine.memory.journal import Arrival, Holding
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import Memory
from fold.engine.symbolic import terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import FALSE, TRUE, Term
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.cfg import Graph, post_order
from fold.ir.facts import IN_PLACE


@final
class Holdings:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._plan = memory.program.facts.ownership.get(memory.position.root.symbol)
        self._result = FALSE  # of the last call that gave one
        self.block = 0  # of the function under analysis, that runs
        self._ahead: dict[int, set[int]] = {}
        self._numbers: dict[MemoryObject, int] = {}
        self._history: dict[MemoryObject, list[int]] = {}  # a local is filled on several paths
        self._homes: dict[Term, list[int]] = {}  # the locals that received one, by their addresses
        self._outputs: dict[int, int] = {}  # the operand through which each was received

    @property
    def is_active(self) -> bool:
        return self._plan is not None and not self._memory.position.frame.depth

    def before_call(self, call: ir.Call, arguments: list[Term]) -> None:
        assert self._plan is not None
        callee = self._memory.position.root.body.function_named(call.callee)
        lent = () if callee == intrinsics.ABANDON else self._plan.lent.get(call.dest, ())
        memory, declaration = self._memory, self._memory.program.declarations.get(callee)
        sizes = declaration.referent_sizes if declaration else []
        for index, argument in enumerate(arguments):
            if index not in lent:
                self.give_up(argument)
                if sizes[index : index + 1] == [memory.pointer.size] and argument in self._homes:
                    self.give_up(memory.load(argument, memory.pointer))  # as in `push_back(item)`

    def after_call(self, call: ir.Call, callee: str, arguments: list[Term], result: Term) -> None:
        assert self._plan is not None
        memory, index = self._memory, self._plan.acquired.get(call.dest)
        if index is None:
            return
        self._result = result
        if index <= IN_PLACE:
            self._fill(call, callee, IN_PLACE - index, arguments[IN_PLACE - index], result)
            return
        pointer = result if index < 0 else memory.load(arguments[index], memory.pointer)

        def is_foreign(obj: MemoryObject) -> bool:
            """A smart pointer gives up what the caller has put into it."""
            return obj.is_unknown or (callee.endswith("_ptr::release") and not obj.is_new)

        made = [
            obj
            for condition, obj, _, _ in memory.targets(pointer)
            if obj and (obj.kind == objects.HEAP or (is_foreign(obj) and obj not in self._numbers))
            if not self._is_released(obj, condition)
        ]
        if made:
            number = self._hold(
                callee, "makes", pointer, result if index >= 0 and call.type else None, made
            )
            if index >= 0:
                self._homes.setdefault(arguments[index], []).append(number)
                self._outputs[number] = call.arguments[index]

    def _is_released(self, obj: MemoryObject, where: Term) -> bool:
        """A constructor that fails releases its block, but then it returns null."""
        state = self._memory.state
        path = state.path.assume(where) if obj in state.released else None
        return path is not None and path.bounds(state.released[obj])[0] > 0

    def _fill(self, call: ir.Call, callee: str, index: int, local: Term, result: Term) -> None:
        objs, held = self._memory.objects_of(local), self._memory.state.held
        if all(held.get(self._numbers.get(obj, -1), FALSE) is FALSE for obj in objs):
            number = self._hold(callee, "fills", local, result if call.type else None, objs)
            self._outputs[number] = call.arguments[index]

    def _hold(
        self, callee: str, verb: str, pointer: Term, status: Term | None, objs: list[MemoryObject]
    ) -> int:
        memory, number = self._memory, len(self._memory.journal.holdings)
        is_output = pointer is not self._result
        source = memory.provenance(f"`{callee}` {verb} it here")
        memory.journal.holdings.append(Holding(number, pointer, status, source, callee, is_output))
        for obj in objs:
            self._numbers[obj] = number
            self._history.setdefault(obj, []).append(number)
        memory.state.held = memory.state.held | {number: TRUE}
        return number

    def give_up(self, pointer: Term, is_nested: bool = False) -> None:
        """What it points to, or what lies in the local that it points to, is another's now."""
        state = self._memory.state
        if not state.held or not pointer.is_pointer:
            return
        for obj in self._memory.objects_of(pointer):
            for hidden in obj.stands_for:
                self.give_up(hidden, is_nested)
            numbers = {*self._history.get(obj, ()), self._numbers.get(obj, -1)}
            for number in sorted(it for it in numbers if state.held.get(it, FALSE) is not FALSE):
                state.held = state.held | {number: FALSE}
                self._memory.journal.handovers.append((number, self.block))
            for inner in obj.holds if obj.kind == objects.STACK and not is_nested else ():
                self.give_up(inner, is_nested=True)

    def at_load(self, address: Term, value: Term) -> None:
        """A local whose address escaped reads as a new unknown after a call, but is the same."""
        memory = self._memory
        for number in self._homes.get(address, ()):
            if (Holding, number) not in memory.journal.notes:
                memory.journal.note((Holding, number), memory.state.path)  # where it is first used
            for obj in memory.objects_of(value):
                if obj.is_unknown and number not in self._history.setdefault(obj, []):
                    self._history[obj].append(number)
                    if number in self._outputs:
                        known = memory.journal.notes.get((Term, number), ())
                        memory.journal.note((Term, number), (*known, value))

    def at_store(self, address: Term, value: Term, is_member: bool) -> None:
        """An element of a local array is given up too: a loop may release it."""
        targets = self._memory.objects.all_targets(address)
        is_local = all(
            it.object is not None
            and it.object.kind == objects.STACK
            and it.object not in self._memory.state.escaped
            and it.offset.op == terms.CONSTANT
            and (is_member or it.object.extent is terms.constant(self._memory.pointer.size))
            for it in targets
        )
        if not is_local:
            self.give_up(value)
        for obj in self._memory.objects_of(value) if is_local else ():
            if obj in self._numbers:
                self._homes.setdefault(address, []).append(self._numbers[obj])

    def at_branch(self, graph: Graph, condition: Term, sides: dict[int, Term]) -> None:
        """Of the two sides of a test of its status, an output failed on one that never uses it."""
        journal = self._memory.journal
        for holding in journal.holdings:
            status, operand = holding.status, self._outputs.get(holding.number)
            if status is None or operand is None or condition.symbols & ~status.symbols:
                continue
            unused = [side for to, side in sides.items() if not self._uses(graph, to, operand)]
            if len(unused) == 1:
                journal.note((Arrival, holding.number), unused[0])

    def _uses(self, graph: Graph, start: int, operand: int) -> bool:
        """Before another call fills it anew."""
        assert self._plan is not None
        pending, seen = [start], {start}
        for block in pending:
            for step in graph.body.blocks[block].instructions:
                if type(step) in (ir.Load, ir.Call) and operand in ir.operands(step):
                    if self._plan.acquired.get(ir.destination(step), -1) < 0:
                        return True
                    break
            else:
                pending += [it for it in graph.successors[block] if it not in seen]
                seen.update(graph.successors[block])
        return False

    def _blocks_from(self, graph: Graph, start: int) -> set[int]:
        if start not in self._ahead:
            self._ahead[start] = set(post_order([start], graph.successors.__getitem__))
        return self._ahead[start]

    def at_jump(self, graph: Graph, target: int, path: PathCondition) -> None:
        memory = self._memory
        if TRUE in memory.state.held.values():
            ahead = self._blocks_from(graph, target)
            memory.journal.arrivals.append(
                Arrival(path, memory.position.site, memory.state.held, ahead)
            )
