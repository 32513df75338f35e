"""Words an `Evaluation` as tables for a terminal or a paper."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from _affect_jax.text import aligned, counted
from easal_jax.analysis.evaluation.baseline_names import HUMAN
from easal_jax.analysis.evaluation.result import GAINS, Evaluation
from easal_jax.analysis.metrics.registry import HEADINGS, METRIC_BY_NAME
from easal_jax.analysis.text_tables import PLAIN, Markup, p_value
from easal_jax.datasets.provenance import describe

_PAIRS_A_PAGE = 14  # LaTeX cuts off a table that is longer than its page.
_COMPARISON_CAPTION = (
    "Differences between models, with 95% bootstrap intervals over images. "
    "p is the paired t-test's, with Holm's correction for the number of pairs."
)
_GAIN_CAPTION = (
    "Scanpath gain: the bits a fixation that a model gains over its own static density by knowing "
    "the observer's earlier fixations. For the first, it knows only that gaze starts at the centre."
)


def format_evaluation(evaluation: Evaluation) -> str:
    """The report for a terminal."""
    blocks = [describe(evaluation.dataset), textwrap.fill(_method(evaluation), 100)]
    scored = _scored_metrics(evaluation)
    for at_fixations in (True, False):
        metrics = [one for one in scored if METRIC_BY_NAME[one].at_fixations == at_fixations]
        if metrics:
            blocks.append(aligned(_summary_rows(evaluation, metrics, PLAIN)))
    if gains := _gain_rows(evaluation, PLAIN):
        blocks += [textwrap.fill(_GAIN_CAPTION, 100), aligned(gains)]
    if len(evaluation.models) > 1:
        blocks.append(textwrap.fill(_COMPARISON_CAPTION, 100))
    for (model, other), pair in _pairs(evaluation).items():
        rows = [[f"{model} - {other}", "difference", "p"]]
        for row in pair.iter_rows(named=True):
            difference = PLAIN.estimate(row["difference"], row["low"], row["high"])
            rows.append([HEADINGS[row["metric"]], difference, p_value(row["p_holm"])])
        blocks.append(aligned(rows))
    return "\n\n".join(blocks)


def paper_table(evaluation: Evaluation, markup: Markup) -> str:
    """The table of means, and those of any scanpath gains and comparisons."""
    metrics = _scored_metrics(evaluation)
    tables = [markup.table(_summary_rows(evaluation, metrics, markup), caption(evaluation))]
    if gains := _gain_rows(evaluation, markup):
        tables.append(markup.table(gains, _GAIN_CAPTION))
    pairs = list(_pairs(evaluation).items())
    for start in range(0, len(pairs), _PAIRS_A_PAGE):
        rows = [["models", *(_heading(metric, markup) for metric in metrics)]]
        for (model, other), pair in pairs[start : start + _PAIRS_A_PAGE]:
            cells = [markup.estimate(*row) for row in pair["difference", "low", "high"].rows()]
            rows.append([markup.escape(f"{model} - {other}"), *cells])
            rows.append(["p", *map(p_value, pair["p_holm"])])
        tables.append(markup.table(rows, _COMPARISON_CAPTION))
    return "\n".join(tables)


def caption(evaluation: Evaluation) -> str:
    """What was scored and how, for a table or a figure."""
    dataset = evaluation.dataset
    unseen = " that no model was trained on" if evaluation.trained_on else ""
    return f"{dataset.label}, {counted(len(dataset), 'image')}{unseen}. {_method(evaluation)}"


def _method(evaluation: Evaluation) -> str:
    sentences = ["Means over images, with 95% bootstrap intervals."]
    if evaluation.as_density:
        sentences.append("Maps were blurred by sigma for KL, EMD, CC and SIM.")
    if any(one.get("model_labelled") for one in evaluation.settings.values()):
        sentences.append("Sentiments that the proposals lacked were model-labelled.")
    if unmoved := [
        name
        for name, one in evaluation.settings.items()
        if one.get("proposals") and not one.get("sentiment_branch", True)
    ]:
        sentences.append(f"Proposals do not change the maps of {' and '.join(unmoved)}.")
    if flat := [name for name, one in evaluation.settings.items() if not one.get("centre_bias", 1)]:
        sentences.append(f"The centre bias of {' and '.join(flat)} was turned off.")
    if human := evaluation.smoothing.get(HUMAN):
        sentences.append(
            f"The {HUMAN} score leaves one observer out at a time, and predicts their fixations by "
            f"the others', blurred by {human['bandwidth']:.3g} px."
        )
    if len(evaluation.dataset) == 1:
        sentences.append("With one image there is no interval or sAUC, and the prior is uniform.")
    return " ".join(sentences)


def _scored_metrics(evaluation: Evaluation) -> list[str]:
    """Less those that nothing has a score in."""
    return [metric for metric in evaluation.metrics if metric in evaluation.summary["metric"]]


def _summary_rows(
    evaluation: Evaluation, metrics: Sequence[str], markup: Markup
) -> list[list[str]]:
    summary = evaluation.summary.filter(pl.col("metric").is_in(metrics))
    cells = {(row["model"], row["metric"]): row for row in summary.iter_rows(named=True)}

    def cell(model: str, metric: str) -> str:
        if (model, metric) not in cells:
            return "-"
        row = cells[model, metric]
        rivals = [cells[name, metric]["mean"] for name in evaluation.models]
        pick = min if METRIC_BY_NAME[metric].lower_is_better else max
        is_best = len(rivals) > 1 and model in evaluation.models and row["mean"] == pick(rivals)
        return markup.estimate(row["mean"], row["low"], row["high"], bold=is_best)

    given = [one for one in evaluation.settings.values() if one.get("proposals")]
    with_objects = any(one.get("sentiment_branch", True) for one in given)
    header = ["model", *(_heading(metric, markup) for metric in metrics)]
    rows = [[*header, "proposals", "gate open"] if with_objects else header]
    for model in summary["model"].unique(maintain_order=True):
        row = [markup.escape(model), *(cell(model, metric) for metric in metrics)]
        if with_objects:
            row += map(markup.escape, _proposal_cells(evaluation.settings.get(model, {})))
        rows.append(row)
    return rows


def _gain_rows(evaluation: Evaluation, markup: Markup) -> list[list[str]]:
    """None at all if no gain was measured."""
    summary = evaluation.scanpath_summary
    found = summary.rows_by_key(("model", "metric"), named=True, unique=True)
    rows = [["model", *GAINS.values()]] if found else []
    for model in summary["model"].unique(maintain_order=True):
        gains = [found.get((model, name), {}) for name in GAINS]
        cells = [markup.estimate(one.get("mean"), one.get("low"), one.get("high")) for one in gains]
        rows.append([markup.escape(model), *cells])
    return rows


def _proposal_cells(settings: Mapping[str, Any]) -> tuple[str, str]:
    """Whether proposals were given, and how often the gate opened."""
    if "proposals" not in settings:  # Of other programs' maps, nothing is known.
        return "-", "-"
    why = "" if settings.get("sentiment_branch", True) else " (no branch)"
    given = {0: "no", 1: "yes"}.get(settings["proposals"], "some")
    return given, f"{settings['gate_open']:.0%}{why}"


def _pairs(evaluation: Evaluation) -> dict[tuple[Any, ...], pl.DataFrame]:
    scored = evaluation.comparisons.filter(pl.col("metric").is_in(_scored_metrics(evaluation)))
    return scored.partition_by("model", "other", as_dict=True)


def _heading(metric: str, markup: Markup) -> str:
    arrow = markup.arrows[METRIC_BY_NAME[metric].lower_is_better]
    return f"{HEADINGS[metric]} {arrow}".strip()
