"""The IR as text, for people."""

from fold.ir import instructions as ir
from fold.ir.program import Body, Function


def format_function(function: Function) -> str:
    body = function.body
    parameters = ", ".join(f"{p.type} {p.name}" for p in body.parameters)
    lines = [f"{function.name}({parameters}) -> {body.result or 'void'}"]
    for index, block in enumerate(body.blocks):
        lines.append(f" block {index}:")
        operations: list[ir.Instruction | ir.Terminator] = [*block.instructions, block.terminator]
        for operation in operations:
            line = function.line + ir.line_and_column(operation.at)[0]
            lines.append(f"  {line:5}  {_format_operation(operation, body)}")
    return "\n".join(lines)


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
