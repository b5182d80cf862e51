"""The C library and POSIX. A row is the names that share it, and its effects in order."""

import math
from typing import Final

from fold.engine.memory.taint import CHANCE, ENVIRONMENT, NETWORK, STREAM
from fold.engine.models.c import heap, inputs, numbers, posix, text
from fold.engine.models.c.formats import prints, prints_into, prints_to_new_block, scans
from fold.engine.models.c.heap import DESCRIPTOR, MALLOC, allocates, keeps, releases
from fold.engine.models.c.inputs import (
    gives_number,
    gives_string,
    receives,
    sink,
    uses_stream,
)
from fold.engine.models.c.numbers import gives_between
from fold.engine.models.c.text import reads, reads_strings, wide, writes
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.merging import PathEnded

_INT_MAX: Final = (1 << 31) - 1


def never_returns(_call: CallContext) -> None:
    raise PathEnded


def _exits_unless_zero(call: CallContext) -> None:
    call.memory.assume(logic.is_zero(call[0]))


def _returns_twice(call: CallContext) -> None:
    """After a `longjmp`, memory is as the code that jumped left it."""
    call.memory.havoc_world(call.arguments)
    call.result = call.unknown_result(terms.IMPRECISE)


ROWS: Final[dict[str, tuple[CallModel, ...]]] = {
    # Memory
    "malloc valloc pvalloc": (allocates(MALLOC, 0),),
    "calloc": (allocates(MALLOC, 0, 1, zeroed=True),),
    "aligned_alloc memalign": (allocates(MALLOC, 1),),
    "posix_memalign": (heap.allocates_into(0, size=2),),
    "realloc": (heap.reallocates(1),),
    "reallocarray": (heap.reallocates(1, 2),),
    "free": (releases(MALLOC),),
    "alloca _alloca": (heap.allocates_on_stack,),
    "strdup _strdup": (heap.duplicates(),),
    "wcsdup": (wide, heap.duplicates()),
    "strndup": (heap.duplicates(limit=1),),
    "asprintf vasprintf": (prints_to_new_block,),
    # Buffers and strings
    "memcpy memmove mempcpy": (text.copies(0, 1, 2),),
    "wmemcpy wmemmove": (wide, text.copies(0, 1, 2)),
    "bcopy": (text.copies(1, 0, 2),),
    "memset": (text.fills(2, value=1),),
    "wmemset": (wide, text.fills(2, value=1)),
    "bzero explicit_bzero": (text.fills(1),),
    "memcmp bcmp": (text.compares(2, raw=True),),
    "wmemcmp": (wide, text.compares(2, raw=True)),
    "memchr memrchr": (text.searches(limit=2),),
    "strlen": (text.measures(),),
    "wcslen": (wide, text.measures()),
    "strnlen": (text.measures(limit=1),),
    "wcsnlen": (wide, text.measures(limit=1)),
    "strcpy stpcpy": (text.copies_string,),
    "wcscpy wcpcpy": (wide, text.copies_string),
    "strncpy": (text.copies_padded,),
    "wcsncpy": (wide, text.copies_padded),
    "strlcpy strlcat": (text.copies_truncated,),
    "strcat": (text.appends(),),
    "wcscat": (wide, text.appends()),
    "strncat": (text.appends(limit=2),),
    "wcsncat": (wide, text.appends(limit=2)),
    "strcmp strcasecmp strcoll": (text.compares(),),
    "wcscmp wcscasecmp wcscoll": (wide, text.compares()),
    "strncmp strncasecmp": (text.compares(2),),
    "wcsncmp wcsncasecmp": (wide, text.compares(2)),
    "strchr strrchr index rindex": (text.searches(),),
    "strchrnul": (text.searches_to_the_end,),
    "wcschr wcsrchr": (wide, text.searches()),
    "strstr strcasestr strpbrk": (text.searches(needle_is_string=True),),
    "wcsstr wcspbrk": (wide, text.searches(needle_is_string=True)),
    "strspn strcspn": (text.spans,),
    "wcsspn wcscspn": (wide, text.spans),
    "strtok strtok_r": (text.tokenizes,),
    "strftime": (writes(0, 1),),
    # Formatted output and input
    "printf vprintf": (prints(0),),
    "wprintf vwprintf": (wide, prints(0)),
    "fprintf vfprintf": (uses_stream(0), prints(1)),
    "fwprintf vfwprintf": (uses_stream(0), wide, prints(1)),
    "dprintf vdprintf syslog vsyslog": (prints(1),),
    "sprintf vsprintf": (prints_into(1),),
    "snprintf vsnprintf _snprintf": (prints_into(2, room=1),),
    "swprintf vswprintf": (wide, prints_into(2, room=1)),
    "scanf": (scans(0, STREAM),),
    "fscanf": (uses_stream(0), scans(1, STREAM)),
    "sscanf": (scans(1),),
    "wscanf": (wide, scans(0, STREAM)),
    "fwscanf": (uses_stream(0), wide, scans(1, STREAM)),
    "swscanf": (wide, scans(1)),
    # Streams
    "fopen fopen64": (reads_strings(0, 1), sink("path", 0), allocates(heap.STREAM)),
    "tmpfile tmpfile64": (allocates(heap.STREAM),),
    "fdopen": (posix.wraps_descriptor(heap.STREAM),),
    "fmemopen": (keeps(0), allocates(heap.STREAM)),
    "freopen freopen64": (keeps(2), sink("path", 0)),
    "fclose": (uses_stream(0), posix.closes_descriptor, releases(heap.STREAM)),
    "popen _popen": (reads_strings(0), sink("command", 0), allocates(heap.PIPE)),
    "pclose _pclose": (uses_stream(0), releases(heap.PIPE)),
    "opendir": (reads_strings(0), sink("path", 0), allocates(heap.DIRECTORY)),
    "fdopendir": (posix.wraps_descriptor(heap.DIRECTORY),),
    "closedir": (uses_stream(0), posix.closes_descriptor, releases(heap.DIRECTORY)),
    "readdir readdir64": (uses_stream(0), inputs.may_give_null),
    "fgetc getc getc_unlocked fgetc_unlocked": (uses_stream(0), inputs.reads_character),
    "getchar getchar_unlocked": (gives_number(STREAM, -1, 255),),
    "fgets fgets_unlocked": (uses_stream(2), inputs.reads_line(room=1)),
    "fgetws": (uses_stream(2), wide, inputs.reads_line(room=1)),
    "gets": (inputs.reads_line(room=None),),
    "getline getdelim __getdelim": (inputs.reads_line_into_heap,),
    "fread fread_unlocked": (uses_stream(3), receives(STREAM, 0, 1, 2, may_fail=False)),
    "fwrite fwrite_unlocked": (uses_stream(3), reads(0, 1, 2)),
    "puts": (reads_strings(0),),
    "fputs": (reads_strings(0), uses_stream(1)),
    "fputc putc ungetc": (uses_stream(1),),
    "feof ferror": (uses_stream(0), inputs.gives_indicator),
    "fseek fseeko fseeko64 ftell ftello ftello64 rewind clearerr fileno flockfile funlockfile": (
        uses_stream(0),
    ),
    "setbuf setvbuf": (uses_stream(0), keeps(1)),
    "fflush putchar": (),
    "perror": (text.reads_unless_null,),
    # Descriptors and sockets
    "open open64 creat __open_2": (reads_strings(0), sink("path", 0), allocates(DESCRIPTOR)),
    "openat __openat_2": (reads_strings(1), sink("path", 1), allocates(DESCRIPTOR)),
    "socket epoll_create epoll_create1 eventfd timerfd_create inotify_init inotify_init1 kqueue": (
        allocates(DESCRIPTOR),
    ),
    "shm_open memfd_create": (reads_strings(0), allocates(DESCRIPTOR)),
    "mkstemp mkstemp64 mkostemp mkstemps": (reads_strings(0), writes(0), allocates(DESCRIPTOR)),
    "dup": (posix.duplicates_descriptor,),
    "accept accept4": (writes(1), writes(2), allocates(DESCRIPTOR)),
    "getaddrinfo": (heap.lists_into(3, "getaddrinfo"),),
    "freeaddrinfo": (releases("getaddrinfo"),),
    "getifaddrs": (heap.lists_into(0, "getifaddrs"),),
    "freeifaddrs": (releases("getifaddrs"),),
    "close": (releases(DESCRIPTOR),),
    "dup2 dup3": (posix.replaces_descriptor,),
    "read pread pread64": (receives(STREAM, 1, 2),),
    "recv": (receives(NETWORK, 1, 2),),
    "recvfrom": (writes(4), writes(5), receives(NETWORK, 1, 2)),
    "write pwrite pwrite64 send sendto": (reads(1, 2),),
    "readlink": (posix.reads_link(1),),
    "readlinkat": (posix.reads_link(2),),
    "getcwd": (posix.fills_or_allocates(0, room=1),),
    "realpath": (reads_strings(0), posix.fills_or_allocates(1)),
    "canonicalize_file_name": (reads_strings(0), allocates(MALLOC)),
    "get_current_dir_name": (allocates(MALLOC),),
    "access chown lchown mkfifo": (reads_strings(0),),
    "link symlink": (reads_strings(0, 1),),
    "stat lstat stat64 lstat64": (reads_strings(0), posix.fills_unless_it_fails(1)),
    "fstat fstat64": (writes(1),),
    "unlink remove rmdir mkdir chdir chmod truncate": (reads_strings(0), sink("path", 0)),
    "rename": (reads_strings(0, 1), sink("path", 0), sink("path", 1)),
    # The process
    "getenv secure_getenv": (
        reads_strings(0),
        gives_string(ENVIRONMENT, "returns null if the variable is not set"),
    ),
    "setenv": (reads_strings(0, 1), inputs.changes_variable),
    "unsetenv": (reads_strings(0), inputs.changes_variable),
    "putenv": (keeps(0),),
    "pthread_setspecific tss_set": (keeps(1),),
    "getpwnam getgrnam gethostbyname": (inputs.may_give_null,),
    "getpwuid getgrgid": (inputs.looks_up,),
    "localtime gmtime": (inputs.splits_time,),
    "system": (sink("command", 0),),
    "execl execlp execle": (inputs.runs_program,),
    "execv execvp execve execvpe": (posix.runs_vector,),
    "exit _exit _Exit quick_exit abort longjmp _longjmp siglongjmp pthread_exit err errx verr "
    "verrx": (never_returns,),
    "error": (prints(2), _exits_unless_zero),
    "error_at_line": (prints(4), _exits_unless_zero),
    "setjmp _setjmp sigsetjmp __sigsetjmp": (_returns_twice,),
    # Numbers
    "atoi atol atoll atof": (inputs.parses_number(),),
    "strtol strtoll strtoul strtoull strtoimax strtoumax strtod strtof strtold": (
        inputs.parses_number(end=1),
    ),
    "wcstol wcstoll wcstoul wcstoull wcstod": (wide, inputs.parses_number(end=1)),
    "rand random lrand48 rand_r": (gives_number(CHANCE, 0, _INT_MAX),),
    "arc4random mrand48": (gives_number(CHANCE),),
    "abs labs llabs imaxabs fabs fabsf fabsl": (numbers.absolute_value,),
    "sqrt sqrtf sqrtl": (numbers.computes(math.sqrt),),
    "floor floorf": (numbers.computes(math.floor),),
    "ceil ceilf": (numbers.computes(math.ceil),),
    "pow powf": (numbers.computes(math.pow),),
    "ntohl ntohs htonl htons bswap16 bswap32 bswap64 __bswap_16 __bswap_32 __bswap_64": (
        numbers.swaps_bytes,
    ),
    "tolower toupper isalnum isalpha isdigit isxdigit isspace isupper islower isprint ispunct "
    "isgraph": (numbers.classifies,),
    "__ctype_b_loc": (numbers.gives_class_table,),
    "iscntrl __ctype_tolower_loc __ctype_toupper_loc": (numbers.is_pure,),
    "__errno_location __error _errno": (numbers.is_pure, numbers.tells_failure),
    "clz ctz popcount ffs": (gives_between(0, 32),),
    "clzl clzll ctzl ctzll popcountl popcountll": (gives_between(0, 64),),
    # Databases
    "mysql_query mysql_real_query PQexec PQsendQuery": (sink("sql", 1),),
}

# These take callbacks or out-parameters, so they also do whatever unknown code may.
SINKS_OF_UNKNOWN_CODE: Final[dict[str, CallModel]] = dict.fromkeys(
    ("sqlite3_exec", "sqlite3_prepare", "sqlite3_prepare_v2", "sqlite3_prepare_v3"), sink("sql", 1)
)
