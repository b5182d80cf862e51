from collections.abc import Iterator

from fold.detectors.base import (
    Comparison,
    Remark,
    Survey,
    one_per,
    quoted,
    short,
    slips_of,
    spot_in,
)
from fold.engine.checker import Suppression, suppressions
from fold.engine.locks import records
from fold.engine.locks.paths import LOAD
from fold.engine.locks.primitives import is_named_for_locking
from fold.engine.locks.program import SETS_OF_LOCKS, Locks
from fold.engine.locks.records import Misuse, Nesting
from fold.engine.locks.state import Hold
from fold.engine.locks.threads import runs_alone
from fold.ir.cfg import Graph
from fold.ir.outline import LOCKING, Spot
from fold.ir.program import Function, Program


class LockMisuse(Comparison):
    """A lock is kept on some exits only, taken twice or in both orders, or released unheld.

    Covers the mutexes, spin locks and read-write locks of POSIX, C11 and C++, the guards of C++,
    and the project's own wrappers, guards and macros. A function out of sight counts if it is
    named as `spin_lock` and `spin_unlock` are. Thread-safety attributes are checked too, and
    so is a mutex that is destroyed while held or used afterwards. Also a mutex that each call makes
    for itself, and a wait whose condition is not tested again.

        pthread_mutex_lock(&queue->lock);
        if (queue->count == 0)
            return -1;

    Only suspects: a function whose callers release the lock that it keeps; a mutex that may be
    recursive, taken twice; two orders while setting up or tearing down; and a lock that is taken
    under one unknown condition and released under another. Not reported: two orders under one outer
    lock, and an exception from a callee.
    """

    name = "lock"
    cwe = 667

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        locks, program = survey.links.locks, survey.program
        found = {symbol: locks.functions[symbol] for symbol in locks.locking}
        self.limits[SETS_OF_LOCKS] += len(found.keys() & locks.too_complex)
        taken_over = {it for locking in found.values() for it in locking.taken_over}
        inherited = locks.held_by_callers(found)

        def doubt(symbol: str, misuse: Misuse) -> Suppression | None:
            if misuse.kind == records.KEPT and symbol in taken_over:
                return suppressions.CALLER_UNLOCKS
            if misuse.kind == records.KEPT and _may_hand_over(program, symbol, misuse):
                return suppressions.HANDS_OVER_LOCK
            is_open = bool(inherited[symbol]) or symbol not in program.facts.called
            if misuse.kind == records.STRAY and is_open:
                return suppressions.CALLER_MAY_LOCK
            is_recursive = misuse.kind == records.TWICE and locks.may_be_recursive(misuse.hold.lock)
            return suppressions.RECURSIVE_LOCK if is_recursive else None

        remarks = [
            _described(program, symbol, misuse)._replace(doubt=rule.name if rule else misuse.doubt)
            for symbol, locking in found.items()
            for misuse in locking.misuses.values()
            for rule in [doubt(symbol, misuse)]
        ]
        yield from one_per(lambda it: it.spot, remarks)
        yield from _inversions(locks)
        told = {(it.spot.path, it.spot.function) for it in remarks if not it.doubt}
        for remark in slips_of(survey, LOCKING):
            if (remark.spot.path, remark.spot.function) not in told:
                yield remark


def _may_hand_over(program: Program, symbol: str, misuse: Misuse) -> bool:
    """With no caller in sight, a plain number is more likely an error than a lock's receipt."""
    head = program.functions[symbol]
    is_named_so = is_named_for_locking(head.name.rpartition("::")[2])
    is_open = symbol not in program.facts.called and head.body.result != "i32"
    return misuse.may_be_meant and (is_named_so or is_open)


def _way_to(program: Program, hold: Hold) -> list[tuple[Spot, str]]:
    steps = []
    for symbol, at in hold.inner:
        function = program.heads[symbol]
        steps.append((spot_in(function, at), f"`{short(function.name)}` takes it here"))
    return steps


def _way_around(function: Function, misuse: Misuse) -> list[tuple[Spot, str]]:
    """The end of the loop, if the lock was first taken in an earlier iteration."""
    blocks = function.body.blocks
    loops = [
        {step.at for index in loop.blocks for step in blocks[index].instructions}
        for loop in (Graph(function.body).loops if misuse.other >= misuse.at else ())
    ]
    places = min((it for it in loops if {misuse.at, misuse.other} <= it), key=len, default=None)
    text = "it is still held here, and so in the next iteration"
    return [(spot_in(function, max(places)), text)] if places else []


