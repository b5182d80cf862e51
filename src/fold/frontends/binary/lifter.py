"""Runs a function's P-Code once over its blocks, which gives values in single-assignment form.

A pass learns things that it should have known at its start: jump tables, the slots that loops
write, the addresses that are taken. It is repeated until it learns nothing new.
"""

from collections.abc import Callable
from typing import Final, NamedTuple, final

from fold.frontends.binary import pcode
from fold.frontends.binary.calls import CallSites, Resolver
from fold.frontends.binary.debug_info import Import, Locals, Variable
from fold.frontends.binary.flow import START, Block, Flow, Unliftable
from fold.frontends.binary.frames import FrameUse, Layout, lay_out
from fold.frontends.binary.jump_tables import find_table
from fold.frontends.binary.lifted import (
    STACK_CELLS,
    TEMPORARY_CELLS,
    Convention,
    Lifted,
    Segment,
    Signature,
)
from fold.frontends.binary.liveness import Liveness
from fold.frontends.binary.operations import SYSTEM_CALLS, compute
from fold.frontends.binary.pcode import POINT_BITS, TEMPORARY_ALIGNMENT, Decoder, Operation
from fold.frontends.binary.storage import LAST_RESULT, Storage, is_stack_cell
from fold.frontends.binary.values import Value

_MOST_PASSES: Final = 12
_SAVES_WITHOUT_OPTIMIZER: Final = 3
_USUAL_SIZE: Final = 0x4000  # of a function whose end is not known
_LONGEST_STUB: Final = 8  # instructions
_CONTROL: Final = pcode.TRANSFERS | pcode.CALLS | {"TAILCALL", "UNDECODABLE"}


class Surroundings(NamedTuple):
    decoder: Decoder
    convention: Convention
    signature_of: Resolver
    returns: Callable[[int], bool]
    starts_function: Callable[[int], bool]
    is_stub: Callable[[int], bool]
    imports: dict[str, Import]


@final
class Lifter:
    def __init__(self, around: Surroundings, entry: int, declared: Locals | None) -> None:
        self.around = around
        self.entry = entry
        self.absorbed: set[int] = set()  # cold parts, which look like functions of their own
        self.tables: dict[int, list[int]] = {}
        self.invariants: set[tuple[int, int]] = set()  # loop heads, and cells that they keep
        self.dead_ends: set[int] = set()  # calls that turned out not to return
        self.call_sites: list[tuple[int, bool]] = []
        self.folds_branches = True
        self.use = FrameUse()
        self.layout = Layout()
        self.loop_stores: dict[int, set[int]] | None = None  # per block, its stack cells
        self.is_unoptimized = False
        self.frame_pointer: int | None = None
        self.arrivals = declared.arrivals if declared else {}
        self._declared = declared

    def lift(self) -> Lifted:
        flow = None
        for _ in range(_MOST_PASSES):
            shape = len(self.absorbed), sum(map(len, self.tables.values()))
            flow = flow or self._flow()
            before = self.layout, self.is_unoptimized, self.loop_stores
            cuts = self.use.cuts()
            run = _Pass(self, flow)
            if any(earlier and p not in run.segments for p, earlier in run.predecessors.items()):
                # A loop's usual way in was ruled out, and a later block enters it after all.
                stops = [(flow.blocks[p], s) for p, s in run.segments.items() if s.end == "stop"]
                self.dead_ends.update(segment.at for block, segment in stops if block.successors)
                flow, self.loop_stores, self.folds_branches = None, None, False
                continue
            lifted = run.finish()
            self._learn(run, lifted)
            if shape != (len(self.absorbed), sum(map(len, self.tables.values()))):
                flow, self.loop_stores, self.invariants = None, None, set()
                self._forget_frame()
            elif not run.invariants() <= self.invariants:
                self.invariants |= run.invariants()
                self._forget_frame()
            elif before[:2] == (self.layout, self.is_unoptimized) and not run.is_stale(
                before[2], cuts
            ):
                self.call_sites = flow.call_sites
                return lifted
        raise Unliftable("its stack frame cannot be made out")

    def _flow(self) -> Flow:
        around = self.around

        in_stub = around.is_stub(self.entry)

        def is_elsewhere(address: int) -> bool:
            is_start = around.starts_function(address) and address not in self.absorbed
            return is_start and not (in_stub and 0 < address - self.entry < 4 * _LONGEST_STUB)

        return Flow(
            around.decoder, self.entry, is_elsewhere, around.returns, self.tables, self.dead_ends
        )

    def _forget_frame(self) -> None:
        """Addresses were seen in another form than the next pass will see them in."""
        self.use.reach.clear()
        self.layout = Layout()

    def _learn(self, run: "_Pass", lifted: Lifted) -> None:
        use, table = self.use, self.around.decoder.architecture
        was_anchored = run.storage.anchors
        may_lack_frame = bool(table.link) or self.around.decoder.image.format == "PE"
        has_frame = may_lack_frame or self.frame_pointer is not None
        self.is_unoptimized = has_frame and use.is_unoptimized(_SAVES_WITHOUT_OPTIMIZER)
        self.loop_stores = run.stores
        if was_anchored != (self.is_unoptimized and not table.link):
            self._forget_frame()
            return
        for base, size in lifted.reach.items():
            if base.op != "entry":
                use.reach[base.detail] = max(use.reach.get(base.detail, 0), size)
        # The top of the frame is also the end of its highest object.
        arguments = table.first_stack_argument if not table.link else 1
        arguments = min(arguments, table.word)
        self.layout = lay_out(use, arguments, self.variables(), self.is_unoptimized, was_anchored)

    def frame_base(self) -> int | None:
        """Where in the frame DWARF counts from."""
        table, convention = self.around.decoder.architecture, self.around.convention
        if self._declared is None or self._declared.base is None:
            return 0 if table.link else table.word
        is_stack = convention.by_dwarf_number.get(self._declared.base) == convention.stack
        return self.use.lowest if is_stack else self.frame_pointer

    def variables(self) -> list[Variable]:
        base = self.frame_base()
        if self._declared is None or base is None:
            return []
        return [found._replace(offset=found.offset + base) for found in self._declared.variables]


