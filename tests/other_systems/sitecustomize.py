"""Makes each Python process stand in for the system that `FOLD_TEST_PLATFORM` names.

Only Fold's own modules see its `sys.platform`, since the standard library would act on it. What
that system lacks is taken away from all.
"""

import builtins
import os
import signal
import sys
import threading

PLATFORM = os.environ["FOLD_TEST_PLATFORM"]
ON_WINDOWS = PLATFORM == "win32"
real_import, real_stack_size = builtins.__import__, threading.stack_size


class System:
    platform = PLATFORM

    def __getattr__(self, name):
        return getattr(sys, name)

    def __setattr__(self, name, value):
        setattr(sys, name, value)


def import_(name, scope=None, *rest, **keywords):
    if (scope or {}).get("__name__", "").startswith("fold."):
        if name == "sys":
            return System()
        if ON_WINDOWS and name in ("fcntl", "resource", "pwd", "grp", "termios", "pty"):
            raise ModuleNotFoundError(f"No module named {name!r}")
    return real_import(name, scope, *rest, **keywords)


def stack_size(size=0):
    if ON_WINDOWS and size >= 256 << 20:
        raise ValueError(f"size not valid: {size} bytes")
    return real_stack_size(size)


builtins.__import__, threading.stack_size = import_, stack_size
del os.sched_getaffinity, os.memfd_create
if ON_WINDOWS:
    del os.uname, os.pread, os.pwrite, os.fork, os.killpg, os.wait4, os.sysconf, signal.SIGBUS
