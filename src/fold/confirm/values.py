"""Writes the statements that make a function's arguments from the fuzzer's input.

Every value is one that a caller could have made: pointers point to something, strings end, and a
length is the length of its buffer.
"""

import re
from typing import Final, NamedTuple, Protocol, final

from fold.confirm.classes import Classes
from fold.confirm.extents import extents_among, is_plain
from fold.confirm.model import Slot, Unsupported
from fold.confirm.predicates import STREAM, Predicate
from fold.confirm.seeds import LENGTH_SIZE, PATTERN_SIZE, UP_TO
from fold.confirm.views import Views
from fold.frontends.clang.signatures import Member, Shape, Signature
from fold.ir.facts import ProgramFacts

_STREAMS: Final = frozenset({"_IO_FILE", "__sFILE"})
_STRINGS: Final = frozenset({"std::basic_string", "std::basic_string_view"})
_OWNERS: Final = frozenset({"std::unique_ptr", "std::shared_ptr"})
_LONGEST: Final = 1024  # unless the model needs more
_LONGEST_EVER: Final = 1 << 20
_DEEPEST: Final = 3  # pointers, from an argument
_SLACK: Final = 1024
_MOST_OBJECTS: Final = 24
_MOST_ELEMENTS: Final = 4  # of an array of pointers or records
_MOST_STRINGS: Final = 32


class Trust(NamedTuple):
    """Which sizes are the program's own, so that going past them is its fault."""

    objects: bool = False  # structs and constant strings
    lengths: bool = False  # a buffer ends where the number beside it says
    arguments: bool = False  # so does one that is an argument, whatever those in structs do
    limits: bool = False  # none goes on far past the member that the code uses as its limit


class StandingIn(Protocol):
    """Each gives the name of what it has written."""

    def callback(self, signature: Signature, member: str) -> str: ...
    def subclass(self, base: Shape) -> str: ...


def declared(shape: Shape, name: str) -> str:
    if not shape.spelling:
        raise Unsupported("a type in the signature has no name that a harness could use")
    spelling = (
        f"__typeof__({shape.spelling})" if set("([") & set(shape.spelling) else shape.spelling
    )
    return f"{spelling}{'' if spelling.endswith('*') else ' '}{name}"


def _bytes_in(count: str, buffer: Shape) -> str:
    return count if buffer.target.size <= 1 else f"{count} * {buffer.target.size}"


def _inside(key: str, offset: int) -> str:
    return key and f"{key}@{offset}"


