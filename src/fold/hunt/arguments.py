"""Writes the plain arguments of a call: input, room for output, numbers and callbacks."""

from typing import Final, final

from fold.confirm.model import Unsupported
from fold.frontends.clang.prototypes import Member, Record, Type
from fold.hunt import vocabulary
from fold.hunt.code import OUTPUT_FILE, Code, declared
from fold.hunt.habits import Habits
from fold.hunt.parameters import Use, is_cursor, slice_of
from fold.hunt.stand_ins import StandIns
from fold.hunt.vocabulary import is_length, says
from fold.model.text import words

GUESSED: Final = "room of a guessed size"  # as the cause of a line
MOST_INDEXES: Final = 4

_MOST_OPTIONS: Final = 12
_MOST_REALS: Final = 16
_SOME_LIMIT: Final = "16"  # as of nesting, for which a library may refuse zero
_PLAIN_TEXT: Final = frozenset(range(32, 127)) - set(b'"\\?')
_SETTING: Final = words("mode encoding charset format fmt indent newline")


@final
class Arguments:
    def __init__(self, code: Code, habits: Habits, records: dict[str, Record]) -> None:
        self._code = code
        self._habits = habits
        self._records = records
        self.stand_ins = StandIns(code, records)

    def is_setting(self, use: Use, slot: str) -> bool:
        """Whether a text only chooses how to work, so that `setting` stands for it."""
        is_known = slot in self._habits.nulls or self._usual_text(slot) is not None
        return use.purpose == "text" and (is_known or says(use.member.name, _SETTING))

    def setting(self, use: Use, slot: str) -> str:
        text = self._usual_text(slot)
        if text is None and slot in self._habits.nulls:
            return "NULL"
        return f'"{text or "r" * says(use.member.name, words("mode"))}"'

    def _usual_text(self, slot: str) -> str | None:
        texts = [it for it, _ in self._habits.texts[slot].most_common() if set(it) <= _PLAIN_TEXT]
        modes = [it for it in texts if it in (b"r", b"rb")]  # the others would lose the input
        return (modes or texts)[0].decode() if texts else None

    def part(self, use: Use) -> str:
        """Some of the data, for an input beside the main one."""
        name = self._code.fresh(f"{use.member.name}_part")
        self._code.add(f"struct fuzz_input {name} = {self._code.choice('fuzz_part')};")
        return name

    def inputs(
        self, uses: list[Use], sources: dict[int, str], suffixes: list[str]
    ) -> dict[int, str]:
        """The arguments for the parameters that have a source of data, and for their lengths."""
        given = {
            at: self._input(uses[at], source, suffixes) for at, source in sorted(sources.items())
        }
        for at, use in enumerate(uses):
            if use.buffer in sources:
                size, is_end = f"{sources[use.buffer]}.size", use.purpose == "end"
                given[at] = (
                    f"{given[use.buffer].lstrip('&')} + {size}"
                    if is_end
                    else self.length(use, size)
                )
        return given

    def _input(self, use: Use, source: str, suffixes: list[str]) -> str:
        """An argument that holds the data of `source`, and lasts to the end of the scope."""
        code, type_ = self._code, use.member.type
        if use.purpose == "source":
            return self.stand_ins.source(use.member, source)
        name = code.fresh(use.member.name or use.purpose)
        if is_cursor(type_):
            block = self._block(code.fresh("bytes"), type_.inner, f"fuzz_bytes(&{source})")
            code.add(f"{declared(type_.inner.spelling, name)} = {block};")
            return f"&{name}"
        if use.purpose == "path" and suffixes:
            return self._as_passed(code.saved(source, suffixes), type_)
        if use.purpose in ("bytes", "text"):
            return self._block(name, type_, f"fuzz_{use.purpose}(&{source})")
        if use.purpose == "slice":
            return self._slice(name, type_, source)
        if use.purpose in ("container", "istream"):
            return self._container(name, type_, source)
        code.add(f"struct fuzz_file {name} = fuzz_file_of(&{source});")
        code.later(f"close({name}.descriptor);")
        if use.purpose == "file":
            return self._stream(f'fuzz_open({name}.path, "rb")', "stream")
        return f"{name}.{use.purpose}"

    def target(self, use: Use) -> str:
        return self._as_passed(f'"{OUTPUT_FILE}"', use.member.type)

    def _as_passed(self, path: str, type_: Type) -> str:
        needs_cast = type_.kind == "pointer" and type_.spelling != "const char *"
        return self._code.cast(type_.spelling, path) if needs_cast else path

    def _block(self, name: str, type_: Type, made: str) -> str:
        element = type_.inner.spelling.removeprefix("const ")
        pointer = f"{'void' if type_.inner.kind == 'void' else element} *"
        is_text = made.startswith("fuzz_text")
        needs_cast = self._code.is_cxx or is_text
        is_same = pointer == ("char *" if is_text else "void *")
        value = f"({pointer}){made}" if needs_cast and not is_same else made
        self._code.add(f"{pointer}{name} = {value};")
        self._code.later(f"free((void *){name});" if type_.inner.name else f"free({name});")
        return name

    def _slice(self, name: str, type_: Type, source: str) -> str:
        parts = slice_of(self._records[type_.inner.name])
        assert parts is not None
        code, (pointer, length) = self._code, parts
        block = self._block(code.fresh("bytes"), pointer.type, f"fuzz_bytes(&{source})")
        code.add(f"{declared(type_.inner.spelling, name)} = {{{'0' * (not code.is_cxx)}}};")
        code.add(f"{name}.{pointer.name} = {block};")
        code.add(f"{name}.{length.name} = {source}.size;")
        return "&" * (type_.kind == "pointer") + name

    def _container(self, name: str, type_: Type, source: str) -> str:
        code, inner = self._code, type_.inner
        assert inner.target is not None
        element = Type("pointer", "", target=inner.target)
        block = self._block(code.fresh("bytes"), element, f"fuzz_bytes(&{source})")
        if inner.name == "std::basic_istream":
            code.add(f"std::istringstream {name}(std::string({block}, {source}.size));")
        else:
            size = f"{block} + {source}.size" if inner.name == "std::vector" else f"{source}.size"
            spelling = inner.spelling.replace("std::basic_string<char>", "std::string")
            code.add(f"{declared(spelling, name)}({block}, {size});")
        if type_.spelling.endswith("&&"):
            return f"std::move({name})"
        return "&" * (type_.kind == "pointer") + name

    def _stream(self, opened: str, wish: str) -> str:
        name = self._code.fresh(wish)
        self._code.add(f"FILE *{name} = {opened};")
        self._code.later(f"fclose({name});")
        return name

    def zeroed(self, wish: str, type_: Type) -> str:
        """A variable for a call to write to."""
        code, name = self._code, self._code.fresh(wish)
        held = type_ if type_.kind == "array" else type_.inner
        zero = "NULL" if held.kind == "pointer" else "0"
        if held.kind in ("record", "array") or (code.is_cxx and held.kind == "enum"):
            zero = "{}" if code.is_cxx else "{0}"
        code.add(f"{declared(held.spelling, name)} = {zero};")
        return name

    def output(self, member: Member) -> tuple[str, str]:
        """A variable, and the argument for it. Real numbers often come as a point or a matrix."""
        type_, wish = member.type, member.name or "output"
        if type_.kind == "pointer" and type_.inner.kind == "real":
            name = self._code.fresh(wish)
            self._code.add(f"{declared(type_.inner.spelling, name)}[{_MOST_REALS}] = {{0}};")
            return name, name
        name = self.zeroed(wish, type_)
        return name, "&" * (type_.kind == "pointer") + name

    def room(self, use: Use, size: str) -> str:
        name = self._code.fresh(use.member.name or "room")
        return self._block(name, use.member.type, f"fuzz_block({size})")

    def capacity(self, use: Use) -> str:
        """A size for the room, which the input chooses."""
        name = self._code.fresh(f"{use.member.name}_size")
        self._code.add(f"size_t {name} = {self._code.choice('fuzz_capacity')};")
        return name

    def array(self, use: Use) -> str:
        """Room whose size the call is not told. It is too large to be made for each run."""
        code, name = self._code, self._code.fresh(use.member.name or "array")
        pointer = f"{use.member.type.inner.spelling} *"
        code.add(f"static __thread {pointer}{name};")
        code.add(f"if (!{name}) {name} = ({pointer})fuzz_block(FUZZ_AMPLE);", GUESSED)
        code.add(f"memset({name}, 0, FUZZ_COUNT);")
        return name

    def sink(self, use: Use) -> str:
        type_ = use.member.type
        if type_.inner.name != "std::basic_ostream":
            return self._stream('fuzz_open("/dev/null", "wb")', "sink")
        name = self._code.fresh("sink")
        self._code.add(f"std::ostringstream {name};")
        return "&" * (type_.kind == "pointer") + name

    def length(self, use: Use, size: str) -> str:
        code, type_ = self._code, use.member.type
        if type_.kind != "pointer":
            return code.cast(type_.spelling, size) if code.is_cxx or type_.size < 8 else size
        name = code.fresh(use.member.name or "length")
        code.add(f"{declared(type_.inner.spelling, name)} = {size};")
        return f"&{name}"

    def number(self, member: Member, slot: str, may_guess: bool) -> str:
        """An option that the type offers or the project uses. Any other number may be a misuse."""
        code, type_, name = self._code, member.type, member.name
        is_place = type_.kind == "integer" and (says(name, vocabulary.POSITION) or is_length(name))
        usual = [str(it) for it, _ in self._habits.numbers[slot].most_common()]
        if is_place and says(name, vocabulary.LIMIT):
            return code.cast(type_.spelling, "FUZZ_ROOM")
        is_index = says(name, vocabulary.INDEX) or not (usual or is_place)
        flows = self._habits.flows
        if not may_guess and type_.kind == "integer" and is_index and flows.is_bounded(slot):
            return self._variable(member, f"{code.choice()} % {MOST_INDEXES}")
        is_open = may_guess and not usual and type_.kind == "integer" and type_.size > 1
        is_special = vocabulary.FLAGS | vocabulary.RATE | vocabulary.LIMIT | vocabulary.POSITION
        if is_open and not says(name, is_special) and flows.is_tested(slot):
            otherwise = str(int(is_place or says(name, vocabulary.POSITIVE)))
            return self._variable(member, self.free_number(otherwise))
        if is_place and not (may_guess and (usual or says(name, vocabulary.POSITION))):
            raise Unsupported(f"nothing says what `{name}` may be")
        if type_.enumerators:
            named = [it for it in type_.enumerators if not says(it, vocabulary.SENTINEL)]
            return self._one_of(member, named or list(type_.enumerators))
        if type_.kind == "bool":
            return self._variable(member, f"{code.choice()} & 1")
        if says(name, vocabulary.FLAGS) and type_.kind == "integer" and len(usual) < 2:
            return self._variable(member, code.choice("fuzz_flags", size=2))
        if not usual and says(name, vocabulary.RATE | vocabulary.POSITIVE) and may_guess:
            return "44100" if says(name, vocabulary.RATE) else "1"
        if not usual and says(name, vocabulary.LIMIT) and may_guess:
            return _SOME_LIMIT
        if not usual and not may_guess:
            raise Unsupported(f"nothing says what `{name}` may be")
        options = ["0"] if says(name, vocabulary.POSITION) else usual[:1] if is_place else usual
        return self._one_of(member, options or ["0"])

    def free_number(self, usual: str) -> str:
        self._code.numbers.append(self._code.choices)
        return self._code.choice("fuzz_number", usual, size=2)

    def _variable(self, member: Member, value: str) -> str:
        name = self._code.fresh(member.name or "choice")
        self._code.add(f"{declared(member.type.spelling, name)} = {value};")
        return name

    def _one_of(self, member: Member, options: list[str]) -> str:
        code, spelling = self._code, member.type.spelling
        if len(options) == 1:
            is_named = not options[0].lstrip("-").isdigit()
            return code.cast(spelling, options[0]) if code.is_cxx and not is_named else options[0]
        table = code.table(spelling, f"{member.name or 'choice'}_options", options[:_MOST_OPTIONS])
        return self._variable(member, code.pick(table))
