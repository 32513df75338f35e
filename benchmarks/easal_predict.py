"""`easal_jax predict` beside PyTorch and ONNX Runtime, or beside another checkout, on the CPU.

    python benchmarks/easal_predict.py [MODEL...] [--rounds=2] [--start] [--bfloat16]
    python benchmarks/easal_predict.py [MODEL...] --baseline=CHECKOUT

Our time is what one more image adds to the whole command, with decoding, the readout and writing.
A peer's is its bare trunk, once warm, on an image already in memory, both with all cores on one
image and with one image a core. With --baseline, the one peer is that checkout's command with its
default model. The contenders take turns in each round, and medians are printed.
"""

import dataclasses
import functools
import json
import math
import os
import shutil
import tempfile
from pathlib import Path

import jax
import numpy as np
from absl import app, flags
from easal_timing import (
    Timer,
    check_equal,
    keep_compiled_programs,
    process_seconds,
    sample_photograph,
    take_turns,
    warm_timer,
)
from PIL import Image

import easal_jax
from easal_jax.base.defaults import DEFAULT_MODEL
from easal_jax.base.images import read_image, resize
from easal_jax.base.parallel import default_workers
from easal_jax.model.folder import find_model, read_model
from easal_jax.model.frozen_trunk import FrozenTrunk
from easal_jax.model.trunks import TrunkConfig, load_pretrained

MODELS = {"paper": "easal", "default": DEFAULT_MODEL}
HERE = Path(__file__).absolute().parent
# A turn is about this many of the trunk's input pixels on each core, whichever the model.
_PIXELS_A_TURN = 400_000
# The command's turn is longer, since the noise of two starts is in it.
_TURNS_OF_THE_COMMAND = 4


@dataclasses.dataclass(frozen=True)
class Command:
    """`easal_jax predict` on copies of one photograph. Without a `model`, it takes its default."""

    model: str | None
    precision: str
    photograph: Path
    scratch: Path
    checkout: Path = HERE.parent

    def seconds(self, count: int) -> float:
        folder = self.scratch / str(count)
        folder.mkdir(exist_ok=True)
        for index in range(count):
            shutil.copyfile(self.photograph, folder / f"{index}{self.photograph.suffix}")
        options = [f"--precision={self.precision}", f"--out={tempfile.mkdtemp(dir=self.scratch)}"]
        if self.model:
            options.append(f"--model={self.model}")
        # `-m` finds the package in the working directory before any that is installed.
        return process_seconds("-m", "easal_jax", "predict", folder, *options, cwd=self.checkout)

    def added_seconds(self, few: int, more: int) -> float:
        """What each of `more` images adds to `few`, which should keep every worker busy once."""
        return (self.seconds(few + more) - self.seconds(few)) / more

    def timer(self, images_a_core: int) -> Timer:
        self.seconds(1)  # Any download or compilation happens here.
        cores = default_workers()
        return functools.partial(self.added_seconds, cores, images_a_core * cores)


def trunk_of(model: str) -> TrunkConfig:
    return read_model(find_model(model)).config.trunk


def images_a_turn(model: str) -> int:
    """On each core."""
    return math.ceil(_PIXELS_A_TURN / math.prod(trunk_of(model).input_size()))


def peer_timers(model: str, photograph: Path, precision: str) -> tuple[dict[str, Timer], ...]:
    """Those with all cores on one image, and those with one image a core."""
    import easal_onnx  # PyTorch is slow to import, and --baseline does without.
    import easal_peers

    config, cores = trunk_of(model), default_workers()
    pretrained = load_pretrained(config)
    weights = easal_peers.read_weights(str(pretrained.path))
    images = np.array(resize(read_image(photograph), config.input_size()))[None]
    method, tolerance = (None, 1e-3) if precision == "float32" else ("direct_bfloat16", 0.1)
    ours = FrozenTrunk(config, pretrained.params, method)(images)

    pytorch = functools.partial(easal_peers.pytorch_trunk, precision=precision)
    makers = {"PyTorch": pytorch, "torch.compile": functools.partial(pytorch, compiler="inductor")}
    if precision == "float32":  # ONNX Runtime lacks bfloat16 operators for CPUs.
        makers["ONNX Runtime"] = easal_onnx.onnx_trunk
    together, apart = {}, {}
    for name, make in makers.items():
        turn = images_a_turn(model)
        on_one_core = functools.partial(make(config, weights, 1), images)
        theirs = on_one_core()  # Any compilation happens here, in one thread.
        check_equal(name, ours[..., : theirs.shape[-1]], theirs, tolerance)
        apart[f"{name}, one image a core"] = warm_timer(on_one_core, cores, turn * cores)
        on_all_cores = functools.partial(make(config, weights, cores), images)
        together[f"{name}, all cores on an image"] = warm_timer(on_all_cores, 1, turn)
    return together, apart


