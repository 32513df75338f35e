"""The paper's stage two: EASal on one of five folds of EMOd, from stage one's weights.

    easal_jax train --config=configs/paper_emod.py --config.data.fold=0 --workdir=runs/easal/0
    easal_jax train --config=configs/paper_emod.py:n_easal --workdir=runs/n_easal/0
    easal_jax folds runs/easal runs/n_easal

After the colon may stand `easal`, `n_easal`, `early`, `late` or `no_gate`. It needs a GPU, and has
not been run to its end. The paper gives no batch size or duration.
"""

import runpy
from pathlib import Path

from ml_collections import ConfigDict

_READOUTS = {
    "easal": {"sentiment": True},
    "n_easal": {"sentiment": False},
    "early": {"sentiment": True, "fusion": "early"},
    "late": {"sentiment": True, "fusion": "late"},
    "no_gate": {"sentiment": True, "gate": False},
}


def get_config(variant: str = "easal") -> ConfigDict:
    if variant not in _READOUTS:
        raise ValueError(f"{variant!r} is none of {', '.join(_READOUTS)}")
    config = runpy.run_path(str(Path(__file__).with_name("paper_salicon.py")))["get_config"]()
    readout = config.model.readout
    readout.update(_READOUTS[variant])
    config.data.update(dataset="emod", source="data/emod", score_splits=("test",))
    config.update(init_from="runs/salicon", epochs=80, frozen=("trunk/*/conv1_*",))
    if readout.sentiment:
        config.data.update(proposals="data/emod/proposals.json", object_dropout=0.0)
        config.data.train_classifier = True
        config.classifier.kind = "googlenet"
        config.classifier.googlenet.weights = "data/googlenet-1378be20.pth"
        config.classifier.data.coco_attributes.update(
            file="data/cocottributes_eccv_version.pkl", coco="data/coco"
        )
        slow = ("mask_scales", "gate") if readout.gate else ("mask_scales",)
        config.rate_multipliers = tuple((f"readout/fusion/{name}", 1e-3) for name in slow)
    return config
