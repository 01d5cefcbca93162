"""A real Dask scheduler and two workers, on loopback, with the store on S3."""

import sys
import threading
from contextlib import ExitStack
from pathlib import Path

from distributed import Client
from farm import Farm, dispatches, trials
from servers import free_port, kill_tree, running, wait_for

from cyclebook.compute.cluster import cluster
from cyclebook.compute.local import local_cores
from cyclebook.stages import stages
from cyclebook.store.stamps import Stamps

DASK = str(Path(sys.executable).with_name("dask"))
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def built(farm, compute):
    for day in range(1, 5):
        farm.put(f"2025-03-0{day}/results.csv", dispatches(*range(1000 + day, 13_000, 1000)))
    farm.put("2025-03-02/tune.json", trials(0.05, 2e-5, None))
    farm.compute = compute
    farm.build()
    return farm.tables(), farm.stages.fit_models().scores.select(["family", "series", "mape_pct"])


def test_a_cluster_gives_the_tables_of_local_cores_even_if_a_worker_is_killed(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "_TASK_DAYS", 1)
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(name, *words):
            return stack.enter_context(running([DASK, *words, *LOOPBACK], tmp_path / f"{name}.log"))

        start("scheduler", "scheduler", "--port", str(port))
        _, doomed = (
            start(name, "worker", address, "--nthreads", "1", "--name", name) for name in ("one", "doomed")
        )
        with local_cores(2) as cores:
            expected = built(Farm(tmp_path / "local"), cores)
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2)
        farm = Farm(tmp_path / "cluster", bucket)

        def kill_in_the_middle_of_validation():
            wait_for(lambda: Stamps.load(farm.store).measured and all(client.processing().values()), "tasks")
            kill_tree(doomed)

        killer = threading.Thread(target=kill_in_the_middle_of_validation)
        killer.start()
        assert built(farm, stack.enter_context(cluster(address))) == expected
        killer.join()
        assert doomed.returncode == -9
