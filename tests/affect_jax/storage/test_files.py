import pytest

from _affect_jax.errors import InputError
from _affect_jax.storage.files import atomic_output


def test_a_failed_write_leaves_the_earlier_output_and_nothing_else(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_output(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_full_disk_names_the_output(tmp_path):
    with (
        pytest.raises(InputError, match=r"scores\.csv: cannot be written: No space left"),
        atomic_output(tmp_path / "scores.csv"),
    ):
        raise OSError(28, "No space left on device")
