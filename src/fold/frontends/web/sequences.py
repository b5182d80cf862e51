"""What a loop or a callback takes out of a collection, and the collection that it makes."""

from typing import Final

from fold.frontends.web.values import UNKNOWN, Value, any_member, joined_all, sequence
from fold.ir.web import Node

_MOST_UNROLLED: Final = 8


def elements(source: Value, node: Node) -> tuple[list[Value], bool]:
    """Each of them if they are few and known; otherwise one that stands for all."""
    items = source.items
    if isinstance(source.constant, str):
        items = tuple(map(Value, source.constant[: _MOST_UNROLLED + 1]))
    if items and len(items) <= _MOST_UNROLLED and all(i.constant is not UNKNOWN for i in items):
        return list(items), True
    return [any_member(source, f"[{node.line}]")], False


def collected(results: list[Value], is_exact: bool) -> Value:
    if is_exact:
        return sequence(results)
    one = joined_all(results)
    return Value(
        held=one.every_taint, others=one, is_data=True, if_true=one.if_true, if_false=one.if_false
    )
