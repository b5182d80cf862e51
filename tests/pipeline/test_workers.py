"""A bad unit costs only itself, and no worker outlives the scan."""

import faulthandler
import gc
import os
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path
from typing import ClassVar

from conftest import BUG

from fold.pipeline.tasks.workers import Lost, Pool


def misbehave(task):
    if task == "crash":
        faulthandler.disable()  # or pytest prints this crash as if it were its own
        signal.raise_signal(signal.SIGSEGV)
    return len(bytearray(1 << 32)) if task == "hoard" else task.upper()


def test_pool_survives_a_crash_and_a_lack_of_memory():
    with Pool(misbehave, 2, timeout_seconds=600, memory_mib=1024) as pool:
        results = dict(pool.map(["a", "crash", "hoard", "b"]))
    assert (results[0], results[3]) == ("A", "B")
    assert "SIGSEGV" in results[1].reason
    assert results[2] == Lost("it ran out of memory")


class Knot:
    made: ClassVar = weakref.WeakSet()

    def __init__(self):
        self.itself = self
        self.made.add(self)


def tie_knot(_task):
    """It is alive while the collector runs, as the state of a large function is."""
    left, _knot = len(Knot.made), Knot()
    gc.collect(0)
    return left


def test_a_worker_frees_what_outlived_a_collection_within_a_task():
    with Pool(tie_knot, 1, timeout_seconds=600, memory_mib=1024) as pool:
        assert [left for _, left in pool.map([1, 2, 3])] == [0, 0, 0]


def write_hanging_unit(project):
    """Clang waits for ever for a writer to open the pipe."""
    os.mkfifo(project.root / "pipe")
    project.write("hangs.c", '#define NAME "pipe"\n#include NAME\n')


def test_units_that_crash_or_hang_are_named_and_the_rest_finishes(project):
    write_hanging_unit(project)
    project.write("crashes.c", "#pragma clang __debug crash\n")
    project.write("good.c", BUG)
    report = project.scan("--unit-timeout-seconds", "5")
    assert [gap["path"] for gap in report["coverage"]["failed"]] == ["crashes.c", "hangs.c"]
    assert len(report["findings"]) == 1
    gated = project.run("scan", "crashes.c", "good.c", "--detectors", "leak", "--fail-on", "note")
    assert gated.returncode == 3


def test_a_time_budget_ends_with_a_report_of_what_was_left_out(project):
    write_hanging_unit(project)
    project.write("good.c", BUG)
    flags = ["--budget-seconds=6", "--processes=2", "--detectors=leak", "--fail-on=note"]
    result = project.run("scan", *flags)
    assert result.returncode == 3
    assert "Left out: 1 file\n  hangs.c: the time budget ran out" in result.stdout


def test_deeply_nested_code_is_analysed(project):
    project.write("deep.c", f"int sum(int n) {{ return n{' ^ 1' * 4990}; }}\n{BUG}")
    report = project.scan()
    assert (len(report["findings"]), report["coverage"]["functions"]) == (1, 2)


def test_interrupt_leaves_no_worker(project):
    write_hanging_unit(project)
    command = [sys.executable, "-m", "fold", "scan"]
    scan = subprocess.Popen(
        command,
        cwd=project.root,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A shell that runs the tests in the background has them ignore it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    children = Path(f"/proc/{scan.pid}/task/{scan.pid}/children")
    while not (workers := children.read_text().split()):
        assert scan.poll() is None
        time.sleep(0.05)
    os.killpg(scan.pid, signal.SIGINT)
    assert (scan.wait(), scan.stderr.read()) == (130, b"")
    assert not any(Path("/proc", worker).exists() for worker in workers)


def test_an_interrupt_does_not_reach_a_worker_that_is_starting():
    program = (
        "import os, signal\n"
        "from fold.pipeline.tasks.workers import Pool\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "os.register_at_fork(after_in_child=lambda: signal.raise_signal(signal.SIGINT))\n"
        "with Pool(str.upper, 1, 600, 1024) as pool:\n"
        "    print(*pool.map(['a']))\n"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("(0, 'A')\n", "")
