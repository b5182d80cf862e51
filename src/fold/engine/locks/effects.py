"""What taking and releasing do to a state, whether a library or the project's wrapper does it."""

from typing import Final, final

from fold.engine.locks import paths, primitives
from fold.engine.locks.paths import Path, Paths
from fold.engine.locks.primitives import Primitive
from fold.engine.locks.records import (
    BUSY,
    DESTROYED,
    NON_ZERO,
    NOT_HELD,
    TWICE,
    Acquisition,
    Exit,
    Facts,
    Locking,
    Misuse,
    Nesting,
    places_of,
)
from fold.engine.locks.state import Hold, Lock, State
from fold.engine.triage import suppressions
from fold.ir import instructions as ir
from fold.ir.program import Declaration, Program

_DEEPEST_CALL: Final = 4  # below which an acquisition is not passed on to callers
_MOST_ACQUISITIONS: Final = 32
_MOST_TIMES: Final = 3


@final
class Effects:
    def __init__(self, program: Program, table: Paths, found: Locking) -> None:
        self.members: dict[Path, str] = {}  # the addresses that are known to be members'
        self.names: dict[Path, str] = {}
        self.locks: set[Path] = set()
        self.releases: dict[int, Hold] = {}  # per place, a lock that is held there on some path
        self.strays: dict[int, Lock] = {}  # and one that the function has not taken
        self._program = program
        self._paths = table
        self._found = found

    def lock_at(self, address: Path, inner: Lock | None = None) -> Lock:
        """`inner` is what a callee knows of it."""
        self.locks.add(address)
        base = address.base
        holder = base.parts[0].base if base.kind == paths.LOAD else base
        family = (inner.family if inner else "") or self.members.get(address, "")
        if not family and base.kind == paths.LOAD:
            family = base.text
        if not family and holder.kind == paths.GLOBAL:
            family = holder.text
        variable = self._program.globals.get(family)
        name = variable.name if variable else family.rpartition(".")[2]
        name = name or self.names.get(address, "") or (inner.name if inner else "")
        return Lock(address, family, name)

    def take(self, state: State, hold: Hold) -> None:
        address = hold.lock.address
        earlier = state.held.get(address)
        dropped = _match(hold.lock, list(state.dropped.values()))
        if dropped is not None:
            del state.dropped[dropped.address]
        elif earlier is None:
            state.held[address] = hold
        else:
            state.held[address] = earlier._replace(times=min(earlier.times + 1, _MOST_TIMES))
            if not hold.is_reentrant:
                state.unsure.add(address)  # one fault gives one finding

    def wait_for(self, state: State, hold: Hold, facts: Facts, dropped: tuple[Lock, ...]) -> None:
        found, lock = self._found, hold.lock
        held = [it for it in state.held.values() if _match(it.lock, list(dropped)) is None]
        around = frozenset([it.lock.family for it in held])
        for outer in held:
            if outer.lock.address is lock.address:
                is_allowed = hold.is_reentrant and (outer.is_shared or not hold.is_shared)
                if not (is_allowed or lock.address.kind == paths.SOME):
                    found.note(Misuse(TWICE, hold.at, hold, outer.at, doubt_about(state, lock)))
            elif outer.lock.address in state.unsure:
                continue
            elif lock.family and outer.lock.family and lock.family not in around:
                found.nestings.setdefault(
                    (outer.lock.family, lock.family), Nesting(outer, hold, around)
                )
        if len(hold.inner) < _DEEPEST_CALL and len(found.acquisitions) < _MOST_ACQUISITIONS:
            shown = self.portable(lock)
            known = portable_facts((*state.facts.items(), *facts))
            let_go = tuple([self.portable(it) for it in (*dropped, *state.dropped.values())])
            is_again = lock.address in state.held or (bool(lock.family) and lock.family in around)
            if (shown.family or lock.address.is_portable) and not is_again:
                made = Acquisition(hold._replace(lock=shown), known, let_go)
                found.acquisitions.setdefault(shown.address, made)

    def portable(self, lock: Lock) -> Lock:
        if lock.address.is_portable and not lock.address.is_too_deep:
            return lock
        return lock._replace(address=self._paths.make(paths.SOME, 0, lock.family))

    def release(self, state: State, lock: Lock, at: int, is_sure: bool = True) -> None:
        held = _match(lock, [it.lock for it in state.held.values()])
        if held is not None:
            hold = state.held.pop(held.address)
            self._found.taken_over.update([symbol for symbol, _ in hold.inner])
            if hold.times > 1:
                state.held[held.address] = hold._replace(times=hold.times - 1)
            elif is_sure:
                state.released[held.address] = at
                self.releases.setdefault(at, hold)
            if held.address is not lock.address:
                state.released.pop(held.address, None)
                state.unsure.update((held.address, lock.address))
            return
        if is_sure and lock.address.kind != paths.SOME:
            doubt = doubt_about(state, lock)
            if lock.address in state.released:
                hold, earlier = Hold(lock, at, False, False), state.released[lock.address]
                self._found.note(Misuse(NOT_HELD, at, hold, earlier, doubt))
            if lock.address in state.released and not doubt:
                return
            if not doubt:
                self.strays.setdefault(at, lock)
        if lock.address not in state.released:
            state.dropped[lock.address] = lock
        # It may be one of these under another name.
        state.unsure.update(
            [it for it, hold in state.held.items() if not (lock.family and hold.lock.family)]
        )

    def primitive(
        self,
        state: State,
        call: ir.Call,
        declaration: Declaration,
        row: Primitive,
        arguments: list[Path],
    ) -> list[State]:
        action, table = row.action, self._paths
        if action == primitives.GUARD:
            self._guard(state, call, declaration, row, arguments)
            return [state]
        if action == primitives.TAKE and len(arguments) > 1:
            self._take_together(state, call, row, arguments)
            return [state]
        lock = self.lock_at(
            self._guarded(state, arguments[0]) if row.through_guard else arguments[0]
        )
        hold = Hold(lock, call.at, row.is_reentrant, row.is_shared)
        end = state.destroyed.pop(lock.address, None)
        if end is not None and action != primitives.CONFIGURE:
            self._found.note(Misuse(DESTROYED, call.at, hold, end))
        if action == primitives.DESTROY:
            self._destroy(state, call, hold)
        elif action == primitives.CONFIGURE:
            if len(arguments) > 1 and arguments[1] is not table.zero:
                self._found.recursive.append(lock)
        elif action == primitives.DISOWN:
            state.memory[arguments[0]] = table.zero
        elif action == primitives.UNGUARD:
            self._unguard(state, call, arguments[0], row.always_owns)
        elif action == primitives.RELEASE:
            self.release(state, lock, call.at)
        elif row.is_believed and not call.is_discarded:
            self.take(state, hold)
            state.unsure.add(lock.address)  # which result means success is not known
        elif action == primitives.TAKE:
            self.wait_for(state, hold, (), ())
            self.take(state, hold)
            state.registers[call.dest] = table.zero
        else:
            failed = state.fork()
            self._set_result(failed, call, 0 if row.success else NON_ZERO)
            self._set_result(state, call, row.success)
            self.take(state, hold)
            if call.is_discarded:
                failed.unsure.add(lock.address)
            return [state, failed]
        return [state]

    def _destroy(self, state: State, call: ir.Call, hold: Hold) -> None:
        """Code that looks at the result expects it to fail."""
        held = state.held.get(hold.lock.address)
        if call.is_discarded and held is not None:
            self._found.note(Misuse(BUSY, call.at, hold, held.at, doubt_about(state, hold.lock)))
            del state.held[hold.lock.address]
        elif call.is_discarded:
            state.destroyed[hold.lock.address] = call.at

    def _guarded(self, state: State, guard: Path) -> Path:
        return state.memory.get(guard) or self._paths.make(paths.LOAD, 0, "", (guard,))

    def _take_together(
        self, state: State, call: ir.Call, row: Primitive, addresses: list[Path]
    ) -> None:
        """`std::lock` and `std::scoped_lock` cannot deadlock on the order of their arguments."""
        holds = [
            Hold(self.lock_at(state.memory.get(it, it)), call.at, row.is_reentrant, row.is_shared)
            for it in addresses
        ]
        for hold in holds:
            self.wait_for(state, hold, (), ())
        for hold in holds:
            self.take(state, hold)

    def _guard(
        self,
        state: State,
        call: ir.Call,
        declaration: Declaration,
        row: Primitive,
        arguments: list[Path],
    ) -> None:
        guard, table = arguments[0], self._paths
        types = [shape.name for shape in declaration.parameter_shapes]
        given = list(zip(arguments[1:], types, strict=False))
        if types and declaration.owner is not None and types[0] == declaration.owner.name:
            state.memory[guard] = self._guarded(state, arguments[1])
            state.memory[arguments[1]] = table.zero
            return
        mutexes = [it for it, name in given if not name.startswith("std::") or "mutex" in name]
        state.memory[guard] = table.zero
        for index, mutex in enumerate(mutexes):
            state.memory[table.shifted(guard, index)] = mutex
            self.locks.add(mutex)
        if "std::adopt_lock_t" in types or "std::defer_lock_t" in types:
            return
        if len(mutexes) < len(given):  # it only tries, and is asked later
            for mutex in mutexes:
                self.take(state, Hold(self.lock_at(mutex), call.at, True, row.is_shared))
                state.unsure.add(mutex)
            return
        is_plain = all(it.startswith("std::") and "recursive" not in it for it in types)
        row = row._replace(is_reentrant=row.is_shared or not is_plain)
        self._take_together(state, call, row, mutexes)

    def _unguard(self, state: State, call: ir.Call, guard: Path, always_owns: bool) -> None:
        address, index = self._guarded(state, guard), 0
        while address is not self._paths.zero:
            if always_owns and address in state.released and address not in state.held:
                self.release(state, self.lock_at(address), call.at)
            elif address in state.held or guard.base.kind != paths.LOCAL:
                self.release(state, self.lock_at(address), call.at, address in state.held)
            elif guard not in state.memory:  # it was given its lock in a way that is not followed
                state.unsure.update(state.held)
            index += 1
            address = state.memory.get(self._paths.shifted(guard, index), self._paths.zero)

    def _set_result(self, state: State, call: ir.Call, result: int | None) -> None:
        table = self._paths
        if result == NON_ZERO:
            state.assume(table.truth(table.make(paths.UNKNOWN, call.dest)), True)
        elif result is not None:
            state.registers[call.dest] = table.number(result)

    def summary(
        self, state: State, call: ir.Call, symbol: str, callee: Locking, arguments: list[Path]
    ) -> list[State]:
        for lock in callee.recursive:
            if not lock.family and lock.address.is_portable:
                self._found.recursive.append(self._own(state, lock, arguments))
        for hold, facts, dropped in callee.acquisitions.values():
            known = self._own_facts(state, facts, arguments)
            if known is not None:
                own = self._own_hold(state, call, symbol, hold, arguments)
                let_go = tuple([self._own(state, it, arguments) for it in dropped])
                self.wait_for(state, own, known, let_go)
        ways = [(it, self._own_facts(state, it.facts, arguments)) for it in callee.exits]
        possible = [(way, known) for way, known in ways if known is not None]
        results = [way.result for way, _ in possible]
        is_told = len(possible) == 1 or (len(results) == 2 and results.count(0) == 1)
        states = []
        for way, known in possible:
            after = state.fork()
            for condition, holds in known if len(possible) > 1 else ():
                after.assume(condition, holds)
            self._leave(after, call, symbol, way, arguments, is_told and None not in results[1:])
            states.append(after)
        if len(states) > 1 and not (is_told and all(way.is_sure for way, _ in possible)):
            doubt_differences(states)
        return states or [state]

    def _leave(
        self,
        state: State,
        call: ir.Call,
        symbol: str,
        way: Exit,
        arguments: list[Path],
        is_told: bool,
    ) -> None:
        table = self._paths
        holds = [self._own_hold(state, call, symbol, it, arguments) for it in way.held]
        for lock in way.dropped:
            self.release(state, self._own(state, lock, arguments), call.at, way.is_sure and is_told)
        for hold in holds:
            self.take(state, hold)
            if not way.is_sure:
                state.unsure.add(hold.lock.address)
        for address, value in way.stores:
            stored = table.in_caller(value, arguments, state.memory)
            state.memory[table.in_caller(address, arguments, state.memory)] = stored
        self._set_result(state, call, way.result)

    def _own(self, state: State, lock: Lock, arguments: list[Path]) -> Lock:
        address = self._paths.in_caller(lock.address, arguments, state.memory)
        if lock.address.base.kind == paths.LOAD and address.base.kind != paths.LOAD:
            return self.lock_at(address)  # a guard's member only pointed to it
        if lock.address.kind == paths.LOAD and address.text != lock.address.text:
            return self.lock_at(address)
        if lock.address.kind == paths.PARAMETER:  # the wrapper's first member is the wrapper
            outer = self.lock_at(address)
            return outer if outer.family else self.lock_at(address, lock)
        is_wrapped = lock.address.base.kind == paths.PARAMETER and lock.address.base.number < len(
            arguments
        )
        wrapper = arguments[lock.address.base.number] if is_wrapped else address
        if is_wrapped and (wrapper in self.members or wrapper.base.kind == paths.GLOBAL):
            outer = self.lock_at(wrapper)
            return Lock(address, f"{outer.family}/{lock.family}", lock.name or outer.name)
        return self.lock_at(address, lock)

    def _own_hold(
        self, state: State, call: ir.Call, symbol: str, hold: Hold, arguments: list[Path]
    ) -> Hold:
        lock = self._own(state, hold.lock, arguments)
        return hold._replace(lock=lock, at=call.at, inner=places_of(symbol, hold), times=1)

    def _own_facts(self, state: State, facts: Facts, arguments: list[Path]) -> Facts | None:
        """None if this call rules them out."""
        found = []
        for inner, holds in facts:
            condition = self._paths.in_caller(inner, arguments, state.memory)
            known = state.decide(condition)
            if known is None:
                found.append((condition, holds))
            elif known != holds:
                return None
        return tuple(found)


def portable_facts(facts: Facts) -> Facts:
    return tuple([it for it in facts if it[0].is_portable and not it[0].is_too_deep])


def doubt_about(state: State, lock: Lock) -> str:
    return suppressions.TWO_DECISIONS.name if lock.address in state.unsure else ""


def doubt_differences(states: list[State]) -> None:
    keys = [state.key for state in states]
    differing = {address for key in keys for address, _ in key ^ keys[0]}
    for state in states:
        state.unsure |= differing


def _match(lock: Lock, among: list[Lock]) -> Lock | None:
    """The same lock; else one of its family, since two pointers may well be equal."""
    same = [it for it in among if it.address is lock.address]
    if not same and lock.family:
        member = lock.family.rpartition("/")[2]
        same = [it for it in among if it.family.rpartition("/")[2] == member]
    return same[-1] if same else None
