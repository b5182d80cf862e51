"""What a sanitizer's report means: the detector that it belongs to, and who is to blame."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable
from typing import Final, NamedTuple

from fold.confirm import crashes
from fold.confirm.crashes import Crash, Frame, first_stack
from fold.engine.facts import names
from fold.hunt.arguments import GUESSED
from fold.hunt.results import RELEASING
from fold.hunt.vocabulary import COPIES, DESTROYS, MAKES, says
from fold.model.finding import Severity

# For what no static detector looks for.
CRASH: Final = "crash"
UNDEFINED: Final = "undefined-behavior"

STACK_OVERFLOW: Final = "stack-overflow"
ABORT: Final = "abort"
_STARVED: Final = "Fold: this allocation is made to fail"  # as in driver.c
_MOST_SLIPS: Final = 2
_JUMP: Final = re.compile(r"longjmp|(?:\b|_)(?:throw|panic)(?:\b|_)", re.I)
_UNREACHABLE: Final = "this is never reached"

_DETECTORS: Final = (
    *("null-deref", "div-by-zero", "overflow", "bad-shift", "oob", "uaf", "double-free"),
    "bad-free",
)
_ACCESS: Final = re.compile(r"^(READ|WRITE) of size|caused by a (READ|WRITE) memory", re.M)
# What variables and blocks are filled with at first: as an address, as its shadow, as a number.
_UNSET_ADDRESS: Final = re.compile(r"= 0x(?:a{12}|(?:be){6}|15{11}|1(?:7d){5})")
_UNSET_NUMBER: Final = re.compile(
    r"load of value 1[79]0,|-1431655766|-1094795586|2863311530|3200171710|-6148914691236517206"
    r"|-4702111234474983746"
)
_ASSERTION: Final = re.compile(r"Assertion [`'](.{1,200})' failed")
_ALLOCATED: Final = "the block is allocated here"
_RELEASED: Final = "it is released here"
_ORIGINS: Final = {
    "allocated by thread": _ALLOCATED,
    "freed by thread": _RELEASED,
}
_UNDEFINED_KINDS: Final = (
    ("misaligned address", "access at a misaligned address"),
    ("incorrect function type", "call through a pointer of another function type"),
    ("null pointer (?:passed|returned)", "null where it is declared never to be"),
    (
        "applying .*offset|(?:pointer|offset) .*overflowed",
        "pointer arithmetic on null, or past all memory",
    ),
    ("not a valid value for type", "load of a value that its type does not have"),
    ("outside the range of representable", "conversion of a real number that does not fit"),
    ("left shift of \\d", "left shift into or past the sign bit"),
)


class Fault(NamedTuple):
    detector: str
    kind: str  # as the sanitizer calls it, or in a few words
    stack: list[Frame]  # the innermost frame first
    origins: dict[str, list[Frame]]  # other stacks, by what happened there
    report: str
    detail: str = ""
    severity: Severity | None = None  # unless its detector's
    starved: list[Frame] | None = None  # the allocation that was made to fail, if one was


def faults_in(output: str, data: bytes = b"") -> list[Fault]:
    """Up to the first one that the program cannot go on from; else with its leaks."""
    before, mark, after = output.partition(_STARVED)
    if mark:
        later = [_starved(it, first_stack(after)) for it in faults_in(after, data)]
        # A library that throws or jumps when memory runs out loses all that it holds, by design.
        is_rout = sum(it.detector == "leak" for it in later) > _MOST_SLIPS
        return faults_in(before, data) + ([] if is_rout else later)
    found: list[Fault] = []
    for crash in crashes.read_crashes(output):
        if "LeakSanitizer" in crash.text.partition("\n")[0]:
            return found + _leaks(crash.text)
        fault = _fault(crash, output)
        if _shows_filling(crash.text) and not re.search(rb"\xaa{4}|\xbe{4}", data):
            fault = fault._replace(detector="uninit", severity=None)
        if "runtime error" not in crash.text.partition("\n")[0]:
            # A wild pointer is often misaligned too, which is no second fault.
            lines = {(it.path, it.line) for it in fault.stack[:3]}
            found = [it for it in found if it.severity != "note" or it.stack[0][1:3] not in lines]
            return [*found, fault]
        found.append(fault)
    return found


def _shows_filling(report: str) -> bool:
    if "high value address" in report:
        return bool(_UNSET_ADDRESS.search(report))
    return bool(_UNSET_NUMBER.search(report.partition("\n")[0]))


def _starved(fault: Fault, allocation: list[Frame]) -> Fault:
    detector = "unchecked-alloc" if fault.detector == "null-deref" else fault.detector
    origins = fault.origins | {"this allocation is made to fail": allocation}
    return fault._replace(detector=detector, origins=origins, starved=allocation)


def _fault(crash: Crash, output: str) -> Fault:
    kind, headline = crash.kind, crash.text.partition("\n")[0]
    stack = [it for it in crash.stack if it.function] or crash.stack
    origins = {it: first_stack(crash.text.partition(mark)[2]) for mark, it in _ORIGINS.items()}
    detector = next((it for it in _DETECTORS if kind in crashes.EXPECTED[it]), "")
    fault = Fault(detector or CRASH, kind, stack, origins, crash.text)
    if detector == "null-deref" and "failed to allocate" in output:
        return fault._replace(detector="unchecked-alloc")
    if "runtime error" in headline and "left shift of negative" in headline:
        return fault._replace(detector="bad-shift", kind="left shift of a negative value")
    if "unreachable program point" in headline:  # an assertion, as a release build has it
        return fault._replace(kind=ABORT, detail=_UNREACHABLE)
    if "runtime error" in headline and not detector:
        named = (words for pattern, words in _UNDEFINED_KINDS if re.search(pattern, headline))
        return fault._replace(detector=UNDEFINED, kind=next(named, kind), severity="note")
    if kind.endswith("param-overlap"):
        return fault._replace(detector=UNDEFINED, severity="warning")
    if kind == ABORT and (assertion := _ASSERTION.search(output)):
        return fault._replace(detail=assertion[1], report=f"{assertion[0]}\n{crash.text}")
    if kind == STACK_OVERFLOW:
        # Where the stack ran out is chance. The call that recurs is not.
        counts = Counter(stack)
        cycle = [it for it in counts if counts[it] >= max(counts.values()) - 1]
        return fault._replace(stack=sorted(cycle))
    access = _ACCESS.search(crash.text)
    return fault._replace(detail=(access[1] or access[2]).lower() if access else "")


def _leaks(report: str) -> list[Fault]:
    """Blocks that only other lost blocks point to count only in a cycle, where all are such."""
    parts = re.split(r"^(?=Direct leak of|Indirect leak of|SUMMARY)", report, flags=re.M)
    direct = [it for it in parts if it.startswith("Direct")]
    found = []
    for part in direct or [it for it in parts if it.startswith("Indirect")][-1:]:
        found.append(Fault("leak", "leak", first_stack(part), {}, parts[0] + part.strip()))
    return found


def own_frames(fault: Fault, is_own: Callable[[str], bool]) -> list[Frame]:
    """Those in the project, from where the fault is. A leak is not its allocator's fault."""
    frames = [it for it in fault.stack if is_own(it.path)]
    while fault.detector == "leak" and frames[1:] and _gives_blocks(bare(frames[0].function)):
        frames.pop(0)
    return frames


