"""Every cap on the engine's precision. Each counts its hits, which `coverage.limits` shows."""

from typing import Final, TypeVar, final

_Item = TypeVar("_Item")
_UNLIMITED: Final = 1 << 60
_EFFORT_PER_STEP: Final = 40
_STEPS_PER_INSTRUCTION: Final = 12
_LEAST_STEPS: Final = 40_000


class OutOfSteps(Exception):
    """The function has used up its budget of work."""


@final
class Meter:
    """What the function under analysis has used. It starts again with the term table."""

    def __init__(self) -> None:
        self.effort = 0  # terms that were made, and nodes that were walked
        self.most_effort = _UNLIMITED
        self.hits: dict[str, int] = {}
        self.free_terms = 0  # made while it was paused
        self.mask_bits = 0  # in the terms' sets of symbols

    def reset(self) -> None:
        self.effort, self.most_effort, self.hits = 0, _UNLIMITED, {}
        self.free_terms = self.mask_bits = 0

    def pause(self) -> tuple[int, int, dict[str, int]]:
        """Returns what `resume` restores."""
        spent = self.effort, self.most_effort, self.hits
        self.most_effort, self.hits = _UNLIMITED, {}
        return spent

    def resume(self, spent: tuple[int, int, dict[str, int]], new_terms: int) -> None:
        self.effort, self.most_effort, self.hits = spent
        self.free_terms += new_terms

    def allow(self, instructions: int, extra_steps: int) -> int:
        """Sets the budget for a function of this size, and returns its steps."""
        steps = _LEAST_STEPS + _STEPS_PER_INSTRUCTION * instructions + extra_steps
        self.most_effort = _EFFORT_PER_STEP * steps
        return steps

    def stop(self) -> dict[str, int]:
        """Lifts the budget, for those who go on with the terms. Returns the hits."""
        self.most_effort = _UNLIMITED
        return dict(self.hits)

    def charge_mask(self, bits: int) -> None:
        """Their memory grows with the square of the symbols, which no count of steps bounds."""
        if self.most_effort != _UNLIMITED:
            self.mask_bits += bits
            if MASK_BITS.is_passed_by(self.mask_bits):
                raise OutOfSteps

    def charge(self, effort: int) -> None:
        self.effort += effort
        if self.effort > self.most_effort:
            raise OutOfSteps


METER: Final = Meter()


@final
class Limit:
    def __init__(self, name: str, value: int = 0) -> None:
        self.name = name
        self.value = value

    def hit(self) -> bool:
        """Counts one hit. It is true, so that it can end a condition."""
        METER.hits[self.name] = METER.hits.get(self.name, 0) + 1
        return True

    def is_passed_by(self, amount: int) -> bool:
        return amount > self.value and self.hit()

    def is_reached_by(self, amount: int) -> bool:
        return amount >= self.value and self.hit()

    def allows(self, amount: int) -> bool:
        return not self.is_passed_by(amount)

    def cut(self, items: list[_Item]) -> list[_Item]:
        return items[: self.value] if self.is_passed_by(len(items)) else items


# Terms and memory
MASK_BITS: Final = Limit("mask-bits", 300 << 23)  # 300 MiB
MERGED_VALUES: Final = Limit("merged-values", 5)  # that a join keeps apart, where all are unknown
UNFOLDED_CONDITIONS: Final = Limit("unfolded-conditions", 200)  # in one under-approximation
TERM_DEPTH: Final = Limit("term-depth", 60)  # a deeper one is abstracted to its interval
POINTER_TARGETS: Final = Limit("pointer-targets", 12)
# That a read at an unknown offset chooses among.
CELL_CANDIDATES: Final = Limit("cell-candidates", 16)
UNKNOWN_WRITES: Final = Limit("unknown-writes", 6)  # at unknown offsets, that are kept apart
STRING_ENDS: Final = Limit("string-ends", 6)  # characters that may each be the terminator
STRING_END_DEPTH: Final = Limit("string-end-depth", 24)
TAINT_LAYERS: Final = Limit("taint-layers", 200)  # that one search for input looks through
MARKED_CASES: Final = Limit("marked-cases", 8)  # nulls, zeros or releases in one value

