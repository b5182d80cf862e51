"""Writes what a caller puts into a library's structs: defaults, callbacks and options."""

from typing import Final, final

from fold.frontends.clang.prototypes import Member, Record, Type
from fold.hunt import vocabulary
from fold.hunt.arguments import Arguments
from fold.hunt.code import Code, declared
from fold.hunt.lifecycles import Lifecycles
from fold.hunt.parameters import handle_of
from fold.hunt.results import Object, noun
from fold.hunt.services import callbacks_in
from fold.hunt.vocabulary import is_length, says

_MOST_MEMBERS: Final = 64


@final
class Members:
    def __init__(self, code: Code, arguments: Arguments, lifecycles: Lifecycles) -> None:
        self._code = code
        self._arguments = arguments
        self._lifecycles = lifecycles
        self._habits = lifecycles.habits

    def choose(self, found: Object, is_declared: bool) -> None:
        """Switches and flags among options, and the numbers that the project's users set."""
        code, record = self._code, self._lifecycles.records.get(found.handle, Record())
        is_options = says(found.handle, vocabulary.OPTIONS) and not found.is_pointer
        is_zeroed = is_declared and found.is_const
        for field in [it for it in record.fields if not it.type.is_const][:_MOST_MEMBERS]:
            is_set = f"{found.handle}.{field.name}" in self._habits.set_by_users
            usual = self._habits.members[f"{found.handle}.{field.name}"].most_common(1)
            kind, member = field.type.kind, found.member(field.name)
            is_flags = kind == "integer" and says(field.name, vocabulary.FLAGS) and is_zeroed
            if is_flags or (kind in ("bool", "enum") and (is_options or is_set)):
                with code.attempt(), code.scope():
                    code.open(f"if ({code.choice()} % 2)")
                    code.add(f"{member} = {self._arguments.number(field, '#0', may_guess=True)};")
            elif kind == "integer" and is_options and is_declared and usual:
                code.add(f"{member} = {usual[0][0]};")
            elif kind == "integer" and is_set and not _is_measure(field.name):
                code.add(f"{member} = {self._arguments.free_number(member)};")

    def declare(self, member: Member) -> Object:
        """With the library's defaults; else with zeros, and callbacks that do nothing."""
        handle, type_ = handle_of(member.type), member.type.inner
        wish, is_const = (
            member.name or noun(handle),
            type_.is_const or member.type.kind == "record",
        )
        if default := self._lifecycles.defaults.get(handle):
            name = self._code.fresh(wish)
            self._code.add(f"{declared(type_.spelling, name)} = {default};")
            return Object(name, handle, False, is_const)
        name = self._arguments.zeroed(wish, Type("pointer", "", target=type_))
        fields = self._lifecycles.records[handle].fields
        hooks = callbacks_in(self._lifecycles.records[handle])
        # A null allocator asks for the library's own, and then no other hook may stand beside it.
        has_allocator = any("alloc" in it.name.lower() for it in hooks)
        for field in fields:
            if field in hooks and not has_allocator:
                self._code.add(
                    f"{name}.{field.name} = {self._arguments.stand_ins.callback(field)};"
                )
            elif says(field.name, vocabulary.VERSION):
                for value, _ in self._habits.members[f"{handle}.{field.name}"].most_common(1):
                    self._code.add(f"{name}.{field.name} = {value};")
        return Object(name, handle, False, is_const)


def _is_measure(name: str) -> bool:
    """Whether a number has to agree with something else, such as a buffer."""
    others = vocabulary.POSITION | vocabulary.POSITIVE | vocabulary.VERSION | vocabulary.DESCRIPTOR
    return is_length(name) or says(name, others | vocabulary.ELEMENTS | vocabulary.SENTINEL)