def _gives_blocks(function: str) -> bool:
    """Whether it allocates for its caller, who then has the block to release."""
    return names.is_allocation(function) or says(function, MAKES | COPIES)


def bare(function: str) -> str:
    """A demangled name without its result, template arguments and parameters."""
    text = re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", function)
    name, mark, operator = text.partition("operator")
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    if mark and "(" not in name:
        return name.split(" ")[-1] + mark + re.sub(r"(?<=.)\(.*", "", operator, count=1)
    return name.partition("(")[0].split(" ")[-1]


def _is_jump(fault: Fault, is_own: Callable[[str], bool]) -> bool:
    """Whether `longjmp` fails, or the function that would call it finds no target and aborts."""
    outside = itertools.takewhile(lambda it: not is_own(it.path), fault.stack)
    inside = own_frames(fault, is_own)[: fault.kind == ABORT and not fault.detail]
    return any("longjmp" in it.function for it in outside) or any(
        _JUMP.search(bare(it.function)) for it in inside
    )


def _is_uncaught(fault: Fault) -> bool:
    """An exception that meets `noexcept` ends the program from another place."""
    names = [it.function for it in fault.stack]
    is_thrown = any(it.startswith(("__cxa_throw", "__cxa_rethrow")) for it in names)
    return fault.kind == ABORT and is_thrown and "__clang_call_terminate" not in names


def _is_constructor(frame: Frame) -> bool:
    *_, owner, name = f"::{bare(frame.function)}".split("::")
    return owner == name


def line_in(stack: list[Frame], harness: str) -> int:
    return next((it.line for it in stack if it.path == harness), 0)


