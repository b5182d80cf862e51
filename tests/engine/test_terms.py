"""Folding, intervals and path facts must agree with Z3's own integers and bit-vectors."""

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from fold.engine import limits
from fold.engine.memory.state import State
from fold.engine.symbolic import arithmetic, logic, path_conditions, terms
from fold.engine.symbolic.merging import merge
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.refutation import is_refuted
from fold.engine.symbolic.rewriting import evaluate, under_approximate
from fold.engine.symbolic.smtlib import ExactScript, LinearScript
from fold.engine.symbolic.solver import Solver
from fold.ir.types import scalar

WIDE = 80  # no expression below comes near it
RANGES = [(0, 15), (-8, 7), (3, 40)]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)

leaves = st.tuples(st.just("symbol"), st.integers(0, 2)) | st.tuples(
    st.just("constant"), st.integers(-9, 17)
)


def comparisons(numbers):
    return st.tuples(st.sampled_from(COMPARISONS), numbers, numbers)


def conditions(numbers):
    return st.recursive(
        comparisons(numbers),
        lambda inner: (
            st.tuples(st.sampled_from(["all", "any"]), inner, inner)
            | st.tuples(st.just("not"), inner)
        ),
        max_leaves=3,
    )


def compounds(inner):
    return st.one_of(
        st.tuples(
            st.sampled_from(["add", "sub", "mul", "div", "rem", "and", "or", "xor"]), inner, inner
        ),
        st.tuples(st.sampled_from(["shl", "shr"]), inner, st.tuples(st.just("u2"), leaves)),
        st.tuples(st.sampled_from(["u2", "u4", "i4", "u8", "i8"]), inner),
        st.tuples(st.just("if"), comparisons(inner), inner, inner),
    )


numbers = st.recursive(leaves, compounds, max_leaves=6)


class World:
    """Builds one expression twice: as a term, and unfolded as a Z3 formula."""

    def __init__(self, origins=(terms.PARAMETER,) * 3):
        terms.start_afresh()
        self.symbols = [
            terms.symbol(*bounds, origin) for bounds, origin in zip(RANGES, origins, strict=True)
        ]
        self.variables = [z3.BitVec(f"x{index}", WIDE) for index in range(3)]
        self.z3 = z3.SimpleSolver()
        for variable, (low, high) in zip(self.variables, RANGES, strict=True):
            self.z3.add(low <= variable, variable <= high)

    def term(self, tree):
        op, *rest = tree
        if op in ("symbol", "constant"):
            return self.symbols[rest[0]] if op == "symbol" else terms.constant(rest[0])
        parts = [self.term(part) for part in rest]
        if op in COMPARISONS:
            return logic.compare(op, *parts)
        if op in arithmetic.OPERATORS:
            return arithmetic.operate(arithmetic.OPERATORS[op], *parts)
        builders = {
            "add": arithmetic.add,
            "sub": arithmetic.subtract,
            "if": logic.choose,
            "all": logic.both,
            "any": logic.either,
            "not": logic.negate,
        }
        return builders[op](*parts) if op in builders else arithmetic.wrap(parts[0], scalar(op))

    def formula(self, tree):
        op, *rest = tree
        if op in ("symbol", "constant"):
            return self.variables[rest[0]] if op == "symbol" else z3.BitVecVal(rest[0], WIDE)
        parts = [self.formula(part) for part in rest]
        if op in FORMULAS:
            return FORMULAS[op](*parts)
        extend = z3.SignExt if op[0] == "i" else z3.ZeroExt
        return extend(WIDE - int(op[1:]), z3.Extract(int(op[1:]) - 1, 0, parts[0]))

    def at(self, formula, values):
        pairs = [
            (v, z3.BitVecVal(value, WIDE)) for v, value in zip(self.variables, values, strict=True)
        ]
        result = z3.simplify(z3.substitute(formula, *pairs))
        return int(z3.is_true(result)) if z3.is_bool(result) else result.as_signed_long()

    def model(self, values):
        return dict(zip(self.symbols, values, strict=True))

    def is_possible(self, *formulas):
        return self.z3.check(*formulas) == z3.sat


FORMULAS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: z3.If(b == 0, b, a / b),
    "rem": lambda a, b: z3.If(b == 0, b, z3.SRem(a, b)),
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "shl": lambda a, b: a << b,
    "shr": lambda a, b: a >> b,
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "if": z3.If,
    "all": z3.And,
    "any": z3.Or,
    "not": z3.Not,
}
points = st.lists(st.tuples(*(st.integers(*bounds) for bounds in RANGES)), min_size=8, max_size=8)


@seeded
@given(numbers | conditions(numbers), points)
def test_folding_keeps_the_value(tree, samples):
    world = World()
    term, formula = world.term(tree), world.formula(tree)
    for values in samples:
        assert evaluate(term, world.model(values)) == world.at(formula, values)


@seeded
@given(numbers)
def test_interval_holds_every_value(tree):
    world = World()
    term, formula = world.term(tree), world.formula(tree)
    assert not world.is_possible(z3.Or(formula < term.low, formula > term.high))


