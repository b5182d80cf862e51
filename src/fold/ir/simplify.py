"""Clean-ups that every frontend runs: fewer blocks, and variables in registers."""

from collections import Counter

from fold.ir import instructions as ir
from fold.ir.cfg import post_order
from fold.ir.program import ANY_MEMORY, Block, Body


def simplify(body: Body) -> Body:
    _tidy_blocks(body)
    _promote_slots(body)
    _check_possibly_undefined(body)
    _forward_copies(body)
    _mark_carried_members(body)
    return body


def retarget(block: Block, new: dict[int, int]) -> None:
    for call in block.instructions:
        if type(call) is ir.Call and call.unwind != ir.NO_BLOCK:
            call.unwind = new[call.unwind]
    end = block.terminator
    if type(end) is ir.Jump:
        end.target = new[end.target]
    elif type(end) is ir.Branch:
        end.if_true, end.if_false = new[end.if_true], new[end.if_false]
    elif type(end) is ir.Switch:
        end.cases = [(low, high, new[target]) for low, high, target in end.cases]
        end.default = new[end.default]


def _tidy_blocks(body: Body) -> None:
    """Drop unreachable blocks, join straight lines, and number the rest in reverse post-order."""
    blocks = body.blocks
    successors = [block.successors() for block in blocks]
    order = post_order([0], lambda index: reversed(successors[index]))[::-1]
    _note_dropped(body, set(range(len(blocks))).difference(order))
    entries = Counter(target for index in order for target in successors[index])
    entries[0] += 1
    absorbed: set[int] = set()
    for index in order:
        if index in absorbed:
            continue
        block = blocks[index]
        last = index
        while type(block.terminator) is ir.Jump:
            target = block.terminator.target
            if entries[target] != 1 or len(successors[last]) != 1 or _unwinds(blocks[last]):
                break
            absorbed.add(target)
            block.instructions += blocks[target].instructions
            block.terminator = blocks[target].terminator
            block.statement = block.statement or blocks[target].statement
            last = target
    kept = [index for index in order if index not in absorbed]
    numbers = {index: number for number, index in enumerate(kept)}
    body.blocks = [blocks[index] for index in kept]
    for block in body.blocks:
        retarget(block, numbers)


def _note_dropped(body: Body, dropped: set[int]) -> None:
    names = set(body.unsure)
    for block in [body.blocks[index] for index in dropped]:
        for step in block.instructions:
            if type(step) is ir.Load or type(step) is ir.Store:
                names.add(body.name_of(step.address))
            if block.statement and (type(step) is ir.Store or type(step) is ir.Call):
                names.add(ANY_MEMORY)
    body.unsure = sorted(names - {""})


def _unwinds(block: Block) -> bool:
    return any(type(call) is ir.Call and call.unwind >= 0 for call in block.instructions)


def _promotable(body: Body) -> dict[int, int]:
    """Operands of scalar slots whose address is used for nothing but whole loads and stores."""
    candidates = {
        ~index: constant.slot
        for index, constant in enumerate(body.constants)
        if type(constant) is ir.SlotAddress and body.slots[constant.slot].type
    }
    for block in body.blocks:
        for instruction in block.instructions:
            if type(instruction) is ir.Load or type(instruction) is ir.Store:
                slot = candidates.get(instruction.address)
                if slot is not None and (
                    instruction.offset
                    or instruction.volatile
                    or instruction.type != body.slots[slot].type
                ):
                    del candidates[instruction.address]
                if type(instruction) is ir.Store:
                    candidates.pop(instruction.value, None)
            elif type(instruction) is not ir.Begin and type(instruction) is not ir.End:
                for operand in ir.operands(instruction):
                    candidates.pop(operand, None)
        for operand in ir.operands(block.terminator):
            candidates.pop(operand, None)
    return candidates


