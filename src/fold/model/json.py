"""Plain data as JSON."""

import json

import msgspec


def render_json(document: object) -> str:
    # Escaping keeps a file name that is not valid UTF-8 from breaking the output.
    return json.dumps(msgspec.to_builtins(document), indent=2) + "\n"
