from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Final, NamedTuple

from fold.detectors.base import Comparison, Remark, Survey, quoted, short, slips_of, spot_in
from fold.engine.locks.primitives import is_named_for_locking
from fold.engine.locks.program import SETS_OF_LOCKS, Locks
from fold.engine.locks.records import Access
from fold.engine.locks.threads import Thread, runs_alone, threads_of
from fold.ir.instructions import line_and_column
from fold.ir.outline import UNGUARDED
from fold.ir.program import symbols_among

_LEAST_GUARDED: Final = 3  # lines
_GUARDED_PER_SLIP: Final = 3


class _Use(NamedTuple):
    symbol: str
    access: Access
    held: frozenset[str]  # with what callers may hold


class Race(Comparison):
    """A field or global is used without the lock that guards it elsewhere.

    A lock guards a global, or a member beside it, if it is held at a write and at three uses in
    four. The use without it must be in a thread, or in a function that callers out of sight may
    call at any time. Also a global that a thread function updates without any lock, if two threads
    run that function at once, and a use that breaks with a `guarded_by` attribute.

        static void *work(void *job) {
            failed++;

    Not reported: atomic and `volatile` objects; constructors, destructors and functions that are
    named for setting up or tearing down; a read of what only one other function writes; objects
    that were just made; and functions that some caller calls with a lock.
    """

    name = "race"
    cwe = 362

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        declared = list(slips_of(survey, UNGUARDED))
        yield from declared
        told = {(it.spot.path, it.spot.line) for it in declared}
        locks = Locks(survey.program)
        threads = threads_of(locks)
        if not (locks.functions or threads):
            return
        for symbol in survey.program.needs:
            locks.of(symbol)
        self.limits[SETS_OF_LOCKS] += len(locks.too_complex)
        inherited = locks.held_by_callers()
        uses: dict[str, list[_Use]] = defaultdict(list)
        for symbol, found in locks.functions.items():
            if not runs_alone(survey.program.heads[symbol].name) or symbol in threads:
                for access in found.accesses.values():
                    if not access.is_private:
                        uses[access.slot].append(
                            _Use(symbol, access, access.held | inherited[symbol])
                        )
        concurrent = _concurrent(locks, threads)
        remarks: dict[tuple[str, str, str], Remark] = {}
        for found_uses in uses.values():
            for remark in (
                *_unguarded(locks, found_uses, concurrent),
                *_updated_by_twins(locks, found_uses, threads),
            ):
                remarks.setdefault((remark.spot.path, remark.spot.function, remark.subject), remark)
        yield from (it for it in remarks.values() if (it.spot.path, it.spot.line) not in told)


def _concurrent(locks: Locks, threads: dict[str, Thread]) -> set[str]:
    """What threads reach, and the functions that only code out of sight calls."""
    heads = locks.program.heads
    cells = [value for it in locks.program.globals.values() for _, _, value in it.cells]
    named = {*locks.users, *symbols_among(cells)}
    public = [it for it in heads if not heads[it].internal and it not in named]
    pending, found = [*threads, *public], set()
    for symbol in pending:
        name = heads[symbol].name
        is_exempt = runs_alone(name) or is_named_for_locking(name.rpartition("::")[2])
        if symbol not in found and (symbol in threads or not is_exempt):
            found.add(symbol)
            pending += locks.functions[symbol].calls
    return found


def _lines(uses: list[_Use]) -> int:
    return len({(use.symbol, line_and_column(use.access.at)[0]) for use in uses})


def _name_of(locks: Locks, slot: str) -> str:
    variable = locks.program.globals.get(slot)
    return variable.name if variable else slot.rpartition(".")[2]


def _is_beside(locks: Locks, slot: str, family: str) -> bool:
    if slot in locks.program.globals or slot.rpartition("/")[0] in locks.program.globals:
        return True
    return any(slot.rpartition(".")[0] == it.rpartition(".")[0] for it in family.split("/"))


def _unguarded(locks: Locks, uses: list[_Use], concurrent: set[str]) -> Iterator[Remark]:
    slot, heads = uses[0].access.slot, locks.program.heads
    bare = [use for use in uses if not use.held]
    families = Counter(it for use in uses for it in sorted(use.access.held) if it)
    for family, _ in families.most_common(1) if bare else ():
        guarded = [use for use in uses if family in use.access.held]
        write = next((use for use in guarded if use.access.is_write), None)
        count = _lines(guarded)
        is_habit = count >= max(_LEAST_GUARDED, _GUARDED_PER_SLIP * _lines(bare))
        if write is None or not is_habit or not _is_beside(locks, slot, family):
            return
        name, lock = _name_of(locks, slot), quoted(_name_of(locks, family), "the lock")
        step = spot_in(heads[write.symbol], write.access.at), f"it is written under {lock} here"
        for use in sorted(bare, key=lambda it: not it.access.is_write):
            # The only thread that writes may read without the lock.
            writers = {it.symbol for it in guarded if it.access.is_write} - {use.symbol}
            if use.symbol in concurrent and (use.access.is_write or len(writers) > 1):
                verb = "written" if use.access.is_write else "read"
                message = f"`{name}` is {verb} without {lock}, which guards it in {count} places"
                spot = spot_in(heads[use.symbol], use.access.at)
                yield Remark(spot, message, name, "heuristic", steps=(step,))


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
