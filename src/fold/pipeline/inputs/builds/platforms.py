"""The files that can only be compiled for another system, by what they always include."""

import re
import sys
from typing import Final

from fold.frontends.clang import probes
from fold.model.text import decode_text
from fold.system.sources import read_bytes

_DIRECTIVE: Final = re.compile(r'(?m)^[ \t]*#[ \t]*(?:(if)|(endif)|include[ \t]*[<"]([^>"\n]+))')
_COMMENT: Final = re.compile(r"/\*.*?\*/", re.S)
_HEADERS: Final = {
    "win32": r"windows|winsock2?|ws2tcpip|windef|winbase|wincrypt|tchar|io|direct|conio|crtdbg"
    r"|process|dbghelp|shlobj|shlwapi|psapi",
    "darwin": r"(?:mach|mach-o|libkern|CoreFoundation|CoreServices|IOKit)/.+|TargetConditionals",
    "linux": r"linux/.+|sys/(?:epoll|inotify|eventfd)",
    "": r"kvm|kstat|port|sys/(?:event|pollset|neutrino)|libperfstat|(?:android|emscripten)/.+"
    r"|emscripten|FindDirectory|OS|vxWorks",
}
_FOREIGN: Final = re.compile(
    "(?i)(?:{})\\.h".format("|".join(it for name, it in _HEADERS.items() if name != sys.platform))
)


def foreign_header(source: str) -> str:
    """A header of another system that it includes whatever the macros, and that is not here."""
    text, depth = decode_text(read_bytes(source)), 0
    if not any(_FOREIGN.fullmatch(name) for _, _, name in _DIRECTIVE.findall(text)):
        return ""
    for opens, closes, name in _DIRECTIVE.findall(_COMMENT.sub("", text)):
        depth += bool(opens) - bool(closes)
        if not depth and _FOREIGN.fullmatch(name) and not probes.has_header(name):
            return str(name)
    return ""
