"""The functions that take and release locks, and those that start threads."""

import functools
import re
from typing import Final, NamedTuple

from fold.ir.program import Declaration
from fold.model.text import words, words_of

TAKE: Final = "take"
TRY: Final = "try"
RELEASE: Final = "release"
CONFIGURE: Final = "configure"  # argument 1 may make the mutex recursive
DESTROY: Final = "destroy"
GUARD: Final = "guard"  # a constructor
UNGUARD: Final = "unguard"  # its destructor
DISOWN: Final = "disown"


class Primitive(NamedTuple):
    action: str
    is_reentrant: bool = False  # a thread may take it twice: it is recursive, or only read
    is_shared: bool = False
    success: int = 0  # the result of a `TRY` that took it
    through_guard: bool = False
    is_believed: bool = False  # by its name alone
    always_owns: bool = False  # a guard that cannot let go early


_GUARDS: Final = ("std::lock_guard", "std::unique_lock", "std::scoped_lock", "std::shared_lock")
_ROWS: Final = {
    "pthread_mutex_lock pthread_spin_lock pthread_rwlock_wrlock": Primitive(TAKE),
    "mtx_lock": Primitive(TAKE),
    "pthread_rwlock_rdlock": Primitive(TAKE, True, True),
    "pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_clocklock pthread_spin_trylock "
    "pthread_rwlock_trywrlock pthread_rwlock_timedwrlock mtx_trylock mtx_timedlock": Primitive(TRY),
    "pthread_rwlock_tryrdlock pthread_rwlock_timedrdlock": Primitive(TRY, True, True),
    "pthread_mutex_unlock pthread_spin_unlock pthread_rwlock_unlock mtx_unlock": Primitive(RELEASE),
    "pthread_mutex_init mtx_init": Primitive(CONFIGURE),
    "pthread_mutex_destroy mtx_destroy": Primitive(DESTROY),
    "EnterCriticalSection flockfile": Primitive(TAKE, True),
    "LeaveCriticalSection funlockfile": Primitive(RELEASE),
    "std::lock": Primitive(TAKE),
}
_C: Final = {name: row for names, row in _ROWS.items() for name in names.split()}
_METHODS: Final = {
    "lock": TAKE,
    "try_lock": TRY,
    "try_lock_for": TRY,
    "try_lock_until": TRY,
    "unlock": RELEASE,
}
_THREADS: Final = words(
    "pthread_create thrd_create CreateThread _beginthreadex std::thread::thread",
    "std::jthread::jthread",
)
_TAKES: Final = re.compile(r"\b(?:(?:rd|wr|spin)?lock|(?:mutex|lock) (?:enter|acquire))$")
_RELEASES: Final = re.compile(r"\b(?:(?:rd|wr|spin)?unlock|(?:mutex|lock) (?:exit|leave|release))$")
_VARIANT: Final = re.compile(r"(?: (?:irq|irqsave|irqrestore|bh|nested|shared|exclusive))+$")
_NO_TAKING: Final = words("try is has get set new create init alloc free destroy delete assert")


@functools.lru_cache(maxsize=4096)
def library_primitive(name: str) -> Primitive | None:
    owner, _, method = name.rpartition("::")
    if owner in _GUARDS:
        is_shared = owner == "std::shared_lock"
        special = {owner[5:]: GUARD, f"~{owner[5:]}": UNGUARD, "release": DISOWN}
        action = special.get(method) or _METHODS.get(method)
        row = Primitive(action or "", is_shared, is_shared, 1, True)
        return (
            row._replace(always_owns=not owner.endswith(("unique_lock", "shared_lock")))
            if action
            else None
        )
    if owner.startswith("std::") and owner.endswith("mutex"):
        action, is_shared = _METHODS.get(method.replace("_shared", "")), "_shared" in method
        return (
            Primitive(action, is_shared or "recursive" in owner, is_shared, 1) if action else None
        )
    return _C.get(name)


@functools.lru_cache(maxsize=4096)
def named_primitive(name: str) -> Primitive | None:
    """For code out of sight, which may well be recursive."""
    said = _VARIANT.sub("", words_of(re.split(r"::|\.|->", name)[-1]))
    if name.startswith("std::"):
        return None
    if _RELEASES.search(said):
        return Primitive(RELEASE, is_believed=True)
    if said.endswith(("trylock", "try lock")):
        return Primitive(TRY, True, is_believed=True)
    if _TAKES.search(said) and _NO_TAKING.isdisjoint(said.split()):
        return Primitive(TAKE, True, is_believed=True)
    return None


def starts_thread(declaration: Declaration) -> bool:
    return declaration.name in _THREADS or (
        not declaration.system and words_of(declaration.name).endswith("thread create")
    )


def is_named_for_locking(name: str) -> bool:
    """Such a function may be meant to return with a lock, or to be called with one."""
    return bool(re.search(r"(?:\b|un|no|try|rd|wr)lock|acquire", words_of(name)))
