"""Initial values of globals: as data where they are constant, else as a function to run."""

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import Lowering, Place
from fold.frontends.clang.functions import finish
from fold.frontends.clang.limits import LONGEST_TABLE
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.symbols import Symbols
from fold.frontends.clang.variables import runs_on_first_pass
from fold.ir import instructions as ir
from fold.ir.program import Body, Function, Global


def is_long_table(symbols: Symbols, node: Node) -> bool:
    ctype, initializer = symbols.types.of(node), node.initializer
    element = ctype.innermost
    is_listed = initializer is not None and initializer.kind == kinds.INIT_LIST
    is_number = element.scalar[:1] in ("i", "u", "f")
    return is_listed and is_number and ctype.size > LONGEST_TABLE * element.size


def lower_global(symbols: Symbols, variable: Global, node: Node) -> Function | None:
    """Fills in `variable`, and returns its initializing function if it needs one."""
    variable.defined = True
    initializer = node.initializer
    if initializer is None:
        return None
    if runs_on_first_pass(symbols.is_cxx, node):
        variable.constant = False
        return None
    lowering = Lowering(symbols, node, f"initializer of {variable.symbol}")
    ctype = symbols.types.of(node)
    address = lowering.code.constant(ir.GlobalAddress(variable.symbol))
    if ctype.category == types.REFERENCE:
        variable.defined = False  # it may extend a temporary, which has no storage here
        return None
    lowering.locate(node)
    lowering.initialize(initializer, Place(address, 0, ctype, variable.name))
    lowering.scopes.top = None
    function = finish(lowering, f"initializer of {variable.name}", internal=True)
    if _read_data(function.body, variable):
        return None
    variable.cells, variable.texts, variable.fields = [], [], {}
    variable.constant = False
    variable.initializer = function.symbol
    return function


def _read_data(body: Body, variable: Global) -> bool:
    """True if the body does nothing but put constants into the variable."""

    def offset_in_variable(operand: int) -> int | None:
        target = body.constant_of(operand)
        inside = type(target) is ir.GlobalAddress and target.symbol == variable.symbol
        return target.offset if inside and type(target) is ir.GlobalAddress else None

    if len(body.blocks) != 1:
        return False
    for instruction in body.blocks[0].instructions:
        if type(instruction) is ir.Store and instruction.value < 0:
            start = offset_in_variable(instruction.address)
            value = body.constants[~instruction.value]
            if start is None or type(value) is ir.SlotAddress:
                return False
            variable.cells.append((start + instruction.offset, instruction.type, value))
            if type(value) is ir.FunctionAddress and instruction.field:
                variable.fields[start + instruction.offset] = instruction.field
        elif type(instruction) is ir.CopyBytes and instruction.source < 0:
            start = offset_in_variable(instruction.target)
            text = body.constants[~instruction.source]
            if start is None or type(text) is not ir.StringAddress:
                return False
            variable.texts.append((start, text.data))
        elif type(instruction) is not ir.ZeroBytes:
            return False
    return True
