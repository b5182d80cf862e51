"""The globals that some code may write."""

from fold.ir import instructions as ir
from fold.ir.program import Body, Program


def written_in(body: Body, instructions: list[ir.Instruction], program: Program) -> set[str]:
    """A global is written if its address is used for anything but reading."""
    written: set[str] = set()
    addresses = {
        ~index: value.symbol
        for index, value in enumerate(body.constants)
        if type(value) is ir.GlobalAddress
    }
    if not addresses:
        return written
    terminators = [block.terminator for block in body.blocks]
    steps: list[ir.Instruction | ir.Terminator] = [*instructions, *terminators]
    for step in steps:
        operands = ir.operands(step)
        if type(step) is ir.Offset and step.base in addresses:
            addresses[step.dest] = addresses[step.base]
            continue
        if type(step) is ir.Load or type(step) is ir.Compare:
            continue
        if type(step) is ir.CopyBytes:
            operands = [step.target]
        elif type(step) is ir.Call:
            declaration = program.declarations.get(body.function_named(step.callee))
            access = declaration.access if declaration else ""
            operands = [a for i, a in enumerate(step.arguments) if access[i : i + 1] != "r"]
        written |= {addresses[o] for o in operands if o in addresses}
    return written


def written_by_initializers(program: Program) -> set[str]:
    """Those that code initializes, and those whose address another global holds."""
    variables = program.globals.values()
    held = (value for variable in variables for _, _, value in variable.cells)
    written = {variable.symbol for variable in variables if variable.initializer}
    return written | {it.symbol for it in held if type(it) is ir.GlobalAddress}
