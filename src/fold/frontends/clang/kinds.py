"""libclang's numbers for kinds of cursors, from `clang-c/Index.h`."""

from typing import Final

UNEXPOSED_DECL: Final = 1
STRUCT: Final = 2
UNION: Final = 3
CLASS: Final = 4
ENUM: Final = 5
FIELD: Final = 6
ENUMERATOR: Final = 7
FUNCTION: Final = 8
VARIABLE: Final = 9
PARAMETER: Final = 10
TYPEDEF: Final = 20
METHOD: Final = 21
NAMESPACE: Final = 22
LINKAGE_SPEC: Final = 23
CONSTRUCTOR: Final = 24
DESTRUCTOR: Final = 25
CONVERSION: Final = 26
TEMPLATE_VALUE: Final = 28
FUNCTION_TEMPLATE: Final = 30
CLASS_TEMPLATE: Final = 31
PARTIAL_SPECIALIZATION: Final = 32
TYPE_REF: Final = 43
NAMESPACE_REF: Final = 46
MEMBER_REF: Final = 47
VARIABLE_REF: Final = 50
FIRST_INVALID: Final = 70
LAST_INVALID: Final = 73

WRAPPER: Final = 100  # implicit casts, temporaries, and whatever else has no kind of its own
NAME: Final = 101
MEMBER: Final = 102
CALL: Final = 103
INTEGER_LITERAL: Final = 106
FLOAT_LITERAL: Final = 107
STRING_LITERAL: Final = 109
CHARACTER_LITERAL: Final = 110
PARENTHESES: Final = 111
UNARY: Final = 112
SUBSCRIPT: Final = 113
BINARY: Final = 114
COMPOUND_ASSIGNMENT: Final = 115
CONDITIONAL: Final = 116
C_CAST: Final = 117
COMPOUND_LITERAL: Final = 118
INIT_LIST: Final = 119
LABEL_ADDRESS: Final = 120
STATEMENT_EXPRESSION: Final = 121
GENERIC_SELECTION: Final = 122
GNU_NULL: Final = 123
STATIC_CAST: Final = 124
DYNAMIC_CAST: Final = 125
REINTERPRET_CAST: Final = 126
CONST_CAST: Final = 127
FUNCTIONAL_CAST: Final = 128
TYPEID: Final = 129
BOOL_LITERAL: Final = 130
NULLPTR: Final = 131
THIS: Final = 132
THROW: Final = 133
NEW: Final = 134
DELETE: Final = 135
SIZEOF: Final = 136
SIZEOF_PACK: Final = 143
LAMBDA: Final = 144
CONCEPT: Final = 153
REQUIRES: Final = 154
PAREN_LIST_INIT: Final = 155

UNEXPOSED_STATEMENT: Final = 200
LABEL: Final = 201
COMPOUND: Final = 202
CASE: Final = 203
DEFAULT: Final = 204
IF: Final = 205
SWITCH: Final = 206
WHILE: Final = 207
DO: Final = 208
FOR: Final = 209
GOTO: Final = 210
INDIRECT_GOTO: Final = 211
CONTINUE: Final = 212
BREAK: Final = 213
RETURN: Final = 214
ASM: Final = 215
CATCH: Final = 223
TRY: Final = 224
RANGE_FOR: Final = 225
EMPTY_STATEMENT: Final = 230
DECLARATIONS: Final = 231
BIT_CAST: Final = 280
TRANSLATION_UNIT: Final = 350
FIRST_ATTRIBUTE: Final = 400
PURE_ATTRIBUTE: Final = 409
CONST_ATTRIBUTE: Final = 410
LAST_ATTRIBUTE: Final = 499
FRIEND: Final = 603

RECORDS: Final = frozenset({STRUCT, UNION, CLASS})
METHODS: Final = frozenset({METHOD, CONSTRUCTOR, DESTRUCTOR, CONVERSION})
FUNCTIONS: Final = METHODS | {FUNCTION}
CONTAINERS: Final = RECORDS | {NAMESPACE, LINKAGE_SPEC, UNEXPOSED_DECL, FRIEND}  # of declarations
CASTS: Final = (C_CAST, STATIC_CAST, REINTERPRET_CAST, CONST_CAST, FUNCTIONAL_CAST)

# Indexed by `CXBinaryOperatorKind` and `CXUnaryOperatorKind`; `x` marks the operand's side.
BINARY_OPERATORS: Final = tuple(
    "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || "  # noqa: SIM905
    "= *= /= %= += -= <<= >>= &= ^= |= ,".split()
)
UNARY_OPERATORS: Final = tuple(
    "? x++ x-- ++x --x & * + - ~ ! __real __imag __extension__ co_await".split()  # noqa: SIM905
)