def against_peers(model: str, command: Command, rounds: int) -> None:
    turn = images_a_turn(model)
    predictor = easal_jax.load(model, precision=command.precision)
    ours = {
        "the command, each further image": command.timer(_TURNS_OF_THE_COMMAND * turn),
        "one predict() call": warm_timer(lambda: predictor.predict(command.photograph), 1, turn),
    }
    together, apart = peer_timers(model, command.photograph, command.precision)
    medians = take_turns(ours | together | apart, rounds)
    for name, peers in zip(ours, (together | apart, together), strict=True):
        fastest = min(peers, key=medians.__getitem__)
        print(f"{model}, {name}: {medians[fastest] / medians[name]:.2f} times as fast as {fastest}")


def against_a_script(model: str, command: Command, rounds: int) -> None:
    """One photograph, from the start of the process to its exit."""
    config = trunk_of(model)
    fields = json.dumps(dataclasses.asdict(config) | {"image_size": config.input_size()})
    script = HERE / "easal_peers.py", load_pretrained(config).path, command.photograph, fields
    timers = {
        "the command, one photograph": lambda: command.seconds(1),
        "a PyTorch script, trunk only": lambda: process_seconds(*script, command.precision),
    }
    take_turns(timers, rounds)


def against_checkout(commands: dict[str, Command], baseline: Command, rounds: int) -> None:
    timers = {"the baseline's default": baseline.timer(_TURNS_OF_THE_COMMAND + 2)}
    for model, command in commands.items():
        timers[model] = command.timer(_TURNS_OF_THE_COMMAND * images_a_turn(model))
    print("Each further image:")
    theirs, *ours = take_turns(timers, rounds).values()
    for model, added in zip(commands, ours, strict=True):
        print(f"{model} is {theirs / added:.2f} times as fast as the baseline's default")


def write_sample(folder: Path) -> Path:
    Image.fromarray(sample_photograph()).save(folder / "photograph.jpg", quality=95)
    return folder / "photograph.jpg"


def main(argv: list[str]) -> None:
    options = flags.FLAGS
    precision = "bfloat16" if options.bfloat16 else "float32"
    print(f"{precision}, on {default_workers()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        photograph = Path(options.photograph or write_sample(Path(scratch))).absolute()
        command = Command(None, precision, photograph, Path(scratch))
        models = argv[1:] or [DEFAULT_MODEL]
        commands = {model: dataclasses.replace(command, model=model) for model in models}
        if options.baseline:
            baseline = dataclasses.replace(command, checkout=Path(options.baseline))
            against_checkout(commands, baseline, options.rounds)
            return
        for model, command in commands.items():
            against_peers(model, command, options.rounds)
            if options.start:
                against_a_script(model, command, options.rounds)


if __name__ == "__main__":
    flags.DEFINE_string("baseline", None, "Another checkout, whose default model is the peer.")
    flags.register_validator(
        "baseline",
        lambda folder: not folder or Path(folder, "easal_jax", "__main__.py").exists(),
        "must be a folder that holds the package easal_jax",
    )
    flags.DEFINE_bool("start", False, "Also time one photograph beside a whole PyTorch script.")
    flags.DEFINE_string("photograph", None, "By default, Matplotlib's, at 800x600.")
    flags.DEFINE_integer("rounds", 2, "Repetitions.", lower_bound=1)
    flags.DEFINE_bool("bfloat16", False, "For processors that multiply in it; slow on others.")
    os.environ["JAX_PLATFORMS"] = "cpu"
    jax.config.update("jax_platforms", "cpu")
    keep_compiled_programs()
    app.run(main)
