"""Errors that are the user's to fix."""


class FoldError(Exception):
    """Wrong usage or unreadable input. The message is one line with the cause and the remedy."""
