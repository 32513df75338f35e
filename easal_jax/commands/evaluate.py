"""Usage: easal_jax evaluate --dataset=NAME --source=DIR [--maps=DIR]... [--model=NAME]...

Scores models on an eye-tracking dataset, beside the centre prior and the human score. Several
models are compared by paired tests. Images that a model was trained on are left out, and counted.
Where fixations have an order, each --model also gets its scanpath gain.
"""

import os
import warnings

from absl import flags

from _affect_jax.running.cli import UsageError
from easal_jax.analysis.metrics.registry import METRICS
from easal_jax.commands import model_flags
from easal_jax.commands.dataset_flags import check_usage, dataset_from_flags, define_dataset_flags
from easal_jax.commands.early_imports import importing_meanwhile


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "maps", [], "A folder of any model's maps, named as the images. Repeatable.", flag_values
    )
    flags.DEFINE_multi_string(
        "model", [], "A shipped model's name, or a model folder. Repeatable.", flag_values
    )
    flags.DEFINE_string("out", None, "A .csv file for every image's scores.", flag_values)
    flags.DEFINE_string("table", None, "A .md or .tex file for the table of means.", flag_values)
    flags.DEFINE_multi_string(
        "figure", [], "A .png or .pdf file for a figure of the means. Repeatable.", flag_values
    )
    flags.DEFINE_bool(
        "as_density", False, "Blur each map by sigma for KL, EMD, CC and SIM.", flag_values
    )
    flags.DEFINE_list("metrics", [], f"Only some of {','.join(METRICS)}.", flag_values)
    flags.DEFINE_bool("baselines", True, "--nobaselines scores only the models.", flag_values)
    flags.DEFINE_bool("scanpaths", True, "--noscanpaths skips the scanpath gain.", flag_values)
    model_flags.define_scanpath_model_flag(flag_values)
    model_flags.define_proposal_flags(flag_values)
    model_flags.define_model_flags(flag_values)
    define_dataset_flags(flag_values)


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    check_usage(flag_values, arguments)
    model_flags.check_proposal_usage(flag_values)
    for name in ("proposals", "precision", "centre_bias", "scanpath_model"):
        if flag_values[name].present and not flag_values.model:
            raise UsageError(f"--{name} needs a --model: maps are scored as they are")
    names = model_flags.short_names([*flag_values.model, *flag_values.maps])
    # POT would spend seconds importing every array library that is installed.
    for library in ("PYTORCH", "TENSORFLOW", "CUPY", "JAX"):
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{library}", "1")
    from easal_jax.analysis import evaluate, format_evaluation
    from easal_jax.analysis.evaluation.files import EvaluationFiles
    from easal_jax.datasets.provenance import input_files
    from easal_jax.datasets.tally import TalliedWarning

    dataset = dataset_from_flags(
        flag_values, images="required" if flag_values.model else "preferred"
    )
    proposals = model_flags.proposals_from_flags(flag_values, dataset)
    inputs = [*input_files(dataset), *(proposals.files if proposals else ())]
    files = EvaluationFiles(
        scores=flag_values.out, table=flag_values.table, figures=flag_values.figure, inputs=inputs
    )

    predictors = []
    if flag_values.model:  # Scoring maps need not wait for Flax.
        from easal_jax.prediction.loading import load_all

        predictors = load_all(flag_values.model, **model_flags.model_options(flag_values))
    metrics = [name.lower().replace("-", "_") for name in flag_values.metrics] or METRICS
    for_intervals = [] if "emd" in metrics else ["scipy.stats"]  # POT imports it before any work.
    with (
        warnings.catch_warnings(action="ignore", category=TalliedWarning),
        importing_meanwhile(*for_intervals),
    ):
        evaluation = evaluate(
            dataset,
            dict(zip(names, [*predictors, *flag_values.maps], strict=True)),
            proposals=proposals,
            metrics=metrics,
            as_density=flag_values.as_density,
            baselines=flag_values.baselines,
            scanpaths=flag_values.scanpaths,
            scanpath_model=flag_values.scanpath_model,
            progress=True,
        )
    files.write(evaluation, flag_values.flag_values_dict())
    print(format_evaluation(evaluation))
    return 0
