"""Fold finds real bugs in C, C++, Rust and binaries. `fold.scan` is `fold scan` as a function."""

from fold.model.version import VERSION

__version__ = VERSION

TYPE_CHECKING = False  # importing `typing` would double the time of `fold --version`
if TYPE_CHECKING:
    from fold.api import *  # noqa: F403


def _from_api(name: str) -> object:
    """The analysis is imported on first use, which keeps `fold --version` quick."""
    if name == "__all__" or not name.startswith("_"):  # tools probe for such as `__wrapped__`
        from importlib import import_module

        api = import_module("fold.api")
        if name == "__all__":
            return [*api.__all__, "__version__"]
        if name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'fold' has no attribute {name!r}")


if not TYPE_CHECKING:  # or a type checker would accept every name
    __getattr__ = _from_api
