"""What a fit did, in words."""

import polars as pl

from _affect_jax.errors import name_some
from _affect_jax.text import aligned, counted
from bt_jax.fitting.study import StudyFit

_LISTED_IMAGES = 20
_LISTED_WORDS = 40
_WORDS_AN_IMAGE = 3
_MOSTLY = 0.5


def describe(study: StudyFit) -> list[str]:
    """Sentences on what was fitted, and on what to keep in mind when reading the scores."""
    log, estimates = study.log, study.estimates.values()
    options = next(iter(estimates)).options
    players = f" by {counted(int((log.players != '').sum()), 'player')}" if log.has_players else ""
    prior = "a learned prior" if options.prior == "learned" else f"prior_sd {options.prior_sd:g}"
    prior = "a prior from features" if study.features else prior
    groups = f", for each of {counted(len(estimates), 'value')} of {study.by}" if study.by else ""
    notes = [
        f"{counted(log.count.sum(dtype=float), 'trial')}{players} "
        f"on {counted(len(log.images), 'image')} and "
        f"{counted(len(log.vocabulary), 'word')}, with model {options.model} and {prior}{groups}.",
        *log.notes,
        *study.notes(),
    ]
    if lacking := sum(int(each.lacks_words.sum()) for each in estimates):
        consequence = (
            "the learned prior fills those in"
            if options.prior == "learned" or study.features
            else "degrees compare only across images that were shown the same words"
        )
        notes.append(
            f"Some words were never shown with {counted(lacking, 'image')}: {consequence}."
        )
    if unmoving := _mostly_unanswered(study):
        notes.append(
            f"In most trials no word was chosen for {counted(len(unmoving), 'image')}: "
            f"{name_some(unmoving)}. Degrees cannot show that; presence and none_rate do."
        )
    if apart := study.disconnected():
        notes.append(
            f"The comparisons of {counted(len(apart), 'image')} are disconnected, "
            f"so only the prior relates some words to the others: {name_some(apart)}."
        )
    return notes


def preview(study: StudyFit) -> list[str]:
    """Lines that show the first images' strongest words, or a lone image's whole ranking."""
    lines = []
    for key, estimate in list(study.estimates.items())[:_LISTED_IMAGES]:
        if study.by:
            lines += ["", f"{study.by}: {key}"]
        table, images = next(estimate.blocks()).drop_nulls("score"), len(estimate.log.images)
        lines += ["", *(_ranking(table) if images == 1 else _strongest_words(table))]
        if images > _LISTED_IMAGES:
            lines.append(f"and {counted(images - _LISTED_IMAGES, 'more image')}")
    return lines


def _mostly_unanswered(study: StudyFit) -> list[str]:
    return [
        f"{image} ({key})" if study.by else image
        for key, each in study.estimates.items()
        for image in each.log.images.filter(each.none_rate >= _MOSTLY)
    ]


def _ranking(table: pl.DataFrame) -> list[str]:
    formats = {"rank": "d", "word": "s", "score": "+.3f", "stderr": ".3f", "degree": ".3f"}
    if "presence" in table:
        formats["presence"] = ".0%"
    rows = [
        ["" if row[name] is None else format(row[name], spec) for name, spec in formats.items()]
        for row in table.head(_LISTED_WORDS).iter_rows(named=True)
    ]
    rest = [f"and {counted(len(table) - len(rows), 'more word')}"] if len(table) > len(rows) else []
    return [aligned([list(formats), *rows], left=len(formats)), *rest]


def _strongest_words(table: pl.DataFrame) -> list[str]:
    """Images side by side, so by presence wherever the trials give it."""
    has_presence = "presence" in table
    value, spec = ("presence", ".0%") if has_presence else ("degree", ".2f")
    listed = table["image"].unique(maintain_order=True).head(_LISTED_IMAGES)
    rows = []
    for image in listed:
        words = table.filter(image=image).sort(
            value, descending=True, nulls_last=True, maintain_order=True
        )
        best = words.drop_nulls(value).head(_WORDS_AN_IMAGE).select("word", value).rows()
        strongest = ", ".join(f"{word} {number:{spec}}" for word, number in best)
        trials, none_rate = words["trials"][0], words["none_rate"][0]
        none = "" if none_rate is None else f"{none_rate:.0%}"
        remark = _remark(trials, none_rate)
        rows.append([image, f"{trials:,.12g}", *[none] * has_presence, strongest + remark])
    if not has_presence:
        return [aligned([["image", "trials", "highest degrees"], *rows], left=3)]
    heading = "highest presence (the chance that a word is chosen when shown)"
    return [aligned([["image", "trials", "none", heading], *rows], left=4)]


def _remark(trials: float, none_rate: float | None) -> str:
    if none_rate is None or not trials:
        return "  (predicted)"
    if none_rate == 1:
        return "  (no word chosen)"
    return "  (mostly no word chosen)" if none_rate >= _MOSTLY else ""
