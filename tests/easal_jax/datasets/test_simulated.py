"""Simulated observers never pass for people, whichever of their marks is left."""

import json

import polars as pl
import pytest

import easal_jax
from _affect_jax.errors import DataWarning, InputError
from easal_jax import analysis, sentiment
from easal_jax.analysis.drawing.fixations import draw_record
from easal_jax.datasets import Dataset, Study, load_dataset
from easal_jax.datasets.prepared import prepare
from easal_jax.datasets.provenance import dataset_record
from tests.easal_jax.datasets import studies

NAMED = {"observer": "simulated-observer-" + pl.col("observer")}
ONLY_ANN = pl.col("observer") == "ann"


@pytest.fixture
def study(tmp_path):
    return studies.write_study(tmp_path / "study", objects=True)


def edit(study, **columns):
    path = study / "fixations.csv"
    pl.read_csv(path, infer_schema=False).with_columns(**columns).write_csv(path)


def load(study, **options):
    return load_dataset("folder", study, sigma=3, study=Study(**options))


def test_people_are_not_marked(study):
    edit(study, simulated=pl.lit("FALSE"))
    dataset = load(study)
    assert (dataset.simulated, dataset.label) == (False, "folder")
    dataset.require_people("evaluate")


def test_names_alone_mark_them_also_in_a_dataset_made_of_their_records(study):
    edit(study, **NAMED)
    dataset = load(study)
    assert Dataset("mine", 3, dataset.records[:1]).label == "mine (SIMULATED gaze)"
    assert json.dumps(dataset_record(dataset)["dataset"]["simulated"]) == "true"


@pytest.mark.parametrize("value", ["true", "TRUE", "1"])
def test_the_column_alone_marks_them(study, value):
    edit(study, simulated=pl.lit(value))
    with pytest.warns(DataWarning, match="the column simulated marks.*ann"):
        dataset = load(study)
    assert dataset.records[0].viewings[0].observer == "simulated-observer-ann"
    assert not load(study, columns={"simulated": ""}).simulated


def test_the_folder_alone_marks_them(study):
    (study / "SIMULATED.txt").touch()
    with pytest.warns(DataWarning, match="SIMULATED.txt marks"):
        assert load(study).label == "folder (SIMULATED gaze)"


def test_a_mixed_study_is_labelled_and_its_people_can_be_chosen(study):
    edit(study, observer=pl.when(ONLY_ANN).then(NAMED["observer"]).otherwise("observer"))
    mixed = load(study)
    assert mixed.label == "folder (SIMULATED gaze in 1 of 4 observers)"
    with pytest.raises(InputError, match="1 of 4 observers, and evaluate takes only people's"):
        analysis.evaluate(mixed, {})
    people = load(study, observers=["bob", "cat"])
    assert not people.simulated

    found = analysis.analyse_regions(mixed)
    marked = found.measures.filter("simulated")["observer"].unique().to_list()
    assert marked == ["simulated-observer-ann"]
    for table in (found.means, found.contrasts, found.time_course):
        assert table["simulated"].all()
    assert analysis.format_regions(found).count("SIMULATED") == 2


def test_a_drawing_says_so(study):
    plain = draw_record(load(study).records[0])
    edit(study, **NAMED)
    marked = draw_record(load(study).records[0])
    caption, picture = (0, 0, plain.width, 14), (0, 20, *plain.size)
    assert plain.crop(caption).tobytes() != marked.crop(caption).tobytes()
    assert plain.crop(picture).tobytes() == marked.crop(picture).tobytes()


def test_whatever_needs_people_refuses_them_before_it_writes(study, tmp_path, tiny_config):
    edit(study, **NAMED)
    dataset, out = load(study), tmp_path / "out"
    gaze, classifier = tiny_config(), sentiment.default_config()
    gaze.data.source = str(study)
    classifier.data.objects.update(dataset="folder", source=str(study))
    for purpose, call in [
        ("evaluate", lambda: analysis.evaluate(dataset, {})),
        ("compare", lambda: analysis.compare(dataset, {})),
        ("attention", lambda: analysis.analyse_attention(dataset)),
        ("attention", lambda: analysis.object_attention(dataset)),
        ("prepare", lambda: prepare(dataset, out)),
        ("adapt", lambda: easal_jax.adapt(dataset, out)),
        ("ablate", lambda: easal_jax.ablate(dataset)),
        ("train", lambda: easal_jax.train(gaze, out)),
        ("train", lambda: easal_jax.train(classifier, out)),
    ]:
        with pytest.raises(InputError, match=f"fixations.csv: holds SIMULATED gaze, and {purpose}"):
            call()
    assert not out.exists()
