"""Operations that frontends express as calls. The engine and the interpreter implement each."""

from typing import Final

PREFIX: Final = "fold."

NEW: Final = "fold.new"  # (size)
NEW_ARRAY: Final = "fold.new[]"  # (size)
NEW_NOTHROW: Final = "fold.new.nothrow"  # (size)
NEW_ARRAY_NOTHROW: Final = "fold.new[].nothrow"  # (size)
DELETE: Final = "fold.delete"  # (pointer), and the size of a class with no virtual destructor
DELETE_ARRAY: Final = "fold.delete[]"  # (pointer)
ARRAY_BYTES: Final = "fold.array_bytes"  # (pointer from new[]) -> its size
COMPLETE_OBJECT: Final = "fold.complete_object"  # (polymorphic pointer) -> most derived object
DYNAMIC_CAST: Final = "fold.dynamic_cast"  # (pointer, class name) -> pointer or null
VIRTUAL_BASE: Final = "fold.virtual_base"  # (pointer, class name) -> that base of the object
VARIABLE_ARRAY: Final = "fold.variable_array"  # (size) -> stack block
VARIADIC_AREA: Final = "fold.variadic_area"  # () -> the extra arguments, one per VARIADIC_STRIDE
THROW: Final = "fold.throw"  # (object, type names joined by TYPE_SEPARATOR)
RETHROW: Final = "fold.rethrow"  # ()
CATCHES: Final = "fold.catches"  # (type name) -> whether the exception in flight is of that type
EXCEPTION: Final = "fold.exception"  # () -> the object in flight
EXCEPTION_STORAGE: Final = "fold.exception_storage"  # (size)
BIND: Final = "fold.bind"  # (pointer): a method is called on it, so it must be a live object
SUSPEND: Final = "fold.suspend"  # (awaiter): any code may run before the coroutine goes on
STARTS_LATER: Final = "fold.starts_later"  # () -> whether a coroutine returns before its body runs
BEGIN_LIFE: Final = "fold.begin_life"  # (pointer, size): placement `new` makes an object there
END_LIFE: Final = "fold.end_life"  # (pointer): its destructor was called by name
REQUIRE_LIFE: Final = "fold.require_life"  # (pointer): an object of such a class is used
ABANDON: Final = "fold.abandon"  # (pointer or null): `new` takes it back, as its constructor throws
# These say nothing of what the code does with a pointer, and the interpreter passes over them.
INERT: Final = frozenset({BIND, BEGIN_LIFE, END_LIFE, REQUIRE_LIFE, ABANDON})

VARIADIC_STRIDE: Final = 16
TYPE_SEPARATOR: Final = b"\n"
