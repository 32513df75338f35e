"""Checks that a machine can train: made-up images, a tiny random trunk, and no download.

    easal_jax train --config=configs/smoke.py --workdir=runs/smoke

It trains every part of the network for 140 steps, with five checkpoints, in under a minute.
"""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.trunk.update(name="dinov2", image_size=(84, 112), width=16, heads=2)
    config.model.trunk.update(depth=1, layers=(1,))
    config.model.readout.update(fused_channels=8, dilations=(), square_root=False)
    config.data.update(dataset="generated", source="", mirror=True)
    config.score.metrics = ("nss", "ig", "cc")
    config.update(pretrained=False, frozen=(), epochs=20, batch_size=8)
    config.update(learning_rate=0.01, feature_dropout=0.05, clip_norm=1.0, method="direct")
    config.update(log_every=5, validate_every=30, checkpoint_every=30, keep_checkpoints=5)
    return config
