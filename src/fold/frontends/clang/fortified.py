"""The checked forms of library functions, such as `__builtin___strcpy_chk`.

One ends the program where the plain function would overrun, so both have the same fault. Each is
lowered as a call of the plain one.
"""

import re
from typing import Final

from msgspec.structs import replace

from fold.ir.program import Declaration

_NAME: Final = re.compile(r"(?:__builtin_)?__(\w+)_chk")
# The positions of the arguments that the plain function lacks: the room, and a flag.
_ADDED: Final = {
    name: positions
    for names, positions in {
        "printf vprintf": (0,),
        "fprintf vfprintf dprintf vdprintf asprintf vasprintf syslog vsyslog fgets fread": (1,),
        "strcpy stpcpy strcat wcscpy wcscat realpath explicit_bzero": (2,),
        "memcpy mempcpy memmove memset strncpy stpncpy strncat strlcpy strlcat read recv": (3,),
        "memccpy": (4,),
        "sprintf vsprintf": (1, 2),
        "snprintf vsnprintf": (2, 3),
    }.items()
    for name in names.split()
}


def plain_name(name: str) -> str:
    """Empty for any other function."""
    found = _NAME.fullmatch(name) if name.endswith("_chk") else None
    return found[1] if found and found[1] in _ADDED else ""


def added_arguments(name: str) -> tuple[int, ...]:
    return _ADDED.get(plain_name(name), ())


def as_plain(checked: Declaration) -> Declaration:
    added = added_arguments(checked.name)
    access = "".join(it for index, it in enumerate(checked.access) if index not in added)
    sizes = [it for index, it in enumerate(checked.referent_sizes) if index not in added]
    plain = Declaration(plain_name(checked.name), access, no_throw=True, system=True)
    return replace(plain, referent_sizes=sizes)
