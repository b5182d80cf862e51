"""What a library asks of its caller's functions: to read, to seek, to allocate, or just to hear."""

from typing import Final, Literal, NamedTuple

from fold.frontends.clang.prototypes import Member, Prototype, Record, Type
from fold.hunt import vocabulary
from fold.hunt.vocabulary import says, words_in
from fold.model.text import words

Role = Literal[
    "open", "read", "write", "seek", "unread", "tell", "size", "end", "allocate", "free", "other",
]  # fmt: skip

_READS: Final = words("read reader input recv receive fread fill io")
_WRITES: Final = words("write writer output fwrite")
_SEEKS: Final = words("seek fseek skip")
_PLACES: Final = words("tell ftell position pos offset")


class Service(NamedTuple):
    """A callback, or a method that a derived class has to supply."""

    name: str
    parameters: tuple[Member, ...]
    result: Type

    def among(self, kind: str) -> list[int]:
        return [at for at, it in enumerate(self.parameters) if it.type.kind == kind]

    @property
    def blocks(self) -> list[int]:
        """The parameters that point to bytes, or to anything."""
        pointers = ((at, self.parameters[at].type.inner) for at in self.among("pointer"))
        return [
            at for at, it in pointers if it.kind == "void" or (it.kind, it.size) == ("integer", 1)
        ]

    @property
    def outputs(self) -> list[int]:
        """Those that point to a number of some width. A typedef of such a pointer is a handle."""
        written = (at for at in self.among("pointer") if "*" in self.parameters[at].type.spelling)
        pointers = ((at, self.parameters[at].type.inner) for at in written)
        return [
            at for at, it in pointers if it.kind == "integer" and it.size > 1 and not it.is_const
        ]

    @property
    def places(self) -> list[int]:
        """The numbers that say where to read. One with no name stands before the buffer."""
        numbers, last = self.among("integer"), max(self.blocks, default=0)
        is_framed = any(at > last for at in numbers)
        return [
            at
            for at in numbers
            if says(self.parameters[at].name, vocabulary.POSITION) or (at < last and is_framed)
        ]

    @property
    def sizes(self) -> list[int]:
        return [at for at in self.among("integer") if at not in self.places] or self.outputs

    @property
    def buffer(self) -> int:
        """Of several, the one that comes just before the size. Another is the user's data."""
        return min(self.blocks, key=lambda at: abs(at + 0.5 - self.sizes[0]))

    @property
    def role(self) -> Role:
        name, result = self.name, self.result.kind
        if any("alloc" in it for it in words_in(name)) and result == "pointer" and self.sizes:
            return "allocate"
        if any(it.endswith("free") for it in words_in(name)) and self.blocks:
            return "free"
        if result == "pointer" or words_in(name)[:1] in (("can",), ("has",)):
            return "open" if says(name, words("open fopen")) else "other"
        is_move = says(name, _SEEKS) or (says(name, words("set")) and says(name, _PLACES))
        if is_move and self.among("integer"):
            return "seek"
        if says(name, words("unget ungetc back")):
            return "unread"
        if self.blocks and self.sizes:
            is_room = not self.parameters[self.buffer].type.inner.is_const
            if says(name, _READS) and is_room and result != "void":
                return "read"
            return "write" if says(name, _WRITES) else "other"
        if self.among("integer"):
            return "other"
        if says(name, words("eof feof ended end")):
            return "end"
        if result == "integer" or self.outputs:
            return (
                "tell" if says(name, _PLACES) else "size" if vocabulary.is_length(name) else "other"
            )
        return "other"


def service_of(callback: Member) -> Service:
    """Where the parameter's name says little, that of its type may say more."""
    function, alias = callback.type.inner, callback.type.spelling
    assert function.target is not None
    parameters = tuple(Member("", it) for it in function.parameters)
    own = Service(callback.name, parameters, function.target)
    return own._replace(name=alias) if own.role == "other" and "(" not in alias else own


def service_in(method: Prototype) -> Service:
    return Service(method.short_name, method.parameters, method.result)


def callbacks_in(record: Record) -> list[Member]:
    return [it for it in record.fields if it.type.inner.kind == "function"]


def is_source(member: Member, records: dict[str, Record]) -> bool:
    """Whether the library reads through it: a callback, a table of them, or an abstract class."""
    inner = member.type.inner
    if inner.kind == "function":
        return service_of(member).role == "read"
    record = records.get(inner.name, Record()) if inner.kind == "record" else Record()
    hooks = callbacks_in(record)
    is_table = not record.is_class and 2 * len(hooks) >= len(record.fields)
    services = [*map(service_in, record.pure_methods), *map(service_of, hooks * is_table)]
    return any(it.role == "read" for it in services)
