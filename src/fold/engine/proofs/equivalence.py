"""Whether two functions do the same: equal within a bound, different on an input, or unknown.

Both get the same symbols for their arguments, for memory, and for what unseen callees do. Their
results, the memory that they leave and the calls that they make are then compared by the solver.
A difference counts only once running both has shown it.
"""

import functools
import hashlib
from typing import Final, NamedTuple, final

from fold.engine import limits
from fold.engine.proofs.history import Joined, Moment, Reader, Symbols
from fold.engine.proofs.walker import Point, TooHard, Walker, number
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.arithmetic import add, subtract
from fold.engine.symbolic.merging import PathEnded, merge
from fold.engine.symbolic.rewriting import Assignment, evaluate
from fold.engine.symbolic.solver import Solver
from fold.engine.symbolic.terms import FALSE, TRUE, ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.cfg import Loop
from fold.ir.printer import code_of
from fold.ir.program import Body, Declaration, Global, Program, symbols_among
from fold.ir.samples import Sample, behaviour, samples_for
from fold.ir.types import BOOL, Scalar, scalar, unsigned_of_size

MOST_ITERATIONS: Final = 8
_MOST_COUNTED_ITERATIONS: Final = 300  # of a loop whose every test is decided
_MOST_STEPS: Final = 30_000
_EFFORT: Final = 8  # one proof may cost as much as this many of the questions about a fault


class Side(NamedTuple):
    program: Program
    symbol: str

    @property
    def body(self) -> Body:
        return self.program.functions[self.symbol].body


class Equal(NamedTuple):
    """The verdict that two functions behave alike, given that objects are aligned.

    Without `replaces`, it also assumes that overflow wraps and reads are valid.
    """

    turns: int | None  # only for inputs on which no loop runs more often; None: for all


class Different(NamedTuple):
    inputs: dict[str, str]
    first: str  # what each then does
    second: str


class Unknown(NamedTuple):
    reason: str


Verdict = Equal | Different | Unknown


class _Access(NamedTuple):
    guard: Term
    address: Term
    size: int
    is_write: bool
    calls: Term  # how many unseen calls came before it, any of which may have freed the object


class _Effect(NamedTuple):
    """The nth call of some code that is not looked into, on whichever path makes it."""

    guard: Term
    arguments: list[Term]
    memory: Moment
    escaped: frozenset[Term]
    earlier: dict[object, Term]  # whether each other call has been made

    def merged(self, other: "_Effect") -> "_Effect":
        guard = self.guard
        return _Effect(
            logic.either(guard, other.guard),
            [logic.choose(guard, it, other.arguments[i]) for i, it in enumerate(self.arguments)],
            Joined(guard, self.memory, other.memory),
            self.escaped | other.escaped,
            {
                key: logic.choose(guard, self.earlier.get(key, ZERO), other.earlier.get(key, ZERO))
                for key in self.earlier | other.earlier
            },
        )


@final
class _Identities:
    """Names for functions and constants that are equal only if all that they refer to is equal."""

    def __init__(self, program: Program, is_shared: bool) -> None:
        self._program = program
        self._is_shared = is_shared  # by both sides, so that a function's symbol says enough
        self._known: dict[str, str] = {}
        self._parts: dict[str, tuple[bytes, list[str]]] = {}

    def of(self, symbol: str) -> str:
        if symbol not in self._known:
            numbers, digest = {symbol: 0}, hashlib.sha256()
            pending = [symbol]
            for name in pending:
                own, referred = self._parts.get(name) or self._describe(name)
                pending += [it for it in dict.fromkeys(referred) if it not in numbers]
                order = [numbers.setdefault(it, len(numbers)) for it in referred]
                digest.update(own + repr(order).encode())
            self._known[symbol] = digest.hexdigest()
        return self._known[symbol]

    def _describe(self, symbol: str) -> tuple[bytes, list[str]]:
        function, variable = self._program.functions.get(symbol), self._program.globals.get(symbol)
        text = symbol
        values: list[ir.Constant] = []
        if function is not None and not self._is_shared:
            text, values = code_of(function.body), function.body.constants
        elif variable is not None and variable.constant and variable.defined:
            text = repr((variable.size, variable.cells, variable.texts, variable.initializer))
            values = [cell[2] for cell in variable.cells]
        names = symbols_among(values)
        self._parts[symbol] = hashlib.sha256(text.encode(errors="surrogateescape")).digest(), names
        return self._parts[symbol]


