"""What is known at one point, for all the paths that reach it with the same locks."""

from typing import NamedTuple, final

from fold.engine.locks.paths import NOT, NUMBER, Path
from fold.ir.facts import Place


class Lock(NamedTuple):
    address: Path
    family: str  # the global or member that it is, which all its instances share; or ""
    name: str


class Hold(NamedTuple):
    lock: Lock
    at: int
    is_reentrant: bool
    is_shared: bool
    inner: tuple[Place, ...] = ()  # the calls down to the one that takes it, if a callee does
    times: int = 1


@final
class State:
    def __init__(self) -> None:
        self.registers: dict[int, Path] = {}
        self.memory: dict[Path, Path] = {}
        self.facts: dict[Path, bool] = {}
        self.held: dict[Path, Hold] = {}
        self.dropped: dict[Path, Lock] = {}  # the caller's
        self.released: dict[Path, int] = {}  # on some path: where, after it was taken here
        self.destroyed: dict[Path, int] = {}  # on all paths, with no other call since: where
        # Locks whose state rests on two unknown decisions, which a hidden invariant may link.
        self.unsure: set[Path] = set()

    def fork(self) -> "State":
        other = State()
        other.registers, other.memory = self.registers.copy(), self.memory.copy()
        other.facts, other.held = self.facts.copy(), self.held.copy()
        other.dropped, other.released = self.dropped.copy(), self.released.copy()
        other.unsure, other.destroyed = self.unsure.copy(), self.destroyed.copy()
        return other

    @property
    def key(self) -> frozenset[tuple[Path, int]]:
        held = [(address, hold.times) for address, hold in self.held.items()]
        return frozenset(held + [(address, -1) for address in self.dropped])

    def absorb(self, other: "State") -> bool:
        """Keeps what holds for both. Returns whether that changed anything."""
        before = self._size()
        self.registers = {k: v for k, v in self.registers.items() if other.registers.get(k) is v}
        self.memory = {k: v for k, v in self.memory.items() if other.memory.get(k) is v}
        self.facts = {k: v for k, v in self.facts.items() if other.facts.get(k) == v}
        self.destroyed = {k: v for k, v in self.destroyed.items() if k in other.destroyed}
        self.released = other.released | self.released
        self.unsure |= other.unsure
        return self._size() != before

    def _size(self) -> int:
        known = len(self.registers) + len(self.memory) + len(self.facts) + len(self.destroyed)
        return known - len(self.released) - len(self.unsure)

    def decide(self, condition: Path) -> bool | None:
        if condition.kind == NUMBER:
            return bool(condition.number)
        if condition.kind != NOT:
            return self.facts.get(condition)
        known = self.facts.get(condition.parts[0])
        return None if known is None else not known

    def assume(self, condition: Path, holds: bool) -> None:
        if condition.kind == NOT:
            self.facts[condition.parts[0]] = not holds
        elif condition.kind != NUMBER:
            self.facts[condition] = holds

    def forget(self, registers: int) -> None:
        """These registers are about to get other unknown values."""
        self.registers = {k: v for k, v in self.registers.items() if not v.registers & registers}
        self.memory = {
            k: v for k, v in self.memory.items() if not (k.registers | v.registers) & registers
        }
        self.facts = {k: v for k, v in self.facts.items() if not k.registers & registers}
        self.released = {k: v for k, v in self.released.items() if not k.registers & registers}
        self.destroyed = {k: v for k, v in self.destroyed.items() if not k.registers & registers}
        self.unsure.update([it for it in (*self.held, *self.dropped) if it.registers & registers])
