"""Turns a deep nest of loops, as `goto` makes in a lexer, into one loop around a `switch`."""

from copy import deepcopy

from fold.ir import instructions as ir
from fold.ir.cfg import components, post_order
from fold.ir.program import Block, Body
from fold.ir.simplify import retarget


def flattened(body: Body, deepest: int) -> Body:
    """A body that does the same, whose loops nest at most `deepest` levels. It may be `body`."""
    successors = [block.successors() for block in body.blocks]
    order = post_order([0], lambda block: reversed(successors[block]))[::-1]
    rank = {block: position for position, block in enumerate(order)}
    headers = {to for block in order for to in successors[block] if rank[to] <= rank[block]}
    if len(headers) <= deepest:
        return body
    nests = [it for it in _cycles(order, -1, successors) if _is_deeper(it, deepest, successors)]
    if nests:
        body = deepcopy(body)
    for nest in nests:
        inside = set(nest)
        entries = {to for block in order if block not in inside for to in successors[block]}
        _dispatch(body, sorted(inside & (headers | entries)))
    return body


def _cycles(blocks: list[int], header: int, successors: list[list[int]]) -> list[list[int]]:
    """Among `blocks`, without the edges to `header`."""
    inside = set(blocks) - {header}
    edges = {block: [to for to in reversed(successors[block]) if to in inside] for block in blocks}
    return [it for it in components(blocks, edges.__getitem__) if it[1:] or it[0] in edges[it[0]]]


def _is_deeper(nest: list[int], depth: int, successors: list[list[int]]) -> bool:
    inner = _cycles(nest, nest[0], successors)
    return not depth or any(_is_deeper(it, depth - 1, successors) for it in inner)


def _dispatch(body: Body, targets: list[int]) -> None:
    """Every jump to one of `targets` now notes which, and goes through one new block."""
    selector, switch = len(body.names), len(body.blocks)
    body.names.append("")
    detours = {target: switch + number for number, target in enumerate(targets, 1)}
    renumbered = {block: block for block in range(switch)} | detours
    for block in body.blocks:
        retarget(block, renumbered)
    at = body.blocks[targets[0]].terminator.at
    cases = [(number, number, target) for number, target in enumerate(targets, 1)]
    body.blocks.append(Block([], ir.Switch(at, selector, cases[:-1], targets[-1])))
    for number, _, _ in cases:
        body.constants.append(ir.Integer(number))
        note = ir.Copy(at, selector, -len(body.constants))
        body.blocks.append(Block([note], ir.Jump(at, switch)))
