"""Stable identifiers of findings, of the facts behind them, and of contents."""

import hashlib

DIGEST_SIZE = 16


def digest(*parts: object) -> bytes:
    """Parts are bytes, or plain values whose `repr` says all of them."""
    whole = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        whole.update(b"%d:" % len(data))
        whole.update(data)
    return whole.digest()[:DIGEST_SIZE]


def stable_id(*parts: object) -> str:
    """Sixteen hex digits. Callers pass nothing that moves when lines or checkouts move."""
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def fact_id(kind: str, *parts: object) -> str:
    return f"{kind}:{stable_id(kind, *parts)[:12]}"
