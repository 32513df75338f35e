"""The gaze of the shipped `easal-dinov2` model: DINOv2 at 322x434, trained on three studies.

    make runs/easal-dinov2/model OSIE=osie CROWDS=crowd SCENES=scenes OASIS=oasis

`--config=configs/easal_dinov2.py:crowds` leaves that study out, as for the scores in
docs/model-card-easal-dinov2.md. easal_osie_branch.py then adds the sentiment branch.
"""

from ml_collections import ConfigDict

from easal_jax.training.config import add_dataset, default_config

STUDIES = {
    "osie": {"dataset": "osie", "source": "data/osie"},
    "crowds": {"dataset": "folder", "source": "data/crowd", "sigma": 26.0},
    "scenes": {"dataset": "folder", "source": "data/scenes", "sigma": 24.0},
}


def get_config(left_out: str = "") -> ConfigDict:
    config = default_config()
    studies = dict(STUDIES)
    if left_out:
        del studies[left_out]
    first, *others = studies
    config.data.update(studies[first])
    for name in others:
        add_dataset(config, name, **studies[name])
    # To tune, train on "train" alone and score "validation", as the defaults do.
    config.data.update(train_splits=("train", "validation"), score_splits=("test",), mirror=True)
    config.score.metrics = ("nss", "ig", "cc")

    config.model.trunk.update(name="dinov2", image_size=(322, 434), keep_proportions=True)
    config.model.trunk.layers = (6, 8, 10, 12)
    config.model.readout.update(sentiment=False, square_root=False, upsampling=3, members=3)
    config.model.trunk_rank = 4
    config.unfrozen = ("trunk/*/update",)
    config.rate_multipliers = (("trunk", 0.1),)
    config.update(epochs=8, batch_size=16, learning_rate=2e-3, clip_norm=1.0, feature_dropout=0.2)
    return config
