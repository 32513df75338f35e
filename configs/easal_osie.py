"""The shipped `easal` model: a readout on the frozen VGG-16 trunks, trained on OSIE.

    make runs/easal/model OSIE=osie OASIS=oasis

That first makes the proposals and the sentiment head. docs/model-card-easal.md has the scores.
"""

from ml_collections import ConfigDict

from easal_jax.training.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.trunk.last_pool = False
    config.model.readout.sentiment_rank = 4
    config.data.update(mirror=True, proposals="runs/osie_proposals.json")
    config.data.classifier = "runs/sentiment"
    # To tune, train on "train" alone and score "validation", as the defaults do.
    config.data.update(train_splits=("train", "validation"), score_splits=("test",))
    return config
