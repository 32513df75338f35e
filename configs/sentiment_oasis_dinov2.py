"""A sentiment head on the DINOv2 trunk, trained on OASIS. affect_oasis.py is far more accurate.

    easal_jax train --config=configs/sentiment_oasis_dinov2.py --workdir=runs/sentiment-dinov2 \\
        --config.data.table.file=oasis/labels.csv

The table has the columns image, sentiment and topic.
"""

from ml_collections import ConfigDict

from easal_jax.sentiment.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.head.trunk.update(
        name="dinov2", image_size=(448, 602), keep_proportions=True, layers=(7, 9, 11, 12)
    )
    config.data.table.update(file="data/oasis/labels.csv", name="oasis")
    return config
