"""Loads libclang and declares the part of its C API that Fold calls.

`clang.cindex` is bypassed: it is slower, and it injects its own C++ library headers.
"""

import ctypes
import functools
import importlib.util
import os
import re
from ctypes import POINTER, c_char_p, c_double, c_int, c_longlong, c_uint, c_ulonglong, c_void_p
from pathlib import Path
from typing import Any

from fold.model.errors import FoldError

ERROR_SEVERITY = 3  # of a diagnostic
_POOLED = 2  # a string whose `data` is not its text


class Cursor(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("extra", c_int),
        ("first", c_void_p),
        ("second", c_void_p),
        ("unit", c_void_p),
    )


class Type(ctypes.Structure):
    _fields_ = (("kind", c_int), ("identity", c_void_p), ("unit", c_void_p))


class String(ctypes.Structure):
    _fields_ = (("data", c_char_p), ("flags", c_uint))


class SourceLocation(ctypes.Structure):
    _fields_ = (("manager", c_void_p), ("options", c_void_p), ("raw", c_uint))


class SourceRange(ctypes.Structure):
    _fields_ = (("manager", c_void_p), ("options", c_void_p), ("begin", c_uint), ("end", c_uint))


class Token(ctypes.Structure):
    _fields_ = (("numbers", c_uint * 4), ("data", c_void_p))


class UnsavedFile(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", ctypes.c_ulong))


# libclang passes more after the cursor. Converting that too would cost as much again.
Visitor = ctypes.CFUNCTYPE(c_int, Cursor)

InclusionVisitor = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_uint, ctypes.py_object)

_DECOMPOSE = (None, SourceLocation, c_void_p, c_void_p, c_void_p, c_void_p)
_VISIT_MEMBERS = (c_uint, Type, Visitor, c_void_p)

