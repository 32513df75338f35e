"""The paper's stage one: both VGG-16s and a linear readout, on SALICON, without sentiment masks.

    easal_jax train --config=configs/paper_salicon.py --workdir=runs/salicon

It needs a GPU, and has not been run to its end. The paper gives no loss, batch size or duration:
these 24,000 steps or so see each of its three rates for 8,000.
"""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.readout.update(sentiment=False, fused_channels=1, square_root=False)
    config.model.readout.update(centre_bias_grid=(1, 1), gate_start=1.0, gate_objects_start=1.0)
    config.data.update(dataset="salicon", source="data/salicon")
    config.score.as_density = False  # The KL loss teaches the blur.
    config.update(loss="kl", optimizer="sgd", learning_rate=1e-5, epochs=19, batch_size=8)
    config.sgd.update(momentum=0.9, decay_every=8000, decay_factor=0.1)
    config.update(frozen=(), weight_decay=0.0, feature_dropout=0.0, gate_delay=0.0)
    return config
