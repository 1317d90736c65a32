"""Dask dataframes, on a cluster of worker processes on loopback."""

from collections import Counter

import pytest
from support.python import LONG, SANITIZER, rows_of

pytestmark = pytest.mark.skipif(bool(SANITIZER), reason="Dask's cluster does not run under a sanitizer")


def on_a_cluster(paths, damaged, directory):
    import os
    import pathlib
    import signal
    import time
    import warnings

    import distributed

    import retread.dask

    def die_once(frame, partition_info=None):
        marker = pathlib.Path(directory, "killed")
        if partition_info["number"] == 2 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return frame

    def rows(frame):
        frame = frame.compute().astype(object)
        return [tuple(row) for row in frame.where(frame.notna(), None).to_numpy()]

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": directory}
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **settings,
    )
    with cluster, distributed.Client(cluster):
        instructions = retread.dask.read(paths, "instructions", slices=3)
        found = {"partitions": instructions.npartitions, "length": len(instructions)}
        found["by symbol"] = instructions.groupby("sym", observed=True).size().compute().to_dict()
        killing = instructions[["sym"]].map_partitions(die_once, meta=instructions[["sym"]]._meta)
        found["after a kill"] = killing["sym"].value_counts(split_out=1).compute().to_dict()
        found["calls"] = rows(retread.dask.read(paths[0], "calls", slices=3))
        found["chosen"] = rows(retread.dask.read(paths[0] + "*", "branches", ["ip", "addr_sym"], cpu=0))
        found["depths"] = int(
            retread.dask.read(paths[1], "blocks", ["depth"], slices=3).depth.sum().compute()
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", retread.RecordingWarning)
            len(retread.dask.read(paths[0], "instructions", symfs=directory))
            deadline = time.monotonic() + 60
            while not caught and time.monotonic() < deadline:
                time.sleep(0.05)
        found["warnings"] = [
            str(each.message) for each in caught if each.category is retread.RecordingWarning
        ]
        try:
            len(retread.dask.read([*paths, damaged], "blocks"))
        except retread.DamagedError as error:
            found["damage"] = str(error)
    return found


def test_a_cluster_gives_the_answers_of_one_process(retread, data_python, table, workers, tmp_path):
    paths = [str(workers(rounds=LONG)), str(tmp_path / "other.bundle")]
    retread("bundle", "-i", workers("--cycles", rounds=LONG), "-o", paths[1])
    (tmp_path / "cut.data").write_bytes(workers().read_bytes()[:-10_000])
    found = data_python(
        on_a_cluster, paths, tmp_path / "cut.data", tmp_path, timeout=600, env={"TMPDIR": str(tmp_path)}
    )

    symbols = Counter(name for path in paths for name in table(path, "instructions", ["sym"])["sym"])
    assert (found["partitions"], found["length"]) == (6, symbols.total())
    del symbols[None]
    assert found["by symbol"] == found["after a kill"] == symbols and (tmp_path / "killed").exists()
    assert Counter(found["calls"]) == Counter((*row, paths[0]) for row in rows_of(table(paths[0], "calls")))
    assert found["chosen"] == rows_of(table(paths[0], "branches", ["ip", "addr_sym"], cpu=0))
    assert found["depths"] == sum(table(paths[1], "blocks", ["depth"])["depth"])
    assert found["warnings"] and all(each.startswith(paths[0]) for each in found["warnings"])
    assert "cut.data" in found["damage"]
