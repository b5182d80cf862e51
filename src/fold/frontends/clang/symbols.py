"""Names the functions, globals and virtual tables of a unit, and queues those to lower."""

import re
from collections import deque
from collections.abc import Callable
from typing import Final, final

from msgspec.structs import replace

from fold.frontends.clang import fortified, kinds, types
from fold.frontends.clang.library import api, text_of
from fold.frontends.clang.nodes import Node, file_position, node_of
from fold.frontends.clang.records import Field, Record, RecordTable, is_defaulted
from fold.frontends.clang.types import CType, TypeTable
from fold.ir.program import Declaration, Global, Parameter, TypeShape, Unit, VirtualTable

_EXTERNAL_LINKAGE: Final = 4
_NO_THROW: Final = frozenset({1, 4, 9})  # `throw()`, `noexcept`, `__attribute__((nothrow))`
_NO_RETURN: Final = frozenset({"noreturn", "Noreturn", "analyzer_noreturn"})
_NO_RETURN_TYPE: Final = re.compile(r"\(\(noreturn\)\)( noexcept(\(true\))?| throw\(\))?$")
_ATTRIBUTE: Final = re.compile(r"\b_*(nonnull|alloc_size|format)_*\b(?:\(([^()]*)\))?")
_OWNERSHIP: Final = frozenset({"ownership_returns", "ownership_takes", "malloc"})
_OWNERSHIP_ATTRIBUTE: Final = re.compile(
    r"\b(ownership_returns|ownership_takes|malloc)\((\w+)(?:, (\d+))?\)"
)
_LIBRARY_FAMILIES: Final = {"free": "malloc", "__builtin_free": "malloc", "fclose": "fopen"}
_TEMPLATES: Final = frozenset(
    {kinds.CLASS_TEMPLATE, kinds.PARTIAL_SPECIALIZATION, kinds.FUNCTION_TEMPLATE}
)
DESTRUCTOR_SLOT: Final = "~"


