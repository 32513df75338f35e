"""The paper's test on the Affective images of CAT2000, of the models from its stage two.

    easal_jax train --config=configs/paper_cat2000.py --config.data.fold=0 --workdir=runs/easal/0
    easal_jax folds runs/easal runs/n_easal --split=cat2000

It takes the arguments of paper_emod.py. In a workdir where that has finished, it only scores.
"""

import runpy
from pathlib import Path

from ml_collections import ConfigDict


def get_config(variant: str = "easal") -> ConfigDict:
    config = runpy.run_path(str(Path(__file__).with_name("paper_emod.py")))["get_config"](variant)
    config.test.update(dataset="cat2000", source="data/cat2000", category="Affective")
    if config.model.readout.sentiment:
        config.test.proposals = "data/cat2000/proposals.json"
    return config
