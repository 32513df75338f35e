"""The gaze of the shipped `easal-fast` model: easal_dinov2.py at half the number of pixels.

make runs/easal-fast/model OSIE=osie CROWDS=crowd SCENES=scenes OASIS=oasis
"""

import runpy
from pathlib import Path

from ml_collections import ConfigDict


def get_config(left_out: str = "") -> ConfigDict:
    get_default = runpy.run_path(str(Path(__file__).with_name("easal_dinov2.py")))["get_config"]
    config = get_default(left_out)
    config.model.trunk.image_size = (238, 322)
    config.model.readout.upsampling = 4
    return config