@final
class Symbols:
    def __init__(
        self,
        unit: Unit,
        type_table: TypeTable,
        is_cxx: bool,
        is_foreign: Callable[[str], bool],
        with_syntax: bool = False,
    ) -> None:
        self.with_syntax = with_syntax
        self.unit = unit
        self.types = type_table
        self.is_cxx = is_cxx
        self.records = RecordTable(type_table, is_cxx)
        self.functions_to_lower: deque[tuple[str, Node]] = deque()
        self.globals_to_lower: deque[tuple[Global, Node]] = deque()
        self.special_members_to_make: deque[tuple[str, str, Record]] = deque()
        self.captures: dict[Record, dict[int, Field]] = {}  # by location of the declaration
        self.prototypes: list[Node] = []  # not yet among the `free_functions`
        self._free_functions: dict[str, Node] = {}
        self.label_numbers: dict[str, int] = {}  # of the labels whose address is taken
        self._is_foreign = is_foreign
        self._known: dict[int, str] = {}
        self._unnamed: dict[str, dict[int, int]] = {}
        self._made: set[str] = set()
        self._shapes: dict[CType, TypeShape] = {}
        self._paths: dict[int, str] = {}
        self._is_own: dict[int, bool] = {}  # per file

    @property
    def free_functions(self) -> dict[str, Node]:
        """The project's. Only some attributes need them, and a unit may declare thousands."""
        own = [it for it in self.prototypes if self.is_project_code(it)]
        self._free_functions.update([(it.spelling, it) for it in own])
        self.prototypes = []
        return self._free_functions

    def path_of(self, file: int) -> str:
        if file not in self._paths:
            self._paths[file] = text_of(api.getFileName(file)) if file else ""
        return self._paths[file]

    def is_project_code(self, node: Node) -> bool:
        if node.in_system_header:
            return False
        file = file_position(node.location)[0]
        if file not in self._is_own:
            path = self.path_of(file)
            self._is_own[file] = bool(path) and not self._is_foreign(path)
        return self._is_own[file]

    def function(self, declaration: Node) -> str:
        symbol = self._known.get(declaration.identity)
        if symbol is None:
            symbol = self._known[declaration.identity] = self._symbol_of(declaration)
            if symbol not in self.unit.declarations:
                self.unit.declarations[symbol] = Declaration("")  # ends recursion through types
                self.unit.declarations[symbol] = self._describe(declaration)
                definition = declaration.definition
                if definition is None and declaration.kind in kinds.METHODS:
                    definition = declaration if is_defaulted(declaration) else None
                if definition is not None and self.is_project_code(definition):
                    self.functions_to_lower.append((symbol, definition))
        return symbol

    def _symbol_of(self, declaration: Node) -> str:
        """libclang numbers closures and local classes afresh for each name, so two may clash."""
        name = linker_name(declaration, self.is_cxx)
        if "$_" not in name and not name.lstrip("_").startswith("ZZ"):
            return name
        alike = self._unnamed.setdefault(name, {})
        number = alike.setdefault(declaration.canonical.identity, len(alike))
        return f"{name}.{number}" if number else name

    def function_named(self, name: str) -> str:
        """For the attributes that name a function but do not refer to its declaration."""
        declaration = self.free_functions.get(name)
        return name if declaration is None else self.function(declaration)

    def destructor(self, record: Record) -> str:
        declared = record.destructor
        if declared is not None:
            return self.function(declared)
        return self.special_member("destroy", record)

    def special_member(self, action: str, record: Record) -> str:
        """`construct`, `copy` or `destroy`, for a class that Clang has not declared it for."""
        symbol = f"{action} {record.name}"
        if symbol not in self._made:
            self._made.add(symbol)
            if not record.is_library:
                self.special_members_to_make.append((symbol, action, record))
            else:
                self.unit.declarations[symbol] = Declaration(
                    record.special_name(action),
                    "wr",
                    no_throw=True,
                    system=True,
                    owner=self.shape(record.type),
                    parameter_shapes=[self.shape(record.type)] if action == "copy" else [],
                )
        return symbol

    def shape(self, ctype: CType) -> TypeShape:
        if ctype not in self._shapes:
            self._shapes[ctype] = self._shape(ctype)
        return self._shapes[ctype]

    def _shape(self, ctype: CType) -> TypeShape:
        if ctype.category == types.REFERENCE:
            return replace(self.shape(ctype.target), by_reference=True)
        if ctype.category != types.RECORD or ctype.size < 0:
            has_target = ctype.is_pointer or ctype.category == types.ARRAY
            target_size = ctype.target.size if has_target and ctype.target.kind else 0
            return TypeShape("", ctype.size, ctype.scalar, target_size=target_size)
        record = self.records.of(ctype)
        destructor = ""
        if not record.is_library and record.needs_destruction:
            destructor = self.destructor(record)
        trivial = record.copies_as_bytes and not record.needs_destruction
        shape = TypeShape(record.template_name, ctype.size, "", destructor, trivial)
        if record.template_name.endswith(("__normal_iterator", "__wrap_iter")):
            pointer = ctype.template_arguments[0]
            target = pointer.target.scalar if pointer.is_pointer else ""
            return replace(shape, target_size=self.shape(pointer).target_size, target_scalar=target)
        fields = record.fields if shape.name.endswith("(lambda)") else record.elements
        return replace(
            shape,
            has_virtual_destructor=not trivial and record.has_virtual_destructor,
            parts=tuple([(it.bit_offset // 8, self.shape(it.type)) for it in fields]),
        )

    def _describe(self, node: Node) -> Declaration:
        signature = self.types.of(node)
        attributes = node.attributes
        is_member = has_this(node)
        returns_aggregate = signature.result.is_aggregate
        read_only = any(
            child.kind in (kinds.PURE_ATTRIBUTE, kinds.CONST_ATTRIBUTE)
            for child in (node.children if attributes else ())
        )
        access = "w" * returns_aggregate
        if is_member:
            access += "r" if api.CXXMethod_isConst(node.cursor) or read_only else "w"
        hidden = len(access)
        access += "".join(_access(parameter, read_only) for parameter in signature.parameters)
        described = Declaration(
            node.qualified_name() if self.is_cxx else node.spelling,
            access,
            no_return=never_returns(node, signature),
            no_throw=not self.is_cxx
            or api.getCursorExceptionSpecificationType(node.cursor) in _NO_THROW,
            system=node.in_system_header,
            returns_aggregate=returns_aggregate,
            result_is_reference=signature.result.category == types.REFERENCE,
        )
        if self.with_syntax:
            described.deprecation = node.deprecation if attributes else None
        if self.is_cxx:
            owner = self.records.owner(node) if is_member else None
            leading = [signature.result] * returns_aggregate + ([owner.type] if owner else [])
            described.receiver = hidden - 1 if owner else -1
            described.referent_sizes = [
                (it.target if it.is_pointer else it.referent).size
                for it in (*leading, *signature.parameters)
            ]
            result = signature.result
            is_class = result.category == types.RECORD and result.size > 0
            if is_class and self.records.of(result).template_name == "std::optional":
                described.result_shape = TypeShape("std::optional", result.size)
        if not described.system:
            described.targets = [""] * hidden + [_target(it) for it in signature.parameters]
            described.parameters = _sized(node, signature, described)
            described.is_variadic = bool(signature.parameters) and bool(
                api.isFunctionTypeVariadic(signature.handle)
            )
        if fortified.plain_name(described.name):
            return fortified.as_plain(described)
        if attributes & {"nonnull", "alloc_size", "format"}:
            _read_attributes(node, described, hidden - is_member)
        if attributes & _OWNERSHIP and not is_member and not described.system:
            self._read_ownership(node, described)
        if self.is_cxx and described.system and "::" in described.name:
            self._describe_library_types(node, signature, described)
        return described

    def _read_ownership(self, node: Node, described: Declaration) -> None:
        found = _OWNERSHIP_ATTRIBUTE.findall(node.canonical.printed().partition("{")[0])
        for name, family, number in found if len(found) == 1 else ():
            index = int(number or 1) - 1
            if name == "ownership_takes":
                described.takes = family, index
            elif name == "ownership_returns":
                described.makes = family
            elif family in _LIBRARY_FAMILIES:
                described.makes = _LIBRARY_FAMILIES[family]
            elif family in self.free_functions:
                releaser = self.unit.declarations[self.function_named(family)]
                releaser.takes = releaser.takes or (described.name, index)
                described.makes = releaser.takes[0]

    def _describe_library_types(self, node: Node, signature: CType, described: Declaration) -> None:
        owner = self.records.owner(node)
        if owner is not None:
            described.owner = self.shape(owner.type)
            arguments = owner.type.template_arguments
        else:
            arguments = signature.result.referent.template_arguments
        described.template_arguments = [self.shape(argument) for argument in arguments[:2]]
        described.parameter_shapes = [self.shape(parameter) for parameter in signature.parameters]
        described.result_shape = self.shape(signature.result)

    def variable(self, declaration: Node) -> str:
        """The symbol of a variable with static storage."""
        canonical = declaration.canonical
        symbol = self._known.get(canonical.identity)
        if symbol is not None:
            return symbol
        definition = declaration.definition or declaration
        internal = is_internal(declaration)
        parent = declaration.parent
        symbol = self._symbol_of(declaration)
        if internal and parent is not None and parent.kind in kinds.FUNCTIONS:
            symbol = f"{parent.spelling}::{declaration.spelling}"
            while symbol in self._made:
                symbol += "'"
            self._made.add(symbol)
        self._known[canonical.identity] = symbol
        ctype = self.types.of(definition)
        element = ctype.innermost
        is_class = self.is_cxx and element.category == types.RECORD
        record = Global(
            symbol,
            declaration.spelling,
            ctype.size if ctype.category != types.REFERENCE else self.types.pointer_size,
            internal,
            constant=(ctype.is_const or element.is_const)
            and not (is_class and self.records.of(element).needs_destruction),
            volatile=ctype.is_volatile or element.is_volatile,
            is_thread_local=bool(api.getCursorTLSKind(declaration.cursor)),
        )
        self.unit.globals.append(record)
        if self.is_project_code(definition) and _has_storage_here(definition, self.is_cxx):
            self.globals_to_lower.append((record, definition))
        elif ctype.category == types.SCALAR and not definition.in_system_header:
            record.size = -1  # unless another unit defines it, it may be a linker script's mark
        return symbol

    def anonymous_global(self, purpose: str, size: int) -> Global:
        symbol = f"{purpose}#{len(self.unit.globals)}"
        record = Global(symbol, "", size, internal=True, constant=False, defined=True)
        self.unit.globals.append(record)
        return record

    def virtual_table(self, complete: Record, offset: int) -> str:
        symbol = f"table of {complete.name} at {offset}"
        if symbol in self._made:
            return symbol
        self._made.add(symbol)
        methods: dict[str, tuple[str, int]] = {}
        for record, start in complete.subobjects():
            if not complete.spans(record, start, offset):
                continue
            for method in record.methods:
                if not api.CXXMethod_isVirtual(method.cursor):
                    continue
                target = self.function(method), start - offset
                if method.kind == kinds.DESTRUCTOR:
                    methods.setdefault(DESTRUCTOR_SLOT, target)
                for slot in _overridden_closure(method):
                    methods.setdefault(self.function(slot), target)
        if DESTRUCTOR_SLOT in methods:
            whole = self.destructor(complete), -offset
            del methods[DESTRUCTOR_SLOT]
            for record, _ in complete.subobjects():
                if record.destructor is not None:
                    methods[self.function(record.destructor)] = whole
        else:
            bases = [it for it, at in complete.subobjects() if at == offset and it.has_table]
            if bases and bases[-1] is not complete and not bases[-1].is_library:
                methods[f"~{bases[-1].name}"] = self.destructor(bases[-1]), 0
        classes = {record.name: start for record, start in complete.subobjects()}
        self.unit.tables.append(VirtualTable(symbol, offset, methods, classes))
        return symbol


def linker_name(declaration: Node, is_cxx: bool) -> str:
    mangled = text_of(api.Cursor_getMangling(declaration.cursor)) if is_cxx else ""
    return mangled if mangled.startswith(("_Z", "__Z", "?")) else declaration.spelling


def has_this(function: Node) -> bool:
    return function.kind in kinds.METHODS and not api.CXXMethod_isStatic(function.cursor)


def never_returns(function: Node, signature: CType) -> bool:
    is_marked = bool(_NO_RETURN_TYPE.search(signature.spelling))
    return is_marked or bool(function.attributes & _NO_RETURN)


def is_internal(declaration: Node) -> bool:
    return bool(api.getCursorLinkage(declaration.cursor) != _EXTERNAL_LINKAGE)


def is_template_member(declaration: Node) -> bool:
    """A friend that is defined in a class template counts: its types are not known either."""
    is_function = declaration.kind == kinds.FUNCTION
    parent = declaration.lexical_parent if is_function else declaration.parent
    while parent is not None and parent.kind != kinds.TRANSLATION_UNIT:
        if parent.kind in _TEMPLATES:
            return True
        parent = parent.parent
    return False


def is_instance(declaration: Node) -> bool:
    """Made from a template. It stands where that does, unlike an explicit specialization."""
    pattern: Node | None = declaration
    while pattern is not None:
        pattern = node_of(api.getSpecializedCursorTemplate(pattern.cursor))
        written = pattern and (pattern.definition or pattern)
        if written and file_position(written.location) == file_position(declaration.location):
            return True
    return False


def _has_storage_here(variable: Node, is_cxx: bool) -> bool:
    if api.isCursorDefinition(variable.cursor) or variable.initializer is not None:
        return True
    # A tentative definition, `int count;`.
    return not is_cxx and not api.Cursor_hasVarDeclExternalStorage(variable.cursor)


def _overridden_closure(method: Node) -> list[Node]:
    found = [method]
    for known in found:
        found.extend(known.overridden)
    return found


def _access(parameter: CType, read_only: bool) -> str:
    if parameter.is_aggregate:
        return "w"
    if parameter.category != types.REFERENCE and not parameter.is_pointer:
        return "-"
    return "r" if read_only or parameter.target.is_const else "w"


def _target(parameter: CType) -> str:
    if parameter.category != types.REFERENCE and not parameter.is_pointer:
        return ""
    target = parameter.target
    if target.category == types.SCALAR and target.scalar[0] in "iu":
        return target.scalar
    return "void" if target.category == types.VOID else ""


def _sized(node: Node, signature: CType, described: Declaration) -> list[Parameter]:
    """The names of parameters are asked for only where they may pair a buffer with its size."""
    kinds_ = [it.scalar or "p" for it in signature.parameters]
    is_bytes = [it in ("void", "i8", "u8") for it in described.targets]
    if not any(is_bytes) or all(it[0] not in "iu" for it in kinds_):
        return []
    hidden = len(is_bytes) - len(kinds_)
    return [Parameter("", "p")] * hidden + [
        Parameter(it.spelling, kind, "value", int(is_bytes[at]), described.access[at] == "r")
        for at, (it, kind) in enumerate(zip(node.arguments, kinds_, strict=False), hidden)
    ]


def _read_attributes(node: Node, described: Declaration, shift: int) -> None:
    """Attributes count arguments from 1, and `this` among them."""
    for name, inside in _ATTRIBUTE.findall(node.canonical.printed().partition("{")[0]):
        numbers = [int(word) - 1 + shift for word in re.findall(r"\b\d+\b", inside)]
        if name == "nonnull" and numbers:
            described.non_null += numbers
        elif name == "nonnull" and name in node.attributes and not shift and not has_this(node):
            described.non_null += [at for at, it in enumerate(described.access) if it != "-"]
        elif name == "alloc_size":
            described.size_arguments = numbers
        elif name == "format" and "printf" in inside and numbers:
            described.format_argument = numbers[0]