def is_fairly_starved(fault: Fault, harness: str) -> bool:
    """A harness may not notice a failure. So only what the failing call does itself counts."""
    failed, faulted = line_in(fault.starved or [], harness), line_in(fault.stack, harness)
    return failed == faulted != 0 and fault.detector not in (CRASH, UNDEFINED)


class Blame(NamedTuple):
    reason: str
    line: int = 0  # of the harness, if doing without it would help


def _is_direct(stack: list[Frame], harness: str, is_own: Callable[[str], bool]) -> bool:
    """Whether the harness itself did it, and not the library on its behalf."""
    frames = [it.path for it in stack if it.path == harness or is_own(it.path)]
    return frames[:1] == [harness]


def _is_served(fault: Fault) -> bool:
    """Whether the library has given a reader too little room."""
    return fault.detector == "oob" and any(
        it.function.startswith("fuzz_read") for it in fault.stack
    )


def is_near_harness(fault: Fault, harness: str, is_own: Callable[[str], bool]) -> bool:
    """Whether it is in a block of the harness, or only just inside the library."""
    is_lent = any(_is_direct(it, harness, is_own) for it in fault.origins.values())
    return is_lent or fault.kind in (ABORT, crashes.WILD) or len(own_frames(fault, is_own)) <= 2


def blame_program(
    fault: Fault, is_own: Callable[[str], bool], is_shipped: Callable[[str], bool]
) -> Blame | None:
    """An example takes short cuts, and only stands in for a harness."""
    if _is_uncaught(fault):
        return Blame("an error is reported by an exception, which the program does not catch")
    frames = own_frames(fault, is_own)
    release = [it for it in fault.origins.get(_RELEASED, ()) if is_own(it.path)]
    if not all(is_shipped(it.path) for it in frames[:1] + release[:1]):
        return Blame("it happens in a test or an example")
    calls = [it for it in itertools.pairwise(release) if not is_shipped(it[1].path)][:1]
    if any(says(bare(it.function), DESTROYS) and caller not in frames for it, caller in calls):
        return Blame("a test or an example uses what it has released")
    block = [it for it in fault.origins.get(_ALLOCATED, ()) if is_own(it.path)]
    block += first_stack(fault.report.partition(" in frame\n")[2])[:1]
    if fault.detail == "write" and not all(is_shipped(it.path) for it in block[:1]):
        return Blame("a test or an example gives too little room")
    is_shallow = any(not is_shipped(it.path) for it in frames[1:2])
    if is_shallow and (fault.kind == ABORT or fault.detector in ("null-deref", "uninit")):
        return Blame("a test or an example passes what it has not checked")
    return None


def blame_harness(
    fault: Fault,
    harness: str,
    is_own: Callable[[str], bool],
    causes: dict[int, str],
    work: list[str],
) -> Blame | None:
    """Why the fault is a misuse by the generated harness at that path, if it is.

    `work` is the entry, and then the calls that go through its input.
    """
    is_direct = functools.partial(_is_direct, harness=harness, is_own=is_own)
    if fault.kind == STACK_OVERFLOW:
        return None
    frames = own_frames(fault, is_own)
    line, depth = line_in(fault.stack, harness), len(frames)
    allocation, release = (fault.origins.get(it, []) for it in _ORIGINS.values())
    released = line_in(release, harness)
    if fault.detector in ("uaf", "double-free", "bad-free") and is_direct(allocation):
        return Blame("the library takes over a block that the harness still uses", released or line)
    if is_direct(allocation) and causes.get(line_in(allocation, harness)) == GUESSED:
        return Blame("the harness has guessed how much room the call needs")
    if _is_jump(fault, is_own):
        return Blame("the library reports an error by a jump, for which nothing has been set up")
    if released != line and causes.get(released, "").startswith(RELEASING):
        return Blame("the harness releases what it has only borrowed", released)
    if not depth or (is_direct(fault.stack) and not _is_served(fault)):
        return Blame("it happens in the harness", line)
    if re.search(rf"in frame\n.* {re.escape(harness)}:", fault.report):
        return Blame("the harness passes one object where more are needed", line)
    is_entry, is_getter = causes.get(line) == work[0], causes.get(line, work[0]) not in work
    is_at_start = depth <= (1 if is_entry else 2) or all(map(_is_constructor, frames))
    if fault.kind == ABORT and fault.detail and (is_getter or is_at_start):
        return Blame(f"the call requires `{fault.detail}`", line)
    if fault.detector == "null-deref" and depth == 1 and is_getter:
        return Blame("the call needs an object of another kind, or in another state", line)
    return None
