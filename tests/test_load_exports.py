"""load_source on what Optuna exports and stores."""

import numpy as np
import optuna
import optuna.cli
import pytest

from optuna_janus import MetaLearnTPESampler, load_source
from tests.problems import CrashError, params, run, trials
from tests.test_load_source import rows, save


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


@pytest.mark.parametrize(
    "form",
    [
        "frame",
        "multi-index",
        "csv",
        "upper-case csv",
        "multi-index csv",
        "xlsx",
        "multi-index xlsx",
    ],
)
def test_optunas_own_exports_transfer(form, tmp_path):
    study = run(optuna.samplers.RandomSampler(0), tuning, 60, direction="maximize")
    table = study.trials_dataframe(multi_index=form.startswith("multi-index"))
    if form.endswith("xlsx"):
        short = [h for h in table.columns if "user_attrs" not in str(h)]  # a cell holds 32 kB
        table = save(table[short], tmp_path / "export.xlsx")
    if form.endswith("csv"):
        text, table = table.to_csv(), tmp_path / "export.csv"
        table.write_text(text.upper() if form.startswith("upper") else text)
    options = {"header": [0, 1]} if form.startswith("multi-index ") else {}
    if options:
        with pytest.raises(ValueError, match=r"header=\[0, 1\]"):
            load_source(table, direction="maximize")
    loaded = load_source(table, direction="maximize", **options)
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

    study = run(optuna.samplers.RandomSampler(0), objective, 80)
    table = study.trials_dataframe()
    if as_csv:
        table.to_csv(table := tmp_path / "export.csv")
    chosen = [{name: v for name, v in p.items() if v is not None} for p in params(study)]
    assert params(load_source(table, direction="minimize")) == chosen


@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize("metrics", [["loss"], ["loss", "cost"], [None], [None, None]])
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_the_json_of_optunas_command_loads(metrics, flatten, tmp_path, capsys, monkeypatch):
    url, directions = f"sqlite:///{tmp_path}/old.db", ["minimize"] * len(metrics)
    study = optuna.create_study(storage=url, study_name="old", directions=directions)
    if metrics[0]:
        study.set_metric_names(metrics)
    study.optimize(lambda t: [t.suggest_float("x", 0, 1), t.number][: len(metrics)], 3)
    study.tell(study.ask(), state=optuna.trial.TrialState.FAIL)
    command = ["optuna", "trials", "--storage", url, "--study-name", "old", "-f", "json", "-q"]
    monkeypatch.setattr("sys.argv", command + ["--flatten"] * flatten)
    monkeypatch.setattr("optuna.cli._set_verbosity", lambda arguments: None)
    optuna.cli.main()
    (tmp_path / "old.json").write_text(capsys.readouterr().out)
    loaded = load_source(tmp_path / "old.json", direction=directions)
    assert [(t.params, t.values) for t in loaded.trials] == [
        (t.params, t.values) for t in study.trials[:3]
    ]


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
