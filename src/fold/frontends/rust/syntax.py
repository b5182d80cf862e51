"""The items of Rust source files: what MIR leaves out, such as visibility, `unsafe` and bounds."""

import functools
import os
import re
from collections import defaultdict
from typing import Final, NamedTuple, final

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

_TEST_ONLY: Final = re.compile(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b|bench\])")
_HIDDEN: Final = re.compile(r"#\[doc\(hidden\)")
_MACRO_FUNCTION: Final = re.compile(r"((?:\bunsafe\s+)?)(?:extern\s+\"\w+\"\s+)?fn\s+\$?\w+")
_COMMENTS: Final = ("line_comment", "block_comment")


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_rust.language()))


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node is not None else ""


def field_text(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


class Scope(NamedTuple):
    """Where an item stands."""

    modules: tuple[str, ...]
    holder: Node | None = None  # the `impl` or trait
    is_hidden: bool = False  # from the documentation, or inside a function


class Item(NamedTuple):
    name: str
    node: Node
    scope: Scope
    file: "SourceFile"

    @property
    def is_marked_public(self) -> bool:
        return _is_public(self.node) and not self.scope.is_hidden

    @property
    def is_unsafe(self) -> bool:
        return any(
            child.type == "unsafe"
            or (child.type == "function_modifiers" and "unsafe" in text_of(child))
            for child in self.node.children
        )


def _is_public(node: Node) -> bool:
    first = node.child(0)
    return first is not None and first.text == b"pub"


@final
class SourceFile:
    def __init__(self, path: str, data: bytes, modules: tuple[str, ...]) -> None:
        self.path = path
        self.data = data
        self.root = _parser().parse(data).root_node
        self.functions: list[Item] = []
        self.types: list[Item] = []
        self.traits: list[Item] = []
        self.impls: list[Item] = []
        self.aliases: list[Item] = []
        self.private_modules: set[tuple[str, ...]] = set()
        self.exports: list[str] = []  # the `pub use` declarations
        self._read(self.root, Scope(modules))

    def _read(self, parent: Node, outer: Scope) -> None:
        attributes = ""
        for node in parent.named_children:
            kind = node.type
            if kind == "attribute_item":
                attributes += text_of(node)
            elif kind not in _COMMENTS:
                if not _TEST_ONLY.search(attributes):
                    is_hidden = outer.is_hidden or bool(_HIDDEN.search(attributes))
                    self._add(node, kind, outer._replace(is_hidden=is_hidden))
                attributes = ""

    def _add(self, node: Node, kind: str, scope: Scope) -> None:
        if kind == "use_declaration" and _is_public(node) and not scope.is_hidden:
            self.exports.append(text_of(node))
        if not kind.endswith("_item"):
            return
        item = Item(field_text(node, "name"), node, scope, self)
        body = node.child_by_field_name("body")
        if kind == "function_item":
            self.functions.append(item)
            scope = Scope(scope.modules, None, is_hidden=True)
        elif kind in ("struct_item", "enum_item", "union_item"):
            self.types.append(item)
            return
        elif kind == "type_item" and scope.holder is None:
            self.aliases.append(item)
        elif kind in ("impl_item", "trait_item"):
            (self.impls if kind == "impl_item" else self.traits).append(item)
            scope = scope._replace(holder=node)
        elif kind == "mod_item":
            scope = scope._replace(modules=(*scope.modules, item.name))
            if not item.is_marked_public:
                self.private_modules.add(scope.modules)
        if body is not None:
            self._read(body, scope)

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self.data.decode(errors="replace").removeprefix("\ufeff").split("\n")

    def excerpt(self, line: int, column: int, last_line: int, last_column: int) -> str:
        lines = self._lines[line - 1 : last_line]
        if lines:
            lines[-1] = lines[-1][: last_column - 1]
            lines[0] = lines[0][column - 1 :]
        return " ".join(map(str.strip, lines))

    def function_at(self, line: int, name: str | None) -> Item | None:
        """The innermost one. None in the text of a macro, which tree-sitter does not parse."""
        for item in reversed(self.functions):
            first, last = item.node.start_point[0] + 1, item.node.end_point[0] + 1
            if name in (None, item.name) and first <= line <= last:
                return item
        return None

    def is_safe_in_macro(self, line: int) -> bool:
        """Of the function whose result type stands on that line."""
        found = _MACRO_FUNCTION.findall(" ".join(self._lines[max(line - 12, 0) : line]))
        return bool(found) and not found[-1]


def modules_of(path: str, root_folder: str) -> tuple[str, ...]:
    """By the usual layout of files."""
    parts = os.path.relpath(os.path.splitext(path)[0], root_folder).split(os.sep)
    if parts[-1] == "mod" or parts in (["lib"], ["main"]):
        parts.pop()
    return tuple(parts)


def bounds_of(node: Node) -> dict[str, list[str]]:
    """For each type parameter of an item, and whatever else its `where` names, the bounds."""
    found: dict[str, list[str]] = defaultdict(list)
    for clause in node.named_children:
        if clause.type in ("type_parameters", "where_clause"):
            for entry in clause.named_children:
                if entry.type in ("type_parameter", "where_predicate"):
                    subject = field_text(entry, "name") or field_text(entry, "left")
                    listed = entry.child_by_field_name("bounds")
                    found[subject] += map(text_of, listed.named_children if listed else ())
    return found


def fields_of(body: Node | None) -> list[tuple[str, str]]:
    """The name and type of each field of a struct or variant."""
    if body is None:
        return []
    if body.type == "ordered_field_declaration_list":
        listed = body.children_by_field_name("type")
        return [(str(index), text_of(node)) for index, node in enumerate(listed)]
    return [
        (field_text(node, "name"), field_text(node, "type"))
        for node in body.named_children
        if node.type == "field_declaration"
    ]


def has_conditional_members(body: Node | None) -> bool:
    """Then the numbers of its fields or variants are not known."""
    return body is not None and b"#[cfg(" in (body.text or b"")


@final
class Syntax:
    """The files of one crate."""

    def __init__(self, files: list[SourceFile]) -> None:
        self.files = {file.path: file for file in files}
        self.types: dict[str, list[Item]] = defaultdict(list)
        self.traits = {item.name: item for file in files for item in file.traits}
        self.aliases = {item.name: item for file in files for item in file.aliases}
        for file in files:
            for item in file.types:
                self.types[item.name].append(item)
        self._private = {modules for file in files for modules in file.private_modules}
        exports = [export for file in files for export in file.exports]
        self._exported = {  # each name, with each module on its path
            (module, name)
            for export in exports
            for name in re.findall(r"\w+(?!\w|::)", export)
            for module in re.findall(r"(\w+)::", export)
        }
        self._opened = set(re.findall(r"(\w+)::\*", " ".join(exports)))

    def type_named(self, path: str, near: Item | None = None) -> Item | None:
        *modules, name = path.split("::")
        found = self.types.get(name, [])
        if len(found) > 1 or modules:
            wanted = near.scope.modules if near else tuple(modules)
            exact = [item for item in found if item.scope.modules == wanted]
            found = exact or (found if near else [])
        return found[0] if len(found) == 1 else None

    def is_exported(self, item: Item) -> bool:
        """Whether other crates can name a function, type or trait."""
        modules = item.scope.modules
        is_enclosed = any(
            modules[:depth] in self._private and modules[depth - 1] not in self._opened
            for depth in range(1, len(modules) + 1)
        )
        is_named = any((module, item.name) in self._exported for module in modules)
        return item.is_marked_public and (is_named or not is_enclosed)

    def is_obtainable(self, item: Item) -> bool:
        """Whether other crates can name a type, or are given its values."""
        return self.is_exported(item) or (item.is_marked_public and item.name in self._handed_out)

    @functools.cached_property
    def _handed_out(self) -> set[str]:
        """The names in the results, open fields and associated types of the public interface."""
        gives: dict[str, list[str]] = defaultdict(list)  # per type; "" for free functions
        for file in self.files.values():
            for it in file.functions:
                holder = it.scope.holder
                is_open = it.is_marked_public or (holder and field_text(holder, "trait"))
                if (is_open if holder else self.is_exported(it)) and not it.is_unsafe:
                    owner = bare_name(field_text(holder, "type")) if holder else ""
                    gives[owner].append(field_text(it.node, "return_type"))
            for it in file.impls:
                listed = re.findall(r"\btype \w+ = ([^;]*);", text_of(it.node))
                gives[bare_name(field_text(it.node, "type"))] += listed
            for it in file.types:
                body = field_text(it.node, "body")
                is_enum = it.node.type == "enum_item"
                gives[it.name] += [body] if is_enum else re.findall(r"\bpub \w+:(.*)", body)
        owners = (it for named in self.types.values() for it in named)
        pending = ["", *(it.name for it in owners if self.is_exported(it))]
        found = set(pending)
        for name in pending:
            new = set(re.findall(r"\w+", " ".join(gives[name]))) & self.types.keys() - found
            found |= new
            pending += new
        return found

    def is_callable(self, function: Item) -> bool:
        """Whether other crates can call it."""
        holder = function.scope.holder
        if holder is None:
            return self.is_exported(function)
        if function.scope.is_hidden:
            return False
        if holder.type == "trait_item":
            return self.is_exported(self.traits[field_text(holder, "name")])
        owner = self.type_named(bare_name(field_text(holder, "type")), function)
        trait_name = bare_name(field_text(holder, "trait"))
        trait = self.traits.get(trait_name)
        if not trait_name and not function.is_marked_public:
            return False
        return all(item is None or self.is_exported(item) for item in (owner, trait))


def bare_name(written: str) -> str:
    """Of a type or trait, without its path, arguments and references."""
    return (
        re.sub(r"^&(?:'\w+ )?(?:mut )?", "", written).partition("<")[0].rpartition("::")[2].strip()
    )
