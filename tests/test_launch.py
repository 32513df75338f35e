"""The launchers, with stubs in place of the cluster's programs and of the trainer."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import jax
import pytest

from _affect_jax.running.cli import dispatch
from easal_jax.__main__ import COMMANDS
from easal_jax.training import mesh, tasks
from easal_jax.training.config import check_config
from easal_jax.training.engine.preemption import EXIT_PREEMPTED, Preempted
from easal_jax.training.gaze import run as gaze_run

LAUNCH = Path(__file__).parent.parent / "launch"
AWKWARD = "--config.frozen=('trunk/*', 'a $b')"
RECORDER = f"""#!{sys.executable} -S
import json, os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
with open(os.path.join(os.environ["CALLS"], os.path.basename(sys.argv[0])), "a") as calls:
    calls.write(json.dumps(sys.argv[1:]) + "\\n")
"""
TRAINER = f"""{RECORDER}
if os.environ["STATUS"] != "wait":
    sys.exit(0 if "--process_id=0" in sys.argv else int(os.environ["STATUS"]))
if signal.sigtimedwait([signal.SIGTERM], 60):
    signal.sigtimedwait([], 0.1)
    sys.exit({EXIT_PREEMPTED})
"""
STUBS = {
    "easal_jax": TRAINER,
    "scontrol": RECORDER,
    "srun": '#!/bin/bash\nwhile [[ $1 == -* ]]; do shift; done\necho $$ >"$CALLS/step"\nexec "$@"',
    "gcloud": f"{RECORDER}\nos.execvp('bash', ['bash', '-c', sys.argv[-1].partition('=')[2]])",
}


@pytest.fixture
def cluster(tmp_path):
    class Cluster:
        folder = tmp_path / "a checkout"

        def start(self, script, *arguments, status):
            env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "CALLS": str(tmp_path)}
            env |= {"STATUS": str(status), "SLURM_CPUS_PER_TASK": "8"}
            env |= {"SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "3"}
            return subprocess.Popen([LAUNCH / script, *arguments], env=env)

        def calls(self, program, at_least=0):
            file, deadline = tmp_path / program, time.monotonic() + 60
            while len(lines := file.read_text().splitlines() if file.exists() else []) < at_least:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            return list(map(json.loads, lines))

    (programs := Cluster.folder / ".venv/bin").mkdir(parents=True)
    for name, text in STUBS.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)
    return Cluster()


@pytest.fixture
def parse(repository, monkeypatch):
    """Runs the real command as far as its config, and its wish to join other processes."""

    def run(arguments):
        monkeypatch.chdir(repository)
        with (
            mock.patch.object(tasks, "train", side_effect=Preempted) as train,
            mock.patch.object(mesh, "join_processes") as join,
        ):
            assert dispatch("easal_jax", COMMANDS, arguments) == EXIT_PREEMPTED
        check_config(train.call_args.args[0])
        return *train.call_args.args, join.call_args

    return run


@pytest.mark.parametrize("file", sorted(LAUNCH.glob("*.flags")), ids=lambda file: file.name)
def test_each_flag_file_gives_a_valid_config(parse, file):
    flags = ["train", f"--flagfile={file}", "--workdir=runs/other", "--config.data.source=mine"]
    config, workdir, _ = parse(flags)
    assert (config.data.source, workdir) == ("mine", "runs/other")


@pytest.mark.parametrize("status", [0, 1, 137])
def test_slurm_trains_its_fold_and_passes_on_the_status(cluster, parse, status):
    flags = "runs/easal", "--flagfile=launch/paper_emod.flags", AWKWARD
    assert cluster.start("slurm.sbatch", *flags, status=status).wait() == status
    assert not cluster.calls("scontrol")
    config, workdir, joined = parse(*cluster.calls("easal_jax"))
    assert (config.data.fold, workdir, joined.args) == (3, "runs/easal/3", ("slurm",))
    assert config.frozen == ("trunk/*", "a $b")


@pytest.mark.parametrize("cancelled", [False, True])
def test_slurm_requeues_after_the_warning_but_not_after_scancel(cluster, cancelled):
    header = (LAUNCH / "slurm.sbatch").read_text().partition("\nset ")[0]
    directives = shlex.split(" ".join(re.findall("^#SBATCH (.*)", header, re.MULTILINE)))
    assert {"--signal=TERM@300", "--requeue", "--open-mode=append"} < set(directives)
    with cluster.start("slurm.sbatch", "runs", "--config=x", status="wait") as job:
        cluster.calls("easal_jax", at_least=1)
        for process in [job.pid] * cancelled + cluster.calls("step"):
            os.kill(process, signal.SIGTERM)
    assert job.returncode == EXIT_PREEMPTED
    assert cluster.calls("scontrol") == ([] if cancelled else [["requeue", "41_3"]])


def test_a_job_of_an_array_takes_its_own_shard(cluster):
    arguments = ["predict", "my photos", "--out=maps"]
    assert cluster.start("shards.sbatch", "16", *arguments, status=1).wait() == 1
    assert cluster.calls("easal_jax") == [[*arguments, "--shard=3/16"]]
    assert cluster.start("shards.sbatch", *arguments, status=0).wait() == 2


def test_one_host_has_a_process_a_gpu_and_fails_if_any_does(cluster, parse):
    assert cluster.start("gpus.sh", "2", "--flagfile=launch/finetune.flags", status=1).wait() == 1
    for number, arguments in enumerate(sorted(cluster.calls("easal_jax", at_least=2))):
        assert parse(arguments)[2].kwargs == {
            "coordinator": "127.0.0.1:29500",
            "processes": 2,
            "process_id": number,
            "local_devices": [number],
        }


def test_one_host_passes_on_sigterm_and_waits_for_the_checkpoint(cluster):
    with cluster.start("gpus.sh", "3", "--config=x", status="wait") as job:
        cluster.calls("easal_jax", at_least=3)
        job.terminate()
    assert job.returncode == EXIT_PREEMPTED


def test_several_gpu_processes_never_find_a_program_in_the_cache(monkeypatch):
    def count_lookups():
        lookup = "jax._src.compilation_cache.get_executable_and_time"
        with mock.patch(lookup, return_value=(None, None)) as looked_up:
            jax.jit(lambda value: value + 1)(0)
        return looked_up.call_count

    assert count_lookups() == 1
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(gaze_run, "train_saliency", lambda *_, **__: count_lookups())
    assert tasks.train(None, "workdir") == 0
    assert count_lookups() == 1


def test_every_tpu_host_gets_the_flags_as_typed(cluster):
    assert cluster.start("tpu.sh", "slice", "zone", cluster.folder, AWKWARD, status=1).wait() == 1
    assert " ".join(cluster.calls("gcloud")[0][:-1]) == (
        "compute tpus tpu-vm ssh slice --zone=zone --worker=all"
    )
    assert cluster.calls("easal_jax") == [["train", AWKWARD, "--cluster=auto"]]