def _promote_slots(body: Body) -> None:
    registers: dict[int, int] = {}
    for operand, index in _promotable(body).items():
        slot = body.slots[index]
        registers[operand] = len(body.names)
        body.variables[len(body.names)] = slot.type
        body.names.append(slot.name)
        body.constants[~operand] = ir.Integer(0)
    for block in body.blocks:
        rewritten: list[ir.Instruction] = []
        for old in block.instructions:
            if type(old) is ir.Load and old.address in registers:
                rewritten.append(ir.Copy(old.at, old.dest, registers[old.address]))
            elif type(old) is ir.Store and old.address in registers:
                rewritten.append(ir.Copy(old.at, registers[old.address], old.value, old.written))
            elif type(old) is ir.Begin and old.slot in registers:
                if not old.resumes:
                    rewritten.append(ir.Undefine(old.at, registers[old.slot]))
            elif type(old) is ir.End and old.slot in registers:
                if body.variables[registers[old.slot]][0] == "p":
                    rewritten.append(ir.End(old.at, registers[old.slot]))
            else:
                rewritten.append(old)
        block.instructions = rewritten


def _check_possibly_undefined(body: Body) -> None:
    """Put a `Use` before each read that is not certain to follow an assignment."""
    masks = {register: 1 << number for number, register in enumerate(body.variables)}
    undefined = [0] * len(body.blocks)
    undefined[0] = (1 << len(masks)) - 1
    suspects: set[int] = set()
    pending = set(range(len(body.blocks)))
    while pending:
        index = min(pending)
        pending.remove(index)
        block = body.blocks[index]
        state = undefined[index]
        edges: list[tuple[int, int]] = []
        for instruction in block.instructions:
            if type(instruction) is ir.Undefine:
                state |= masks[instruction.dest]
            elif type(instruction) is ir.Copy:
                if state & masks.get(instruction.source, 0):
                    suspects.add(id(instruction))
                state &= ~masks.get(instruction.dest, 0)
            elif type(instruction) is ir.Call and instruction.unwind >= 0:
                edges.append((instruction.unwind, state))
        edges += [(target, state) for target in Block([], block.terminator).successors()]
        for target, incoming in edges:
            if incoming & ~undefined[target]:
                undefined[target] |= incoming
                pending.add(target)
    checked: set[int] = set()
    for block in body.blocks:
        rewritten: list[ir.Instruction] = []
        for instruction in block.instructions:
            if type(instruction) is ir.Copy and id(instruction) in suspects:
                checked.add(instruction.source)
                rewritten.append(ir.Use(instruction.at, instruction.source))
            rewritten.append(instruction)
        block.instructions = rewritten
    for block in body.blocks:
        block.instructions = [
            instruction
            for instruction in block.instructions
            if type(instruction) is not ir.Undefine or instruction.dest in checked
        ]


def _forward_copies(body: Body) -> None:
    """Read a variable directly where it cannot have changed since it was copied."""
    assignments: Counter[int] = Counter()
    for block in body.blocks:
        assignments.update(ir.destination(instruction) for instruction in block.instructions)
    still_read: set[int] = set()
    for block in body.blocks:
        copies: dict[int, int] = {}
        for instruction in block.instructions:
            if copies:
                ir.replace_operands(instruction, copies)
            still_read.update(ir.operands(instruction))
            dest = ir.destination(instruction)
            if dest in body.variables:
                copies = {copy: source for copy, source in copies.items() if source != dest}
            elif (
                type(instruction) is ir.Copy
                and instruction.source in body.variables
                and assignments[dest] == 1
            ):
                copies[dest] = instruction.source
        ir.replace_operands(block.terminator, copies)
        still_read.update(ir.operands(block.terminator))
    for block in body.blocks:
        for call in block.instructions:
            if type(call) is ir.Call:
                call.is_discarded = call.dest not in still_read
        block.instructions = [
            instruction
            for instruction in block.instructions
            if type(instruction) is not ir.Copy
            or instruction.dest in still_read
            or instruction.dest in body.variables
        ]


def _mark_carried_members(body: Body) -> None:
    """A member that is only loaded to be stored in the same member is copied, and not used."""
    steps = body.instructions()
    loads = {step.dest: step for step in steps if type(step) is ir.Load and step.field}
    copies = {step.dest: step.source for step in steps if type(step) is ir.Copy}
    carried = [
        (load, step.value)
        for step in steps
        if type(step) is ir.Store and step.field
        if (load := loads.get(step.value) or loads.get(copies.get(step.value, ir.NO_REGISTER)))
        if load.field == step.field
    ]
    blocks = body.blocks if carried else []
    readers = (step for block in blocks for step in block.operations() if type(step) is not ir.End)
    reads = Counter(it for step in readers for it in ir.operands(step))
    for load, value in carried:
        load.raw |= reads[load.dest] == reads[value] == 1
