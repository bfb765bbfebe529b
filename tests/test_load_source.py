"""load_source on tables as people save them, and on storages."""

import numpy as np
import optuna
import pandas as pd
import pytest

from optuna_janus import MetaLearnTPESampler, load_source
from tests.problems import CrashError, params, run, trials

CLEAN = "rate,layers,kind,value\n0.001,2,adam,0.31\n0.1,,sgd,0.52\n0.0025,3,adam,0.285\n"
EXPECTED = [
    ({"rate": 0.001, "layers": 2, "kind": "adam"}, 0.31),
    ({"rate": 0.1, "kind": "sgd"}, 0.52),
    ({"rate": 0.0025, "layers": 3, "kind": "adam"}, 0.285),
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def rows(study):
    return [(trial.params, trial.value) for trial in trials(study)]


@pytest.fixture
def load(tmp_path):
    def from_text(text, saved_as="utf-8", **options):
        path = tmp_path / "runs.csv"
        path.write_bytes(text.encode(saved_as))
        return load_source(path, **{"direction": "minimize", **options})

    return from_text


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ", "), {}),
        (CLEAN.replace("\n0.1", "\n\n,,,\n0.1") + ",,,\n", {}),
        (CLEAN.replace("value", "VALUE"), {}),
        (CLEAN.replace(",,", ",n/a,"), {}),
        (CLEAN + "0.5,1,sgd,\n", {}),
        (EUROPEAN, {"decimal": ","}),
        ("My runs\n" + CLEAN, {"skiprows": 1}),
        (CLEAN, {"saved_as": "utf-16", "encoding": "utf-16"}),
        (
            CLEAN.replace("rate", "LR").replace("value", "Loss"),
            {"values": "loss", "params": {"lr": "rate", "layers": "layers", "kind": "kind"}},
        ),
    ],
)
def test_ordinary_ways_of_saving_give_the_same_source(load, text, options):
    assert rows(load(text, **options)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (EUROPEAN, {}, "'0,31' in data row 1.*decimal=','"),
        ("My runs\n" + CLEAN, {}, "skiprows"),
        ("My runs,,,\n" + CLEAN, {}, "skiprows"),
        (CLEAN.replace("value", "loss"), {}, "column 'value'.*values="),
        (CLEAN.replace("layers", "value"), {}, "exactly one column"),
        (CLEAN.replace("0.52", "52%"), {}, "'52%' in data row 2"),
        (CLEAN.replace("0.0025", "auto"), {}, "'auto'.*categorical="),
        (CLEAN, {"saved_as": "utf-16"}, "encoding="),
        (CLEAN, {"direction": None}, "which way is better"),
        (CLEAN, {"direction": "down"}, "direction must be"),
        (CLEAN, {"direction": ["minimize"] * 2}, "one entry for each"),
        ("rate,value\n", {}, "No complete row"),
        ("", {}, "not a table"),
    ],
)
def test_what_cannot_be_read_is_named(load, text, options, message):
    with pytest.raises(ValueError, match=message):
        load(text, **options)


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="at most 100,000 rows"):
        load_source(pd.DataFrame({"x": np.zeros(100_001), "value": 0}), direction="minimize")


def tuning(trial):
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    deep = trial.suggest_categorical("deep", [True, False])
    layers = trial.suggest_int("layers", 1, 6) if deep else 0
    trial.set_user_attr("residuals", [rate] * (10_000 if trial.number == 1 else 1))
    trial.set_constraint("size", layers - 4)
    if trial.number % 9 == 5:
        trial.report(99.0, 0)
        raise CrashError if trial.number % 2 else optuna.TrialPruned
    return -((np.log10(rate) + 3) ** 2) - (layers - 3) ** 2


@pytest.mark.parametrize("form", ["frame", "multi-index", "csv", "upper-case csv"])
def test_optunas_own_exports_transfer(form, tmp_path):
    study = run(optuna.samplers.RandomSampler(0), tuning, 60, direction="maximize")
    table = study.trials_dataframe(multi_index=form == "multi-index")
    if form.endswith("csv"):
        text, table = table.to_csv(), tmp_path / "export.csv"
        table.write_text(text.upper() if form.startswith("upper") else text)
    loaded = load_source(table, direction="maximize")
    complete = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    for ours, original in zip(trials(loaded), complete, strict=True):
        found = {name.lower(): value for name, value in ours.params.items()}
        assert found == pytest.approx(original.params)
        assert {n: type(v) for n, v in found.items()} == {
            n: type(v) for n, v in original.params.items()
        }
        assert list(ours.constraints.values()) == list(original.constraints.values())
    target = run(
        MetaLearnTPESampler(source_studies=[loaded], seed=0), tuning, 3, direction="maximize"
    )
    assert len(params(target)) == 3
    assert target.best_value > -1.5


@pytest.mark.parametrize("as_csv", [False, True])
def test_exported_choices_may_be_none_or_mix_words_and_numbers(as_csv, tmp_path):
    def objective(trial):
        depth = trial.suggest_categorical("depth", [None, 3, 5, 10])
        weight = trial.suggest_categorical("weight", ["balanced", None])
        gamma = trial.suggest_categorical("gamma", ["scale", 0.01, 0.1, 1.0])
        return (depth is not None) + (weight is not None) + (gamma != 0.1)

    table = run(optuna.samplers.RandomSampler(0), objective, 80).trials_dataframe()
    if as_csv:
        table.to_csv(table := tmp_path / "export.csv")
    sampler = MetaLearnTPESampler(source_studies=[load_source(table, direction="minimize")], seed=0)
    assert run(sampler, objective, 1).best_params == {"depth": None, "weight": None, "gamma": 0.1}


def test_a_storage_knows_its_direction_and_lists_its_studies(tmp_path):
    url = f"sqlite:///{tmp_path}/old runs.db"
    first = run(
        optuna.samplers.RandomSampler(0),
        tuning,
        1,
        storage=url,
        study_name="a",
        direction="maximize",
    )
    assert rows(load_source(url)) == rows(load_source(tmp_path / "old runs.db")) == rows(first)
    with pytest.raises(ValueError, match=r"stored study has .*maximize"):
        load_source(url, direction="minimize")
    optuna.create_study(storage=url, study_name="b")
    with pytest.raises(ValueError, match=r"several studies.*'a', 'b'"):
        load_source(url)
    assert load_source(url, study_name="b").trials == []


@pytest.mark.parametrize(
    "location", ["sqlite:///{}/typo.db", "{}/typo.db", "{}/typo.log", "{}/typo.csv"]
)
def test_a_mistyped_path_is_an_error_and_creates_no_file(location, tmp_path):
    with pytest.raises(FileNotFoundError, match="typo"):
        load_source(location.format(tmp_path), direction="minimize")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", [b"", b"not a database, but long enough to be read as one"])
def test_another_kind_of_file_is_left_untouched(content, tmp_path):
    (path := tmp_path / "other.db").write_bytes(content)
    with pytest.raises(ValueError, match="cannot be read as Optuna's"):
        load_source(path)
    assert path.read_bytes() == content