@seeded
@given(conditions(numbers), conditions(numbers), numbers, points)
def test_facts_of_a_path_and_of_a_join_exclude_no_real_value(first, second, tree, samples):
    world = World()
    outer, inner, term = world.term(first), world.term(second), world.term(tree)
    root = path_conditions.PathCondition(None, None)
    taken, other = root.branch(outer), root.branch(logic.negate(outer))
    nested = taken and taken.branch(inner)
    joined = path_conditions.join(nested, other)[0] if nested and other else None
    for values in samples:
        holds = [world.at(world.formula(condition), values) for condition in (first, second)]
        actual = world.at(world.formula(tree), values)
        reached = [nested] if all(holds) else [taken] if holds[0] else [other]
        if joined and (all(holds) or not holds[0]):
            reached.append(joined)
        for path in reached:
            assert path is not None
            low, high = path.bounds(term)
            assert low <= actual <= high
            assert all(evaluate(literal, world.model(values)) for literal in path.literals())


@seeded
@given(conditions(numbers))
def test_solver_agrees_with_z3_on_the_unfolded_formula(tree):
    world = World()
    condition, formula = world.term(tree), world.formula(tree)
    solver = Solver(5000)
    answers = [solver.solve([condition]), solver._check(ExactScript(), [condition])]
    approximations = [solver._check(LinearScript(it), [condition]) for it in (False, True)]
    solver.close()
    is_possible = world.is_possible(formula)
    assert not (is_possible and any(it.impossible for it in approximations))
    for answer in answers:
        assert answer.impossible != is_possible
        if is_possible:
            assert world.at(formula, [evaluate(symbol, answer.model) for symbol in world.symbols])


def test_propagation_refutes_a_chain_of_implications_only_if_it_is_whole():
    terms.start_afresh()
    a, b, c = (terms.symbol(0, 9, terms.PARAMETER) for _ in range(3))
    chain = [
        logic.either(logic.is_zero(b), logic.less(terms.constant(5), c)),
        logic.either(logic.is_zero(a), logic.equal(b, terms.constant(3))),
        logic.truth(a),
        logic.less(c, terms.constant(2)),
    ]
    assert is_refuted(chain)
    assert not any(is_refuted([it for it in chain if it is not gone]) for gone in chain)


@seeded
@given(st.integers(-300, 300), st.integers(0, 6), st.integers(1, 4))
def test_a_run_of_bits_is_read_without_bit_vectors(value, start, length):
    terms.start_afresh()
    symbol, mask = terms.symbol(-300, 300, terms.PARAMETER), ((1 << length) - 1) << start
    masked = arithmetic.operate(terms.BIT_AND, symbol, terms.constant(mask))
    solver = Solver(5000)
    differs = logic.negate(logic.equal(masked, terms.constant(value & mask)))
    answer = solver.solve([logic.equal(symbol, terms.constant(value)), differs])
    solver.close()
    assert answer.impossible
    assert not solver.counts["bit_level"]


def test_the_memory_of_the_masks_ends_a_function_before_its_steps_do(monkeypatch):
    monkeypatch.setattr(limits.MASK_BITS, "value", 1000 * 999 // 2)
    terms.start_afresh()
    limits.METER.allow(0, 0)
    for _ in range(1000):
        terms.symbol(0, 1, terms.PARAMETER)
    with pytest.raises(limits.OutOfSteps):
        terms.symbol(0, 1, terms.PARAMETER)
    assert limits.METER.stop() == {"mask-bits": 1}


def test_a_circuit_that_is_too_large_for_the_budget_is_not_built():
    terms.start_afresh()
    factors = [terms.symbol(2, 255, terms.PARAMETER) for _ in range(2)]
    is_product = logic.equal(arithmetic.operate(terms.MULTIPLY, *factors), terms.constant(35))
    script = ExactScript()
    script.as_one_formula([is_product])
    assert script.adders == 17 * 17
    for budget, is_solved in ((0, False), (5000, True)):
        solver = Solver(budget)  # to Z3 itself, a limit of 0 is none
        answer = solver._check(ExactScript(), [is_product])
        solver.close()
        assert (answer.model is not None) == is_solved


@seeded
@given(conditions(numbers), points)
def test_certainly_implies_the_condition_without_its_imprecise_part(tree, samples):
    world = World((terms.PARAMETER, terms.IMPRECISE, terms.PARAMETER))
    sure = under_approximate(world.term(tree))
    assert not sure.sources & terms.IMPRECISE
    for values in samples:
        assert evaluate(sure, world.model(values)) <= world.at(world.formula(tree), values)


def test_a_very_wide_join_keeps_each_value_with_its_condition():
    terms.start_afresh()
    selector, path, states = terms.symbol(0, 999, terms.PARAMETER), PathCondition(None, None), []
    for case in range(600):
        is_case = logic.equal(selector, terms.constant(case))
        states.append(State(path.branch(is_case), [terms.constant(3 * case)], {}, {}, {}))
        path = path.branch(logic.negate(is_case))
    joined = merge(states, [0])
    reached = logic.all_of(joined.path.literals())
    for case in (0, 63, 64, 300, 599):
        assert evaluate(joined.registers[0], {selector: case}) == 3 * case
        assert evaluate(reached, {selector: case})
    assert not evaluate(reached, {selector: 600})
