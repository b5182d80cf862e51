"""A real Dask scheduler and its workers, on loopback."""

import json
import socket
import subprocess
import sys
import time

import distributed
import pytest
from conftest import BUG, DEMO


def start(*words):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", *words]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@pytest.fixture
def cluster():
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **settings) as local:
        flags = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        workers = {name: start(local.scheduler_address, "--name", name, *flags) for name in "ab"}
        try:
            local.wait_for_workers(2, timeout=120)
            yield local, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


def test_a_scan_outlives_a_worker_that_is_killed_at_its_task(project, cluster):
    local, workers = cluster
    for number in range(12):
        project.write(f"u{number}.c", BUG.replace("divide", f"divide{number}"))
    words = ["scan", ".", DEMO, "--scope=all", "--format=json", "--no-cache"]
    command = [sys.executable, "-m", "fold", *words, "--scheduler", local.scheduler_address]
    scan = subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE)
    busy = []
    while not busy:
        assert scan.poll() is None
        busy = [it.name for it in list(local.scheduler.workers.values()) if it.processing]
        time.sleep(0.005)
    workers[busy[0]].kill()
    output = scan.communicate(timeout=300)[0]
    assert len(local.scheduler.workers) == 1
    assert len(json.loads(output)["findings"]) > 12
    assert output.decode() == project.run(*words).stdout


def test_an_unreachable_scheduler_is_named(project):
    project.write("a.c", BUG)
    with socket.socket() as unused:  # bound, so that nothing else can listen there
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        message = project.error("scan", "--scheduler", address)
    assert f"cannot reach the scheduler at {address}" in message
