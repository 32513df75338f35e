"""Trains GoogLeNet on object crops. A step's crops and dropout depend on its number alone."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from ml_collections import ConfigDict
from tqdm import tqdm

from _affect_jax.compilation import enable_compilation_cache
from _affect_jax.errors import InputError
from easal_jax.model.googlenet import GoogLeNet, GoogLeNetConfig
from easal_jax.model.googlenet_weights import convert, random_arrays
from easal_jax.parallel import default_workers, map_batches
from easal_jax.sentiment import labels
from easal_jax.sentiment.classifier import StoredClassifier
from easal_jax.sentiment.config import googlenet_config
from easal_jax.sentiment.crops import crop, crop_logits
from easal_jax.sentiment.googlenet_import import import_googlenet
from easal_jax.sentiment.labels import LabelledImage

_WARM_UP = 0.05
# The last layer starts from nothing, while the others only adapt.
_LAST_LAYER_RATE = 10


class Batch(NamedTuple):
    """Crops [batch, side, side, 3], their classes, and the seed of the step's dropout."""

    crops: np.ndarray
    classes: np.ndarray
    seed: np.ndarray


def train_googlenet(
    images: Sequence[LabelledImage],
    folds: np.ndarray | None,
    config: ConfigDict,
    workdir: Path,
    progress: bool,
) -> tuple[StoredClassifier, np.ndarray, dict[str, Any]]:
    """The network without the first fold; the classes it gives that fold, else -1; details."""
    enable_compilation_cache()
    network, owners = googlenet_config(config), labels.owners_of(images)
    held = np.zeros(len(owners), bool) if folds is None else folds == 0
    training = [images[index] for index in np.unique(owners[~held])]
    variables, losses = _fit(network, training, config, workdir, progress)

    def crops(image: LabelledImage) -> list[np.ndarray]:
        pixels = image.record.pixels()
        return [crop(pixels, one.patch(), network.crop_size) for one in image.record.objects]

    predicted = np.full(len(owners), -1)
    if held.any():
        unseen = tqdm(np.unique(owners[held]), "score", unit="image", disable=not progress)
        stream = (one for index in unseen for one in crops(images[index]))
        predicted[held] = crop_logits(network, variables, stream).argmax(axis=1)
    params, trained_on = jax.device_get(variables), labels.trained_on(training)
    stored = StoredClassifier("googlenet", params, trained_on, googlenet=network)
    return stored, predicted, {"losses": losses}


def _fit(
    network: GoogLeNetConfig,
    images: Sequence[LabelledImage],
    config: ConfigDict,
    workdir: Path,
    progress: bool,
) -> tuple[dict[str, Any], list[float]]:
    """The variables, and the mean loss between each checkpoint and the next."""
    options = config.googlenet
    steps, every = options.steps, options.checkpoint_every
    variables = (
        import_googlenet(network, options.weights)
        if options.weights
        else convert(network, random_arrays(network, config.seed))
    )
    start, step = _make_step(network, steps, options.learning_rate, options.weight_decay)
    state, done = start(variables), 0
    draw = _sampler(images, network.crop_size, options.batch_size, config.seed)
    batches = map_batches(
        lambda numbers: list(map(draw, numbers)),
        range(done, steps),
        batch_size=1,
        workers=default_workers(),
    )
    bar = tqdm(batches, "train", steps, initial=done, unit="step", disable=not progress)
    for number, batch in enumerate(bar, done + 1):
        state = step(state, batch)
        if number % every == 0 or number == steps:
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.device_get(state))):
                raise InputError(
                    f"the weights are not finite by step {number}, so no classifier was written; "
                    "lower the config's googlenet.learning_rate"
                )
    losses = np.split(np.asarray(state["losses"]), range(every, steps, every))
    return state["variables"], [float(each.mean()) for each in losses]


def _sampler(
    images: Sequence[LabelledImage], size: int, batch_size: int, seed: int
) -> Callable[[int], Batch]:
    """Gives a step's batch, in which every sentiment is as likely."""
    objects = [(image.record, one) for image in images for one in image.record.objects]
    classes = labels.classes_of(images)
    members = [np.flatnonzero(classes == one) for one in np.unique(classes)]

    def draw(step: int) -> Batch:
        random = np.random.default_rng([seed, step])
        picks = [
            random.choice(members[one]) for one in random.integers(len(members), size=batch_size)
        ]
        chosen = (objects[pick] for pick in picks)
        crops = [crop(record.pixels(), one.patch(), size, random) for record, one in chosen]
        return Batch(
            np.stack(crops), classes[picks], random.integers(2**31, size=(), dtype=np.int32)
        )

    return draw


@functools.cache  # The folds of a cross-validation compile once.
def _make_step(
    network: GoogLeNetConfig, steps: int, rate: float, decay: float
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Functions from variables to the first state, and from a state and a batch to the next."""
    schedule = optax.warmup_cosine_decay_schedule(0, rate, int(_WARM_UP * steps), steps)
    optimiser = optax.chain(
        optax.adamw(schedule, weight_decay=decay, mask=lambda p: jax.tree.map(_is_kernel, p)),
        optax.masked(optax.scale(_LAST_LAYER_RATE), lambda p: {name: name == "fc" for name in p}),
    )

    def start(variables: dict[str, Any]) -> dict[str, Any]:
        moments, losses = optimiser.init(variables["params"]), np.zeros(steps, np.float32)
        return {"step": np.int32(0), "variables": variables, "moments": moments, "losses": losses}

    def step(state: dict[str, Any], batch: Batch) -> dict[str, Any]:
        def loss_of(params: Any) -> tuple[jax.Array, Any]:
            (logits, _), statistics = GoogLeNet(network).apply(
                state["variables"] | {"params": params},
                batch.crops,
                training=True,
                rngs={"dropout": jax.random.key(batch.seed)},
                mutable=["batch_stats"],
            )
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.classes)
            return losses.mean(), statistics

        params = state["variables"]["params"]
        (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(params)
        updates, moments = optimiser.update(gradients, state["moments"], params)
        return {
            "step": state["step"] + 1,
            "variables": statistics | {"params": optax.apply_updates(params, updates)},
            "moments": moments,
            "losses": state["losses"].at[state["step"]].set(loss),
        }

    return jax.jit(start), jax.jit(step, donate_argnums=0)


def _is_kernel(leaf: jax.Array) -> bool:
    return leaf.ndim > 1