def _described(program: Program, symbol: str, misuse: Misuse) -> Remark:
    function, hold = program.heads[symbol], misuse.hold
    subject = quoted(hold.lock.name, "the lock")
    taken, other = spot_in(function, hold.at), spot_in(function, max(misuse.other, 0))
    if misuse.kind == records.KEPT:
        message = f"{subject} is still held at this exit, though other exits release it"
        steps = [(taken, "it is taken here"), (other, "other exits release it here")]
    elif misuse.kind == records.THROWN:
        message = f"{subject} is still held when this exception leaves the function"
        steps = [(taken, "it is taken here"), (other, "other exits release it here")]
    elif misuse.kind == records.DESTROYED:
        message = f"{subject} is used after it was destroyed"
        steps = [(other, "it is destroyed here")]
    elif misuse.kind == records.BUSY:
        message = f"{subject} is destroyed while it is held"
        steps = [(other, "it is taken here")]
    elif misuse.kind == records.TWICE:
        message = f"{subject} is taken while it is already held, so the thread waits for itself"
        around = _way_around(program.functions[symbol], misuse)
        steps = [(other, "it is first taken here"), *around, *_way_to(program, hold)]
    elif misuse.kind == records.STRAY:
        message = f"{subject} is released here, but neither this function nor a caller takes it"
        steps = [(other, "this exit does not release it")]
    elif misuse.other < 0:
        message = f"{subject} is released here, but one way here does not take it"
        steps = [(taken, "the other ways take it here")]
    else:
        message = f"{subject} is released a second time"
        steps = [(other, "it is first released here")]
    spot = spot_in(function, misuse.at)
    return Remark(spot, message, hold.lock.name, "heuristic", steps=tuple(steps))


def _inversions(locks: Locks) -> Iterator[Remark]:
    """Each pair of functions once, at the order that fewer functions keep."""
    program = locks.program
    orders: dict[tuple[str, str], list[tuple[str, Nesting]]] = {}
    outer: dict[str, frozenset[str]] = {}  # what callers hold
    for symbol in locks.locking:
        found = locks.functions[symbol]
        for pair, nesting in found.nestings.items():
            orders.setdefault(pair, []).append((symbol, nesting))
        for callee, held in found.calls.items():
            outer[callee] = outer.get(callee, held) & held

    def around(symbol: str, nesting: Nesting) -> frozenset[str]:
        return nesting.around | outer.get(symbol, frozenset())

    def doubt(symbol: str, nesting: Nesting) -> str:
        if runs_alone(program.heads[symbol].name):
            return suppressions.RUNS_ALONE.name
        is_pointer = LOAD in (nesting.outer.lock.address.kind, nesting.inner.lock.address.kind)
        return suppressions.ALIASED_LOCKS.name if is_pointer else ""

    def weight(places: list[tuple[str, Nesting]]) -> int:
        return sum(not doubt(*it) for it in places)

    told: set[tuple[str, str]] = set()
    for (first, second), rare in orders.items():
        usual = orders.get((second, first), [])
        if (weight(rare), second) > (weight(usual), first):
            continue
        clashes = (
            (one, other)
            for one in rare
            for other in usual
            if not (around(*one) & around(*other)) - {first, second}
            and not (one[1].outer.is_shared and other[1].inner.is_shared)
            and not (one[1].inner.is_shared and other[1].outer.is_shared)
        )
        clash = min(clashes, key=lambda it: doubt(*it[0]) or doubt(*it[1]), default=None)
        if clash and (clash[0][0], clash[1][0]) not in told:
            told.add((clash[0][0], clash[1][0]))
            yield _inversion(program, *clash)._replace(doubt=doubt(*clash[0]) or doubt(*clash[1]))


def _inversion(program: Program, rare: tuple[str, Nesting], usual: tuple[str, Nesting]) -> Remark:
    steps = []
    for symbol, nesting in (usual, rare):
        for hold, verb in ((nesting.outer, "takes"), (nesting.inner, "then takes")):
            function = program.heads[symbol]
            text = f"`{short(function.name)}` {verb} {quoted(hold.lock.name, 'a lock')}"
            steps.append((spot_in(function, hold.at), text))
    outer, inner = rare[1].outer.lock.name, rare[1].inner.lock.name
    message = (
        f"{quoted(inner, 'a lock')} is taken while {quoted(outer, 'another')} is held, but "
        f"`{short(program.heads[usual[0]].name)}` takes them in the other order"
    )
    shown = (*steps[:-1], *_way_to(program, rare[1].inner))
    return Remark(steps[-1][0], message, f"{outer} {inner}", "heuristic", steps=shown)
