"""More of POSIX and glibc. These rows hold only where a system header declares the function.

Each runs its checks, and then does whatever its prototype allows; then its result is narrowed.
"""

from typing import Final, NamedTuple

from fold.engine.events import READ
from fold.engine.memory import resources
from fold.engine.models.c import heap, inputs, posix
from fold.engine.models.c.formats import prints
from fold.engine.models.c.inputs import sink, uses_stream
from fold.engine.models.c.numbers import gives_between
from fold.engine.models.c.posix import needs_room
from fold.engine.models.c.text import reads_strings, wide
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import constant

_INT_MAX: Final = (1 << 31) - 1
_MAPPING: Final = "mapping"
_DUPLICATING: Final = (0, 1030)  # `F_DUPFD` and `F_DUPFD_CLOEXEC`


class Row(NamedTuple):
    before: tuple[CallModel, ...] = ()
    after: tuple[CallModel, ...] = ()


def _never_null(call: CallContext) -> None:
    if call.result is not None:
        call.result.low = terms.LOWEST_ADDRESS


def _maps(call: CallContext) -> None:
    """It fails with `MAP_FAILED`, which is not null."""
    _never_null(call)
    call.memory.journal.note((_MAPPING, call.result), call[1])


def _unmaps(call: CallContext) -> None:
    """Only the whole of a mapping, since the rest of one stays in use."""
    memory = call.memory
    if memory.journal.notes.get((_MAPPING, call[0])) is call[1]:
        source = memory.provenance("`munmap` releases it here", detail=_MAPPING)
        resources.release(memory, memory.objects.behind(call[0]), source)


def _opens_converter(call: CallContext) -> None:
    block = heap.new_block(call, "iconv_open", None)
    failed = constant(call.memory.pointer.wrap(-1))
    call.result = logic.choose(block.created, block.base, failed)


def _controls_descriptor(call: CallContext) -> None:
    if call[1].low == call[1].high and call[1].low in _DUPLICATING:
        posix.duplicates_descriptor(call)


def _sets_locale(call: CallContext) -> None:
    """A query cannot fail, and neither can the two locales that every system has."""
    if call[1].sources & terms.ADDRESS and call.literal(1) not in (b"C", b"POSIX"):
        inputs.may_give_null(call)


def _gives_offset(call: CallContext) -> None:
    if call.result is not None:
        call.result.low = -1


def _warns(call: CallContext) -> None:
    if call[0].high:
        prints(0)(call)


def _checks(*effects: CallModel) -> Row:
    return Row(before=effects)


def _gives(*effects: CallModel) -> Row:
    return Row(after=effects)


ROWS: Final[dict[str, Row]] = {
    "gethostname getdomainname getlogin_r getrandom getentropy arc4random_buf": _checks(
        needs_room(0, 1)
    ),
    "strerror_r ttyname_r ptsname_r confstr": _checks(needs_room(1, 2)),
    "strxfrm wcstombs stpncpy": _checks(needs_room(0, 2)),
    "mbstowcs": _checks(wide, needs_room(0, 2)),
    "inet_ntop getpwnam_r getpwuid_r getgrnam_r getgrgid_r": _checks(needs_room(2, 3)),
    "getnameinfo": _checks(needs_room(2, 3), needs_room(4, 5)),
    "qsort qsort_r": _checks(needs_room(0, 1, 2)),
    "bsearch": _checks(needs_room(1, 2, 3, how=READ)),
    "memmem": _checks(needs_room(0, 1, how=READ), needs_room(2, 3, how=READ)),
    "poll ppoll": _checks(needs_room(0, 1, unit=8)),
    "getgroups": _checks(needs_room(1, 0, unit=4)),
    "pipe pipe2": _checks(needs_room(0, unit=8)),
    "socketpair": _checks(needs_room(3, unit=8)),
    "ctime_r asctime_r": _checks(needs_room(1, unit=26)),
    "setsockopt": _checks(needs_room(3, 4, how=READ)),
    "connect bind": _checks(needs_room(1, 2, how=READ)),
    "fnmatch": _checks(reads_strings(0, 1)),
    "faccessat fstatat fstatat64": _checks(reads_strings(1)),
    "unlinkat mkdirat fchmodat": _checks(reads_strings(1), sink("path", 1)),
    "dlopen": _checks(sink("path", 0)),
    "getopt getopt_long getopt_long_only": _gives(posix.sets_option_argument),
    "mmap mmap64": _gives(_maps),
    "munmap": _gives(_unmaps),
    "setlocale": _gives(_sets_locale),
    "ttyname getlogin": _gives(inputs.looks_up),
    "getpwent getgrent": _gives(inputs.may_give_null),
    "strptime": Row((reads_strings(0, 1),), (inputs.may_give_null,)),
    "strerror strsignal gai_strerror nl_langinfo localeconv": _gives(_never_null),
    "fcntl fcntl64": _gives(_controls_descriptor),
    "lseek lseek64": _gives(_gives_offset),
    "fork vfork wait waitpid wait4 setsid": _gives(gives_between(-1, _INT_MAX)),
    "getpid getpagesize": _gives(gives_between(1, _INT_MAX)),
    "__ctype_get_mb_cur_max": _gives(gives_between(1, 16)),
    "isatty": _gives(gives_between(0, 1)),
    "umask": _gives(gives_between(0, 0o777)),
    "wcwidth": _gives(gives_between(-1, 2)),
}

# These do nothing else.
WHOLE: Final[dict[str, tuple[CallModel, ...]]] = {
    "warn warnx vwarn vwarnx": (_warns,),
    "fputs_unlocked": (reads_strings(0), uses_stream(1)),
    "fputc_unlocked putc_unlocked": (uses_stream(1),),
    "__overflow __fpending __freading fileno_unlocked clearerr_unlocked dirfd rewinddir": (
        uses_stream(0),
    ),
    "iconv_open": (reads_strings(0, 1), _opens_converter),
    "iconv_close": (heap.releases("iconv_open"),),
}
