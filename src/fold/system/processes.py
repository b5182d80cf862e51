"""Ends a process together with those that it has started."""

import contextlib
import os
import signal
import subprocess
import sys


def kill_group(leader: int) -> None:
    """The leader was started with `start_new_session`, which Windows passes over."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/f", "/t", "/pid", str(leader)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)
