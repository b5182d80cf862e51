"""What a function does with the result of one of its calls."""

from collections.abc import Collection

from fold.ir.web import Node, walk


def reads_only(keys: Collection[str], call: Node, body: Node) -> bool:
    """Whether the result is only tested, and asked for these keys, also by way of `payload`."""
    nodes = list(walk(body)) if keys else []
    parents = {id(part): node for node in nodes for part in node.parts}
    binding = parents.get(id(call))
    uses = [call]
    if binding and binding.kind in ("declare", "assign") and binding.parts[0].kind == "name":
        target = binding.parts[0]
        uses = [it for it in nodes if (it.kind, it.text) == ("name", target.text)]
        uses = [it for it in uses if it is not target]
    read = {_key_read(it, parents) for it in uses} - {""}
    return bool(read) and all(it in keys for it in read)


def _key_read(use: Node, parents: dict[int, Node]) -> str | None:
    """Empty for a test of the whole, and None for any other use."""
    parent = parents.get(id(use))
    if parent is None or parent.parts[0] is not use:
        return None
    if parent.kind in ("if", "choice", "unary") or (parent.kind, parent.text) == ("binary", "&&"):
        return ""
    if parent.kind == "member" and parent.text == "payload":
        return _key_read(parent, parents)
    if parent.kind == "member" and parent.text != "get":
        return parent.text
    holder = parents[id(parent)] if parent.kind == "member" else parent
    is_lookup = holder.kind in ("index", "call") and len(holder.parts) > 1
    return holder.parts[1].text if is_lookup and holder.parts[1].kind == "text" else None
