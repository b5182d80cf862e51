"""Fold finds real bugs in C, C++, Rust and binaries. `fold.scan` is `fold scan` as a function."""

from fold.model.version import VERSION as __version__

TYPE_CHECKING = False  # importing `typing` would double the time of `fold --version`
if TYPE_CHECKING:
    from fold.api import (
        FORMATS,
        Coverage,
        Evidence,
        Finding,
        FoldError,
        Gap,
        Location,
        Profile,
        Report,
        Review,
        ScanKeywords,
        Step,
        UserModel,
        explain,
        read_report,
        render,
        render_review,
        review_change,
        scan,
    )

__all__ = [
    "FORMATS",
    "Coverage",
    "Evidence",
    "Finding",
    "FoldError",
    "Gap",
    "Location",
    "Profile",
    "Report",
    "Review",
    "ScanKeywords",
    "Step",
    "UserModel",
    "__version__",
    "explain",
    "read_report",
    "render",
    "render_review",
    "review_change",
    "scan",
]


def _from_api(name: str) -> object:
    """The analysis is imported on first use, which keeps `fold --version` quick."""
    if name not in __all__:
        raise AttributeError(f"module 'fold' has no attribute {name!r}")
    import fold.api

    return getattr(fold.api, name)


if not TYPE_CHECKING:  # or a type checker would accept every name
    __getattr__ = _from_api
