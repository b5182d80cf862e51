"""Short counted loops are run out. Others are peeled once or twice, and then widened."""

from fold.engine import limits
from fold.engine.execution.executor import Executor
from fold.engine.execution.induction import Widening
from fold.engine.execution.iterations import Iteration
from fold.engine.memory.contents import (
    fresh,
)
from fold.engine.memory.state import State
from fold.engine.symbolic import terms
from fold.ir import instructions as ir
from fold.ir.cfg import Loop


def run_loop(executor: Executor, loop: Loop, forced: int = 0) -> None:
    """`forced` iterations are run out whether or not their number is known."""
    active = executor.active
    if limits.PEELED_LOOP_SIZE.is_passed_by(loop.size) and loop.header in active.pending:
        entry = executor.header_state(loop)
        assert entry is not None
        Widening(executor, loop, entry, entry).run_once()
        return
    iterations, started = 0, executor.work
    previous: Iteration | None = None
    while True:
        before = executor.header_state(loop)
        if before is not None:
            active.send(loop.header, before.fork(before.path))
        iteration = Iteration(executor, loop)
        is_led_to = previous is None or previous.is_counted or previous.is_controlled_by_input
        iteration.run(before.path if before else None, not is_led_to)
        entry = executor.header_state(loop)
        if entry is None:
            return
        _forget_unlinked(executor, loop, entry)
        iterations += 1
        cost = (executor.work - started) // iterations
        is_forced = iterations < forced and not limits.FORCED_UNROLLING_STEPS.is_reached_by(
            iterations * cost
        )
        if (
            before is not None
            and not is_forced
            and not _peels_again(iteration, previous, iterations, cost)
        ):
            Widening(executor, loop, before, entry).run()
            return
        previous = iteration
        active.send(loop.header, entry)


def _forget_unlinked(executor: Executor, loop: Loop, state: State) -> None:
    """A rotated loop reads the head of its list again in the iteration that freed it."""
    active, memory = executor.active, executor.memory
    if not state.released:
        return
    loads = [
        step
        for block in loop.blocks
        for step in active.body.blocks[block].instructions
        if type(step) is ir.Load
    ]
    loaded = {state.registers[load.dest] for load in loads}
    for register in active.graph.live_in(loop.header):
        value = state.registers[register]
        if register in loop.assigned and value.is_pointer and value in loaded:
            objs = [target.object for target in memory.objects.all_targets(value)]
            if any(obj and not obj.is_new and obj in state.released for obj in objs):
                limits.UNLINKED_NODE.hit()
                state.registers[register] = fresh(memory.pointer, terms.IMPRECISE)


def _peels_again(
    iteration: Iteration, previous: Iteration | None, iterations: int, cost: int
) -> bool:
    if previous is None:
        if iteration.is_counted:
            return limits.UNROLLING_STEPS.allows(4 * cost)
        return limits.SECOND_PEEL_STEPS.allows(cost)
    if not iteration.is_counted or limits.UNROLLED_ITERATIONS.is_passed_by(iterations):
        return False
    if iteration.gap is None and iteration.may_have_left:
        return False
    left = 1
    if iteration.gap is not None and previous.gap is not None:
        if abs(iteration.gap) >= abs(previous.gap) and iteration.gap:
            return False
        left = abs(iteration.gap) // max(abs(previous.gap - iteration.gap), 1)
    return limits.UNROLLED_ITERATIONS.allows(
        iterations + left - 1
    ) and limits.UNROLLING_STEPS.allows((iterations + left) * cost)
