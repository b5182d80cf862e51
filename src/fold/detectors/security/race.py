import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Final, NamedTuple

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
from fold.engine.checker import suppressions
from fold.engine.locks.primitives import is_named_for_locking
from fold.engine.locks.program import SETS_OF_LOCKS, Locks
from fold.engine.locks.records import Access
from fold.engine.locks.threads import Thread, runs_alone, threads_of
from fold.ir.cfg import closure
from fold.ir.instructions import line_and_column
from fold.ir.outline import UNGUARDED
from fold.ir.program import symbols_among

_MISSING: Final = re.compile(r"(?:without|holding \w+) `([^`]*)`")
_LEAST_GUARDED: Final = 3  # lines
_GUARDED_PER_SLIP: Final = 3


class _Use(NamedTuple):
    symbol: str
    access: Access
    held: frozenset[str]  # with what callers may hold
    is_alone: bool  # its function is named for setting up or tearing down


class Race(Comparison):
    """A field or global is used without the lock that guards it elsewhere.

    A lock guards a global, or a member beside it, if it is held at a write and at three uses in
    four. In a C++ class with a mutex of its own, half of the methods that use the member are
    enough. The use without it must be in a thread, or in a function that callers out of sight
    may call at any time. Also a global that a thread function updates without any lock, if two
    threads run that function at once, and a use that breaks with a `guarded_by` attribute.
    All that one function uses without one lock is one finding.

        static void *work(void *job) {
            failed++;

    Only suspects: uses in constructors, destructors and functions that are named for setting up or
    tearing down; a read of what only one other function writes; and functions that no thread in
    sight reaches, or that a caller calls with a lock. Not reported: atomic and `volatile`
    objects, and those that were just made.
    """

    name = "race"
    cwe = 362

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        declared = list(slips_of(survey, UNGUARDED))
        yield from _one_per_lock(declared)
        told = {(it.spot.path, it.spot.line) for it in declared}
        locks = survey.links.locks
        threads = threads_of(locks)
        slots = _guarded_slots(locks) | _written_by_twins(locks, threads)
        uses = _uses_of(locks, slots, threads) if slots else {}
        concurrent = _Concurrent(locks, threads)
        remarks = [
            remark
            for of_slot in uses.values()
            for remark in (
                *_unguarded(locks, of_slot, concurrent),
                *_updated_by_twins(locks, of_slot, threads),
            )
            if (remark.spot.path, remark.spot.line) not in told
        ]
        self.limits[SETS_OF_LOCKS] += len(locks.too_complex)
        yield from _one_per_lock(
            one_per(lambda it: (it.spot.path, it.spot.function, it.subject), remarks)
        )


def _one_per_lock(remarks: Iterable[Remark]) -> Iterator[Remark]:
    """One lock mends all that a function uses without it, so the first use stands for the rest."""
    groups: dict[object, list[Remark]] = defaultdict(list)
    for remark in sorted(remarks):
        lock = _MISSING.search(remark.message)
        cause = remark.spot.path, remark.spot.function, remark.doubt, lock[1] if lock else remark
        groups[cause].append(remark)
    for first, *others in groups.values():
        later = [(it.spot, f"and later: {it.message}") for it in others]
        yield first._replace(steps=(*first.steps, *later))


def _guarded_slots(locks: Locks) -> set[str]:
    """Those that a lock may guard. Only their users need a walk."""
    locks.walk_due()
    guarded: dict[str, list[_Use]] = defaultdict(list)
    for symbol, found in locks.functions.items():
        for access in found.accesses.values():
            if not access.is_private and any(
                family and _is_beside(locks, access.slot, family) for family in access.held
            ):
                guarded[access.slot].append(_Use(symbol, access, access.held, False))
    return {
        slot
        for slot, uses in guarded.items()
        if any(it.access.is_write for it in uses)
        if _lines(uses) >= _LEAST_GUARDED or any(_is_method(locks, it) for it in uses)
    }


def _written_by_twins(locks: Locks, threads: dict[str, Thread]) -> set[str]:
    repeated = [locks.of(symbol) for symbol, it in threads.items() if it.is_repeated]
    return {it.slot for found in repeated for it in found.accesses.values() if it.is_whole}


def _uses_of(locks: Locks, slots: set[str], threads: dict[str, Thread]) -> dict[str, list[_Use]]:
    found = [
        (symbol, access)
        for symbol in locks.touching(slots)
        for access in locks.of(symbol).accesses.values()
        if access.slot in slots and not access.is_private
    ]
    inherited = locks.held_by_callers(closure({symbol for symbol, _ in found}, locks.users))
    uses: dict[str, list[_Use]] = defaultdict(list)
    for symbol, access in found:
        is_alone = runs_alone(locks.program.heads[symbol].name) and symbol not in threads
        uses[access.slot].append(_Use(symbol, access, access.held | inherited[symbol], is_alone))
    return uses


