import re
from collections.abc import Sequence
from typing import Final

from fold.detectors.base import Rule

_NO_LIMIT: Final = "is not told how much room there is"
# Why, and the argument that makes the call harmless if it is a constant string.
_ROWS: Final = {
    "gets getwd": (_NO_LIMIT, None),
    "strcpy stpcpy strcat wcscpy wcscat": (_NO_LIMIT, 1),
    "sprintf vsprintf": (_NO_LIMIT, None),
    "system popen _popen": ("hands a string to the shell", 0),
    "mktemp tmpnam tempnam": ("names a file that another process may create first", None),
}
_CALLS: Final = {name: row for names, row in _ROWS.items() for name in names.split()}
_SCANS: Final = re.compile(r"(?:__isoc\d\d_)?([fs]?)scanf")
_UNBOUNDED_STRING: Final = re.compile(rb"(?<!%)%l?[s\[]")


class DangerousCall(Rule):
    """A binary calls a library function that is hard to use safely.

    Covers `gets`, `strcpy`, `strcat`, `sprintf` and their kin, `scanf` with a `%s` that has no
    width, `system`, `popen`, `mktemp` and `tmpnam`. It says where to look, not that there is a
    fault: `oob` and `taint-sink` say that.

    Not reported: fortified `_chk` forms, copies and commands of a constant string, and indirect
    calls whose target the call site does not name.
    """

    name = "dangerous-call"
    cwe = 676
    fixed_severity = "note"

    @staticmethod
    def message(callee: str, literals: Sequence[bytes | None]) -> str | None:
        """`literals` has each argument's text, where that is constant."""
        texts = dict(enumerate(literals))
        scan = _SCANS.fullmatch(callee)
        if scan and _UNBOUNDED_STRING.search(texts.get(len(scan[1])) or b""):
            return f"`{scan[1]}scanf` reads a string and {_NO_LIMIT}"
        if callee not in _CALLS:
            return None
        reason, harmless = _CALLS[callee]
        return None if harmless is not None and texts.get(harmless) else f"`{callee}` {reason}"
