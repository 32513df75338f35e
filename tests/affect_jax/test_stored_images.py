import numpy as np
import pytest
from PIL import ExifTags, Image

from _affect_jax import images

PIXELS = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_stored_pixels_are_the_upright_ones_turned_back(tmp_path, orientation):
    exif, path = Image.Exif(), tmp_path / "a.png"
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS).save(path, exif=exif)
    upright, turn = images.read_upright(path), images.turn_to_stored(path)
    np.testing.assert_array_equal(images.read_as_stored(path), PIXELS)
    np.testing.assert_array_equal(upright if turn is None else upright.transpose(turn), PIXELS)
    assert images.is_plain(path) == (orientation == 1)


def test_damaged_exif_is_no_rotation(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png", exif=b"Exif\0\0broken")
    np.testing.assert_array_equal(images.read_as_stored(path), PIXELS)
    assert images.turn_to_stored(path) is None
