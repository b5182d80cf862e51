"""One crate's MIR joined with its syntax: which body a call means, and what a constant is."""

import os
import re
from collections import defaultdict
from functools import cached_property
from typing import Final, final

from fold.frontends.rust import mir
from fold.frontends.rust.syntax import (
    Item,
    SourceFile,
    Syntax,
    bare_name,
    bounds_of,
    field_text,
    fields_of,
    has_conditional_members,
)
from fold.frontends.rust.types import (
    INTEGERS,
    NUMBERS,
    Callee,
    head,
    last_name,
    parse_type,
    referent,
    split,
)
from fold.ir.arithmetic import integer_result
from fold.ir.types import scalar
from fold.model.text import words

_IMPL: Final = re.compile(r"<impl at (.*?):(\d+):(\d+): (\d+):(\d+)>")
_INTEGER: Final = re.compile(r"(-?\d+)_([iu](?:\d+|size))")
_LIMIT: Final = re.compile(r"(?:std::(?:num::<impl )?)?([iu](?:\d+|size))>?::(MIN|MAX|BITS)")
_CHARACTER: Final = re.compile(r"'(?:(.)|\\u\{(\w+)\}|\\(.))'")
_ESCAPES: Final = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}
OPERATORS: Final = {
    **{name: name.lower() for name in ("Add", "Sub", "Mul", "Div", "Rem", "Shl", "Shr")},
    **{f"Bit{name}": name.lower() for name in ("And", "Or", "Xor")},
}
_TAGS: Final = {
    "Option": {"None": 0, "Some": 1},
    "Result": {"Ok": 0, "Err": 1},
    "ControlFlow": {"Continue": 0, "Break": 1},
    "Poll": {"Ready": 0, "Pending": 1},
    "Cow": {"Borrowed": 0, "Owned": 1},
    "Bound": {"Included": 0, "Excluded": 1, "Unbounded": 2},
}
_UNSAFE_CALL: Final = re.compile(r"unsafe fn|\*(?:mut|const) ")
_STORES_FIELD: Final = re.compile(r"^ {8}\(+\*_\d+\).*: [iu]\w+\) = (?:move|copy) _", re.MULTILINE)
_SMALL: Final = 5000  # characters of MIR
_TAKE_POINTERS: Final = frozenset({"as_ptr", "as_mut_ptr", "into_raw"})
_TAKE_OWNERSHIP: Final = words(
    "read read_unaligned write copy copy_nonoverlapping copy_to copy_from "
    "copy_to_nonoverlapping copy_from_nonoverlapping drop_in_place set_len from_raw from_raw_parts "
    "assume_init_read assume_init_drop"
)
_MAKE_ROOM: Final = words("Vec::with_capacity Vec::reserve Vec::reserve_exact")
_MAKE_SLICES: Final = words("slice::from_raw_parts_mut slice::get_unchecked_mut")
_LAZY_ADAPTERS: Final = words(
    "by_ref chain cloned copied enumerate filter filter_map fuse map peekable rev skip take zip"
)
_SAYS_NOTHING_OF_LAYOUT: Final = words("Copy Clone Sized ?Sized Default Debug Send Sync 'static")
_ITERATION: Final = ("Iterator", "DoubleEndedIterator", "IntoIterator")


