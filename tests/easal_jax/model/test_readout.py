import dataclasses

import jax
import numpy as np
from scipy.special import log_softmax

from easal_jax.model.config import ReadoutConfig
from easal_jax.model.readout import Readout


def test_members_are_separate_readouts_whose_log_densities_are_averaged():
    random = np.random.default_rng(0)
    features = random.random((1, 4, 5, 6), np.float32)
    one = ReadoutConfig(sentiment=False, fused_channels=4, hidden_channels=3, dilations=(1,))
    both = Readout(dataclasses.replace(one, members=2))
    shapes = jax.eval_shape(both.init, jax.random.key(0), features)["params"]
    params = jax.tree.map(lambda leaf: random.standard_normal(leaf.shape, np.float32), shapes)

    def alone(tag, channels):
        own = {name: params[name + tag] for name in ("norm", "conv0", "output")}
        own["fusion"] = jax.tree.map(lambda leaf: leaf[..., channels], params["fusion"])
        return jax.jit(Readout(one).apply)({"params": params | own}, features)[0]

    mean = (alone("", slice(4)) + alone("_1", slice(4, 8))) / 2
    log_density, named = jax.jit(both.apply)({"params": params}, features)
    np.testing.assert_allclose(named["members"].mean(axis=0), mean, atol=1e-4)
    np.testing.assert_allclose(log_density, log_softmax(mean, axis=(1, 2)), atol=1e-4)
