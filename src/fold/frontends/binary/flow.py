"""The basic blocks of one function, by recursive descent."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Final, final

from fold.frontends.binary.pcode import CALLS, POINT_BITS, TEMPORARY, TRANSFERS, Decoder, Operation
from fold.ir.cfg import post_order

START: Final = -1  # an empty block before the entry, which may be the head of a loop
_INDEX_MASK: Final = (1 << POINT_BITS) - 1
_MOST_PIECES: Final = 60_000


class Unliftable(Exception):
    """The function cannot be followed; the message says why."""


@final
class Block:
    """`steps` are operations with the address of their instruction, and of the one after it."""

    __slots__ = ("point", "predecessors", "steps", "successors")

    def __init__(self, point: int) -> None:
        self.point = point
        self.steps: list[tuple[int, int, list[Operation]]] = []
        self.successors: list[int] = []  # of a conditional branch: taken, then not taken
        self.predecessors: list[int] = []


@final
class Flow:
    """A jump to another function becomes a block that holds one operation, `TAILCALL`."""

    def __init__(
        self,
        decoder: Decoder,
        entry: int,
        is_elsewhere: Callable[[int], bool],
        returns: Callable[[int], bool],
        tables: dict[int, list[int]],
        dead_ends: set[int],
    ) -> None:
        self._decoder = decoder
        self._entry = entry
        self._is_elsewhere = is_elsewhere
        self._returns = returns
        self._tables = tables
        self._dead_ends = dead_ends
        self.blocks = self._explore()
        self.call_sites = list(self._call_sites())
        self._join_lines()
        self.order = post_order([START], lambda p: reversed(self.blocks[p].successors))[::-1]
        for point in self.order:
            for following in dict.fromkeys(self.blocks[point].successors):
                self.blocks[following].predecessors.append(point)
        self.loops = self._find_loops()
        self.written: dict[int, set[int]] = {}  # per block, its cells; the lifter fills it in

    def _explore(self) -> dict[int, Block]:
        blocks = {START: Block(START)}
        blocks[START].successors = [self._entry << POINT_BITS]
        pending = [self._entry << POINT_BITS]
        while pending:
            point = pending.pop()
            if point not in blocks:
                blocks[point] = self._piece(point)
                pending += blocks[point].successors
                if len(blocks) > _MOST_PIECES:
                    raise Unliftable("it is too large")
        return blocks

    def _piece(self, point: int) -> Block:
        """The operations of one instruction, from `point` up to a branch or a branch's target."""
        piece, address, first = Block(point), point >> POINT_BITS, point & _INDEX_MASK
        if address != self._entry and self._is_elsewhere(address):
            piece.steps.append((address, address, [("TAILCALL", None, (address,))]))
            return piece
        instruction = self._decoder.at(address)
        if instruction is None:
            piece.steps.append((address, address, [("UNDECODABLE", None, ())]))
            return piece
        operations, after = instruction.operations, address + instruction.size
        end = len(operations)
        for index, (name, _, inputs) in enumerate(operations):
            if name in TRANSFERS:
                end = min(end, index + 1) if index >= first else end
                if name in ("BRANCH", "CBRANCH") and 0 < inputs[0] - point < end - first:
                    end = inputs[0] & _INDEX_MASK
        piece.steps.append((address, after, operations[first:end]))
        onward = after << POINT_BITS if end == len(operations) else point - first + end
        name, _, inputs = operations[end - 1] if end > first else ("", None, ())
        if address in self._dead_ends:
            return piece
        if name == "BRANCH":
            piece.successors = [inputs[0]]
        elif name == "CBRANCH":
            piece.successors = [inputs[0], onward]
        elif name == "BRANCHIND":
            piece.successors = [target << POINT_BITS for target in self._tables.get(address, ())]
        elif name in CALLS:
            # A call that is the last thing in its function does not return, whatever it calls.
            if (name != "CALL" or self._returns(inputs[0])) and not self._is_past_the_end(after):
                piece.successors = [onward]
        elif name not in TRANSFERS:
            piece.successors = [onward]
        return piece

    def _call_sites(self) -> Iterator[tuple[int, bool]]:
        """Each callee, and whether the compiler went on after it. Not where the layout is mute.

        It went on if only the call leads to the next code, and not if the function ends there.
        """
        entries = Counter(it for block in self.blocks.values() for it in block.successors)
        for piece in self.blocks.values():
            for _, after, operations in piece.steps:
                if operations and operations[-1][0] == "CALL":
                    point, callee = after << POINT_BITS, operations[-1][2][0]
                    if self._is_past_the_end(after):
                        yield callee, False
                    elif piece.successors and entries[point] == 1:
                        if not self._is_padding(self.blocks[point]):
                            yield callee, True
                        elif not self._leads_to_loop(point):
                            yield callee, False

    @staticmethod
    def _is_padding(piece: Block) -> bool:
        operations = [it for _, _, listed in piece.steps for it in listed]
        is_idle = all(it[1] is not None and it[1][0] == TEMPORARY for it in operations)
        return is_idle and len(piece.successors) == 1

    def _leads_to_loop(self, point: int) -> bool:
        """Padding that is run aligns a loop. Any other lies where control never gets."""
        while self._is_padding(self.blocks[point]):
            point = self.blocks[point].successors[0]
        return any(it.point >= point and point in it.successors for it in self.blocks.values())

    def _is_past_the_end(self, address: int) -> bool:
        image = self._decoder.image
        return address == image.function_ends.get(self._entry) or address in image.functions

    def _join_lines(self) -> None:
        blocks = self.blocks
        entries: dict[int, int] = {}
        for block in blocks.values():
            for following in block.successors:
                entries[following] = entries.get(following, 0) + 1
        for point in list(blocks):
            if point not in blocks:
                continue
            block = blocks[point]
            while len(block.successors) == 1:
                following = block.successors[0]
                last = block.steps[-1][2][-1:] if block.steps else []
                if (
                    entries[following] > 1
                    or following == point
                    or (last and last[0][0] == "BRANCHIND")
                ):
                    break
                absorbed = blocks.pop(following)
                block.steps += absorbed.steps
                block.successors = absorbed.successors

    def _find_loops(self) -> dict[int, set[int]]:
        """For each block that an edge leads back to, those that can run before it runs again."""
        rank = {point: index for index, point in enumerate(self.order)}
        loops: dict[int, set[int]] = {}
        for point in self.order:
            pending = [p for p in self.blocks[point].predecessors if rank[p] >= rank[point]]
            if pending:
                members = loops[point] = {point}
                while pending:
                    member = pending.pop()
                    if member not in members:
                        members.add(member)
                        pending += self.blocks[member].predecessors
        return loops