@final
class Definition:
    """A body, with what the source says of it."""

    def __init__(self, body: mir.Body, crate: "Crate") -> None:
        self.body = body
        self.crate = crate
        self.method = body.path.rpartition("::")[2]
        self.is_closure = self.method.startswith("{")
        self.symbol = ""

    @cached_property
    def file(self) -> SourceFile | None:
        return self.crate.file(self.body.span.path)

    @cached_property
    def item(self) -> Item | None:
        """For a closure, that of the function around it."""
        name = None if self.is_closure else self.method
        return self.file.function_at(self.body.span.line, name) if self.file else None

    @cached_property
    def owner(self) -> tuple[str, str]:
        """The last names of the type and the trait of its `impl`."""
        found = list(_IMPL.finditer(self.body.path))
        if not found:
            return "", ""
        file = self.crate.file(found[-1][1])
        written = file.excerpt(*map(int, found[-1].groups()[1:])) if file else ""
        header = re.sub(r"^(?:unsafe )?impl\s*", "", written).partition(" where ")[0]
        if header[:1] == "<":
            header = _after_generics(header)
        *trait, kind = split(header, " for ") or [""]
        if header == written:  # a derive
            trait, kind = [header], ""
        if not kind or "$" in kind:
            kind = referent(self.body.parameters[0]) if self.body.names.get(1) == "self" else "?"
        return last_name(kind), bare_name(trait[0]) if trait else ""

    @cached_property
    def name(self) -> str:
        path = self.body.path
        found = list(_IMPL.finditer(path))
        return self.owner[0].lstrip("&*") + path[found[-1].end() :] if found else path

    @cached_property
    def is_safe(self) -> bool:
        if self.item is not None:
            return not self.item.is_unsafe
        return self.file is not None and self.file.is_safe_in_macro(self.body.span.line)

    @cached_property
    def is_public(self) -> bool:
        """Safe, and open to any caller."""
        item = None if self.is_closure else self.item
        return item is not None and not item.is_unsafe and self.crate.syntax.is_callable(item)

    @cached_property
    def called(self) -> set[str]:
        """The functions of `std` that it calls, by their keys."""
        return {callee.key for callee in self.body.callees}

    @cached_property
    def has_unsafe_code(self) -> bool:
        """Or raw pointers, which safe code may make and let dangle."""
        if self.item is not None and b"unsafe" in (self.item.node.text or b""):
            return True
        if self.item is None and self.file is not None and b"unsafe" in self.file.data:
            return bool(_UNSAFE_CALL.search(self.body.text))
        return "&raw " in self.body.text.replace("&raw const (fake)", "") or any(
            callee.method in _TAKE_POINTERS for callee in self.body.callees
        )

    @cached_property
    def takes_ownership(self) -> bool:
        if "MaybeUninit::write" in self.called:
            return True
        return self.has_unsafe_code and (
            self.calls_unsafe_grower
            or self.may_lend_spare_room
            or any(
                callee.method in _TAKE_OWNERSHIP or self.crate.sets_length(callee)
                for callee in self.body.callees
            )
        )

    @cached_property
    def may_lend_spare_room(self) -> bool:
        return not (_MAKE_ROOM.isdisjoint(self.called) or _MAKE_SLICES.isdisjoint(self.called))

    @cached_property
    def calls_unsafe_grower(self) -> bool:
        """An `unsafe fn` may leave it to its caller to fill the elements that it adds."""
        targets = filter(None, map(self.crate.resolve, self.body.callees))
        return any(not it.is_safe and "Vec::set_len" in it.called for it in targets)

    @cached_property
    def sets_length(self) -> bool:
        """All that it does is to store its one number in a field, or to hand it to `set_len`."""
        body = self.body
        if body.parameters[1:] != ["usize"] or body.types.get(0) != "()" or len(body.text) > _SMALL:
            return False
        is_stored = _STORES_FIELD.search(body.text) or not {"Vec::set_len", "Cell::set"}.isdisjoint(
            self.called
        )
        return (
            bool(is_stored) and "WithOverflow" not in body.text and "ptr::write" not in self.called
        )

    @cached_property
    def may_panic(self) -> bool:
        """Plainly, in its own body."""
        return any(
            self.crate.runs_user_code(callee) or is_panic(callee) for callee in self.body.callees
        )

    @cached_property
    def copied_parameters(self) -> set[str]:
        """The type parameters that are bound by `Copy`."""
        return {name for name, listed in self._bounds.items() if "Copy" in listed}

    @cached_property
    def _bounds(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for node in filter(None, [self.item.node, self.item.scope.holder] if self.item else []):
            for name, listed in bounds_of(node).items():
                found[name] += listed
        return dict(found)

    def is_any_type(self, kind: str) -> bool:
        """Whether it is a parameter of a public function that no bound keeps to plain data."""
        listed = self._bounds.get(kind)
        return self.is_public and listed is not None and _SAYS_NOTHING_OF_LAYOUT.issuperset(listed)


def _after_generics(header: str) -> str:
    depth = 0
    for token in re.finditer(r"->|[<>]", header):
        depth += {"<": 1, ">": -1}.get(token[0], 0)
        if not depth:
            return header[token.end() :].strip()
    return header


@final
class Crate:
    def __init__(self, name: str, text: str, syntax: Syntax, folder: str) -> None:
        self.name = name
        self.syntax = syntax
        self.siblings: frozenset[str] = frozenset()  # the other crates of the scan
        self.declared_sinks: dict[str, list[tuple[str, int]]] = {}  # kind and argument
        self._folder = folder  # the paths of spans start here
        self._files: dict[str, SourceFile | None] = {}
        bodies, self._constants = mir.read_items(text)
        self.definitions = [Definition(body, self) for body in bodies]
        self._by_method: dict[str, list[Definition]] = defaultdict(list)
        self._by_owner: dict[str, dict[tuple[str, str], list[Definition]]] = {}
        self._closures: dict[str, list[Definition]] = defaultdict(list)
        self._resolved: dict[Callee, Definition | None] = {}
        self._values: dict[str, tuple[int, str] | None] = {}
        self._symbols: set[str] = set()
        for definition in self.definitions:
            self._by_method[definition.method].append(definition)
            if definition.is_closure and definition.body.parameters:
                self._closures[referent(definition.body.parameters[0])].append(definition)

    def file(self, printed: str) -> SourceFile | None:
        if printed not in self._files:
            path = os.path.realpath(os.path.join(self._folder, printed))
            self._files[printed] = self.syntax.files.get(path)
        return self._files[printed]

    def symbol(self, definition: Definition) -> str:
        """Other crates of the workspace arrive at the same one for a public function."""
        if not definition.symbol:
            symbol = exported_symbol(self.name, definition.owner[0], definition.method)
            if not definition.is_public or definition.owner[1] or symbol in self._symbols:
                symbol = f"{self.name}::{definition.name}"
            while symbol in self._symbols:
                symbol += "'"
            self._symbols.add(symbol)
            definition.symbol = symbol
        return definition.symbol

    def closure(self, closure_type: str) -> Definition | None:
        found = self._closures.get(referent(closure_type), [])
        return found[0] if len(found) == 1 else None

    def resolve(self, callee: Callee) -> Definition | None:
        """None for other crates, and where generic code leaves a choice."""
        if callee.method not in self._by_method:
            return None
        if callee not in self._resolved:
            found = self._candidates(callee)
            self._resolved[callee] = found[0] if len(found) == 1 else None
        return self._resolved[callee]

    def _candidates(self, callee: Callee) -> list[Definition]:
        named = self._by_method[callee.method]
        if not callee.self_type:
            return [found for found in named if found.body.path == callee.path]
        kind = referent(callee.self_type)
        is_own = self.syntax.type_named(head(kind)) is not None
        if not is_own and (
            self.is_generic(kind) or callee.trait.startswith("std::") or not callee.trait
        ):
            return []
        owner = last_name(callee.self_type), bare_name(callee.trait)
        if callee.method not in self._by_owner:
            self._by_owner[callee.method] = defaultdict(list)
            for definition in named:
                self._by_owner[callee.method][definition.owner].append(definition)
        found = self._by_owner[callee.method][owner]
        if len(found) > 1:
            receivers = [(d, referent(d.body.parameters[0])) for d in found if d.body.parameters]
            found = [d for d, receiver in receivers if head(receiver) == head(kind)]
        return found

    def is_generic(self, kind: str) -> bool:
        """Whether the user of the crate chooses this type."""
        if kind.startswith(("<", "impl ", "dyn ", "(dyn ")):
            return True
        return (
            kind.isidentifier()
            and kind not in NUMBERS
            and kind != "str"
            and kind not in self.syntax.types
        )

    def sets_length(self, callee: Callee) -> bool:
        """Of a container other than those of `std`. Where the body is out of sight, by its name."""
        target = self.resolve(callee)
        is_named = callee.method == "set_len" and (bool(callee.trait) or not callee.key)
        return is_named or (target is not None and target.sets_length)

    def runs_user_code(self, callee: Callee) -> bool:
        """A method of a type parameter, also through the iterators of `std`."""
        if callee.path.startswith(("move ", "copy ")):
            return True
        if callee.key.startswith("Iterator::") and callee.method in _LAZY_ADAPTERS:
            return False
        own_trait = self.syntax.traits.get(bare_name(callee.trait))
        if not callee.trait or (own_trait is not None and own_trait.is_unsafe):
            return False
        pending = [referent(callee.self_type)]
        for kind in pending:
            if self.is_generic(kind):
                return True
            if kind.startswith("std::iter::") and head(callee.trait) in _ITERATION:
                pending += map(referent, parse_type(kind).arguments)
                if head(kind) == "Cloned":
                    pending += parse_type(parse_type(kind).first).arguments
        return False

    def fields(self, kind: str) -> list[tuple[str, str]] | None:
        """Of one of the crate's structs."""
        item = self.syntax.type_named(head(kind))
        body = item.node.child_by_field_name("body") if item else None
        if item is None or item.node.type != "struct_item" or has_conditional_members(body):
            return None
        return fields_of(body)

    def destructor(self, kind: str) -> Definition | None:
        return self.resolve(Callee("", "", "drop", kind, "std::ops::Drop"))

    def is_guard(self, kind: str) -> bool:
        """Another crate's guard, or a type with a destructor that borrows or is private."""
        if head(kind).endswith("Guard") and "::" in head(kind):
            return True
        item = self.syntax.type_named(head(kind)) or next(
            iter(self.syntax.types.get(last_name(kind), ())), None
        )
        if item is None or (self.syntax.is_exported(item) and "'" not in kind):
            return False
        return any(found.owner == (item.name, "Drop") for found in self._by_method.get("drop", ()))

    def tag(self, kind: str, variant: str) -> int | None:
        """The discriminant of a variant; 0 for what is no enum, and None if it is not known."""
        name = head(kind)
        if name in _TAGS:
            return _TAGS[name].get(variant)
        if name.rpartition("::")[2] == variant or name == "tuple" or kind[:1] == "{":
            return 0
        item = self.syntax.type_named(name)
        body = item.node.child_by_field_name("body") if item else None
        if body is None or has_conditional_members(body):
            return None
        value = 0
        for node in body.named_children:
            if node.type == "enum_variant":
                given = field_text(node, "value").replace("_", "")
                if given and not re.fullmatch(r"-?(?:0|[1-9]\d*|0x[\da-fA-F]+|0b[01]+)", given):
                    return None
                value = int(given, 0) if given else value
                if field_text(node, "name") == variant:
                    return value
                value += 1
        return None

    def highest_value(self, kind: str) -> int | None:
        """Of a type that not every bit pattern is a value of."""
        item = self.syntax.type_named(head(kind))
        body = item.node.child_by_field_name("body") if item else None
        if item is None or body is None or item.node.type != "enum_item":
            return {"bool": 1, "char": 0x10FFFF}.get(kind)
        variants = [node for node in body.named_children if node.type == "enum_variant"]
        tags = [self.tag(kind, field_text(node, "name")) for node in variants]
        if None in tags or any(node.child_by_field_name("body") for node in variants):
            return None
        return max(filter(None, tags), default=0)

    def constant_type(self, path: str) -> str:
        return self._constants.get(path, ("",))[0]

    def number(self, text: str) -> tuple[int, str] | None:
        """The value and type of an integer constant."""
        if text not in self._values:
            self._values[text] = None
            self._values[text] = self._number(text)
        return self._values[text]

    def _number(self, text: str) -> tuple[int, str] | None:
        if found := _INTEGER.fullmatch(text):
            return int(found[1]), found[2]
        if text in ("true", "false"):
            return int(text == "true"), "bool"
        if found := _LIMIT.fullmatch(text):
            kind = scalar(INTEGERS[found[1]])
            limits = {"MIN": kind.low, "MAX": kind.high, "BITS": kind.bits}
            return limits[found[2]], "u32" if found[2] == "BITS" else found[1]
        if found := _CHARACTER.fullmatch(text):
            plain = found[1] or _ESCAPES.get(found[3], found[3])
            return int(found[2], 16) if found[2] else ord(plain), "char"
        name, value = self._constants.get(text, ("", ""))
        if name not in NUMBERS:
            return None
        return self.number(value) if isinstance(value, str) else self._evaluate(value, name)

    def _evaluate(self, body: mir.Body, result: str) -> tuple[int, str] | None:
        """Straight-line arithmetic, which is what most constants are."""
        try:
            blocks = body.parse(with_storage=False)
        except mir.UnknownSyntax:
            return None  # then it is an unknown number, which causes no finding
        values: dict[int, int] = {}
        for step in (step for block in blocks.values() for step in block):
            if step.kind in ("call", "switch"):
                return None
            operands = [
                values.get(o.place.local) if o.place else (self.number(o.constant) or (None,))[0]
                for o in step.operands
            ]
            known = [value for value in operands if value is not None]
            if step.place is None or not known or len(known) < len(operands):
                continue
            written = body.types[step.place.local]
            kind = INTEGERS.get(parse_type(written).first or written)
            operator = OPERATORS.get(step.kind.removesuffix("WithOverflow"))
            value = None
            if kind and operator:
                value = integer_result(operator, scalar(kind), known[0], known[1], True)
            elif kind and step.kind in ("use", "cast", "Not"):
                value = scalar(kind).wrap(~known[0] if step.kind == "Not" else known[0])
            if value is not None:
                values[step.place.local] = value
        return (values[0], result) if 0 in values else None


def is_panic(callee: Callee) -> bool:
    return callee.path.startswith(("std::panicking::", "std::rt::panic", "std::rt::begin_panic"))


def exported_symbol(crate: str, owner: str, method: str) -> str:
    """Without the modules, which a `pub use` changes."""
    return f"{crate}::{owner}::{method}" if owner else f"{crate}::{method}"
