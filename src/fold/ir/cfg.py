"""Control-flow analyses: order, dominators, loops and liveness."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import TypeVar, final

from fold.ir.instructions import Binary, Call, Copy, Integer, Offset, destination, operands
from fold.ir.program import Body

_Node = TypeVar("_Node")


def closure(start: Iterable[_Node], edges: Mapping[_Node, Iterable[_Node]]) -> set[_Node]:
    """The nodes that can be reached from `start`, and those themselves."""
    found = set(start)
    pending = list(found)
    for name in pending:
        new = [it for it in edges.get(name, ()) if it not in found]
        found.update(new)
        pending += new
    return found


def post_order(roots: Iterable[int], successors: Callable[[int], Iterable[int]]) -> list[int]:
    order: list[int] = []
    seen: set[int] = set()
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(successors(root)))]
        while stack:
            node, remaining = stack[-1]
            for following in remaining:
                if following not in seen:
                    seen.add(following)
                    stack.append((following, iter(successors(following))))
                    break
            else:
                order.append(node)
                stack.pop()
    return order


def components(nodes: list[int], successors: Callable[[int], Iterable[int]]) -> list[list[int]]:
    """Strongly connected components in topological order, each starting at its entry."""
    finished = post_order(nodes, successors)
    predecessors: dict[int, list[int]] = {node: [] for node in finished}
    for node in finished:
        for following in successors(node):
            predecessors[following].append(node)
    found: list[list[int]] = []
    assigned: set[int] = set()
    for node in reversed(finished):
        if node in assigned:
            continue
        assigned.add(node)
        members = [node]
        for member in members:
            for earlier in predecessors[member]:
                if earlier not in assigned:
                    assigned.add(earlier)
                    members.append(earlier)
        found.append(members)
    return found


def bits(mask: int) -> list[int]:
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


@final
class Loop:
    """A cycle of the graph. `schedule` is one iteration: the header, then the rest in order."""

    def __init__(self, header: int, blocks: set[int], schedule: "list[int | Loop]") -> None:
        self.header = header
        self.blocks = blocks
        self.schedule = schedule
        self.assigned: set[int] = set()
        self.size = 0
        self.tests: set[int] = set()  # blocks that can leave the loop and run on every iteration
        self.is_strided = False  # every iteration ends by stepping a variable by more than one
        self.is_uneven = False  # it may step a pointer several times, or by a variable
        self.has_inner_loop = any(type(item) is Loop for item in schedule)


@final
class Graph:
    """The shape of one body."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.successors = [block.successors() for block in body.blocks]
        self.order = post_order([0], lambda block: reversed(self.successors[block]))[::-1]
        self.predecessors: list[list[int]] = [[] for _ in body.blocks]
        for block in self.order:
            for following in self.successors[block]:
                self.predecessors[following].append(block)
        self._dominators: list[int] | None = None
        self._live: list[list[int]] | None = None
        self.loops: list[Loop] = []
        self.schedule = self._schedule(self.order, -1)

    def dominates(self, first: int, second: int) -> bool:
        if self._dominators is None:
            self._dominators = self._find_dominators()
        return bool(self._dominators[second] >> first & 1)

    def live_in(self, block: int) -> list[int]:
        """The registers whose values may still be read on entry to `block`."""
        if self._live is None:
            self._live = self._find_live()
        return self._live[block]

    def _schedule(self, blocks: list[int], header: int) -> list[int | Loop]:
        """A weak topological order, which also exists where jumps enter a loop's middle."""
        inside = set(blocks)
        inside.discard(header)
        edges = {b: [s for s in reversed(self.successors[b]) if s in inside] for b in blocks}
        schedule: list[int | Loop] = []
        for members in components(blocks, edges.__getitem__):
            first = members[0]
            if len(members) == 1 and first not in edges[first]:
                schedule.append(first)
            else:
                schedule.append(self._loop(members))
        return schedule

    def _loop(self, members: list[int]) -> Loop:
        header = members[0]
        loop = Loop(header, set(members), self._schedule(members, header))
        for block in members:
            instructions = self.body.blocks[block].instructions
            loop.size += len(instructions) + 1
            loop.assigned.update(destination(instruction) for instruction in instructions)
        latches = [block for block in self.predecessors[header] if block in loop.blocks]
        loop.is_strided = any(map(self._ends_with_stride, latches))
        loop.is_uneven = self._steps_unevenly(members)
        for item in loop.schedule:
            if (
                isinstance(item, int)
                and not loop.blocks.issuperset(self.successors[item])
                and all(self.dominates(item, latch) for latch in latches)
            ):
                loop.tests.add(item)
        self.loops.append(loop)
        return loop

    def _steps_unevenly(self, blocks: list[int]) -> bool:
        steps = [it for block in blocks for it in self.body.blocks[block].instructions]
        moves = {it.dest: it for it in steps if type(it) is Offset}
        copies = [(it.dest, moves.get(it.source)) for it in steps if type(it) is Copy]
        stepped = [(variable, move.index) for variable, move in copies if move]
        return len(dict(stepped)) < len(stepped) or any(index >= 0 for _, index in stepped)

    def _ends_with_stride(self, latch: int) -> bool:
        steps = self.body.blocks[latch].instructions
        for step, following in pairwise(steps):
            if type(following) is Copy and isinstance(step, Binary | Offset):
                variable, by = operands(step)
                stride = self.body.constant_of(by)
                if variable == following.dest and type(stride) is Integer and stride.value > 1:
                    return True
        return False

    def _find_dominators(self) -> list[int]:
        dominators = [-1] * len(self.body.blocks)
        dominators[0] = 1
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                common = -1
                for earlier in self.predecessors[block]:
                    common &= dominators[earlier]
                common |= 1 << block
                if common != dominators[block]:
                    dominators[block] = common
                    changed = True
        return dominators

    def _find_live(self) -> list[list[int]]:
        count = len(self.body.blocks)
        read, written, live = [0] * count, [0] * count, [0] * count
        for index in self.order:
            block = self.body.blocks[index]
            defined: set[int] = set()
            may_have_left = False
            for instruction in block.instructions:
                for operand in operands(instruction):
                    if operand >= 0 and operand not in defined:
                        read[index] |= 1 << operand
                may_have_left |= type(instruction) is Call and instruction.unwind >= 0
                dest = destination(instruction)
                if dest >= 0:
                    defined.add(dest)
                    if not may_have_left:
                        written[index] |= 1 << dest
            for operand in operands(block.terminator):
                if operand >= 0 and operand not in defined:
                    read[index] |= 1 << operand
        changed = True
        while changed:
            changed = False
            for index in reversed(self.order):
                after = 0
                for following in self.successors[index]:
                    after |= live[following]
                before = read[index] | (after & ~written[index])
                if before != live[index]:
                    live[index] = before
                    changed = True
        return [bits(mask) for mask in live]