# Loops
LOOP_NESTING: Final = Limit("loop-nesting", 4)  # a deeper nest becomes one loop
UNROLLED_ITERATIONS: Final = Limit("unrolled-iterations", 16)
UNROLLING_STEPS: Final = Limit("unrolling-steps", 3000)
# Where deeper unrolling is asked for.
FORCED_UNROLLING_STEPS: Final = Limit("forced-unrolling-steps", 20_000)
# An iteration that costs more is peeled once.
SECOND_PEEL_STEPS: Final = Limit("second-peel-steps", 400)
# Instructions; a larger loop is only widened.
PEELED_LOOP_SIZE: Final = Limit("peeled-loop-size", 2500)
WIDENING_ATTEMPTS: Final = Limit("widening-attempts", 3)
LOOP_INPUT_DEPTH: Final = Limit("loop-input-depth", 8)  # of a term in which input is looked for
LOOP_CELLS: Final = Limit("loop-cells", 24)  # of one object, that a loop changes one by one
RERUN_LOOP_SIZE: Final = Limit("rerun-loop-size", 120)  # of a loop whose test comes last

# Calls
INLINED_COST: Final = Limit("inlined-cost", 700)  # the work that the callee's own analysis took
INLINING_STEPS: Final = Limit("inlining-steps", 2500)
# Past it, only a callee's reach is kept.
TERMS_FOR_SUMMARIES: Final = Limit("terms-for-summaries", 12_000)
INLINING_DEPTH: Final = Limit("inlining-depth", 8)
CALLEES: Final = Limit("callees", 3)  # of one call through a pointer
INSPECTED_POINTERS: Final = Limit("inspected-pointers", 4)  # behind an argument of unknown code
RUST_TAINT_POINTERS: Final = Limit("rust-taint-pointers", 12)

# Summaries
TERM_NODES: Final = Limit("term-nodes", 80)  # that one term may add
CONDITION_NODES: Final = Limit("condition-nodes", 30)
SUMMARY_NODES: Final = Limit("summary-nodes", 400)
SUMMARY_WRITES: Final = Limit("summary-writes", 12)
SUMMARY_SPANS: Final = Limit("summary-spans", 3)
SUMMARY_OBJECTS: Final = Limit("summary-objects", 6)
SUMMARY_EXITS: Final = Limit("summary-exits", 3)
SUMMARY_CELLS: Final = Limit("summary-cells", 20)  # of one object
PRECONDITIONS: Final = Limit("preconditions", 24)

# Triage
# Of a number that input bears on; half as many for others.
NUMBER_CASES: Final = Limit("number-cases", 24)
GUARD_CASES: Final = Limit("guard-cases", 10)  # of a position that is compared with a limit
GUARDS: Final = Limit("guards", 24)  # earlier tests of it
ARRIVALS: Final = Limit("arrivals", 40)  # at shared labels, that are judged apart
QUERIES: Final = Limit("queries", 400)  # of one function
UNKNOWN_ANSWERS: Final = Limit("unknown-answers", 8)
REACH_VISITS: Final = Limit("reach-visits", 400)  # in the search for what a caller can reach

# Proofs
PROOF_HISTORY: Final = Limit("proof-history", 60)  # writes that a read looks back through
PROOF_TABLE: Final = Limit("proof-table", 64)  # cells of a constant table
PROOF_READS: Final = Limit("proof-reads", 24)  # that are related to each other
PROOF_INLINING_DEPTH: Final = Limit("proof-inlining-depth", 6)
PROOF_INLINED_BLOCKS: Final = Limit("proof-inlined-blocks", 60)
PROOF_COPY: Final = Limit("proof-copy", 256)  # bytes that are followed one word at a time
OBJECT_INLINING_DEPTH: Final = Limit("object-inlining-depth", 2)
OBJECT_INLINING_TERMS: Final = Limit("object-inlining-terms", 2000)
OBJECT_EXACT_STEPS: Final = Limit("object-exact-steps", 30_000)  # then each loop runs only once
OBJECT_INLINED_BLOCKS: Final = Limit("object-inlined-blocks", 40)
DECISION_DEPTH: Final = Limit("decision-depth", 14)

# Places where the memory model gives a value up, since it would rather miss than invent a fault.
UNLINKED_NODE: Final = Limit("unlinked-node")  # a freed node is read again from its list's head
UNKNOWN_ALIAS: Final = Limit("unknown-alias")  # two unknown offsets may meet
RETRIED_ALLOCATION: Final = Limit("retried-allocation")  # `malloc(1)` after a failure
GUESSED_RUST_LOOP: Final = Limit("guessed-rust-loop")  # a check on what widening made
LOST_PRECONDITION: Final = Limit("lost-precondition")  # its condition is imprecise, or too large
