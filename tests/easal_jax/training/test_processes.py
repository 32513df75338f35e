"""configs/smoke.py in real processes: stopped, killed, and spread over devices."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from unittest import mock

import jax
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import easal_jax
from easal_jax.training.mesh import join_processes
from easal_jax.training.preemption import EXIT_PREEMPTED

_PATIENCE = 600


@pytest.fixture(scope="module")
def launch(repository):
    @contextlib.contextmanager
    def start(workdir, *flags, devices=1, processes=1):
        command = [sys.executable, "-m", "easal_jax", "train", f"--workdir={workdir.name}", *flags]
        command.append(f"--config={repository / 'configs/smoke.py'}")
        env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
        with socket.create_server(("127.0.0.1", 0)) as free:
            peers = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", f"--processes={processes}"]
        with contextlib.ExitStack() as stack:
            started = []
            for number in range(processes):
                joining = [*peers, f"--process_id={number}"] if processes > 1 else []
                started.append(subprocess.Popen(command + joining, cwd=workdir.parent, env=env))
                stack.enter_context(started[-1])
                stack.callback(started[-1].kill)
            yield started

    return start


@pytest.fixture(scope="module")
def unbroken(launch, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("smoke") / "run"
    with launch(workdir) as processes:
        assert statuses(processes) == [0]
    return workdir


def statuses(processes):
    return [process.wait(_PATIENCE) for process in processes]


def checkpoints(workdir):
    folder = workdir / "checkpoints"
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    return sorted(int(name) for name in names if name.isdigit())


def interrupt(launch, workdir, number, **options):
    """Signals the last process as soon as it has moved on. It is then busy with a checkpoint."""
    before, deadline = checkpoints(workdir)[-1:], time.monotonic() + _PATIENCE
    with launch(workdir, "--config.checkpoint_every=5", **options) as processes:
        while checkpoints(workdir)[-1:] <= [sum(before) + 5]:
            assert time.monotonic() < deadline
            assert all(process.poll() is None for process in processes)
            time.sleep(0.01)
        processes[-1].send_signal(number)
        return statuses(processes)


def curve(workdir, tag):
    """Every event in the files, whatever a reader would make of repeats."""
    files = sorted((workdir / "tensorboard").iterdir())
    events = [event for file in files for event in LegacyEventFileLoader(str(file)).Load()]
    return [(e.step, v.simple_value) for e in events for v in e.summary.value if v.tag == tag]


def test_the_smoke_run_learns_checkpoints_and_draws(unbroken, spot_image):
    assert checkpoints(unbroken) == [30, 60, 90, 120, 140]
    record = json.loads((unbroken / "run.json").read_text())
    assert record["scores"]["validation"]["without_objects"]["nss"] > 3
    for tag in ("loss/validation", "gate/validation", "model_above_target"):
        assert [step for step, _ in curve(unbroken, tag)] == [0, 30, 60, 90, 120, 140]
    start, end = (
        (unbroken / f"{when}/trunk.safetensors").read_bytes() for when in ("start", "model")
    )
    assert start != end
    assert easal_jax.load(unbroken / "model").predict(spot_image(0.5, 0.5)).shape == (96, 128)


def test_kills_and_sigterm_change_nothing(launch, unbroken, tmp_path):
    workdir = tmp_path / "run"
    assert interrupt(launch, workdir, signal.SIGTERM) == [EXIT_PREEMPTED]
    assert interrupt(launch, workdir, signal.SIGKILL) == [-signal.SIGKILL]
    assert not (workdir / "model").exists()
    with launch(workdir) as processes:
        assert statuses(processes) == [0]
    for file in (unbroken / "model").iterdir():
        assert (workdir / "model" / file.name).read_bytes() == file.read_bytes()
    for tag in ("loss/train", "loss/validation"):
        assert curve(workdir, tag) == curve(unbroken, tag)


# Training magnifies rounding errors, so other devices are compared over a few steps at a time.
def test_two_processes_begin_alike_and_stop_together(launch, unbroken, tmp_path):
    workdir = tmp_path / "run"
    assert interrupt(launch, workdir, signal.SIGTERM, processes=2) == [EXIT_PREEMPTED] * 2
    found, expected = (curve(run, "loss/train")[:2] for run in (workdir, unbroken))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("spread", [{"devices": 8}, {"processes": 2}], ids=str)
def test_other_devices_resume_with_the_same_losses(launch, unbroken, tmp_path, spread):
    ending = shutil.ignore_patterns("140", "model", "scores", "run.json")
    workdir = shutil.copytree(unbroken, tmp_path / "run", ignore=ending)
    with launch(workdir, **spread) as processes:
        assert set(statuses(processes)) == {0}
    assert checkpoints(workdir) == checkpoints(unbroken)
    for tag in ("loss/train", "loss/validation"):
        np.testing.assert_allclose(curve(workdir, tag), curve(unbroken, tag), atol=1e-4)


@pytest.mark.parametrize(
    ("cluster", "detection"), [(None, "deactivate"), ("slurm", "slurm"), ("auto", None)]
)
def test_a_cluster_is_looked_for_only_on_request(cluster, detection):
    with mock.patch.object(jax.distributed, "initialize") as initialize:
        join_processes(cluster)
    assert initialize.call_args.kwargs["cluster_detection_method"] == detection
