"""The IR as text, for people."""

from fold.ir import instructions as ir
from fold.ir.program import Body, Function

_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_HINTS = frozenset({"at", "field", "written", "moves", "extents", "members", "is_waived"})


def format_function(function: Function) -> str:
    body = function.body
    parameters = ", ".join(f"{p.type} {p.name}" for p in body.parameters)
    lines = [f"{function.name}({parameters}) -> {body.result or 'void'}"]
    for index, block in enumerate(body.blocks):
        lines.append(f" block {index}:")
        for operation in block.operations():
            line = function.place_of(operation.at)[0]
            lines.append(f"  {line:5}  {_format_operation(operation, body)}")
    return "\n".join(lines)


def condition_text(body: Body, branch: ir.Branch, compared: ir.Instruction | None) -> str:
    """Much as the source spells it, or "" if it is not simple. `compared` may have computed it."""
    if type(compared) is not ir.Compare or compared.dest != branch.condition:
        return body.name_of(branch.condition)
    left, right = body.name_of(compared.left), body.name_of(compared.right)
    if compared.type[0] == "p" and compared.right < 0:
        right = right or "NULL"
    return f"{left} {_RELATIONS[compared.operator]} {right}" if left and right else ""


def code_of(body: Body) -> str:
    """What a body does, without its places and names, nor those of what it refers to."""
    parts: list[object] = [body.result, [parameter.type for parameter in body.parameters]]
    for value in body.constants:
        match value:
            case ir.GlobalAddress(_, number) | ir.Integer(number):
                parts.append((type(value).__name__, number))
            case ir.SlotAddress(slot):
                parts.append(body.slots[slot].size)
            case _:
                parts.append(None if type(value) is ir.FunctionAddress else value)
    for block in body.blocks:
        for it in block.operations():
            fields = [getattr(it, name) for name in it.__struct_fields__ if name not in _HINTS]
            parts.append((type(it).__name__, fields))
    return repr(parts)


def _format_operation(operation: ir.Instruction | ir.Terminator, body: Body) -> str:
    assigned = ""
    parts = [type(operation).__name__.lower()]
    for name in operation.__struct_fields__[1:]:
        value = getattr(operation, name)
        if name == "dest":
            assigned = f"{_format_operand(value, body)} = " if value >= 0 else ""
        elif name in operation.READS:
            items = value if isinstance(value, list) else [value]
            parts += [_format_operand(item, body) for item in items]
        elif value and value != ir.NO_BLOCK and name != "argument_types":
            parts.append(value if isinstance(value, str) else f"{name}={value}")
    return assigned + " ".join(parts)


def _format_operand(operand: int, body: Body) -> str:
    if operand >= 0:
        return f"%{body.names[operand]}.{operand}" if operand in body.variables else f"%{operand}"
    match body.constants[~operand]:
        case ir.Integer(value) | ir.Real(value):
            return str(value)
        case ir.GlobalAddress(symbol, offset):
            return f"@{symbol}+{offset}"
        case ir.FunctionAddress(symbol):
            return f"@{symbol}"
        case ir.SlotAddress(slot):
            return f"&{body.slots[slot].name}.{slot}"
        case ir.StringAddress(data):
            return repr(data)
        case _:
            return "null"