@final
class _Pass:
    def __init__(self, lifter: Lifter, flow: Flow) -> None:
        self.lifter = lifter
        self.flow = flow
        decoder, convention = lifter.around.decoder, lifter.around.convention
        self.convention = convention
        self.storage = Storage(
            decoder, convention, lifter.use, lifter.layout, lifter.is_unoptimized
        )
        self.values = self.storage.values
        self.word = self.storage.word
        self.segments: dict[int, Segment] = {}
        self.predecessors: dict[int, list[int]] = {point: [] for point in flow.order}
        self.stores: dict[int, set[int]] = {}
        self.jumps: list[tuple[int, int, Value]] = []  # block, address and target
        self.gives_float = False
        self.stands_for: str | int = ""
        self._written = flow.written
        for point in flow.order if not flow.written else ():
            flow.written[point] = self._cells_written(flow.blocks[point])
        self._mentioned = set().union(*self._written.values())
        scratch = {cell for cell in self._mentioned if 0 <= cell < TEMPORARY_CELLS}
        self._scratch = (scratch | {*convention.inputs, convention.result}) - convention.kept
        self.calls = CallSites(
            self.storage, lifter.around.signature_of, lifter.around.imports, self._scratch
        )
        self._held: list[tuple[Value, Variable]] = []
        self._loop_stacks: dict[int, Value] = {}
        self._ends_in_call: set[int] = set()
        for point in flow.order:
            if point == START or self.predecessors[point]:
                self._run(flow.blocks[point])

    def is_stale(self, known: dict[int, set[int]] | None, cuts: list[int]) -> bool:
        """Whether the slots were cut up, or carried around loops, on too little knowledge."""
        use = self.lifter.use
        new = set(use.cuts()).difference(cuts)
        if any(new.intersection(range(at + 1, at + size)) for at, size in use.stores | use.loads):
            return True
        looping = set().union(*self.flow.loops.values()) & self.stores.keys()
        if known is None:
            return bool(looping and use.stores - use.saves)
        return any(not self.stores[point] <= known.get(point, set()) for point in looping)

    def invariants(self) -> set[tuple[int, int]]:
        """A frame pointer that a loop only seemed to change would make the whole frame escape."""
        frame = self.convention.frame
        kept = [self._phi(point, frame, self.word) for point in self.flow.loops]
        return {(phi.detail[0], frame) for phi in kept if phi.real().op == "frame"}

    def _cells_written(self, block: Block) -> set[int]:
        registers = self.storage.registers
        cells: set[int] = set()
        for _, _, operations in block.steps:
            for name, output, _ in operations:
                if name in pcode.CALLS or name in ("REPEAT", "CALLOTHER"):
                    cells.add(-1)
                    cells.update(registers.cells("EDI ESI ECX") if name == "REPEAT" else ())
                if output is None:
                    continue
                if output[0] == pcode.REGISTER:
                    cells.update([part[0] for part in registers.parts(output)])
                elif output[0] == pcode.TEMPORARY and block.point % (1 << POINT_BITS):
                    cells.add(TEMPORARY_CELLS + output[1] - output[1] % TEMPORARY_ALIGNMENT)
        return cells

    def _phi(self, point: int, cell: int, size: int) -> Value:
        return self.values.make("phi", size, (), (point, cell, 0))

    def _state_on_entry(self, point: int) -> dict[int, Value]:
        storage, convention = self.storage, self.convention
        if point == START:
            state = {convention.stack: self.values.frame(0, self.word)}
            state[convention.own_address] = self.values.const(self.lifter.entry, self.word)
            if convention.stub_base >= 0 and self.lifter.around.is_stub(self.lifter.entry):
                state[convention.stub_base] = self.values.const(storage.image.global_pointer, 4)
            state.pop(-1, None)
            return state
        self._drop_impossible_arrivals(point)
        states = [self.segments[earlier].state for earlier in self.predecessors[point]]
        state = states[0].copy()
        if point % (1 << POINT_BITS) == 0:
            for cell in [c for c in state if c >= TEMPORARY_CELLS and not is_stack_cell(c)]:
                del state[cell]
        for other in states[1:]:
            for cell, value in other.items() ^ states[0].items():
                if (
                    cell in state
                    or not TEMPORARY_CELLS <= cell < 2 * TEMPORARY_CELLS
                    or point % (1 << POINT_BITS)
                ):
                    state[cell] = self._phi(point, cell, value.size)
        if point in self.flow.loops:
            self._loop_stacks[point] = state[convention.stack]
            for cell in self._changed_in(self.flow.loops[point], state):
                if (point, cell) not in self.lifter.invariants:
                    state[cell] = self._phi(point, cell, storage.size_of(cell))
        return state

    def _drop_impossible_arrivals(self, point: int) -> None:
        """If the stack differs after a call from what it is otherwise, the call did not return."""
        arrivals, stack = self.predecessors[point], self.convention.stack
        depths = {earlier: self.segments[earlier].state[stack] for earlier in arrivals}
        fixed = [depth for depth in depths.values() if depth.op == "frame"]
        if fixed and len(fixed) < len(depths) and self.lifter.frame_pointer is not None:
            # Past an `alloca` that ran on some ways only, pushes and pops must not reach its block.
            for earlier in (it for it in arrivals if depths[it].op != "frame"):
                depths[earlier] = self.segments[earlier].state[stack] = fixed[0]
        if len(set(depths.values())) == 1 or any(d.op != "frame" for d in depths.values()):
            return
        usual = [depths[earlier] for earlier in arrivals if earlier not in self._ends_in_call]
        if len(set(usual)) > 1 and self.lifter.frame_pointer is not None:
            # Probes, or an `alloca` of a constant size. The frame pointer will restore it.
            for earlier in arrivals:
                self.segments[earlier].state[stack] = min(usual, key=lambda it: it.detail)
            return
        if len(set(usual)) != 1:
            raise Unliftable("its stack pointer cannot be followed")
        for earlier in [earlier for earlier in arrivals if depths[earlier] is not usual[0]]:
            arrivals.remove(earlier)
            self.segments[earlier].end, self.segments[earlier].successors = "stop", []

    def _changed_in(self, members: set[int], state: dict[int, Value]) -> set[int]:
        cells = set().union(*[self._written[member] for member in members])
        if -1 in cells:
            cells |= self._scratch
        known = self.lifter.loop_stores
        if known is None:
            saves = {STACK_CELLS + offset for offset, _ in self.lifter.use.saves}
            cells.update(cell for cell in state if is_stack_cell(cell) and cell not in saves)
        else:
            cells.update(*[known.get(member, ()) for member in members])
        return cells - {-1, self.convention.stack, *self.convention.zero}

    def _run(self, block: Block) -> None:
        storage, segment = self.storage, Segment()
        storage.state = segment.state = self._state_on_entry(block.point)
        storage.effects, storage.accessed = segment.effects, {}
        storage.stored_cells = self.stores[block.point] = set()
        self.segments[block.point] = segment
        segment.end, segment.successors = "jump", block.successors
        segment.at = storage.at = self._came_from(block)
        last = block.point >> POINT_BITS if block.point % (1 << POINT_BITS) else -1
        for address, after, operations in block.steps:
            if after != address:  # a tail call is placed at the jump that makes it
                segment.at = storage.at = address
            if address in self.lifter.arrivals and after != address and address != last:
                self._note_arrivals(address)
            before = storage.state[self.convention.stack]
            if not self._execute(operations, block, segment, after):
                break
            self._follow_stack(before)
            last = address
        if segment.end == "jump" and not segment.successors:
            segment.end = "stop"
        if segment.end in ("stop", "return"):
            segment.successors = []
        for following in dict.fromkeys(segment.successors):
            self.predecessors[following].append(block.point)
            stack = self._loop_stacks.get(following)
            if stack is not None and stack.op == "frame":
                now = segment.state[self.convention.stack]
                if now.op == "frame" and now is not stack and segment.end == "jump":
                    self.predecessors[following].pop()  # as in a loop that probes the stack
                    segment.end, segment.successors = "stop", []

    def _note_arrivals(self, address: int) -> None:
        storage, base = self.storage, self.lifter.frame_base()
        for variable in self.lifter.arrivals[address]:
            cell = self.convention.by_dwarf_number.get(variable.register)
            if variable.register < 0 and base is not None:
                cell = STACK_CELLS + base + variable.offset
            if cell is not None and variable.size <= (whole := storage.get(cell)).size:
                self._held.append((self.values.extract(whole, 0, variable.size), variable))

    def _note_slots(self, variables: list[Variable]) -> None:
        """After the pass, since DWARF may count from the stack pointer past the prologue."""
        slots = {(it.offset, it.size): it for it in variables if it.type.is_word}
        self._held += [(value, slots[at]) for at, value in self.storage.assigned if at in slots]
        for it in slots.values():
            if it.is_parameter and it.offset >= 0 and it.size <= self.word:
                given = self.storage.initial(STACK_CELLS + it.offset)
                self._held.append((self.values.extend("zext", given, it.size), it))

    def _came_from(self, block: Block) -> int:
        earlier = self.predecessors[block.point]
        return self.segments[earlier[0]].at if earlier else self.lifter.entry

    def _execute(
        self, operations: list[Operation], block: Block, segment: Segment, after: int
    ) -> bool:
        """False if nothing after these operations runs."""
        storage = self.storage
        is_call = bool(operations) and operations[-1][0] in pcode.CALLS
        if operations:
            self._ends_in_call.discard(block.point)
        resume = 0
        for index, operation in enumerate(operations):
            name, output, inputs = operation
            if index < resume or (is_call and name == "STORE" and self.convention.link < 0):
                continue  # the return address is no data
            if name in _CONTROL:
                return self._transfer(operation, block, segment, after)
            if name == "SKIP":
                resume = index + 1 + inputs[1]
                self._conditionally(storage.read(inputs[0]), operations[index + 1 : resume])
            elif name == "REPEAT":
                self.calls.repeat(*inputs)
            elif name == "CALLOTHER" and inputs[0].startswith(SYSTEM_CALLS):
                touched = tuple(storage.get(cell) for cell in self.convention.arguments)
                storage.effect("opaque", 0, touched, "a system call")
                storage.set(self.convention.result, self.values.undefined(self.word))
                return True
            elif name in ("INT_ADD", "INT_SUB") and output[2] == self.word:
                self._move_pointer(operation)
            else:
                compute(storage, operation)
        return True

    def _conditionally(self, is_skipped: Value, operations: list[Operation]) -> None:
        storage = self.storage
        before = storage.state.copy()
        for operation in operations:
            compute(storage, operation)
        for cell, value in storage.state.items() - before.items():
            old = before.get(cell) or storage.initial(cell)
            if cell != LAST_RESULT:
                old = self.values.extend("zext", old, value.size)
                storage.state[cell] = self.values.select(is_skipped, old, value)

    def _move_pointer(self, operation: Operation) -> None:
        """Sums need care where they involve the frame."""
        storage, values, convention = self.storage, self.values, self.convention
        name, output, inputs = operation
        left, right = storage.read(inputs[0]), storage.read(inputs[1])
        if name == "INT_SUB":
            storage.write(output, values.subtract(left, right))
            return
        if right.op == "frame":
            left, right, inputs = right, left, inputs[::-1]
        if left.op == "frame" and inputs[1][0] != pcode.CONSTANT:
            is_bare = inputs[0][0] == pcode.REGISTER and inputs[0][1] in (
                convention.stack,
                convention.frame,
            )
            if is_bare and right.op == "add" and right.arguments[1].op == "const":
                left, right = values.add(left, right.arguments[1]), right.arguments[0]
            elif storage.anchors and not is_bare and right.op == "const":
                left = storage.anchored(left)
        storage.write(output, values.add(left, right))

    def _follow_stack(self, before: Value) -> None:
        """`alloca` lowers the stack pointer by a variable, in place or by way of a copy."""
        storage, convention = self.storage, self.convention
        stack, frame = storage.state[convention.stack], storage.state.get(convention.frame)
        if stack.op == "anchor":
            storage.state[convention.stack] = self.values.frame(stack.detail, self.word)
        lowered = stack.arguments[0] if stack.op == "and" else stack
        if lowered.op == "sub" and stack is not before:
            top = lowered.arguments[0]
            if top is before or (top.op == "anchor" and top.detail == before.detail):
                block = self.calls.allocate(lowered.arguments[1])
                storage.state.update({c: block for c, v in storage.state.items() if v is stack})
        if frame is not None and frame.op == "frame" and self.lifter.frame_pointer is None:
            self.lifter.frame_pointer = frame.detail

    def _transfer(self, operation: Operation, block: Block, segment: Segment, after: int) -> bool:
        storage, values = self.storage, self.values
        name, _, inputs = operation
        if name in pcode.CALLS:
            target = (
                values.const(inputs[0], self.word) if name == "CALL" else storage.read(inputs[0])
            )
            if self.lifter.around.is_stub(self.lifter.entry):  # RISC-V's jump with a link
                self._tail_call(target, block, segment)
                return False
            self._ends_in_call.add(block.point)
            if self.calls.call(target.without_mode(), after):
                return True
            segment.end = "stop"
        elif name == "BRANCH":
            return True
        elif name == "CBRANCH":
            condition = storage.read(inputs[1])
            if condition.op == "const" and self.lifter.folds_branches:
                segment.successors = [block.successors[not condition.detail]]
            else:
                segment.end, segment.operand = "branch", condition
        elif name == "TAILCALL":
            self._tail_call(values.const(inputs[0], self.word), block, segment)
        elif name == "BRANCHIND":
            self._jump(storage.read(inputs[0]).without_mode(), block, segment)
        elif name == "RETURN":
            segment.end = "return"
        else:
            if name == "UNDECODABLE":
                storage.effect("opaque", 0, (), "bytes that are no instruction")
            segment.end = "stop"
        return False

    def _is_unwound(self) -> bool:
        return self.storage.get(self.convention.stack) is self.values.frame(0, self.word)

    def _tail_call(self, target: Value, block: Block, segment: Segment) -> None:
        around = self.lifter.around
        if target.op == "const" and not around.is_stub(target.detail) and not self._is_unwound():
            self.lifter.absorbed.add(target.detail)
            segment.end = "stop"
            return
        is_bare = block.point == START and not segment.effects and len(block.steps) <= _LONGEST_STUB
        if is_bare and (target.op == "import" or around.is_stub(self.lifter.entry)):
            self.stands_for = self.calls.resolve(target)[0]
        segment.end = "return" if self.calls.call(target, 0) else "stop"

    def _jump(self, target: Value, block: Block, segment: Segment) -> None:
        storage = self.storage
        if target.op == "entry" and target.detail == self.convention.link:
            segment.end = "return"
            return
        self.jumps.append((block.point, storage.at, target))
        if storage.at in self.lifter.tables:
            segment.end = "switch"
        elif target.op == "const" and self._is_inside(target.detail):
            segment.end = "stop"  # until the next pass, which knows it as a case
        elif self._is_unwound() or target.op == "import":
            self._tail_call(target, block, segment)
        else:
            storage.effect("opaque", 0, (), "a jump whose targets are not known")
            segment.end = "stop"

    def _guard_of(self, point: int) -> Value | None:
        """The condition of the branch that leads to a block."""
        earlier = self.predecessors[point]
        segment = self.segments[earlier[0]] if earlier else None
        if segment is None or segment.end != "branch" or segment.operand is None:
            return None
        is_taken = segment.successors[0] == point
        return segment.operand if is_taken else self.values.negate(segment.operand)

    def _is_inside(self, address: int) -> bool:
        lifter, image = self.lifter, self.storage.image
        end = image.function_ends.get(lifter.entry, lifter.entry + _USUAL_SIZE)
        is_near = lifter.entry < address < end and image.is_code(address)
        return is_near and not lifter.around.starts_function(address)

    def _resolve_jumps(self, liveness: Liveness) -> None:
        lifter, image = self.lifter, self.storage.image

        for point, address, target in self.jumps:
            liveness.settle_below(target, 8)
            table = find_table(self.values, image, target, self._guard_of(point), self._is_inside)
            segment = self.segments[point]
            thumb = lifter.entry & 1 if image.machine == "arm" else 0
            targets = [found | thumb for found in table.targets] if table else []
            known = lifter.tables.get(address, [])
            if targets and (known or not all(map(lifter.around.starts_function, targets))):
                lifter.tables[address] = list(dict.fromkeys(known + targets))
            if segment.end == "switch":
                # If the table is no longer in sight, any of its cases may be the one.
                lost = Value("unknown", 4, (), "a jump whose targets are not known")
                segment.operand = table.index_value if table else lost
                segment.cases = [found << POINT_BITS for found in targets or known]

    def _choose_result(self, liveness: Liveness) -> None:
        """A function gives a result if every way out leaves one."""
        storage, convention = self.storage, self.convention
        exits = [segment for segment in self.segments.values() if segment.end == "return"]
        lasts = [s.state.get(LAST_RESULT) or self.values.const(0, 1) for s in exits]
        is_float = bool(exits) and all(
            any(source.is_number(1) for source in liveness.sources(last)) for last in lasts
        )
        # `-fzero-call-used-regs` wipes the float register after the true result is set.
        is_float = is_float and not self._is_wiped(convention.float_result, exits, liveness)
        cell = convention.float_result if is_float else convention.result
        results = [segment.state.get(cell) or storage.initial(cell) for segment in exits]
        is_untouched = all(result.op == "entry" and result.detail == cell for result in results)
        is_set = all(any(s.op != "undefined" for s in liveness.sources(r)) for r in results)
        if is_set and (convention.link >= 0 or not is_untouched):
            for segment, result in zip(exits, results, strict=True):
                segment.operand = result
        self.gives_float = is_float

    def _is_wiped(self, cell: int, exits: list[Segment], liveness: Liveness) -> bool:
        held = (it.state.get(cell) or self.storage.initial(cell) for it in exits)
        return all(source.is_number(0) for it in held for source in liveness.sources(it))

    def _signature(self) -> Signature:
        convention = self.convention
        exits = [segment for segment in self.segments.values() if segment.end == "return"]
        stacks = {segment.state[convention.stack] for segment in exits}
        pushed = self.word if convention.link < 0 else 0
        pops = max([stack.detail - pushed for stack in stacks if stack.op == "frame"], default=0)
        if pops < 0:
            raise Unliftable("its stack pointer cannot be followed")
        clobbers = frozenset((self._mentioned & self._scratch) | self.calls.clobbered)
        is_lost = any(
            segment.end == "stop" and segment.effects and segment.effects[-1].op == "opaque"
            for segment in self.segments.values()
        )
        caller = self.values.make("entry", self.word, (), STACK_CELLS)
        holders = (
            [c for c, v in exits[0].state.items() if v is caller]
            if len(self.segments) == len(exits) == 1
            else []
        )
        holders = [
            cell for cell in holders if cell in convention.saved or cell in convention.inputs
        ]
        return Signature(
            result="f" if self.gives_float else "",
            clobbers=clobbers,
            returns=bool(exits) or is_lost,
            pops=max(pops, 0),
            stands_for=self.stands_for,
            return_address_in=holders[0] if holders and pushed == 4 else -1,
        )

    def finish(self) -> Lifted:
        lifter = self.lifter
        liveness = Liveness(self.storage, self.segments, self.predecessors)
        self._resolve_jumps(liveness)
        self._choose_result(liveness)
        live = liveness.walk()
        for point in self.flow.loops:  # one that only feeds other phis has not been looked at
            if (phi := self._phi(point, self.convention.frame, self.word)).arguments:
                liveness.settle(phi)
        variables = lifter.variables()
        self._note_slots(variables)
        return Lifted(
            lifter.entry,
            self.segments,
            self.predecessors,
            live,
            lifter.layout,
            liveness.reach(),
            self._signature(),
            lifter.is_unoptimized,
            self.storage.has_protector,
            variables,
            self._held,
        )
