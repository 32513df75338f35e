"""A modern recipe: DINOv2's last four blocks and a deep readout, by AdamW and the likelihood.

    easal_jax train --config=configs/finetune.py --config.data.source=osie --workdir=runs/finetune

It is meant for a GPU, has not been run to its end, and its rates are customary rather than tuned.
"""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.trunk.update(name="dinov2", image_size=(420, 560), keep_proportions=True)
    config.model.readout.square_root = False  # Its slope near zero swamps the trunk's gradients.
    config.data.mirror = True
    config.unfrozen = ("trunk/block9", "trunk/block1[012]", "trunk/norm")
    config.rate_multipliers = (("trunk", 0.01),)
    config.update(epochs=30, batch_size=16, learning_rate=2e-3, clip_norm=1.0, feature_dropout=0.3)
    config.update(validate_every=100, checkpoint_every=200)
    return config
