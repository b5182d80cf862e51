"""The version of the distribution."""

VERSION = "0.1.0"


def is_compiled() -> bool:
    """Whether the engine runs as machine code, or as plain Python."""
    from importlib.util import find_spec

    engine = find_spec("fold.engine.symbolic.terms")
    return engine is not None and not str(engine.origin).endswith(".py")
