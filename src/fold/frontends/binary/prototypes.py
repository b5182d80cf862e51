"""The prototypes of library functions, which a binary does not carry.

What a function does is in the engine's table of models; a row here only says how it is called.
A prototype is the result, a colon and the parameters: `p` pointer, `c` pointer that is only read,
`s` string, `i` int, `u` unsigned, `l` long, `q` long long, `z` size, `v` nothing, `!` no return,
`f` and `g` a format of `printf` and `scanf` with its arguments, and `.` any further arguments.
"""

import re
from typing import Final, NamedTuple

from fold.ir import intrinsics

_ROWS: Final = {
    "p:z": "malloc valloc pvalloc",
    "p:zz": "calloc aligned_alloc memalign",
    "i:pzz": "posix_memalign",
    "p:pz": "realloc getcwd",
    "p:pzz": "reallocarray",
    "v:p": "free rewind clearerr flockfile funlockfile freeaddrinfo",
    "p:s": "strdup _strdup getenv secure_getenv opendir getpwnam getgrnam gethostbyname gettext",
    "p:sz": "strndup",
    "p:pcz": "memcpy memmove mempcpy wmemcpy wmemmove wcsncpy wcsncat",
    "v:cpz": "bcopy",
    "p:piz": "memset wmemset",
    "v:pz": "bzero explicit_bzero",
    "i:ccz": "memcmp bcmp wmemcmp wcsncmp",
    "p:ciz": "memchr memrchr",
    "z:s": "strlen",
    "z:c": "wcslen",
    "z:sz": "strnlen",
    "p:ps": "strcpy stpcpy strcat strtok",
    "p:pc": "wcscpy wcscat",
    "p:psz": "strncpy strncat stpncpy",
    "z:psz": "strlcpy strlcat mbstowcs",
    "i:ss": "strcmp strcasecmp strcoll rename",
    "i:cc": "wcscmp",
    "i:ssz": "strncmp strncasecmp",
    "p:si": "strchr strrchr index rindex",
    "p:ss": "strstr strcasestr strpbrk fopen fopen64 popen _popen",
    "z:ss": "strspn strcspn",
    "p:psp": "strtok_r",
    "z:pzsc": "strftime",
    "i:f": "printf",
    "i:pf": "fprintf sprintf asprintf",
    "i:if": "dprintf syslog",
    "i:pzf": "snprintf _snprintf",
    "i:sp": "vprintf fputs fputs_unlocked stat lstat stat64 lstat64",
    "i:psp": "vfprintf vsprintf vasprintf",
    "i:isp": "vdprintf vsyslog",
    "i:pzsp": "vsnprintf",
    "i:g": "scanf",
    "i:pg": "fscanf",
    "i:sg": "sscanf",
    "p:": "tmpfile tmpfile64 __errno_location __error _errno __ctype_b_loc __ctype_tolower_loc "
    "__ctype_toupper_loc",
    "p:is": "fdopen setlocale",
    "p:ssp": "freopen freopen64",
    "i:p": "fclose pclose _pclose closedir fgetc getc getc_unlocked fgetc_unlocked feof ferror "
    "fileno fflush fflush_unlocked putenv setjmp _setjmp mkstemp pipe rand_r",
    "p:i": "fdopendir strerror",
    "p:p": "readdir readdir64 gets mktemp tmpnam getwd",
    "p:c": "localtime gmtime",
    "i:": "getchar getchar_unlocked rand getpid fork vfork",
    "l:": "random lrand48",
    "u:": "arc4random getuid geteuid",
    "p:pip": "fgets fgets_unlocked",
    "l:ppp": "getline",
    "l:ppip": "getdelim",
    "z:pzzp": "fread fread_unlocked",
    "z:czzp": "fwrite fwrite_unlocked",
    "i:s": "puts atoi system unlink remove rmdir chdir",
    "v:s": "perror",
    "i:ip": "fputc putc ungetc fputc_unlocked putc_unlocked fstat fstat64 clock_gettime",
    "i:pli": "fseek",
    "l:p": "ftell time",
    "i:ppiz": "setvbuf",
    "i:i": "putchar close abs tolower toupper isalnum isalpha isdigit isxdigit isspace isupper "
    "islower isprint ispunct isatty dup",
    "v:u": "srand",
    "u:u": "ntohl htonl sleep",
    "l:l": "labs",
    "i:si": "open open64 creat mkdir chmod access",
    "i:isi": "openat",
    "i:iii": "socket",
    "i:ipp": "accept",
    "i:ii": "dup2 listen",
    "i:icu": "bind connect",
    "l:ipz": "read _read pread pread64",
    "l:icz": "write _write pwrite pwrite64",
    "l:ipzi": "recv",
    "l:iczi": "send",
    "l:ipzipp": "recvfrom",
    "l:spz": "readlink",
    "p:u": "getpwuid getgrgid",
    "i:ss.": "execl execlp execle",
    "i:sc": "execv execvp",
    "i:scc": "execve execvpe",
    "v:iif": "error",
    "l:s": "atol",
    "q:s": "atoll",
    "l:spi": "strtol",
    "z:spi": "strtoul",
    "q:spi": "strtoll strtoimax strtoull strtoumax",
    "p:ssi": "dcgettext",
    "!:i": "exit _exit _Exit quick_exit ExitProcess",
    "!:if": "err errx",
    "!:": "abort longjmp _longjmp siglongjmp __longjmp_chk pthread_exit verr verrx __assert_fail "
    "__assert_rtn __assert2 __stack_chk_fail __stack_chk_fail_local __chk_fail __fortify_fail "
    "__cxa_throw __cxa_rethrow __cxa_bad_cast __cxa_bad_typeid __cxa_call_unexpected "
    "__cxa_throw_bad_array_new_length _Unwind_Resume _ZSt9terminatev _CxxThrowException "
    "_invalid_parameter_noinfo_noreturn",
    "!:p": "__libc_start_main",
}
_PROTOTYPES: Final = {name: row for row, names in _ROWS.items() for name in names.split()} | {
    intrinsics.NEW: "p:z",
    intrinsics.NEW_ARRAY: "p:z",
    intrinsics.DELETE: "v:p",
    intrinsics.DELETE_ARRAY: "v:p",
    intrinsics.VARIABLE_ARRAY: "p:z",
}
_OPERATORS: Final = (
    (re.compile(r"_Znw[mjy]|\?\?2@YAPE?AX(_K|I)@Z"), intrinsics.NEW),
    (re.compile(r"_Zna[mjy]|\?\?_U@YAPE?AX(_K|I)@Z"), intrinsics.NEW_ARRAY),
    (re.compile(r"_ZdlPv[mjy]?|\?\?3@YAXPE?AX(_K|I)?@Z"), intrinsics.DELETE),
    (re.compile(r"_ZdaPv[mjy]?|\?\?_V@YAXPE?AX(_K|I)?@Z"), intrinsics.DELETE_ARRAY),
)
_THROWS: Final = re.compile(r"_ZSt\d+__throw_|_ZSt\d+__glibcxx_assert_fail|_ZNSt3__1\d+__throw_")
_STANDARD_VERSION: Final = re.compile(r"^__isoc\d\d_")

