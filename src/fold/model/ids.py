"""Stable identifiers of findings and of the facts behind them."""

import hashlib


def stable_id(*parts: object) -> str:
    """Sixteen hex digits. Callers pass nothing that moves when lines or checkouts move."""
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def fact_id(kind: str, *parts: object) -> str:
    return f"{kind}:{stable_id(kind, *parts)[:12]}"