# The result type, then the parameter types, of the functions named beside them.
_SIGNATURES: list[tuple[tuple[Any, ...], str]] = [
    (
        (Cursor, Cursor),
        "getCursorReferenced getCursorDefinition getCanonicalCursor getCursorSemanticParent "
        "Cursor_getVarDeclInitializer getSpecializedCursorTemplate getCursorLexicalParent",
    ),
    (
        (c_int, Cursor),
        "isCursorDefinition isInvalidDeclaration getCursorLinkage Cursor_getNumArguments "
        "getCursorBinaryOperatorKind getCursorUnaryOperatorKind Cursor_isDynamicCall "
        "Cursor_isBitField getFieldDeclBitWidth Cursor_hasAttrs Cursor_isInlineNamespace "
        "Cursor_hasVarDeclGlobalStorage Cursor_hasVarDeclExternalStorage isVirtualBase "
        "Cursor_isAnonymousRecordDecl CXXMethod_isStatic CXXMethod_isVirtual CXXMethod_isConst "
        "CXXMethod_isPureVirtual CXXMethod_isDefaulted CXXMethod_isDeleted "
        "CXXMethod_isCopyAssignmentOperator CXXMethod_isMoveAssignmentOperator "
        "CXXConstructor_isCopyConstructor CXXConstructor_isMoveConstructor "
        "CXXConstructor_isDefaultConstructor getCursorExceptionSpecificationType "
        "Cursor_getNumTemplateArguments CXXField_isMutable getCXXAccessSpecifier getCursorTLSKind",
    ),
    ((String, Cursor), "getCursorSpelling Cursor_getMangling getCursorUSR"),
    (
        (Type, Cursor),
        "getCursorType getCursorResultType getEnumDeclIntegerType getTypedefDeclUnderlyingType",
    ),
    ((c_longlong, Cursor), "Cursor_getOffsetOfField getEnumConstantDeclValue"),
    ((c_longlong, Cursor, Cursor), "getOffsetOfBase"),
    ((c_void_p, Cursor), "Cursor_Evaluate"),
    ((SourceLocation, Cursor), "getCursorLocation"),
    ((SourceRange, Cursor), "getCursorExtent"),
    ((Cursor, c_void_p, SourceLocation), "getCursor"),
    ((c_void_p, c_void_p, c_void_p, c_void_p), "getFileContents"),
    ((None, c_void_p, InclusionVisitor, ctypes.py_object), "getInclusions"),
    ((c_int, c_void_p, c_char_p, c_uint), "saveTranslationUnit"),
    ((c_int, Cursor, *[c_void_p] * 5, c_int), "getCursorPlatformAvailability"),
    ((Cursor, Cursor, c_uint), "Cursor_getArgument"),
    ((Type, Cursor, c_uint), "Cursor_getTemplateArgumentType"),
    ((c_ulonglong, Cursor, c_uint), "Cursor_getTemplateArgumentUnsignedValue"),
    ((String, Cursor, c_void_p), "getCursorPrettyPrinted"),
    ((c_uint, Cursor, Visitor, c_void_p), "visitChildren"),
    ((None, Cursor, POINTER(POINTER(Cursor)), POINTER(c_uint)), "getOverriddenCursors"),
    ((None, POINTER(Cursor)), "disposeOverriddenCursors"),
    (
        (Type, Type),
        "getCanonicalType getPointeeType getArrayElementType getResultType getUnqualifiedType "
        "Type_getValueType Type_getClassType",
    ),
    ((Type, Type, c_uint), "getArgType Type_getTemplateArgumentAsType"),
    (
        (c_int, Type),
        "isConstQualifiedType isVolatileQualifiedType getNumArgTypes isFunctionTypeVariadic "
        "Type_getNumTemplateArguments isPODType",
    ),
    ((c_longlong, Type), "Type_getSizeOf Type_getAlignOf getArraySize"),
    ((String, Type), "getTypeSpelling"),
    ((Cursor, Type), "getTypeDeclaration"),
    (_VISIT_MEMBERS, "Type_visitFields"),
    (_DECOMPOSE, "getFileLocation getExpansionLocation getSpellingLocation"),
    ((None, SourceLocation, c_void_p, c_void_p, c_void_p), "getPresumedLocation"),
    ((c_int, SourceLocation), "Location_isInSystemHeader"),
    ((SourceLocation, SourceRange), "getRangeStart getRangeEnd"),
    ((SourceLocation, c_void_p, c_void_p, c_uint), "getLocationForOffset"),
    ((SourceLocation, c_void_p), "getDiagnosticLocation"),
    ((SourceRange, SourceLocation, SourceLocation), "getRange"),
    ((None, c_void_p, SourceRange, POINTER(POINTER(Token)), POINTER(c_uint)), "tokenize"),
    ((String, c_void_p, Token), "getTokenSpelling"),
    ((None, c_void_p, POINTER(Token), c_uint), "disposeTokens"),
    ((c_char_p, String), "getCString"),
    ((None, String), "disposeString"),
    ((String, c_void_p), "getFileName getDiagnosticSpelling TargetInfo_getTriple"),
    ((String, c_void_p, c_void_p), "getDiagnosticOption"),
    ((String,), "getClangVersion"),
    (
        (c_int, c_void_p),
        "EvalResult_getKind EvalResult_isUnsignedInt getNumDiagnostics getDiagnosticSeverity "
        "TargetInfo_getPointerWidth",
    ),
    ((c_longlong, c_void_p), "EvalResult_getAsLongLong"),
    ((c_ulonglong, c_void_p), "EvalResult_getAsUnsigned"),
    ((c_double, c_void_p), "EvalResult_getAsDouble"),
    (
        (None, c_void_p),
        "EvalResult_dispose disposeTranslationUnit disposeIndex disposeDiagnostic "
        "TargetInfo_dispose",
    ),
    ((c_void_p, c_void_p), "getTranslationUnitTargetInfo"),
    ((c_void_p, c_void_p, c_uint), "getDiagnostic getDiagnosticInSet"),
    ((c_void_p, c_void_p), "getChildDiagnostics"),
    ((c_uint, c_void_p), "getNumDiagnosticsInSet"),
    ((Cursor, c_void_p), "getTranslationUnitCursor"),
    ((c_void_p, c_int, c_int), "createIndex"),
    (
        (c_int, c_void_p, c_char_p, c_void_p, c_int, c_void_p, c_uint, c_uint, c_void_p),
        "parseTranslationUnit2",
    ),
]

