"""Errors that are the user's to fix."""


class FoldError(Exception):
    """Wrong usage or unreadable input. The message is one line with the cause and the remedy."""


class NothingSelectedError(FoldError):
    """The filters leave a lane no file. That is an error only if no other lane has one."""
