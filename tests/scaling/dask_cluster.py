"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

_LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0".split()  # noqa: SIM905


@contextmanager
def dask_cluster(folder, workers):
    """The scheduler's address, and the processes: the scheduler's, then each worker's."""
    from distributed import Client

    described, processes = Path(folder, "scheduler.json"), []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK, "--scheduler-file", described]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--local-directory", folder)
        deadline = time.monotonic() + 60
        while not (described.exists() and described.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        address = json.loads(described.read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
        described.unlink(missing_ok=True)
