"""Reads what sanitizers print, and decides whether a crash is the predicted one."""

import os
import re
from typing import Final, NamedTuple

from fold.confirm.model import FindingConfirmationTask, Place

NULL: Final = "null dereference"
WILD: Final = "access to unmapped memory"
UNBUILT: Final = "access to memory that the harness did not build"
MISSING: Final = "missing-function"
DESTROYING: Final = "fold_destroy_holder"  # in a harness, after the entry has returned

_HEADLINE: Final = re.compile(
    r"==\d+== ?(?:ERROR|WARNING): (?P<tool>Fold|\w+Sanitizer): (?P<text>\w.*)"
    r"|^(?P<path>[^\n]+?):(?P<line>\d{1,9})(?::\d+)?: runtime error: (?P<undefined>\w.*)",
    re.MULTILINE,
)
_FRAME: Final = re.compile(
    r"\s*#\d+ 0x[0-9a-f]+ +(?:in )?(.*?)(?: (/.+?):(\d{1,9})(?::(\d{1,9}))?)?"
)
_ASSERTION: Final = re.compile(r"/c\+\+/.*Assertion '(.*)' failed")
_ADDRESS: Final = re.compile(r"on unknown address (0x[0-9a-f]+)")
_UNBUILT_AT: Final = re.compile(r"Fold: unbuilt memory is at (0x[0-9a-f]+)")
_NAME: Final = re.compile(r"\[[0-9a-f]{16}\]")
_WAS_HELD: Final = "the second call has lost the block"  # as in fold_heap.h
_GUESSING: Final = ("fold_read", "fold_put_number")  # at how much room a stand-in is given
_NULL_PAGES: Final = 1 << 16
_PROLOGUE: Final = 8
_FOREIGN: Final = re.compile(
    r"^/usr/(?:include|lib|lib64|local/include|src/debug)/|/include/c\+\+/|/lib/clang/|/(?:compiler-rt|libsanitizer)/"
    r"|/(?:harness\.(?:c|cpp)|fold_(?:runtime|heap|world|passing)\.[ch])$"
)
# The first pattern that a report's text holds gives its kind.
_KINDS: Final = (
    (r"null pointer passed as|null pointer returned|applying .*offset", "misuse of null"),
    (r"null pointer", NULL),
    (r"division by zero|^FPE", "division by zero"),
    (r"unsigned integer overflow", "unsigned wraparound"),
    (r"implicit conversion", "lossy conversion"),
    (r"signed integer overflow|negation of|division of", "signed overflow"),
    (r"shift exponent", "shift count out of range"),
    (r"index .* out of bounds", "index out of bounds"),
    (r"attempting double-free", "double-free"),
    (r"attempting free on", "free of what was not allocated"),
    (r"allocator|failed to allocate|out of memory|rss limit", "out of memory"),
)
_NULL_ASSERTION: Final = re.compile(r"_M_is_engaged|!= pointer\(\)|!= nullptr")
_OUT_OF_BOUNDS: Final = frozenset(
    {
        *(f"{where}-buffer-overflow" for where in ("heap", "stack", "global", "dynamic-stack")),
        *("stack-buffer-underflow", "container-overflow", "negative-size-param", "unknown-crash"),
        *("index out of bounds", "use-after-poison", WILD),
    }
)
_USE_AFTER_END: Final = frozenset(
    {"heap-use-after-free", "stack-use-after-scope", "stack-use-after-return"}
)
EXPECTED: Final[dict[str, frozenset[str]]] = {
    "null-deref": frozenset({NULL}),
    "unchecked-alloc": frozenset({NULL}),
    "div-by-zero": frozenset({"division by zero"}),
    "float-div-by-zero": frozenset({"division by zero"}),
    "overflow": frozenset({"signed overflow", "unsigned wraparound"}),
    "wraparound": frozenset({"unsigned wraparound", "lossy conversion"}),
    "bad-shift": frozenset({"shift count out of range"}),
    "oob": _OUT_OF_BOUNDS,
    "uaf": _USE_AFTER_END,
    "iterator-invalidation": _USE_AFTER_END,
    "double-free": frozenset({"double-free", "double-close"}),
    "bad-free": frozenset(
        {"free of what was not allocated", "alloc-dealloc-mismatch", "new-delete-type-mismatch"}
    ),
    "leak": frozenset({"leak"}),
    "uninit": frozenset({"use-of-uninitialized-value"}),
    "taint-sink": frozenset({"injection"}),
}


class Frame(NamedTuple):
    function: str
    path: str
    line: int
    column: int = 0


class Crash(NamedTuple):
    kind: str
    stack: list[Frame]
    text: str  # the whole report
    name: str = ""  # by which the runtime can be told to pass over it

    @property
    def place(self) -> Frame | None:
        """The innermost frame in the project's own code."""
        return _in_project(self.stack)


def _in_project(stack: list[Frame]) -> Frame | None:
    return next((f for f in stack if f.path and not _FOREIGN.search(f.path)), None)


