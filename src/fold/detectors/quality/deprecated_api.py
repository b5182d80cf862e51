from typing import Final

from fold.detectors.base import Inspection
from fold.engine.proofs.queries import LocalResult, Queries

# What became of them in their standard, and what to use.
_ROWS: Final = {
    "was removed from C11 and cannot be used safely": {"gets": "`fgets`"},
    "makes a name that another process can take first": {
        "tmpnam tmpnam_r tempnam mktemp std::tmpnam": "`mkstemp` or `tmpfile`"
    },
    "is deprecated since C23": {"asctime ctime std::asctime std::ctime": "`strftime`"},
    "was removed from POSIX in 2008": {
        "bcopy": "`memmove`",
        "bzero": "`memset`",
        "bcmp": "`memcmp`",
        "index": "`strchr`",
        "rindex": "`strrchr`",
        "getwd": "`getcwd`",
        "gethostbyname": "`getaddrinfo`",
        "gethostbyaddr": "`getnameinfo`",
        "ecvt fcvt gcvt": "`snprintf`",
        "ftime": "`clock_gettime`",
        "vfork": "`posix_spawn`",
    },
    "was removed from C++17": {
        "std::auto_ptr::auto_ptr": "`std::unique_ptr`",
        "std::random_shuffle": "`std::shuffle`",
        "std::bind1st std::bind2nd std::ptr_fun": "a lambda",
        "std::mem_fun std::mem_fun_ref": "`std::mem_fn`",
    },
    "was removed from C++20": {
        "std::not1 std::not2": "`std::not_fn`",
        "std::uncaught_exception": "`std::uncaught_exceptions`",
    },
}
_STANDARD: Final = {
    name: f"{fate}; use {replacement}"
    for fate, rows in _ROWS.items()
    for names, replacement in rows.items()
    for name in names.split()
}


class DeprecatedApi(Inspection):
    """A call of a function that is marked deprecated, or that its standard has given up.

    The message has the attribute's own text, or the replacement: `fgets` for `gets`, `mkstemp`
    for `tmpnam`, `std::unique_ptr` for `std::auto_ptr`, and so on.

    Not reported: the definition itself; calls from a function that is deprecated too; a project's
    own function of the same name; and `strcpy` and its kin, whose overruns `oob` finds.
    """

    name = "deprecated-api"
    cwe = 477
    confidence = "syntactic"

    def results(self, queries: Queries) -> list[LocalResult]:
        own = queries.program.declarations.get(queries.function.symbol)
        if own is not None and own.deprecation is not None:
            return []
        results = []
        for call, symbol, declaration in queries.calls():
            name, fate = declaration.name, None
            if declaration.system or (name == "gets" and symbol not in queries.program.functions):
                fate = _STANDARD.get(name)
            if fate is None and declaration.deprecation is not None:
                fate = f"is deprecated: {declaration.deprecation}".removesuffix(": ")
            if fate is not None:
                results.append(LocalResult(call.at, f"`{name}` {fate}", name))
        return results