# The parameters of `__NAME_chk`: those of NAME, with `#` for the room and `-` for a flag.
_FORTIFIED_ROWS: Final = {
    "pcz#": "memcpy memmove mempcpy",
    "piz#": "memset",
    "pz#": "explicit_bzero getcwd",
    "ps#": "strcpy stpcpy strcat",
    "psz#": "strncpy strncat stpncpy strlcpy strlcat mbstowcs",
    "-f": "printf",
    "p-f": "fprintf asprintf",
    "i-f": "dprintf syslog",
    "p-#f": "sprintf",
    "pz-#f": "snprintf",
    "-sp": "vprintf",
    "p-sp": "vfprintf vasprintf",
    "p-#sp": "vsprintf",
    "pz-#sp": "vsnprintf",
    "p#ip": "fgets fgets_unlocked",
    "p#zzp": "fread fread_unlocked",
    "ipz#": "read",
    "ipz#i": "recv",
    "spz#": "readlink",
}
_FORTIFIED: Final = {name: row for row, names in _FORTIFIED_ROWS.items() for name in names.split()}
_FORTIFIABLE: Final = frozenset(_FORTIFIED) | {"gets", "getwd", "realpath", "poll", "pread"}

# Where a processor has no such instruction, a division is a call.
DIVISION_HELPERS: Final = {
    **dict.fromkeys(("__aeabi_idiv", "__aeabi_idivmod", "__divsi3"), True),
    **dict.fromkeys(("__aeabi_uidiv", "__aeabi_uidivmod", "__udivsi3"), False),
}
STACK_PROBES: Final = frozenset({"__chkstk", "___chkstk_ms", "___chkstk_darwin", "__chkstk_darwin"})

_PRINTED: Final = re.compile(rb"%[-+ #0']*(\*?)\d*(?:\.(\*?)\d*)?(hh|h|ll|l|L|z|j|t|q|)(.)", re.S)
_SCANNED: Final = re.compile(rb"%(\*?)\d*m?[hlLzjtq]*(\[\^?\]?[^\]]*\]|.)", re.S)


class Prototype(NamedTuple):
    name: str  # of the engine's model
    result: str
    parameters: str


def prototype_of(symbol: str) -> Prototype | None:
    name = _STANDARD_VERSION.sub("", symbol)
    plain = name.removeprefix("__").removesuffix("_chk")
    if name.endswith("_chk") and plain in _FORTIFIED:
        return Prototype(plain, _PROTOTYPES[plain][0], _FORTIFIED[plain])
    if name not in _PROTOTYPES:
        if _THROWS.match(name):
            return Prototype(name, "!", "")
        name = next((model for form, model in _OPERATORS if form.fullmatch(name)), "")
    row = _PROTOTYPES.get(name)
    return Prototype(name, row[0], row[2:]) if row else None


def fortification(names: set[str]) -> dict[str, bool]:
    """As a mitigation. It does not apply where nothing that could be fortified is called."""
    is_fortified = any(name.startswith("__") and name.endswith("_chk") for name in names)
    return {"fortify": is_fortified} if is_fortified or names & _FORTIFIABLE else {}


def format_arguments(template: bytes, is_scanned: bool) -> str:
    """A letter for each argument that a format consumes; `d` is a double."""
    if is_scanned:
        found = _SCANNED.findall(template)
        return "p" * sum(not skipped and letter != b"%" for skipped, letter in found)
    letters = ""
    for width, precision, size, letter in _PRINTED.findall(template):
        letters += "i" * len(width + precision)
        if letter in b"aefgAEFG":
            letters += "d"
        elif letter in b"spn":
            letters += "s" if letter == b"s" and not size else "p"
        elif letter not in b"%m":
            letters += "i" if size in (b"", b"h", b"hh") else "l" if size in b"lzt" else "q"
    return letters
