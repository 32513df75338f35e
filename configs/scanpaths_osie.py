"""The shipped scanpath network, trained on OSIE and the default gaze model's densities.

    easal_jax train --config=configs/scanpaths_osie.py --workdir=runs/scanpaths \\
        --config.data.source=osie

The two files in runs/scanpaths/model are those in easal_jax/shipped/scanpaths. docs/scanpaths.md
has the scores.
"""

from ml_collections import ConfigDict

from easal_jax import default_scanpath_config


def get_config() -> ConfigDict:
    config = default_scanpath_config()
    # To tune, train on "train" and score "validation", with a gaze model that has not seen it.
    config.data.update(train_splits=("train", "validation"), score_splits=("test",))
    # Validation images' densities are likeliest at a power of 1.16 if the gaze model was trained on
    # them, and of 1.10 if not.
    config.data.density_power = 1.055
    return config