@final
class _Run(Walker):
    def __init__(self, side: Side, symbols: Symbols, is_shared: bool) -> None:
        super().__init__(side.program, symbols, "exact", _MOST_STEPS + terms.TABLE.count // 4)
        self.failures: list[Term] = []
        self.overflows: list[Term] = []
        self.accesses: dict[_Access, None] = {}  # those that may be outside their object
        self._sizes: dict[Term, int] = {}  # of the globals
        self.cut: list[Term] = []  # where a loop runs past the bound
        self.effects: dict[tuple[str, int], _Effect] = {}  # by callee and how often it was called
        self.writes: dict[tuple[Term, int], None] = {}
        self._identities = _Identities(side.program, is_shared)
        self._tables: dict[Term, Global] = {}
        self.arguments = self.parameters(side.body)
        active = self.run(side.body, self.arguments)
        for point in active.throws:
            point.registers = [ZERO]
        self.returns = logic.any_of([point.guard for point in active.returns])
        self.throws = logic.any_of([point.guard for point in active.throws])
        ends: list[Point] = active.returns + active.throws
        self.end = merge(ends, [0]) if ends else Point(self.point.path, [ZERO], Moment(), {})

    def static(self, symbol: str) -> Term:
        variable = self.program.globals.get(symbol)
        address = super().static(self._identities.of(symbol))
        if variable is not None and variable.constant and variable.defined:
            self._tables[address] = variable
        if variable is not None:
            self._sizes[address] = variable.size
        return address

    def read(self, address: Term, kind: Scalar) -> Term:
        self._note_access(address, kind.size, is_write=False)
        value = super().read(address, kind)
        base = self.symbols.base_of(address)
        table = self._tables.get(base) if base else None
        if base is not None and table is not None and limits.PROOF_TABLE.allows(len(table.cells)):
            for offset, name, cell in table.cells:
                if type(cell) is ir.Integer and name == kind.name:
                    is_there = logic.equal(subtract(address, base), constant(offset))
                    value = logic.choose(is_there, constant(cell.value), value)
        return value

    def store(self, address: Term, size: int, value: Term, is_aligned: bool = True) -> None:
        self._note_access(address, size, is_write=True)
        self.writes[self.point.path.simplify(address), size] = None
        super().store(address, size, value, is_aligned)

    def _note_access(self, address: Term, size: int, is_write: bool) -> None:
        address, guard = self.point.path.simplify(address), self.point.guard
        base = self.symbols.base_of(address)
        extent = (self.symbols.slots.get(base) or self._sizes.get(base)) if base else None
        if base is not None and extent and not (is_write and base in self._tables):
            offset = subtract(address, base)
            inside = logic.at_most(ZERO, offset), logic.at_most(offset, constant(extent - size))
            guard = logic.both(guard, logic.negate(logic.all_of(inside)))
        if guard is not FALSE:
            calls = functools.reduce(add, self.point.marks.values(), ZERO)
            self.accesses[_Access(guard, address, size, is_write, calls)] = None

    def may_overflow(self, exact: Term, kind: Scalar) -> None:
        fits = logic.at_most(constant(kind.low), exact), logic.at_most(exact, constant(kind.high))
        self.overflows.append(logic.both(self.point.guard, logic.negate(logic.all_of(fits))))

    def step(self, step: ir.Instruction) -> None:
        if type(step) is ir.Store and step.volatile:
            raise TooHard("it has a volatile write")
        super().step(step)

    def lose_track(self, reason: str, touched: list[Term]) -> None:
        raise TooHard(f"some of its code is not modelled: {reason}")

    def fail(self, condition: Term) -> None:
        self.failures.append(logic.both(self.point.guard, condition))

    def run_loop(self, loop: Loop) -> None:
        pending = self.active.pending
        doubtful, before = 0, None
        for _ in range(_MOST_COUNTED_ITERATIONS):
            self.run_schedule(loop.schedule)
            if loop.header not in pending:
                return
            point = merge(pending.pop(loop.header), self.active.graph.live_in(loop.header))
            doubtful += point.guard is not before
            before = point.guard
            self.active.send(loop.header, point)
            if doubtful > MOST_ITERATIONS:
                self.cut.append(pending.pop(loop.header)[0].guard)
                return
        raise TooHard("it has a long loop")

    def call(
        self, call: ir.Call, symbol: str, declaration: Declaration, arguments: list[Term]
    ) -> Term:
        if declaration.no_return and "assert" in declaration.name:
            self.fail(TRUE)
            raise PathEnded
        function = self.program.functions.get(symbol)
        body = function.body if function else None
        if body is not None and self._can_inline(body, arguments):
            return self.inline(call, body, arguments)
        if symbol == intrinsics.VARIADIC_AREA:
            raise TooHard("it takes a variable number of arguments")
        if not symbol:
            arguments = [self.value(call.callee), constant(call.virtual), *arguments]
        name = self._identities.of(symbol) if symbol else ""
        point, key = self.point, (f"{name}/{len(arguments)}", 0)
        while point.marks.get(key, ZERO) is not ZERO:
            key = key[0], key[1] + 1
        self.escape(arguments)
        escaped = frozenset(self.reader.escaped)
        effect = _Effect(point.guard, arguments, point.memory, escaped, point.marks.copy())
        self.effects[key] = effect.merged(self.effects[key]) if key in self.effects else effect
        point.marks[key] = TRUE
        self.havoc_range(arguments, key)
        if not declaration.no_throw:
            throws = logic.truth(self.symbols.applied((key, "throws"), scalar(BOOL)))
            self.throw(call, self.split(throws))
        return self.symbols.applied(key, number(call.type)) if call.type else ZERO

    def _can_inline(self, body: Body, arguments: list[Term]) -> bool:
        return (
            limits.PROOF_INLINING_DEPTH.allows(len(self.activations))
            and limits.PROOF_INLINED_BLOCKS.allows(len(body.blocks))
            and len(arguments) == len(body.parameters)
            and not body.variadic
            and not any(active.body is body for active in self.activations)
        )


def signature_of(body: Body) -> tuple[str, ...]:
    return (body.result, *(parameter.type for parameter in body.parameters), "." * body.variadic)


def compare(first: Side, second: Side, per_query_ms: int = 250, replaces: bool = False) -> Verdict:
    """The verdict on whether two functions, of one program or of two, behave alike.

    If the second `replaces` the first, it must also be defined wherever the first is.
    """
    if signature_of(first.body) != signature_of(second.body):
        return Unknown("their signatures differ")
    difference = sampled_difference(first, second)
    if difference is not None:
        return difference
    terms.start_afresh()
    solver = Solver(per_query_ms * _EFFORT)
    try:
        return _prove(first, second, solver, replaces)
    except TooHard as obstacle:
        return Unknown(str(obstacle))
    finally:
        solver.close()


def sampled_difference(first: Side, second: Side) -> Different | None:
    """A difference that running both on samples shows, or None. It needs no solver."""
    if signature_of(first.body) != signature_of(second.body):
        return None
    for sample in samples_for([first.body, second.body]):
        if (difference := _difference_on(first, second, sample)) is not None:
            return difference
    return None


def _difference_on(first: Side, second: Side, sample: Sample) -> Different | None:
    one = behaviour(first.program, first.symbol, sample)
    other = behaviour(second.program, second.symbol, sample)
    if one is None or other is None or one == other:
        return None
    return Different(sample.described(first.body), one.described(other), other.described(one))


def _prove(first: Side, second: Side, solver: Solver, replaces: bool) -> Verdict:
    symbols = Symbols()
    is_shared = first.program is second.program
    one, other = _Run(first, symbols, is_shared), _Run(second, symbols, is_shared)
    cuts = logic.any_of(one.cut), logic.any_of(other.cut)
    within = logic.negate(logic.either(*cuts))
    differs = _ways_to_differ(one, other, symbols)
    facts = _congruence(symbols)
    answer = solver.solve([within, differs, *facts])
    if answer.model is not None:
        runnable = solver.solve([within, differs, *facts, *_runnable(first.body, one.arguments)])
        model = runnable.model or answer.model
        difference = _difference_on(first, second, _sample(model, one, symbols))
        return difference or Unknown("they may differ, but no run has shown it")
    if not answer.impossible:
        return Unknown("the solver gave up")
    for hazard, condition in _new_hazards(one, other) if replaces else ():
        if not solver.solve([within, condition, *facts]).impossible:
            return Unknown(f"it may {hazard} where the old one did not")
    if within is TRUE or solver.solve([logic.negate(within), *facts]).impossible:
        return Equal(None)
    works = logic.both(one.returns, logic.negate(logic.any_of(one.failures)))
    if solver.solve([within, works, *facts]).model is None:
        return Unknown(f"their loops run more than {MOST_ITERATIONS} turns")
    # A shortcut that only one of them takes would hide behind the other's long loop.
    for shortcut, loops_on in (cuts, cuts[::-1]):
        parted = solver.solve([logic.negate(shortcut), loops_on, *facts]).model
        if parted is not None:
            sample = _sample(parted, one, symbols)
            runs = [behaviour(side.program, side.symbol, sample) for side in (first, second)]
            if None in runs:
                return Unknown("only one of them ends within the bound")
            if runs[0] != runs[1]:
                return _difference_on(first, second, sample) or Unknown("")
    return Equal(MOST_ITERATIONS)


def _new_hazards(old: _Run, new: _Run) -> list[tuple[str, Term]]:
    """Per kind of undefined behaviour, the condition that only the new run may have it."""

    def covers(known: _Access, access: _Access) -> Term:
        offset = subtract(access.address, known.address)
        inside = (
            logic.at_most(ZERO, offset),
            logic.at_most(offset, constant(known.size - access.size)),
        )
        return logic.all_of([known.guard, logic.equal(known.calls, access.calls), *inside])

    def is_new(access: _Access) -> Term:
        alike = [
            it
            for it in old.accesses
            if it.is_write >= access.is_write
            and (it.address.symbols & access.address.symbols or it.address is access.address)
        ]
        return logic.all_of([access.guard, *(logic.negate(covers(it, access)) for it in alike)])

    defined = logic.negate(logic.any_of([*old.overflows, *old.failures]))
    accesses = logic.any_of([is_new(it) for it in new.accesses if it not in old.accesses])
    return [
        (
            "overflow",
            logic.both(
                defined, logic.any_of(it for it in new.overflows if it not in old.overflows)
            ),
        ),
        ("read or write memory", logic.both(defined, accesses)),
    ]


def _runnable(body: Body, arguments: list[Term]) -> list[Term]:
    """Conditions that each pointer starts its own buffer or an earlier argument's.

    A sample can express no other pointers.
    """
    pointers = [it for i, it in enumerate(arguments) if body.parameters[i].type[0] == "p"]
    starts = [constant((index + 1) << 20) for index in range(len(pointers))]
    return [
        logic.any_of([logic.equal(pointer, start) for start in starts[: index + 1]])
        for index, pointer in enumerate(pointers)
    ]


def _unlike(first: Term, second: Term) -> Term:
    return logic.negate(logic.equal(first, second))


def _ways_to_differ(one: _Run, other: _Run, symbols: Symbols) -> Term:
    reader = Reader(symbols, "exact")
    reader.escaped = one.reader.escaped | other.reader.escaped

    def memory_differs(first: Moment, second: Moment, slots: frozenset[Term]) -> Term:
        ways = []
        for address, size in one.writes | other.writes:
            base, kind = symbols.base_of(address), unsigned_of_size(size)
            if base not in symbols.slots or base in slots:
                values = reader.read(first, address, kind), reader.read(second, address, kind)
                ways.append(_unlike(*values))
        return logic.any_of(ways)

    ends = one.end, other.end
    results = _unlike(ends[0].registers[0], ends[1].registers[0])
    ways = [
        _unlike(one.returns, other.returns),
        _unlike(one.throws, other.throws),
        logic.both(one.returns, results),
        logic.both(
            logic.either(one.returns, one.throws),
            memory_differs(ends[0].memory, ends[1].memory, frozenset()),
        ),
    ]
    for key in one.effects | other.effects:
        mine, theirs = one.effects.get(key), other.effects.get(key)
        if mine is None or theirs is None:
            ways += [effect.guard for effect in (mine, theirs) if effect is not None]
            continue
        details = list(map(_unlike, mine.arguments, theirs.arguments))
        details.append(memory_differs(mine.memory, theirs.memory, mine.escaped | theirs.escaped))
        for call in mine.earlier | theirs.earlier:
            details.append(_unlike(mine.earlier.get(call, ZERO), theirs.earlier.get(call, ZERO)))
        ways += [_unlike(mine.guard, theirs.guard), logic.both(mine.guard, logic.any_of(details))]
    fails = logic.any_of(one.failures), logic.any_of(other.failures)
    return logic.either(_unlike(*fails), logic.both(logic.negate(fails[0]), logic.any_of(ways)))


def _congruence(symbols: Symbols) -> list[Term]:
    """Facts that reads of one address give one value. Omitting them only hides an equality."""
    reads = symbols.reads if limits.PROOF_READS.allows(len(symbols.reads)) else []
    facts = []
    for index, (era, address, kind, value) in enumerate(reads):
        for other_era, other_address, other_kind, other_value in reads[:index]:
            if era == other_era and kind.size == other_kind.size and kind.low == other_kind.low:
                is_same = logic.equal(address, other_address)
                if is_same is not FALSE:
                    facts.append(
                        logic.either(logic.negate(is_same), logic.equal(value, other_value))
                    )
    return facts


def _sample(model: Assignment, run: _Run, symbols: Symbols) -> Sample:
    """The model as arguments, with what it says of the memory that they point to."""
    cells = []
    for era, address, kind, value in symbols.reads:
        for index, argument in enumerate(run.arguments):
            offset = evaluate(address, model) - evaluate(argument, model)
            if era is None and address.symbols & argument.symbols and not kind.is_pointer:
                cells.append((index, offset, kind.name, evaluate(value, model)))
    return Sample(tuple([evaluate(value, model) for value in run.arguments]), tuple(cells), 0)
