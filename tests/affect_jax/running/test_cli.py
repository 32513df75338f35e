import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import bt_jax.__main__
import easal_jax.__main__

COMMANDS = [
    (package.__name__, command)
    for package in (bt_jax, easal_jax)
    for command in package.__main__.COMMANDS
]


def run_watching_imports(run_command, *arguments):
    result = run_command(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "absl.flags" in imported
    assert "jax" not in imported
    return result


@pytest.mark.parametrize(("package", "command"), COMMANDS)
def test_help_imports_no_jax(run_command, package, command):
    result = run_watching_imports(run_command, package, command, "--help")
    assert result.returncode == 0
    assert f"{package} {command}" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no command given"),
        (["perdict"], "unknown command 'perdict'"),
        (["predict", "a.jpg"], "--out=DIR"),
        (["predict", "a.jpg", "--out=maps", "--format=gif"], "png|npy"),
        (["predict", "--overlya"], "Did you mean: overlay"),
        (["predict", "--flagfile=absent.flags"], "absent.flags"),
    ],
)
def test_usage_errors_import_no_jax(run_command, arguments, cause):
    result = run_watching_imports(run_command, "easal_jax", *arguments)
    assert result.returncode == 2
    assert cause in result.stderr


def test_a_closed_pipe_does_not_stop_the_work(tmp_path):
    program = (
        "import pathlib, sys\n"
        "from _affect_jax.running.process import tune_process\n"
        "tune_process()\n"
        "print('progress', file=sys.stderr)\n"
        "print('summary' * 100_000)\n"
        "pathlib.Path(sys.argv[1]).touch()\n"
    )
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", program, tmp_path / "done"]
    subprocess.run(command, stdout=writer, stderr=writer, check=True)
    os.close(writer)
    assert (tmp_path / "done").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/full")
def test_printing_to_a_full_disk_fails_once():
    program = (
        "import sys\n"
        "from _affect_jax.running.process import tune_process\n"
        "tune_process()\n"
        "try: print('summary')\n"
        "except OSError as error: sys.exit(error.strerror)\n"
    )
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-c", program]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (ended.returncode, ended.stderr) == (1, "No space left on device\n")


def test_ctrl_c_ends_a_command_that_is_inside_compiled_code(tmp_path):
    program = (
        "import hashlib, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs lack it.\n"
        "from _affect_jax.storage.files import atomic_output\n"
        "from _affect_jax.running.process import tune_process\n"
        "tune_process()\n"
        "with atomic_output(sys.argv[1]) as partial:\n"
        "    partial.touch()\n"
        "    print('working')\n"
        "    hashlib.pbkdf2_hmac('sha256', b'a', b'b', 2**31 - 1)\n"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, tmp_path / "out.csv"],
        stdout=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())
