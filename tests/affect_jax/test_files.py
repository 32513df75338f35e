import pytest

from _affect_jax.errors import InputError
from _affect_jax.files import atomic_output, check_outputs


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


def test_a_hard_link_to_an_input_is_an_input(tmp_path):
    (tmp_path / "log.csv").touch()
    (tmp_path / "out.csv").hardlink_to(tmp_path / "log.csv")
    with pytest.raises(InputError, match="would overwrite the input"):
        check_outputs([tmp_path / "out.csv"], [tmp_path / "log.csv"])
