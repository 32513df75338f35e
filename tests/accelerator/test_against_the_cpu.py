import jax
import numpy as np
import polars as pl
import pytest

import easal_jax
from easal_jax.base.images import resize
from easal_jax.model.config import ModelConfig, ReadoutConfig
from easal_jax.model.easal import EASal
from easal_jax.model.folder import StoredModel, write_model
from easal_jax.model.frozen_trunk import FrozenTrunk
from easal_jax.model.kernels.attention import attend
from easal_jax.model.log_density import log_density
from easal_jax.model.method import dtype_of, method_for
from easal_jax.model.resizing import resize_on_device
from easal_jax.model.trunks.dinov2 import DINOv2Config
from easal_jax.model.trunks.vgg import VGG16Config
from easal_jax.training.config import default_config
from easal_jax.training.gaze.step import Batch, Totals, Trainer
from easal_jax.training.mesh import BatchLayout

TRUNKS = {
    "vgg16": VGG16Config((70, 102), widths=(8, 8, 16, 16, 16), last_pool=False),
    "dinov2": DINOv2Config((70, 98), width=64, heads=1, depth=1, layers=(1,)),
}
# Float32 must not be rounded to the accelerator's shorter formats.
TOLERANCES = {"float32": 1e-4, "bfloat16": 0.05}


def random_params(module, images):
    random = np.random.default_rng(0)

    def draw(leaf):
        spread = np.sqrt(2 / np.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 0.3
        return random.normal(0, spread, leaf.shape).astype(np.float32)

    return jax.tree.map(draw, jax.eval_shape(module.init, jax.random.key(0), images)["params"])


def random_images(count, size):
    return np.random.default_rng(1).integers(256, size=(count, *size, 3), dtype=np.uint8)


def difference(ours, expected):
    return np.linalg.norm(np.subtract(ours, expected)) / np.linalg.norm(expected)


@pytest.mark.parametrize("name", TRUNKS)
def test_features_of_a_full_batch_and_a_padded_one(name):
    config = TRUNKS[name]
    images = random_images(11, config.input_size())
    photographs = list(images)
    reference = config.module("direct")
    params = random_params(reference, images)
    with jax.default_device(jax.devices("cpu")[0]):
        expected = np.asarray(jax.jit(reference.apply)({"params": params}, images))
    for precision, tolerance in TOLERANCES.items():
        ours = FrozenTrunk(config, params, method_for(precision)).features(photographs)
        assert difference(ours, expected) < tolerance, precision


def test_resizing_on_the_device_is_pillows():
    sizes = [(600, 800), (97, 131), (1080, 1400), (322, 434)]
    photographs = [random_images(1, size)[0] for size in sizes]
    expected = [resize(photograph, (322, 434)) for photograph in photographs]
    np.testing.assert_array_equal(resize_on_device(photographs, (322, 434), 8)[:4], expected)


@pytest.mark.parametrize("tokens", [36, 49, 631])
def test_attention_and_its_gradients(tokens):
    *parts, direction = np.random.default_rng(0).normal(size=(4, 2, tokens, 2, 64)).astype("f")

    @jax.jit(static_argnames="method")
    def attended(parts, method):
        def through(*parts):
            return attend(*(one.astype(dtype_of(method)) for one in parts), method).astype("f")

        output, pull_back = jax.vjp(through, *parts)
        return output, *pull_back(direction)

    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.device_get(attended(parts, "direct"))
    with jax.numpy_dtype_promotion("standard"):  # The gradient of JAX's attention needs it.
        found = attended(parts, method_for("bfloat16"))
    for ours, theirs in zip(found, expected, strict=True):
        assert difference(ours, theirs) < 0.01


def test_a_whole_model_in_float32_and_under_jaxs_transformations(tmp_path):
    config = ModelConfig(TRUNKS["dinov2"], ReadoutConfig(sentiment=False, dilations=(1,)))
    images = random_images(1, config.trunk.input_size())
    params = random_params(EASal(config, "direct"), images)
    write_model(tmp_path, StoredModel(config, params["readout"], None, {}, params["trunk"]))
    with jax.default_device(jax.devices("cpu")[0]):
        expected = np.exp(log_density(EASal(config, "direct"), params, images, None)[0])
    assert (
        difference(easal_jax.load(tmp_path, precision="float32").predict(images[0]), expected)
        < 5e-5
    )

    fast, pixels = easal_jax.load(tmp_path), images.astype(np.float32)

    def with_slope(pixels):
        return jax.jvp(fast.log_density, [pixels], [pixels])

    with jax.numpy_dtype_promotion("standard"):
        ours, slope = jax.export.export(jax.jit(with_slope))(pixels).call(pixels)
    assert difference(np.exp(ours[0]), expected) < 0.1
    assert np.isfinite(slope).all()


@pytest.mark.parametrize("name", TRUNKS)
def test_fine_tuning_in_bfloat16_on_every_device_follows_float32(name):
    config = default_config()
    config.model.readout.update(sentiment=False, fused_channels=1, square_root=False)
    config.update(batch_size=2 * jax.device_count(), loss="kl", feature_dropout=0.0)
    config.update(optimizer="sgd", learning_rate=1e-3, weight_decay=0.0)
    model = ModelConfig(TRUNKS[name], ModelConfig.from_dict(config.model.to_dict()).readout)
    images = random_images(config.batch_size, model.trunk.input_size())
    targets = np.zeros((len(images), *model.output_grid()), np.float32)
    targets[:, 1, 2] = 1
    batch = Batch(images, None, targets, np.ones(len(images), np.float32))
    params = random_params(EASal(model, "direct"), images)

    def losses(method, devices):
        config.method = method
        trainer = Trainer(model, config, 100, BatchLayout(config.batch_size, devices=devices))
        state, found = trainer.layout.replicate(trainer.first_state(params)), []
        for _ in range(4):
            with jax.numpy_dtype_promotion("standard"):  # The gradient of JAX's attention needs it.
                state, totals = trainer.step(state, {}, trainer.layout.shard(batch))
            found.append(Totals(*np.asarray(totals)).loss)
        return np.array(found)

    ours = losses(method_for("bfloat16"), jax.devices())
    expected = losses("direct", jax.devices("cpu"))
    assert ours[0] == pytest.approx(expected[0], rel=0.05)
    assert ours[0] - ours[-1] == pytest.approx(expected[0] - expected[-1], rel=0.25)
    assert ours[-1] < ours[0]


def test_the_bradley_terry_fit(run_command, tmp_path):
    log = tmp_path / "log.csv"
    assert run_command("bt_jax", "simulate", "--images=300", f"--out={log}").returncode == 0

    def fit(name, **environment):
        # This process already holds most of a GPU's memory.
        environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        result = run_command("bt_jax", "fit", log, f"--out={tmp_path / name}", env=environment)
        assert result.returncode == 0, result.stderr
        return pl.read_csv(tmp_path / name).select("score", "stderr").to_numpy()

    np.testing.assert_allclose(fit("ours.csv"), fit("cpu.csv", JAX_PLATFORMS="cpu"), atol=1e-3)
