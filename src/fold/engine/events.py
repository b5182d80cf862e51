"""What the engine tells detectors. An event is plain terms, so a summary can carry it."""

from collections.abc import Callable
from typing import Final, final

from fold.engine.symbolic.terms import Term

# Each kind is followed by its terms, and by what `detail` holds.
ACCESS: Final = "access"  # pointer, size; how: READ, WRITE, BIND, CALL or PASS
SPAN: Final = "span"  # pointer, and the size that a callee is told it has; READ or WRITE
INDEX: Final = "index"  # index, highest valid index; the array's length
MEMBER_ACCESS: Final = "member_access"  # size, size of the member array
STRING: Final = "string"  # pointer, offset of its terminator
VALUE: Final = "value"  # a value that was read and is about to be used
DIVIDE: Final = "divide"  # divisor; its type
ARITHMETIC: Final = "arithmetic"  # exact result; operator and type
SHIFT: Final = "shift"  # count; the type that is shifted
NARROW: Final = "narrow"  # value; the type that it is implicitly converted to
SIZE: Final = "size"  # size of an allocation or copy
RELEASE: Final = (
    "release"  # pointer, and the size of its type if `delete` knows it; the allocator family
)
SINK: Final = "sink"  # pointer to a string; the kind of sink
TEST: Final = "test"  # left side, right side and outcome of a comparison that the function makes
RETURN: Final = "return"  # the result, if any: the function under analysis returns
UNWIND: Final = "unwind"  # which `throw` it was, as marks: an exception leaves that function
JUMP: Final = "jump"  # that function is left by a `longjmp`
REPLACE: Final = "replace"  # old value, new value and address of an owning member; its name
EMPTY: Final = "empty"  # whether a library wrapper holds a value; the wrapper's kind
OWN: Final = "own"  # a pointer that gets a second owner, and a mark that says where the first is
DESTROYED: Final = "destroyed"  # the first byte of an object: a mark if its destructor has run
END: Final = "end"  # an iterator, which is zero if it is `end()`; what is done to it

CHECKED: Final = "checked"  # exact result of arithmetic that panics on overflow; operator and type
BOUND: Final = "bound"  # a number, the limit that it must not pass; what happens if it does
CONTRACT: Final = "contract"  # a pointer that unsafe code takes on trust; `raw` or `text`
OWNERSHIP: Final = "ownership"  # the pointer or length concerned; one of OWNERSHIP_STEPS

KINDS: Final = (
    ACCESS,
    SPAN,
    INDEX,
    MEMBER_ACCESS,
    STRING,
    VALUE,
    DIVIDE,
    ARITHMETIC,
    SHIFT,
    NARROW,
    SIZE,
    RELEASE,
    SINK,
    TEST,
    RETURN,
    UNWIND,
    JUMP,
    REPLACE,
    EMPTY,
    OWN,
    DESTROYED,
    END,
    CHECKED,
    BOUND,
    CONTRACT,
    OWNERSHIP,
)
# Those that are judged again in each caller, if their terms depend on the function's inputs.
PRECONDITIONS: Final = frozenset(
    {ACCESS, INDEX, MEMBER_ACCESS, VALUE, DIVIDE, SHIFT, RELEASE, SINK, EMPTY, BOUND, CONTRACT}
    | {END, ARITHMETIC, CHECKED, NARROW, SIZE, STRING}
)

READ: Final = "read"
WRITE: Final = "write"
BIND: Final = "bind"  # a method is called on it, or the callee requires an object
CALL: Final = "call"
PASS: Final = "pass"  # to unknown code
CAPTURE: Final = "a capture"  # in place of a name, for a pointer that a closure holds

PANICS: Final = "panics"
UNCHECKED: Final = "unchecked"  # memory past the end is used
OFFSET: Final = "offset"  # a pointer is moved past the end
BEFORE_START: Final = "before start"  # the number is how far
UNBOUNDED: Final = "unbounded"  # the end is not known, and the limit is merely far away
INVALID: Final = "invalid"  # a value is made that its type forbids

CONFINED_PATH: Final = "confined path"  # a sink: the input was appended to a fixed folder

DUPLICATE: Final = "duplicate"  # a value is read, and stays where it was
SHIFT_ELEMENTS: Final = "shift elements"
DESTROY: Final = "destroy"  # a value is dropped in place
OVERWRITE: Final = "overwrite"  # without dropping what was there
SET_LENGTH: Final = "set length"
GROW: Final = "grow"  # the length of a `Vec`
GROW_OWN: Final = "grow own"  # the length of one of the program's own containers
FORGET: Final = "forget"
MAY_PANIC: Final = "may panic"
PANIC: Final = "explicit panic"
RUNS_USER_CODE: Final = "runs user code"
LEND: Final = "lend"  # buffers go to code that may read them
LEAVE: Final = "leave"  # a safe function returns
OWNERSHIP_STEPS: Final = (
    *(DUPLICATE, SHIFT_ELEMENTS, DESTROY, OVERWRITE, SET_LENGTH, GROW, GROW_OWN, FORGET),
    *(MAY_PANIC, PANIC, RUNS_USER_CODE, LEND, LEAVE),
)


@final
class Event:
    def __init__(
        self, kind: str, terms: tuple[Term, ...], name: str, detail: str, callee: str
    ) -> None:
        self.kind = kind
        self.terms = terms
        self.name = name  # how the source spells the first term
        self.detail = detail
        self.callee = callee  # the library function that does it

    def named(self, name: str) -> "Event":
        return Event(self.kind, self.terms, name, self.detail, self.callee)


@final
class Events:
    def __init__(self) -> None:
        self._listeners: dict[str, list[Callable[[Event], None]]] = {kind: [] for kind in KINDS}

    def listen(self, kind: str, listener: Callable[[Event], None]) -> None:
        self._listeners[kind].append(listener)

    def emit(
        self, kind: str, about: tuple[Term, ...], name: str = "", detail: str = "", callee: str = ""
    ) -> None:
        listeners = self._listeners[kind]
        if listeners:
            event = Event(kind, about, name, detail, callee)
            for listener in listeners:
                listener(event)

    def close(self) -> None:
        self._listeners.clear()