def first_stack(text: str) -> list[Frame]:
    frames: list[Frame] = []
    for line in text.splitlines():
        found = _FRAME.fullmatch(line)
        if found:
            path = os.path.normpath(found[2]) if found[2] else ""
            frames.append(Frame(found[1], path, int(found[3] or 0), int(found[4] or 0)))
        elif frames:
            break
    return frames


def read_crashes(output: str) -> list[Crash]:
    output = output.partition("Fold: the run ends here")[0]
    start_up, mark, rest = output.partition("Fold: unbuilt memory")
    if mark and "MemorySanitizer" in start_up:  # it misreads the C++ library's constructors
        output = mark + rest
    headlines = list(_HEADLINE.finditer(output))
    ends = [headline.start() for headline in headlines[1:]] + [len(output)]
    crashes = []
    for headline, end in zip(headlines, ends, strict=False):
        text = output[headline.start() : end]
        stack = first_stack(text)
        if headline["path"]:
            own = os.path.normpath(headline["path"])
            stack.insert(0, Frame("", own if os.path.isabs(own) else "", int(headline["line"])))
        name = _NAME.search(headline[0]) if headline["tool"] == "Fold" else None
        kind = _kind(headline, text, output)
        if kind != "out of memory":
            crashes.append(Crash(kind, stack, text.strip(), name[0] if name else ""))
    return crashes


def _kind(headline: re.Match[str], report: str, output: str) -> str:
    text = headline["text"] or headline["undefined"]
    word = text.split()[0].rstrip(":")
    if word in ("SEGV", "BUS"):
        address, unbuilt = _ADDRESS.search(text), _UNBUILT_AT.search(output)
        if address is None or "high value address" in report:
            return WILD
        if unbuilt and 0 <= int(address[1], 16) - int(unbuilt[1], 16) < _NULL_PAGES:
            return UNBUILT
        # The check of a function's type reads just before it, and so just before null.
        return NULL if (int(address[1], 16) + _PROLOGUE) % (1 << 64) < _NULL_PAGES else WILD
    if word == "ABRT":
        check = _ASSERTION.search(output)
        if check is None:
            return "abort"
        return NULL if _NULL_ASSERTION.search(check[1]) else "index out of bounds"
    named = (kind for pattern, kind in _KINDS if re.search(pattern, text))
    return next(named, word if headline["tool"] else re.sub(r"(?:0x)?[0-9a-f]*\d\w*", "N", text))


def _is_file(frame: Frame, path: str) -> bool:
    return bool(frame.path) and os.path.realpath(frame.path) == os.path.realpath(path)


def is_at_target(task: FindingConfirmationTask, frame: Frame | None) -> bool:
    target = task.target
    return (
        frame is not None
        and target.first_line <= frame.line <= target.last_line
        and _is_file(frame, target.path)
    )


def is_predicted(task: FindingConfirmationTask, crash: Crash) -> bool:
    plan = task.harness
    assert plan is not None
    release = first_stack(crash.text.partition("freed by thread")[2])
    if task.hazard == crash.kind == "double-free" and is_at_target(task, _in_project(release)):
        return True  # a member was left set, and its holder has been destroyed
    if any(frame.function.startswith(DESTROYING) for frame in crash.stack):
        # It may read the block before it releases it again.
        is_own = any(frame.function.startswith(DESTROYING) for frame in release)
        return not is_own and is_at_target(task, _in_project(release))
    if crash.kind not in EXPECTED[task.hazard]:
        return False
    if not crash.name and any(frame.function == "fold_missing" for frame in crash.stack):
        return False  # the runtime itself has failed, below a call on the predicted line
    if task.hazard != "leak" and any(frame.function in _GUESSING for frame in crash.stack):
        return False
    if task.hazard == "leak":
        return _WAS_HELD in crash.text or _follows(crash.stack, plan.allocation)
    if plan.is_at_return:
        return any(frame.function == "fold_use_result" for frame in crash.stack)
    if task.hazard == "uninit":
        # MemorySanitizer complains where the value matters, and lists where it was copied.
        copies = crash.text.split("Uninitialized value was stored to memory at")[1:]
        places = [crash.place, *(_in_project(first_stack(copy)) for copy in copies)]
        return any(is_at_target(task, place) for place in places)
    return is_at_target(task, crash.place) and not _blames_harness(task, crash)


def _follows(stack: list[Frame], chain: list[Place]) -> bool:
    """The allocation is the one of the trace, reached through the same calls."""
    frames = iter(stack)
    return bool(chain) and all(
        any(frame.line == place.line and _is_file(frame, place.path) for frame in frames)
        for place in chain
    )


def _blames_harness(task: FindingConfirmationTask, crash: Crash) -> bool:
    """The size of the block, or how it was allocated, was the harness's choice."""
    assert task.harness is not None
    makers = {
        frame.function for frame in first_stack(crash.text.partition("allocated by thread")[2])
    }
    if task.hazard == "bad-free":
        return "fold_object" in makers and "mismatch" in crash.kind
    if task.hazard != "oob" or "fold_object" not in makers:
        return False
    if re.search(r"bytes (?:before|to the left of)", crash.text):
        return not task.harness.trusts_buffer_starts
    return "fold_room" in makers
