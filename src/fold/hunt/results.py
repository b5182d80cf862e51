"""Writes what a caller does with what it is given: tests it, and sees to its release."""

from collections.abc import Set
from typing import Final, NamedTuple, final

from fold.frontends.clang.prototypes import Prototype, Type
from fold.hunt import vocabulary
from fold.hunt.arguments import Arguments
from fold.hunt.code import Code, declared
from fold.hunt.habits import DELETE, FREE
from fold.hunt.lifecycles import Lifecycles
from fold.hunt.operations import Operations
from fold.hunt.parameters import handle_of
from fold.hunt.vocabulary import says, words_in
from fold.model.text import words

RELEASING: Final = "releasing what is given by "  # before a symbol, as the cause of a line

_OWNERS: Final = words("std::unique_ptr std::shared_ptr")


class Object(NamedTuple):
    """A value of one of the library's types."""

    name: str
    handle: str
    is_pointer: bool
    is_const: bool = False
    may_be_null: bool = True  # if it is a pointer

    def member(self, name: str) -> str:
        return f"{self.name}{'->' if self.is_pointer else '.'}{name}"

    def passed_as(self, type_: Type) -> str:
        if type_.kind in ("pointer", "array"):
            return self.name if self.is_pointer else f"&{self.name}"
        return f"*{self.name}" if self.is_pointer else self.name


def noun(handle: str) -> str:
    """A name for a variable of the type."""
    parts = [it for it in words_in(handle) if it not in ("t", "s", "type", "struct", "ptr")]
    return parts[-1] if parts else "object"


@final
class Results:
    def __init__(
        self, code: Code, arguments: Arguments, lifecycles: Lifecycles, banned: Set[str]
    ) -> None:
        self._code = code
        self._arguments = arguments
        self._lifecycles = lifecycles
        self._operations = Operations(lifecycles)
        self._habits = lifecycles.habits
        self._banned = banned

    def of_call(self, function: Prototype, call: str, is_used: bool) -> tuple[str, list[Object]]:
        """Writes the call. Gives the test for its success, and the object that it returns."""
        code, result = self._code, function.result
        handle = handle_of(result)
        is_owner = result.name in _OWNERS and result.target and handle_of(result.target)
        may_be_owned = result.kind == "pointer" and not result.inner.is_const
        may_be_owned |= (
            result.kind == "record"
            and self._lifecycles.is_plain(handle)
            and self._lifecycles.holds_pointers(handle)
        )
        test = self._success(function) if is_used else ""
        if not (may_be_owned or test or (is_used and (handle or is_owner))):
            code.add(f"{call};", function.symbol)
            return "", []
        name = code.fresh("status" if test else noun(handle) if handle else "result")
        spelling = result.spelling
        if code.is_cxx:
            spelling = "auto &&" if result.kind == "reference" else "auto"
        code.add(f"{declared(spelling, name)} = {call};", function.symbol)
        if is_owner:
            assert result.target is not None
            code.add(f"auto {(plain := code.fresh(noun(is_owner)))} = {name}.get();")
            return "", [Object(plain, is_owner, True, result.target.is_const)]
        return test.format(name), [] if test else self.take(function, None, name, result)

    def _success(self, function: Prototype) -> str:
        """The test of a result, with `{}` in its place."""
        result = function.result
        if result.kind == "bool":
            return "{}"
        if result.kind == "record":
            return "{}" if self._lifecycles.converts_to_bool(result.name) else ""
        good = [
            it
            for it in result.enumerators
            if says(it, vocabulary.SUCCESS) or {"no", "error"} <= set(words_in(it))
        ]
        if good:
            return f"{{}} == {good[0]}"
        if result.kind == "integer" and self._operations.gives_count(function):
            return "{} > 0"
        failure = self._habits.failure_result(function.symbol) if result.kind == "integer" else None
        if failure is None:
            return ""
        return "{} >= 0" if failure < 0 else "{} == 0" if failure else "{} != 0"

    def take(self, function: Prototype, index: int | None, name: str, type_: Type) -> list[Object]:
        """Sees to the release of a result or an output."""
        code, handle = self._code, handle_of(type_)
        is_pointer, is_const = type_.kind == "pointer", type_.inner.is_const
        is_held = is_pointer or (
            self._lifecycles.is_plain(handle) and self._lifecycles.holds_pointers(handle)
        )
        cause = RELEASING + function.symbol
        if is_held and not is_const:
            release = "" if cause in self._banned else self._release(function, index, name, type_)
            guard = f"if ({name}) " * (is_pointer and not release.startswith(("free(", "delete ")))
            if self._is_in_doubt(function, handle, release):
                code.later(f"FUZZ_KEEP({name});", cause)
            if release:
                code.later(f"{guard}{release}", cause)
        elif is_pointer and index is not None:  # such as a message, which may be a copy
            code.later(f"FUZZ_KEEP({name});", cause)
        is_new = is_pointer or index is None
        return [Object(name, handle, is_pointer, is_const)] if handle and is_new else []

    def _is_in_doubt(self, maker: Prototype, handle: str, release: str) -> bool:
        """Whether the statement may leave something that a caller has to release otherwise."""
        lifecycles, name = self._lifecycles, release.partition("(")[0]
        used = next((it for it in lifecycles.functions.values() if it.name == name), None)
        if used is None or self._habits.frees_argument(used.symbol):
            return not release
        return lifecycles.is_of_a_part(used, handle, maker)

    def _release(self, maker: Prototype, index: int | None, name: str, type_: Type) -> str:
        """The statement, or nothing if the value may only be borrowed."""
        lifecycles, handle = self._lifecycles, handle_of(type_)
        is_pointer = type_.kind == "pointer"
        is_new = index is None and self._habits.returns_new_block(maker.symbol)
        if is_pointer and handle and not is_new and says(maker.name, vocabulary.LENDS):
            return ""  # a test may well delete a part that it has looked up
        own = lifecycles.releaser(handle, maker, is_local=not is_pointer) if handle else None
        for usual, _ in self._habits.releases[
            self._habits.slot(maker.symbol, index, len(maker.parameters))
        ].most_common():
            function = lifecycles.functions.get(usual)
            takes = [handle_of(it.type) for it in function.parameters] if function else []
            is_partial = function and lifecycles.is_of_a_part(function, handle, maker)
            if own and (takes != [handle] or is_partial):
                # The library may free a bare block, once it has emptied it. A caller may not.
                return self._releasing(own, name, type_)
            if usual in (FREE, DELETE) and is_pointer:
                return f"free({name});" if usual == FREE else f"delete {name};"
            if function and function.role == "function" and len(function.parameters) == 1:
                return self._releasing(function, name, type_)
        is_given = says(maker.name, vocabulary.GIVES_AWAY)
        if handle and (is_new or (is_given and not says(maker.name, vocabulary.LENDS))):
            return self._releasing(own, name, type_) if own else ""
        return f"free({name});" if is_new and type_.inner.kind != "pointer" else ""

    def _releasing(self, function: Prototype, name: str, type_: Type) -> str:
        first, *others = function.parameters
        by_address = first.type.inner.kind == "pointer" or (
            type_.kind != "pointer" and first.type.kind == "pointer"
        )
        self._code.headers.append(function.header)
        outputs = [
            f"&{self._arguments.zeroed(it.name, it.type)}" for it in others if not it.has_default
        ]
        return f"{function.name}({', '.join(['&' * by_address + name, *outputs])});"
