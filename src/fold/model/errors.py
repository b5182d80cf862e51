"""Errors that are the user's to fix, and the exit codes of the commands."""

GATE_FAILED = 1
USAGE_ERROR = 2
INCOMPLETE = 3  # a gate would pass, but not all was analysed


class FoldError(Exception):
    """Wrong usage or unreadable input. The message is one line with the cause and the remedy."""


class NothingSelectedError(FoldError):
    """The filters leave a lane no file. That is an error only if no other lane has one."""