@final
class Values:
    def __init__(
        self,
        is_cxx: bool,
        predicate: Predicate,
        trust: Trust,
        facts: ProgramFacts,
        used_members: set[str],
        views: Views,
    ) -> None:
        self.stand_ins: StandingIn  # they take their answers from here
        self.lines: list[str] = []
        self.slots: list[Slot] = []
        self.assumptions: list[str] = []
        self.headers: set[str] = {"new"} if is_cxx else set()
        self.uses_files = False
        self.rest_key = ""  # of the argument that holds the stream
        self._facts = facts
        self._is_cxx = is_cxx
        self._predicate = predicate
        self.trust = trust
        self._used_members = used_members
        self._views = views
        self._classes = Classes(is_cxx, lambda base: self.stand_ins.subclass(base))
        self._named = {it.slot for it in predicate.values}
        self._open: list[Shape] = []
        self._holders: list[tuple[Shape, str]] = []  # that are being filled, with their places
        self._objects = 0
        self._names = 0

    def slot(self, slot: Slot) -> int:
        slot.offset = 1 + sum(known.size for known in self.slots)  # an empty input is never run
        self.slots.append(slot)
        return slot.offset

    def number(self, key: str, size: int) -> str:
        return f"fold_number({self.slot(Slot(key, 'number', 0, size))}, {size})"

    def bytes_at(self, key: str) -> tuple[int, int]:
        """The slot's offset, and the longest run that it can give."""
        most = self._longest(key.partition("[")[0])
        return self.slot(Slot(key, "bytes", 0, LENGTH_SIZE + PATTERN_SIZE, most)), most

    def _longest(self, key: str) -> int:
        wanted = [v.value for v in self._predicate.values if v.slot == key and v.form != "decimal"]
        return min(
            max([_LONGEST, *(2 * value for value in wanted if value < 1 << 32)]), _LONGEST_EVER
        )

    def _set(self, place: str, shape: Shape, value: str, is_argument: bool = False) -> None:
        if shape.is_const and not is_argument:
            self.lines.append(f"FOLD_FORCE({place}, {value});")
        elif self._is_cxx and (shape.kind == "pointer" or shape.enumerators):
            self.lines.append(f"{place} = FOLD_AS({place}, {value});")
        else:
            self.lines.append(f"{place} = {value};")

    def _temporary(self, stem: str) -> str:
        self._names += 1
        return f"fold_{stem}{self._names}"

    def arguments(
        self, parameters: list[Member], keys: list[str], choices: list[list[int]] | None = None
    ) -> list[str]:
        """Declares a variable for each parameter, and gives what to pass."""
        names, passed, plain = [], [], []
        for index, (parameter, key) in enumerate(zip(parameters, keys, strict=True)):
            shape = parameter.shape
            is_named = parameter.name and key and not key.count("@")
            name = f"arg_{parameter.name}" if is_named else self._temporary("argument")
            names.append(name)
            if shape.kind in ("reference", "record"):
                self.object(name, shape.referent, key)
                is_moved = self._is_cxx and (shape.kind == "record" or shape.is_rvalue_reference)
                moved = f"static_cast<__typeof__(*{name}) &&>(*{name})"
                passed.append(moved if is_moved else f"*{name}")
                continue
            if shape.kind not in ("integer", "real", "pointer"):
                raise Unsupported(f"a harness cannot make a `{shape.spelling}`")
            self.lines.append(f"{declared(shape, name)};")
            passed.append(name)
            if choices and choices[index] and shape.kind == "integer":
                self._set(name, shape, self._one_of(key, choices[index]), is_argument=True)
            else:
                plain.append(index)
        members = [parameters[index] for index in plain]
        self._members([names[i] for i in plain], members, [keys[i] for i in plain], True)
        self.lines += [
            f"fold_keep(&{name}, sizeof {name});"
            for name, parameter in zip(names, parameters, strict=True)
            if parameter.shape.kind == "pointer"
        ]
        return passed

    def object(self, name: str, shape: Shape, key: str, is_kept: bool = True) -> None:
        """Declares a pointer to a new object."""
        shape = self._classes.concrete(shape)
        if subclass := self._classes.subclass(shape):
            made = f"::new (fold_object(sizeof({subclass}))) {subclass}()"
            self.lines.append(f"{declared(shape, '*' + name)} = {made};")
            self.lines += [f"fold_keep(&{name}, sizeof {name});"] * is_kept
            return
        self.lines.append(
            f"{declared(shape, '*' + name)} = ({declared(shape, '*')}){self._room(shape)};"
        )
        self.lines += [f"fold_keep(&{name}, sizeof {name});"] * is_kept
        self._construct(f"(*{name})", shape.unqualified, key)

    def _room(self, shape: Shape, place: str = "") -> str:
        last = shape.members[-1].shape if shape.kind == "record" and shape.members else None
        may_extend = last is not None and last.kind == "array" and last.count <= 1
        is_certain = self.trust.objects and shape.kind == "record" and not may_extend
        size = f"sizeof *{place}" if place else f"sizeof({shape.spelling})"
        return f"fold_{'object' if is_certain else 'room'}({size})"

    def _one_of(self, key: str, choices: list[int]) -> str:
        at = self.slot(Slot(key, "number", 0, 1, choices=choices))
        literals = [str(value) if value < 1 << 63 else f"{value}ULL" for value in choices]
        if len(choices) == 1:
            return literals[0]
        table = self._temporary("choices")
        signed = "long long" if min(choices) < 0 else "unsigned long long"
        self.lines.append(f"static const {signed} {table}[] = {{{', '.join(literals)}}};")
        return f"{table}[fold_number({at}, 1) % {len(choices)}]"

    def _members(
        self, places: list[str], members: list[Member], keys: list[str], are_arguments: bool = False
    ) -> None:
        extents = extents_among(members, self._facts)
        for buffer, length in extents.lengths.items():
            is_rest = are_arguments and length == buffer + 1
            is_rest = is_rest and self._takes_rest(members[buffer].shape, keys[buffer])
            count = self._length(keys[length], is_rest)
            self._set(places[length], members[length].shape, count, are_arguments)
            self._buffer(
                places[buffer], members[buffer], keys[buffer], places[length], are_arguments
            )
        starts: dict[int, str] = {}
        for buffer, end in extents.ends.items():
            place, member, key = places[buffer], members[buffer], keys[buffer]
            if buffer in extents.lengths:
                count = places[extents.lengths[buffer]]
            elif end in starts:
                self._set(place, member.shape, f"(void *){starts[end]}", are_arguments)
                continue
            else:
                count = self._temporary("length")
                is_rest = are_arguments and self._takes_rest(member.shape, key)
                distance = self._length(key and f"{key}{UP_TO}{keys[end]}", is_rest)
                self.lines.append(f"fold_size {count} = {distance};")
                self._buffer(place, member, key, count, are_arguments)
            starts[end] = place
            past = f"(void *)((char *){place} + {_bytes_in(count, member.shape)})"
            self._set(places[end], members[end].shape, past, are_arguments)
        limit = next((places[it] for it in extents.lengths.values() if self.trust.lengths), "")
        done = {index for pair in extents.pairs for index in pair}
        for index, (place, member, key) in enumerate(zip(places, members, keys, strict=True)):
            shape = member.shape
            if index in done or (member.is_bit_field and shape.is_const):
                continue
            if limit and shape.kind == "integer" and not shape.enumerators:
                # It may be a position in the buffer, and no caller puts that past the end.
                self._set(
                    place, shape, f"{self.number(key, shape.size)} % ({limit} + 1)", are_arguments
                )
            else:
                self._fill(place, shape, key, member.hint, are_arguments)

    def _takes_rest(self, shape: Shape, key: str) -> bool:
        """The entry's first input is the stream, which a fuzzer can grow, cut and splice."""
        is_free = not self.rest_key and all(it.slot != STREAM for it in self._predicate.values)
        is_input = shape.target.is_const and shape.target.size <= 1 and key.isdigit()
        if is_free and is_input:
            self.rest_key = key
        return is_free and is_input

    def _length(self, key: str, is_rest: bool) -> str:
        if is_rest:
            return f"fold_rest_size({self.slot(Slot('', 'number', 0, 1))})"
        most = self._longest(key)
        return f"fold_length({self.slot(Slot(key, 'number', 0, LENGTH_SIZE, most))}, {most})"

    def _buffer(self, place: str, member: Member, key: str, length: str, is_argument: bool) -> None:
        shape, size = member.shape, _bytes_in(length, member.shape)
        is_exact = self.trust.lengths or (self.trust.arguments and key.isdigit())
        if is_exact and not self.trust.lengths:
            self.assumptions.append(f"`{member.name}` ends where the argument beside it says")
        terminator = f" + {max(shape.target.size, 1)}" * (member.hint in self._facts.terminated)
        block = f"fold_{'object' if is_exact else 'room'}({size}{terminator})"
        is_limited = self.trust.limits and member.hint in self._facts.limits and key in self._named
        if is_limited and not (is_exact or is_argument):
            self.assumptions.append(f"`{member.name}` ends at most {_SLACK} bytes past its limit")
            block = f"fold_object({size} + {_SLACK})"
        if key and key == self.rest_key:
            self._set(place, shape, f"fold_rest({block}, {size})", is_argument)
        else:
            at = self.bytes_at(key)[0]
            self._set(place, shape, f"fold_fill({block}, {size}, {at})", is_argument)
        if self._may_be_null(place, shape, key):
            self.lines.append(
                f"if (!{place}) __builtin_memset((void *)&{length}, 0, sizeof {length});"
            )

    def _fill(
        self, place: str, shape: Shape, key: str, hint: str = "", is_argument: bool = False
    ) -> None:
        """Gives a value to what exists already."""
        if shape.kind == "integer":
            value = self._one_of(key, shape.enumerators) if shape.enumerators else ""
            value = value or self.number(key, min(shape.size, 8)) + " & 1" * (shape.scalar == "u1")
            self._set(place, shape, value, is_argument)
        elif shape.kind == "real":
            self._set(place, shape, f"fold_real({self.slot(Slot(key, 'real', 0, 8))})", is_argument)
        elif shape.kind == "pointer":
            self._point(place, shape, key, hint, is_argument)
            self._may_point_back(place, shape, hint)
            self._may_be_null(place, shape, key)
        elif shape.kind in ("record", "array"):
            base, _, offset = key.rpartition("@")
            self._fill_object(place, shape, base, int(offset or 0))

    def _may_point_back(self, place: str, shape: Shape, hint: str) -> None:
        """Only where the code tests for it: a cycle could make a fault."""
        holders = [at for held, at in self._holders if held is shape.target.unqualified]
        if holders and hint in self._views.back_pointers:
            self.lines.append(
                f"if (!({self.number('', 1)} & 1)) FOLD_FORCE({place}, &{holders[-1]});"
            )

    def _may_be_null(self, place: str, shape: Shape, key: str) -> bool:
        if key not in self._predicate.nulls:
            return False
        self.assumptions.append(
            f"`{place.removeprefix('arg_')}` may be null, as the code tests for that"
        )
        at = self.slot(Slot(key, "null", 0, 1))
        self.lines.append(f"if (fold_number({at}, 1) & 1) FOLD_FORCE({place}, 0);")
        return True

    def _point(self, place: str, shape: Shape, key: str, hint: str, is_argument: bool) -> None:
        target = shape.target
        is_too_far = len(self._open) >= _DEEPEST or self._objects >= _MOST_OBJECTS
        if target.kind == "function":
            value = f"(void *){self.stand_ins.callback(target.signature, hint)}"
        elif target.library_name in _STREAMS:
            self.uses_files, value = True, "fold_file()"
        elif target.kind == "integer" and target.size == 1:
            value = self._string(shape, key)
        elif target.kind == "void" or target.size < 0:
            value = self._behind_cast(key, hint, is_too_far) or "fold_room(1 << 16)"
        elif is_too_far or self._open.count(target) > 1 or not self._classes.can_supply(target):
            value = "fold_cut_off()"
        else:
            self._objects += 1
            made = self._classes.concrete(target)
            self._open.append(target)
            if made is target and not target.is_const and not self._classes.subclass(made):
                self._set(place, shape, self._room(target, place), is_argument)
                self._construct(f"(*{place})", target, key)
            else:
                value = self._temporary("object")
                self.object(value, made, key, is_kept=False)
                self._set(place, shape, value, is_argument)
            self._open.pop()
            return
        self._set(place, shape, value, is_argument)

    def _behind_cast(self, key: str, hint: str, is_too_far: bool) -> str:
        """The record that the code takes it for. It may be the start of a larger one."""
        record = self._views.record_behind(hint) if hint and not is_too_far else None
        if record is None or not record.spelling or not self._classes.can_make(record):
            return ""
        name, pointer = self._temporary("object"), declared(record, "*")
        self.lines.append(f"{pointer}{name} = ({pointer})fold_room(sizeof *{name});")
        self._objects += 1
        self._open.append(record)
        self._construct(f"(*{name})", record, key)
        self._open.pop()
        return f"(void *){name}"

    def _string(self, shape: Shape, key: str) -> str:
        target = shape.target
        is_exact = target.is_const and self.trust.objects and target.spelling == "char"
        if not self._predicate.text and self._takes_rest(shape, key):  # no model says what it is
            size = self._length(key, is_rest=True)
            return f"fold_rest(fold_{'object' if is_exact else 'room'}({size} + 1), {size})"
        at, most = self.bytes_at(key)
        return f"fold_string{'' if is_exact else '_with_room'}({at}, {most})"

    def _construct(self, place: str, shape: Shape, key: str) -> None:
        """Starts an object's life in zeroed memory."""
        if shape.kind == "record" and self._is_cxx:
            if not self._classes.can_make(shape):
                raise Unsupported(f"a harness cannot construct a `{shape.spelling}`")
            constructor = None if shape.library_name else self._classes.constructor(shape)
            parameters = constructor.parameters if constructor else []
            passed = self.arguments(parameters, [""] * len(parameters))
            if shape.library_name in ("std::basic_istream", "std::basic_ostream"):
                self.headers.add("iostream")
                self.uses_files = True
                passed = [f"std::{'cin' if 'istream' in shape.library_name else 'cout'}.rdbuf()"]
            self.lines.append(f"::new ((void *)&{place}) {shape.spelling}({', '.join(passed)});")
        self._fill_object(place, shape, key, 0)

    def _fill_object(self, place: str, shape: Shape, key: str, start: int) -> None:
        if shape.kind == "array":
            self._fill_array(place, shape, key, start)
        elif shape.kind != "record":
            self._fill(place, shape, _inside(key, start))
        elif shape.library_name.startswith("std::"):
            self._fill_library(place, shape, _inside(key, start))
        elif self._is_cxx and shape.constructors:
            self._fill_public(place, shape, key, start, shape.unqualified.spelling)
        else:
            members = shape.members
            used = {index for index, member in enumerate(members) if self._is_used(member)}
            for pair in extents_among(members, self._facts).pairs:
                used.update(pair if used.intersection(pair) else ())
            members = [members[index] for index in sorted(used)]
            whole = re.fullmatch(r"\(\*([\w.>-]+)\)", place)
            prefix = f"{whole[1]}->" if whole else f"{place}."
            keys = [_inside(key, start + member.offset) for member in members]
            self._holders.append((shape.unqualified, place))
            self._members([prefix + member.name for member in members], members, keys)
            self._holders.pop()

    def _fill_public(self, place: str, shape: Shape, key: str, start: int, owner: str) -> None:
        """A constructor has established its invariants. What no method writes is a setting."""
        for member in (it for it in shape.members if it.is_public and not it.shape.is_const):
            inner, at = f"{place}.{member.name}", start + member.offset
            if member.shape.kind == "record" and not member.shape.library_name:
                self._fill_public(inner, member.shape, key, at, owner)
            elif (
                member.shape.kind in ("integer", "real")
                and _inside(key, at) in self._named
                and member.hint not in self._views.kept_by_methods(owner)
            ):
                self.assumptions.append(f"the public `{member.name}` may be set to any value")
                self._fill(inner, member.shape, _inside(key, at))

    def _is_used(self, member: Member) -> bool:
        if member.shape.kind == "record":
            inner = [] if member.shape.library_name.startswith("std::") else member.shape.members
            return not inner or any(map(self._is_used, inner))
        if member.is_bit_field:  # its loads do not name it
            return True
        return (member.name if member.shape.kind == "array" else member.hint) in self._used_members

    def _fill_array(self, place: str, shape: Shape, key: str, start: int) -> None:
        element = shape.target
        if element.kind == "integer" and element.size == 1 and shape.count > 1:
            at = self.bytes_at(key if not start else "")[0]
            most = f"sizeof {place} - 1"  # it may be meant as a string
            self.lines.append(f"fold_fill((void *){place}, fold_length({at}, {most}), {at});")
        elif not is_plain(element) or shape.count <= _MOST_ELEMENTS:
            is_text = element.kind == "pointer" and element.target.size == 1
            for index in range(min(shape.count, _MOST_STRINGS if is_text else _MOST_ELEMENTS)):
                self._fill_object(f"{place}[{index}]", element, key, start + index * element.size)

    def _fill_library(self, place: str, shape: Shape, key: str) -> None:
        name, element = shape.library_name, next(iter(shape.template_arguments), None)
        place = f"const_cast<{shape.spelling} &>({place})" if shape.is_const else place
        if element is None:
            return
        if name in _STRINGS and element.spelling == "char":
            self.lines.append("{} = fold_string({}, {});".format(place, *self.bytes_at(key)))
        elif name == "std::vector" and element.kind == "integer" and element.scalar != "u1":
            at, most = self.bytes_at(key)
            self.lines.append(f"{place}.resize(fold_length({at}, {most}));")
            self.lines.append(f"fold_fill({place}.data(), {place}.size() * {element.size}, {at});")
        elif name == "std::vector" and self._classes.is_simple(element):
            self.lines.append(f"{place}.resize({self.number('', 1)} % {_MOST_ELEMENTS + 1});")
            if element.kind == "pointer":
                self._each_element(place, element)
        elif name == "std::span" and is_plain(element):
            at, most = self.bytes_at(key)
            count = f"fold_length({at}, {most})"
            block = f"fold_fill(fold_room({most * element.size}), {count} * {element.size}, {at})"
            self.lines.append(f"{place} = {{({element.spelling} *){block}, {count}}};")
        elif (name in _OWNERS or name == "std::optional") and self._classes.is_simple(element):
            # Empty is a value of these types, but counts only if the code itself provides for it.
            provided = name == "std::optional" or key in self._predicate.nulls
            made = f"reset(new {element.spelling}())" if name in _OWNERS else "emplace()"
            self.lines.append(f"{place}.{made};")
            if element.kind != "pointer" and len(self._open) < _DEEPEST:
                self._open.append(element)
                self._fill_object(f"(*{place})", element, "", 0)
                self._open.pop()
            if provided and (name in _OWNERS or self.trust.objects):
                at = self.slot(Slot(key, "null", 0, 1))
                self.lines.append(f"if (fold_number({at}, 1) & 1) {place}.reset();")

    def _each_element(self, place: str, element: Shape) -> None:
        self.lines.append(f"for (auto &fold_element : {place}) {{")
        start = len(self.lines)
        self._fill("fold_element", element, "")
        self.lines[start:] = [f"    {line}" for line in self.lines[start:]]
        self.lines.append("}")
