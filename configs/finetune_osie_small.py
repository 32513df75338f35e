"""Shows on a CPU that fine-tuning the VGG-16s lowers OSIE's validation loss, at 96x128 pixels.

    easal_jax train --config=configs/finetune_osie_small.py:frozen --workdir=runs/frozen
    easal_jax train --config=configs/finetune_osie_small.py --workdir=runs/tuned

The first trains a readout on the frozen trunks. The second starts from it, and also trains their
last blocks, so the validation loss that it starts with is that of frozen trunks.
"""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config(stage: str = "tuned") -> ConfigDict:
    if stage not in ("frozen", "tuned"):
        raise ValueError(f"{stage!r} is neither frozen nor tuned")
    config = default_config()
    config.model.trunk.update(image_size=(96, 128), last_pool=False)
    config.model.readout.update(sentiment=False, dilations=(1, 2), upsampling=4, square_root=False)
    config.score.metrics = ("nss", "ig", "cc")
    config.update(epochs=12, batch_size=8, method="direct")
    if stage == "tuned":
        config.data.mirror = True
        config.update(init_from="runs/frozen", unfrozen=("trunk/*/conv5_*",), epochs=2)
        config.update(learning_rate=3e-4, rate_multipliers=(("trunk", 0.1),), clip_norm=1.0)
        config.update(log_every=5, validate_every=35, checkpoint_every=35)
    return config
