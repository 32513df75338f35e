"""The shipped `easal` model: a readout on the frozen VGG-16 trunks, trained on OSIE.

    easal_jax train --config=configs/easal_osie.py --config.data.source=osie --workdir=runs/easal

On 2 CPU cores and 560 images, about 20 minutes, most of it for features that are then cached.
Test split: NSS 3.62, and CC 0.84 once blurred.
"""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.trunk.last_pool = False
    config.data.mirror = True
    # To tune, train on "train" alone and score "validation", as the defaults do.
    config.data.train_splits = ("train", "validation")
    config.data.score_splits = ("test",)
    return config
