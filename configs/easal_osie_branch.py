"""The sentiment branch of a shipped model, trained anew on OSIE while all else stays as it is.

    easal_jax train --config=configs/easal_osie_branch.py --config.data.source=osie \\
        --workdir=runs/easal
    easal_jax folds runs/easal

That is for `easal`. For another, give its name: `--config=configs/easal_osie_branch.py:easal-fast`.
Without objects the result is the model that it started from, so the two rows of the table are
EASal and N-EASal. docs/model-card-easal.md has the result.
"""

import runpy
from pathlib import Path

from ml_collections import ConfigDict

from easal_jax.training.config import default_config

_BRANCH = ("readout/fusion/gate", "readout/fusion/mask_scales", "readout/fusion/sentiment_*")
_PLAIN = {
    "easal": "easal_osie.py",
    "easal-dinov2": "easal_dinov2.py",
    "easal-fast": "easal_fast.py",
}


def get_config(model: str = "easal") -> ConfigDict:
    plain = runpy.run_path(str(Path(__file__).with_name(_PLAIN[model])))["get_config"]()
    config = default_config()
    config.model.update(plain.model)
    config.model.readout.update(sentiment=True, sentiment_rank=4)
    config.update(init_from=model, afresh=_BRANCH, frozen=("trunk", "readout"), unfrozen=_BRANCH)
    config.data.update(train_splits=("train", "validation"), score_splits=("test",))
    config.data.update(proposals="runs/osie_proposals.json", classifier=model, object_dropout=0.0)
    # Small enough for a CPU, on which each object's label takes half a second.
    config.data.max_train_images = 150
    config.epochs = 8
    config.score.metrics = ("nss", "ig", "cc")
    config.objects_change_map = False  # The branch gains nothing on unseen images.
    return config
