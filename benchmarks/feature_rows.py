"""What features.py times of `easal_jax`: each feature as a user types it, and as a user calls it.

Both run in the folder of a generated input, with the shipped models. `{here}` is this folder.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import feature_inputs as inputs

from easal_jax.base.defaults import DEFAULT_MODEL, DETR

Writer = Callable[[Path, int], None]


class Row(NamedTuple):
    """One feature.

    Attributes:
        write: Makes an input of a given size.
        sizes: Of the small and the large input.
        unit: What the sizes count.
        command: Empty for a feature that has none, which is then timed as a script.
        imports: Python source, like `call`.
        fixed_shapes: Whether it is a failure if the large input compiles anything.
        slow: Whether it fits models, and so runs only when it is asked for.
    """

    write: Writer
    sizes: tuple[int, int]
    unit: str
    command: str
    imports: str
    call: str
    fixed_shapes: bool = False
    slow: bool = False


def _on_images(
    name: str, function: str, write: Writer, sizes: tuple[int, int], unit: str, **options: object
) -> Row:
    """`options` are both the command's flags and the function's arguments."""
    flags = " ".join(f"--{key}={value}" for key, value in options.items())
    return Row(
        *(write, sizes, unit),
        command=f"easal_jax {name} images {flags}",
        imports=f"from easal_jax import {function}",
        call=f"{function}('images', **{options!r})",
    )


def _predict(write: Writer, sizes: tuple[int, int], unit: str, **options: object) -> Row:
    row = _on_images("predict", "predict_files", write, sizes, unit, out="out", **options)
    return row._replace(fixed_shapes=True)


def _on_study(name: str, sizes: tuple[int, int], flags: str, imports: str, call: str) -> Row:
    """`{study}` in the call is the loaded dataset."""
    return Row(
        *(inputs.study, sizes, "images"),
        command=f"easal_jax {name} --dataset=folder --source=. --sigma=24 {flags}",
        imports=f"from easal_jax.datasets import load_dataset; {imports}",
        call=call.replace("{study}", "load_dataset('folder', '.', sigma=24)"),
    )


def _read_export(write: Writer) -> Row:
    return Row(
        *(write, (300_000, 3_000_000), "samples"),
        command="",
        imports="from easal_jax.datasets import Study, load_dataset",
        call="load_dataset('folder', '.', sigma=35, study=Study(pixels_per_degree=35))",
    )


def _train(name: str, sizes: tuple[int, int]) -> Row:
    return Row(
        *(inputs.study, sizes, "images"),
        command=f"easal_jax train --config={{here}}/feature_configs.py:{name} --workdir=out",
        imports="from easal_jax import train; import feature_configs",
        call=f"train(feature_configs.get_config('{name}'), 'out')",
        slow=True,
    )


_ANALYSIS = "from easal_jax.analysis import"
_STUDY = 10, 100

ROWS = {
    "predict": _predict(inputs.photographs, (1, 10), "photographs"),
    "predict-fast": _predict(inputs.photographs, (1, 20), "photographs", model="easal-fast"),
    "predict-easal": _predict(inputs.photographs, (1, 4), "photographs", model="easal"),
    "predict-proposals": _predict(
        inputs.photographs, (1, 4), "photographs of 4 objects", proposals="proposals.json"
    ),
    "predict-panoramas": _predict(inputs.panoramas, (1, 4), "of 2048x384"),
    "predict-displays": _predict(inputs.displays, (1, 4), "of two pictures", centre_bias=False),
    "scanpaths": _on_images(
        "scanpaths", "simulate_files", inputs.photographs, (1, 10), "photographs", out="out"
    ),
    "affect": _on_images(
        *("affect", "affect_files", inputs.photographs, (1, 10), "photographs"),
        out="out/ratings.csv",
        features="out/features.parquet",
    )._replace(fixed_shapes=True),
    "explain": _on_images(
        "explain", "explain_files", inputs.busy_photographs, (1, 4), "busy collages", out="out"
    ),
    "propose": _on_images(
        *("propose", "propose_files", inputs.photographs, (1, 10), "photographs"),
        out="out/proposals.json",
        detector=DETR,
        size=480,
    ),
    "read-proposals": Row(
        *(inputs.proposal_file, (20_000, 200_000), "masks"),
        command="",
        imports="from easal_jax import read_proposals",
        call="read_proposals('proposals.json', open('names.txt').read().split())",
    ),
    "read-eyelink": _read_export(inputs.eyelink_export),
    "read-tobii": _read_export(inputs.tobii_export),
    "detect-fixations": _read_export(inputs.bare_samples),
    "evaluate": _on_study(
        *("evaluate", _STUDY, "--maps=maps --out=out/scores.csv"),
        f"{_ANALYSIS} evaluate, write_scores, format_evaluation",
        "e = evaluate({study}, dict(a='maps')); write_scores(e, 'out/a.csv'); format_evaluation(e)",
    ),
    "compare": _on_study(
        *("compare", (2, 6), f"--model={DEFAULT_MODEL} --max_images=2 --out=out"),
        f"from easal_jax import load; {_ANALYSIS} compare, write_comparison",
        "write_comparison(compare({study}, dict(a=load()), max_images=2), 'out')",
    ),
    "attention": _on_study(
        *("attention", _STUDY, "--out=out"),
        f"{_ANALYSIS} analyse_attention, write_attention",
        "write_attention(analyse_attention({study}), 'out')",
    ),
    "regions": _on_study(
        *("regions", _STUDY, "--out=out"),
        f"{_ANALYSIS} analyse_regions, write_regions",
        "write_regions(analyse_regions({study}), 'out')",
    ),
    "draw": _on_study(
        "draw", _STUDY, "--out=out", f"{_ANALYSIS} draw_fixations", "draw_fixations({study}, 'out')"
    ),
    "prepare": _on_study(
        *("prepare", _STUDY, "--data_dir=out"),
        "from easal_jax.datasets.prepared import prepare",
        "prepare({study}, 'out')",
    ),
    "folds": Row(
        *(inputs.finished_folds, (1000, 10_000), "images"),
        command="easal_jax folds first second --table=out/table.md",
        imports=f"{_ANALYSIS} write_paper_table; from easal_jax.training import folds",
        call="runs = dict(a=folds.find_runs('first'), b=folds.find_runs('second'))\n"
        "write_paper_table(folds.compare_folds(runs), 'out/table.md')",
    ),
    "export": Row(
        *(inputs.image_count, (1, 1), "model, as StableHLO"),
        command=f"easal_jax export --model={DEFAULT_MODEL} --out=out --stablehlo",
        imports="from easal_jax import export",
        call=f"export('out', model='{DEFAULT_MODEL}', stablehlo=True)",
    ),
    "ablate": _on_study(
        *("ablate", (50, 200), "--out=out/scores.csv"),
        "from easal_jax import ablate",
        "ablate({study}, 'out/scores.csv')",
    )._replace(slow=True),
    "adapt": _on_study(
        "adapt", (10, 40), "--out=out", "from easal_jax import adapt", "adapt({study}, 'out')"
    )._replace(slow=True),
    "train": _train("gaze", (10, 40)),
    "train-affect": _train("affect", (5, 15)),
}
