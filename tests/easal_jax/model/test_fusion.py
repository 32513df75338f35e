import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from easal_jax import InputError, Proposal
from easal_jax.model.config import ReadoutConfig
from easal_jax.model.fusion import Fusion, Gate, Scene
from easal_jax.proposals import make_scene


@given(st.integers(0, 10**6))
def test_fusion_equals_the_papers_concatenation(seed):
    random = np.random.default_rng(seed)

    def normal(*shape):
        return random.normal(size=shape).astype(np.float32)

    features, masks = normal(2, 3, 4, 6), random.random((2, 3, 4, 3), np.float32)
    counts = np.float32([[2, 1], [5, 3]])
    literal_kernel, bias, scales, gate_weights = normal(24, 5), normal(5), normal(3), normal(2)

    gate = np.maximum(np.tanh(counts @ gate_weights), 0)[:, None, None, None]
    copies = [gate * np.maximum(scales[c] * masks[..., [c]], 0) * features for c in range(3)]
    literal = np.concatenate([features, *copies], axis=-1) @ literal_kernel + bias

    params = {
        "semantic": {"kernel": literal_kernel[:6], "bias": bias},
        "sentiment_kernels": literal_kernel[6:].reshape(3, 6, 5).swapaxes(0, 1),
        "mask_scales": scales,
        "gate": {"weights": gate_weights},
    }
    fusion = Fusion(ReadoutConfig(fused_channels=5))
    ours = fusion.apply({"params": params}, features, Scene(masks, counts))
    np.testing.assert_allclose(ours, literal, atol=1e-4)


@pytest.mark.parametrize(
    ("objects", "types", "is_open"),
    [(0, 0, False), (5, 1, True), (6, 1, False), (10, 2, True), (11, 2, False)],
)
def test_the_papers_gate_shuts_in_crowded_scenes(objects, types, is_open):
    params = {"params": {"weights": np.float32([-0.48, 2.46])}}
    assert (Gate().apply(params, np.float32([objects, types])) > 0) == is_open


def test_the_papers_scales_and_gate_start_at_one():
    scene = Scene(np.zeros((1, 2, 2, 3), np.float32), np.zeros((1, 2), np.float32))
    fusion = Fusion(ReadoutConfig(gate_start=1.0, gate_objects_start=1.0))
    params = fusion.init(jax.random.key(0), np.float32(scene.masks), scene)["params"]
    assert params["mask_scales"].tolist() == [1, 1, 1]
    assert params["gate"]["weights"].tolist() == [1, 1]


def test_masks_merge_by_sentiment():
    left, everything = np.zeros((64, 96), bool), np.ones((64, 96), bool)
    left[:, :48] = True
    proposals = [Proposal(left, "negative"), Proposal(left, "negative")]
    scene = make_scene([*proposals, Proposal(everything, "neutral")], (64, 96), (4, 6))
    assert scene.counts.tolist() == [3, 2]
    np.testing.assert_allclose(scene.masks[:, 0], [[0, 1, 1]] * 4, atol=1e-6)
    np.testing.assert_allclose(scene.masks.mean(axis=(0, 1)), [0, 0.5, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("proposal", "cause"),
    [
        (Proposal(np.ones((3, 2), bool), "neutral"), r"mask is \(3, 2\), but the image is \(2, 3"),
        (Proposal(np.ones((2, 3), bool), "happy"), "'happy' is not one of"),
    ],
)
def test_bad_proposals_are_refused(proposal, cause):
    with pytest.raises(InputError, match=f"proposal 1: .*{cause}"):
        make_scene([proposal], (2, 3), (1, 1))


@pytest.mark.parametrize("fusion", ["early", "late"])
def test_early_and_late_fusion_change_only_what_an_open_gates_masks_cover(fusion):
    masks = np.zeros((2, 1, 2, 3), np.float32)
    masks[:, 0, 0, 2] = 1
    scene = Scene(masks, np.float32([[1, 1], [0, 0]]))
    module = Fusion(ReadoutConfig(fusion=fusion, gate=False))
    shape, weights = ((2, 1, 2, 3), [0.5] * 3) if fusion == "early" else ((2, 1, 2), [0.5, 1])
    params = {"mask_scales": np.float32([1, 1, 2]), "modulation": np.float32([weights] * 3)}
    given = np.full(shape, 10, np.float32)
    expected = given.copy()
    expected[0, 0, 0] = 10 * (1 + 2 * 0.5) + (2 * 1 if fusion == "late" else 0)
    np.testing.assert_allclose(
        module.apply({"params": params}, given, scene, method=fusion), expected
    )


def test_low_rank_kernels_equal_their_full_product():
    random = np.random.default_rng(0)
    features, masks = (
        random.random((1, 2, 2, 6), np.float32),
        random.random((1, 2, 2, 3), np.float32),
    )
    scene, config = Scene(masks, np.float32([[2, 1]])), ReadoutConfig(fused_channels=5)
    low = Fusion(dataclasses.replace(config, sentiment_rank=2))
    params = low.init(jax.random.key(0), features, scene)["params"]
    params["sentiment_factors"] = random.standard_normal((3, 2, 5), np.float32)
    product = np.einsum("fsr,src->fsc", params["sentiment_kernels"], params["sentiment_factors"])
    full = Fusion(config).apply(
        {"params": params | {"sentiment_kernels": product}}, features, scene
    )
    np.testing.assert_allclose(low.apply({"params": params}, features, scene), full, atol=1e-5)
