"""Fold finds real bugs in C and C++. `fold.scan` is the command `fold scan` as a function."""

from fold.model.version import VERSION as __version__

TYPE_CHECKING = False  # importing `typing` would double the time of `fold --version`
if TYPE_CHECKING:
    from fold.api import (
        Finding,
        FoldError,
        Profile,
        Report,
        Review,
        explain,
        render,
        render_review,
        review_change,
        scan,
    )

__all__ = [
    "Finding",
    "FoldError",
    "Profile",
    "Report",
    "Review",
    "__version__",
    "explain",
    "render",
    "render_review",
    "review_change",
    "scan",
]


def __getattr__(name: str) -> object:
    """The analysis is imported on first use, which keeps `fold --version` quick."""
    if name not in __all__:
        raise AttributeError(f"module 'fold' has no attribute {name!r}")
    import fold.api

    return getattr(fold.api, name)