# Older libraries lack these, and can then be used for C only.
_CXX_SIGNATURES: list[tuple[tuple[Any, ...], str]] = [
    (_VISIT_MEMBERS, "visitCXXMethods visitCXXBaseClasses"),
]
_CXX_ONLY = frozenset({"getOffsetOfBase", "visitCXXMethods", "visitCXXBaseClasses"})


class _Api:
    """`api.getCursorType` is `clang_getCursorType`. The library is loaded on first use."""

    def __getattr__(self, name: str) -> Any:
        self.load()
        try:
            return self.__dict__[name]
        except KeyError:
            raise AttributeError(name) from None

    def load(self) -> None:
        if "supports_cxx" in self.__dict__:
            return
        path = library_path()
        try:
            # The visitors call back into Python, so releasing the interpreter lock only costs time.
            library = ctypes.PyDLL(str(path))
        except OSError as error:
            raise FoldError(f"cannot load libclang: {error}; {_REMEDY}") from error
        complete = True
        for (result, *parameters), names in _SIGNATURES + _CXX_SIGNATURES:
            for name in names.split():
                function = getattr(library, f"clang_{name}", None)
                if function is not None:
                    function.restype = result
                    if not all(issubclass(it, ctypes.Structure) for it in parameters):
                        function.argtypes = parameters  # structs need no conversion, which is slow
                    self.__dict__[name] = function
                elif name in _CXX_ONLY:
                    complete = False
                else:
                    raise FoldError(f"{path} lacks clang_{name}, so it is too old; {_REMEDY}")
        self.__dict__["supports_cxx"] = complete


_REMEDY = "reinstall the libclang-ng package, or point FOLD_LIBCLANG at libclang 19 or later"

api = _Api()


def text_of(string: String) -> str:
    owner = string.flags
    data: bytes | None = api.getCString(string) if owner == _POOLED else string.data
    if owner:
        api.disposeString(string)
    return data.decode(errors="surrogateescape") if data else ""


def contents_of(parsed: int, file: int) -> bytes:
    """As Clang has read it."""
    size = ctypes.c_size_t()
    start = api.getFileContents(parsed, file, ctypes.byref(size))
    return ctypes.string_at(start, size.value) if start else b""


def _wheel_folder() -> Path | None:
    package = importlib.util.find_spec("clang")
    folders = package.submodule_search_locations if package else None
    return Path(next(iter(folders))) / "native" if folders else None


def library_path() -> Path:
    chosen = os.environ.get("FOLD_LIBCLANG")
    if chosen:
        return Path(chosen)
    folder = _wheel_folder()
    for name in ("libclang.so", "libclang.dylib", "libclang.dll"):
        if folder and (folder / name).exists():
            return folder / name
    raise FoldError(f"libclang was not found; {_REMEDY}")


def version() -> str:
    return text_of(api.getClangVersion())


@functools.cache
def resource_folder() -> Path | None:
    """Where the compiler's own headers, such as `stddef.h`, are. They must match the library."""
    major = re.search(r"version (\d+)", version())
    beside = library_path().resolve().parent
    candidates = [beside / "resource"]
    if major:
        number = major[1]
        candidates += [
            beside / "clang" / number,
            Path(f"/usr/lib/llvm-{number}/lib/clang/{number}"),
        ]
    wheel = _wheel_folder()
    if wheel:
        candidates.append(wheel / "resource")
    return next((folder for folder in candidates if (folder / "include").is_dir()), None)
