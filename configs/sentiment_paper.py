"""The paper's sentiment classifier: GoogLeNet, fine-tuned on EMOd and COCO Attributes.

    easal_jax train --config=configs/sentiment_paper.py --workdir=runs/googlenet

The paper reports 71.91% on EMOd, and gives no recipe. This one has not been run on the real data.
"""

from ml_collections import ConfigDict

from easal_jax.sentiment.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.kind = "googlenet"
    config.googlenet.weights = "data/googlenet-1378be20.pth"
    config.data.objects.source = "data/emod"
    config.data.coco_attributes.update(file="data/cocottributes_eccv_version.pkl", coco="data/coco")
    return config
