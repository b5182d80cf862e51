"""The questions that a configure step asks of a compiler, answered by parsing alone."""

import functools
import os
import re
from typing import Final

from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.parsing import errors_of, new_index, parse
from fold.model.finding import CompileUnit

_STRICT: Final = '#pragma clang diagnostic error "-Wimplicit-function-declaration"\n'
_HEADER: Final = re.compile(r"[\w+-]+(?:/[\w+-]+)*(?:\.\w+)?")
_INCLUSION: Final = re.compile(r"#\s*(?:include|import|embed)\w*\s*(\S*)")
_LIBC: Final = (
    "stdio stdlib stdint stddef string strings ctype wchar wctype errno locale langinfo math time "
    "signal setjmp unistd fcntl dirent dlfcn glob fnmatch getopt grp pwd poll pthread sched spawn "
    "termios utime netdb ifaddrs malloc inttypes arpa/inet net/if netinet/in sys/types sys/stat "
    "sys/time sys/mman sys/wait sys/socket sys/select sys/uio sys/ioctl sys/resource sys/file "
    "sys/random sys/statvfs sys/utsname sys/epoll sys/eventfd sys/xattr"
)
_SIZES: Final = (8, 4, 2, 1, 16)


def usual_headers() -> list[str]:
    return [f"{name}.h" for name in _LIBC.split() if has_header(f"{name}.h")]


def including(headers: list[str]) -> str:
    return "".join(f"#include <{name}>\n" for name in headers)


def _unit(is_cxx: bool) -> CompileUnit:
    return CompileUnit(os.path.abspath("probe.cpp" if is_cxx else "probe.c"), os.getcwd())


@functools.cache
def compiles(text: str, is_cxx: bool = False, macros: tuple[str, ...] = ()) -> bool:
    """False if it includes anything but the system's headers."""
    names = _INCLUSION.findall(text)
    if not all(name[:1] in ("<", '"') and _HEADER.fullmatch(name[1:-1]) for name in names):
        return False
    with new_index() as index:
        source = (_STRICT + text + "\n").encode(errors="replace")
        parsed = parse(index, _unit(is_cxx), list(macros), text=source)
        if parsed is None:
            return False
        errors = errors_of(parsed)
        api.disposeTranslationUnit(parsed)
        return not errors


def has_header(name: str, is_cxx: bool = False) -> bool:
    test = f"#if !__has_include(<{name}>)\n#error\n#endif"
    return bool(_HEADER.fullmatch(name)) and compiles(test, is_cxx)


def has_symbol(
    name: str, headers: list[str], is_cxx: bool = False, macros: tuple[str, ...] = ()
) -> bool:
    use = f"#ifndef {name}\ntypedef __typeof__({name}) *probed;\n#endif"
    return compiles(including(headers) + use, is_cxx, macros)


def has_member(record: str, member: str, headers: list[str], macros: tuple[str, ...] = ()) -> bool:
    use = f"int probed = sizeof((({record} *)0)->{member});"
    return compiles(including(headers) + use, False, macros)


def size_of(name: str, headers: list[str], macros: tuple[str, ...] = ()) -> int:
    """0 if there is no such type, and -1 if it has an unusual size."""
    start = including(["stddef.h", "stdint.h", "sys/types.h", *headers])
    if not compiles(f"{start}int probed = sizeof({name});", False, macros):
        return 0
    for size in _SIZES:
        if compiles(f'{start}_Static_assert(sizeof({name}) == {size}, "");', False, macros):
            return size
    return -1


@functools.cache
def libc_functions() -> frozenset[str]:
    """All that its headers can declare, which stands in for what a linker would find."""
    text = including(usual_headers()).encode() + b"\n"
    with new_index() as index:
        parsed = parse(index, _unit(False), ["-D_GNU_SOURCE"], text=text)
        if parsed is None:
            return frozenset()
        names = frozenset(it.spelling for it in Node(api.getTranslationUnitCursor(parsed)).children)
        api.disposeTranslationUnit(parsed)
        return names
