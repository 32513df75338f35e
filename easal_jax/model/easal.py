"""The whole network, from images to densities, as one Flax module."""

import flax.linen as nn
from jax import Array

from easal_jax.model.config import ModelConfig
from easal_jax.model.conv import ConvMethod, fastest_method
from easal_jax.model.fusion import Scene
from easal_jax.model.readout import Readout
from easal_jax.model.vgg import TwoScaleVGG


class EASal(nn.Module):
    """Emotion-aware saliency (Cordel, Fan, Shen and Kankanhalli, CVPR 2019).

    Attributes:
        config: Its shape.
        method: The trunks' convolution; by default, the fastest for the device.
    """

    config: ModelConfig = ModelConfig()
    method: ConvMethod | None = None

    @nn.compact
    def __call__(self, images: Array, scene: Scene | None = None) -> tuple[Array, dict[str, Array]]:
        """uint8 [batch, *image_size, 3] to log-density [batch, *output_grid], and intermediates."""
        trunk = TwoScaleVGG(self.config.trunk, self.method or fastest_method(), name="trunk")
        features = trunk(images)
        log_density, intermediates = Readout(self.config.readout, name="readout")(features, scene)
        return log_density, {"features": features, **intermediates}
