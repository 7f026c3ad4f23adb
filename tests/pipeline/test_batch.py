import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

import echotrack as et
from echotrack.pipeline import process_batch
from tests.pipeline.inputs import TEXTBOOK, contents, write_maps


def run(sources, output, **options):
    return list(process_batch(sources, output, tracking=False, **TEXTBOOK, **options))


@pytest.fixture
def sources(tmp_path):
    return [write_maps(tmp_path / f"{seed}.npz", frames=4, seed=seed) for seed in range(3)]


def test_a_bad_file_is_reported_and_the_others_finish(sources, tmp_path):
    sources[1].write_bytes(b"not an archive")
    first, bad, last = run(sources, tmp_path / "out")
    assert "1.npz" in bad.error
    assert first.summary["Frames"] == last.summary["Frames"] == "4"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["0", "2"]


def test_a_second_run_does_only_what_has_changed(sources, tmp_path):
    def redone(**options):
        return [bool(outcome.summary) for outcome in run(sources, tmp_path / "out", **options)]

    assert redone() == [True, True, True]
    assert redone() == [False, False, False]
    write_maps(sources[0], frames=5)
    (tmp_path / "out/2/detections.csv").unlink()
    assert redone() == [True, False, True]
    assert redone(pfa=1e-3) == [True, True, True]


def test_inputs_of_one_name_do_not_share_a_folder(tmp_path):
    for day in "monday", "tuesday":
        (tmp_path / day).mkdir()
    outcomes = run([write_maps(tmp_path / day / "maps.npz", 2) for day in ("monday", "tuesday")], tmp_path / "out")
    assert len({outcome.folder for outcome in outcomes}) == 2
    assert all((outcome.folder / "detections.csv").exists() for outcome in outcomes)


@pytest.fixture
def cluster():
    """The address of a real scheduler on loopback, and its two worker processes."""
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        local = stack.enter_context(LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"))
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--host", "127.0.0.1"]
        workers = [subprocess.Popen([*command, "--nthreads", "1", "--no-nanny", "--no-dashboard"]) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.wait)
            stack.callback(worker.kill)
        client = stack.enter_context(Client(local, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield local.scheduler_address, workers


def test_a_cluster_gives_the_same_output_even_when_a_worker_dies(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    sources = [write_maps(tmp_path / f"{seed}.npz", frames=8, seed=seed) for seed in range(10)]
    unfinished = []

    def end_a_worker(stage, done, total):
        if done == 1:
            unfinished.extend(path for path in sources if not (tmp_path / "there" / path.stem / "report.html").exists())
            workers[0].kill()

    run(sources, tmp_path / "there", scheduler=address, progress=end_a_worker)
    run(sources, tmp_path / "here")
    assert unfinished
    assert contents(tmp_path / "there") == contents(tmp_path / "here")

    # One frame of two blocks, with a target on every row and so on the blocks' edge.
    scene = np.random.default_rng(0).standard_exponential((3000, 3000), np.float32)
    scene[:, 1500] = 1e6
    monkeypatch.chdir(tmp_path)  # The workers stay where they were started.
    np.save(path := "scene.npy", scene)
    options = TEXTBOOK | {"tracking": False, "axes": "y,x", "scale": "power", "train": (0, 6), "guard": (1, 2)}
    here, there = (et.process(path, scheduler=each, **options).detections for each in (None, address))
    assert here["cells"].max() >= 3000
    assert here.equals(there)


def test_another_file_of_the_same_name_size_and_date_is_not_taken_for_done(sources, tmp_path):
    run(sources, tmp_path / "out")
    (tmp_path / "later").mkdir()
    twin = write_maps(tmp_path / "later/0.npz", frames=4, seed=9)
    os.utime(twin, ns=(0, sources[0].stat().st_mtime_ns))
    assert [bool(each.summary) for each in run([twin, *sources[1:]], tmp_path / "out")] == [True, False, False]