class _Concurrent:
    """What threads reach, and the functions that only code out of sight calls."""

    def __init__(self, locks: Locks, threads: dict[str, Thread]) -> None:
        self._locks = locks
        self._known = dict.fromkeys(threads, True)

    @cached_property
    def _named(self) -> set[str]:
        cells = [value for it in self._locks.program.globals.values() for _, _, value in it.cells]
        return {*self._locks.users, *symbols_among(cells)}

    def __contains__(self, symbol: str) -> bool:
        if symbol not in self._known:
            self._known[symbol] = self._is_reached(symbol)
        return self._known[symbol]

    def _is_reached(self, start: str) -> bool:
        locks, pending, seen = self._locks, [start], {start}
        for symbol in pending:
            head = locks.program.heads[symbol]
            if self._known.get(symbol):
                return True
            is_exempt = runs_alone(head.name) or is_named_for_locking(head.name.rpartition("::")[2])
            if is_exempt or symbol in self._known:
                continue
            if not head.internal and symbol not in self._named:
                return True
            users = sorted(locks.users.get(symbol, set()) - seen)
            callers = [it for it in users if symbol in locks.of(it).calls]
            seen.update(callers)
            pending += callers
        self._known.update(dict.fromkeys(seen, False))
        return False


def _lines(uses: list[_Use]) -> int:
    return len({(use.symbol, line_and_column(use.access.at)[0]) for use in uses})


def _name_of(locks: Locks, slot: str) -> str:
    variable = locks.program.globals.get(slot)
    return variable.name if variable else slot.rpartition(".")[2]


def _is_beside(locks: Locks, slot: str, family: str) -> bool:
    if slot in locks.program.globals or slot.rpartition("/")[0] in locks.program.globals:
        return True
    return any(slot.rpartition(".")[0] == it.rpartition(".")[0] for it in family.split("/"))


def _is_method(locks: Locks, use: _Use) -> bool:
    declaration = locks.program.declarations.get(use.symbol)
    return declaration is not None and declaration.receiver >= 0


def _is_monitor(locks: Locks, guarded: list[_Use], bare: list[_Use], family: str) -> bool:
    """Whether methods guard it with their own object's mutex, and no fewer than leave it bare."""
    slot, are_methods = guarded[0].access.slot, all(_is_method(locks, it) for it in guarded + bare)
    is_own = slot.rpartition(".")[0] == family.partition("/")[0].rpartition(".")[0] != ""
    is_usual = len({it.symbol for it in guarded}) >= len({it.symbol for it in bare})
    return are_methods and is_own and is_usual


def _unguarded(locks: Locks, every: list[_Use], concurrent: _Concurrent) -> Iterator[Remark]:
    slot, heads = every[0].access.slot, locks.program.heads
    uses = [use for use in every if not use.is_alone]
    bare = [use for use in uses if not use.held]
    families = Counter(it for use in uses for it in sorted(use.access.held) if it)
    for family, _ in families.most_common(1):
        guarded = [use for use in uses if family in use.access.held]
        write = next((use for use in guarded if use.access.is_write), None)
        count, is_monitor = _lines(guarded), _is_monitor(locks, guarded, bare, family)
        is_habit = count >= max(_LEAST_GUARDED, _GUARDED_PER_SLIP * _lines(bare))
        if write is None or not (is_habit or is_monitor) or not _is_beside(locks, slot, family):
            return
        name, lock = _name_of(locks, slot), quoted(_name_of(locks, family), "the lock")
        step = spot_in(heads[write.symbol], write.access.at), f"it is written under {lock} here"
        writers = {it.symbol for it in guarded if it.access.is_write}
        for use in sorted(every, key=lambda it: not it.access.is_write):
            if use.access.held:
                continue
            may_be_writer = len(writers - {use.symbol}) < 2 and not is_monitor
            verb = "written" if use.access.is_write else "read"
            places = f"{count} places" if count > 1 else "another place"
            message = f"`{name}` is {verb} without {lock}, which guards it in {places}"
            spot, doubt = (
                spot_in(heads[use.symbol], use.access.at),
                _doubt(use, concurrent, may_be_writer),
            )
            yield Remark(spot, message, name, "heuristic", steps=(step,), doubt=doubt)


def _doubt(use: _Use, concurrent: _Concurrent, may_be_writer: bool) -> str:
    if use.is_alone:
        return suppressions.RUNS_ALONE.name
    if use.held:
        return suppressions.CALLER_MAY_LOCK.name
    if use.symbol not in concurrent:
        return suppressions.NO_THREAD.name
    return suppressions.ONLY_WRITER.name if may_be_writer and not use.access.is_write else ""


def _updated_by_twins(
    locks: Locks, uses: list[_Use], threads: dict[str, Thread]
) -> Iterator[Remark]:
    program = locks.program
    for use in uses:
        thread, access = threads.get(use.symbol), use.access
        if thread and thread.is_repeated and access.is_write and access.is_whole and not use.held:
            line = line_and_column(access.at)[0]
            if any(
                it.symbol == use.symbol
                and not it.access.is_write
                and line_and_column(it.access.at)[0] == line
                for it in uses
            ):
                function, name = program.heads[use.symbol], _name_of(locks, access.slot)
                start = spot_in(program.heads[thread.start[0]], thread.start[1])
                message = (
                    f"`{name}` is updated without a lock, and several threads run "
                    f"`{short(function.name)}` at once"
                )
                steps = ((start, "one of them starts here"),)
                yield Remark(spot_in(function, access.at), message, name, "heuristic", steps=steps)
