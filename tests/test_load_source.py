"""load_source on tables as people and other tools save them."""

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optuna_janus import MetaLearnTPESampler, load_source
from tests.problems import params, run, trials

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
        ("Runs of May, by value\n\n" + CLEAN.replace(",", ";"), {}),
        ("metric,value,,\n" + CLEAN, {}),
        (CLEAN.replace("1\n", "1,\n").replace("5\n", "5,,\n"), {}),
        (CLEAN.replace(",,", ",-,").replace(",", " "), {}),
        (CLEAN.replace(",", ";"), {"delimiter": ";"}),
        (CLEAN + "Mean,,,0.37\n", {"skipfooter": 1}),
        (CLEAN + "1,1,sgd,1\n", {"nrows": 3}),
        (CLEAN, {"usecols": ["rate", "layers", "kind", "value"]}),
        (CLEAN.replace(",,", ",?,"), {"na_values": ["?"]}),
        (CLEAN.partition("\n")[2], {"names": ["rate", "layers", "kind", "value"]}),
        ("My runs\n" + CLEAN, {"header": 1}),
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
        (EUROPEAN.replace(";", ","), {}, "data row 1 has more or fewer cells"),
        (CLEAN.replace(",,", ","), {}, "data row 2 has more or fewer cells"),
        (CLEAN.replace("0.52", "0.52,7"), {}, "data row 2 has more or fewer cells"),
        ("rate;value\n0,001;3\n0,1;4\n", {}, "'0,001'.*decimal=','"),
        ("units;value\n1.200;0,3\n64;0,4\n", {"decimal": ","}, "'1.200'.*thousands="),
        (CLEAN + "Mean,,,0.37\n", {}, "'Mean' begins a summary row"),
        ("run,x,value\na,1,2\nb,3,4\nTotal,4,6\n", {}, "summary row"),
        (CLEAN + "layers,rate,value,kind\n", {}, "'kind' in data row 4"),
        (CLEAN.replace("value", "loss").replace("rate", "value_coef"), {}, "column 'value'"),
        (CLEAN + "\nrate,layers,kind,value,seed\n1,1,sgd,1,1\n", {}, "data row 4 has more"),
        (EUROPEAN.replace(";", ","), {"nrows": 3}, "more cells than the header"),
        (CLEAN, {"categorical": ["lyers"]}, "'lyers'.*categorical="),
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


@pytest.mark.parametrize("cell", ["52%", '"0,31"', "auto", "#DIV/0!"])
def test_a_stray_cell_among_numbers_is_named(load, cell):
    with pytest.raises(ValueError, match=r"'rate' has .* in data row 3"):
        load(CLEAN.replace("0.0025", cell))


def warm_start(source, objective):
    return run(MetaLearnTPESampler(source_studies=[source], seed=0), objective, 8)


def test_further_columns_change_nothing():
    def objective(trial):
        return (trial.suggest_int("x", 0, 149) - 40) ** 2

    clean = pd.DataFrame({"x": range(150), "value": (np.arange(150) - 42) ** 2})
    table = clean.assign(train_loss=0.9 * clean["value"], param_count=7, note="ok")
    table["id"] = [f"run-{i}" for i in range(150)]
    table["day"] = pd.date_range("2026-01-01", periods=150)
    table["curve"] = [np.arange(i) for i in range(150)]
    runs = [warm_start(load_source(t, direction="minimize"), objective) for t in (clean, table)]
    assert params(runs[0]) == params(runs[1])


def test_numbers_with_units_are_named_once_they_meet_a_numeric_parameter(load):
    source = load("delay,value\n5 ms,1\n7 ms,2\n9 ms,3\n")
    with pytest.raises(ValueError, match="'delay' of source 'runs' has '5 ms'"):
        warm_start(source, lambda trial: trial.suggest_float("delay", 0, 10))


@pytest.mark.parametrize("form", ["frame", "csv", "sqlite"])
@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_none_tuples_and_mixed_choices_transfer(form, tmp_path):
    def objective(trial):
        depth = trial.suggest_categorical("depth", [None, 3, 5])
        sizes = trial.suggest_categorical("sizes", [(64,), (64, 64)])
        gamma = trial.suggest_categorical("gamma", ["scale", 0.01, 0.1])
        return (depth is not None) + (len(sizes) == 1) + (gamma != 0.1)

    url = f"sqlite:///{tmp_path}/old.db"
    table = run(optuna.samplers.RandomSampler(0), objective, 90, storage=url).trials_dataframe()
    table.to_csv(tmp_path / "old.csv")
    place = {"frame": table, "csv": tmp_path / "old.csv", "sqlite": url}[form]
    study = warm_start(load_source(place, direction="minimize"), objective)
    assert params(study)[0] == {"depth": None, "sizes": (64, 64), "gamma": 0.1}


def test_a_cell_that_names_the_result_is_no_header(load):
    study = load(",monitor,loss\n0,loss,0.5\n1,accuracy,0.7\n", values="loss")
    assert rows(study) == [({"monitor": "loss"}, 0.5), ({"monitor": "accuracy"}, 0.7)]


def test_a_summary_may_be_labelled_in_the_index():
    table = pd.DataFrame({"x": [1, 2], "value": [3, 4]})
    table.loc["mean"] = table.mean()
    with pytest.raises(ValueError, match="summary row"):
        load_source(table, direction="minimize")


def test_a_workbook_may_have_a_margin_and_further_sheets(tmp_path):
    table = pd.DataFrame([p | {"value": value} for p, value in EXPECTED])
    with pd.ExcelWriter(path := tmp_path / "runs.xlsx") as book:
        pd.DataFrame({"Notes": ["May"]}).to_excel(book, sheet_name="notes", index=False)
        table.to_excel(book, sheet_name="runs", startrow=2, startcol=1, index=False)
    assert rows(load_source(path, direction="minimize", sheet_name="runs")) == EXPECTED
    with pytest.raises(ValueError, match=r"'Notes'.*sheet_name="):
        load_source(path, direction="minimize")


def test_none_among_numbers_leaves_them_numbers(load):
    study = load("depth,value\n3,1\nNone,2\n5.0,3\n")
    assert repr(params(study)) == "[{'depth': 3}, {'depth': None}, {'depth': 5}]"


def test_choices_may_look_like_states_or_summaries(load):
    text = "pool,state,value\nmean,running,1\nmax,walking,2\nfirst,waiting,3\nmax,running,4\n"
    assert [p["state"] for p in params(load(text))] == ["running", "walking", "waiting", "running"]


@pytest.mark.parametrize(
    "text",
    [
        "Name,State,lr,score\n,finished,0.1,1\n,crashed,0.3,0\n,running,0.4,0\n,finished,0.2,2\n",
        "run_id,status,params.lr,score\na,FINISHED,0.1,1\nb,KILLED,0.3,0\nc,FINISHED,0.2,2\n",
        "score,trial_id,config/lr,logdir\n1,a,0.1,x\n2,b,0.2,y\n",
        "mean_fit_time,param_lr,params,score\n3,0.1,{'lr': 0.1},1\n4,0.2,{'lr': 0.2},2\n",
    ],
    ids=["W&B", "MLflow", "Ray Tune", "scikit-learn"],
)
def test_exports_of_other_tools_give_their_finished_runs(load, text):
    assert rows(load(text, values="score")) == [({"lr": 0.1}, 1), ({"lr": 0.2}, 2)]


def save(table, path):
    if path.suffix == ".json":
        table.to_json(path, orient="records")
    else:
        (table.to_excel if path.suffix == ".xlsx" else table.to_csv)(path)
    return path


@pytest.mark.parametrize("name", ["runs.csv", "runs.xlsx", "runs.json"])
@pytest.mark.parametrize(
    ("limit", "message"), [("tables.MAX_ROWS", "at most 2 rows"), ("files.MAX_BYTES", "larger")]
)
def test_the_limits_hold_for_every_format(name, limit, message, tmp_path, monkeypatch):
    path = save(pd.DataFrame({"x": [1, 2, 3], "value": 0}), tmp_path / name)
    # A workbook counts with its unpacked size.
    size = path.stat().st_size if name.endswith("xlsx") and "BYTES" in limit else 2
    monkeypatch.setattr(f"optuna_janus.sources.{limit}", size)
    with pytest.raises(ValueError, match=message):
        load_source(path, direction="minimize")


@pytest.mark.parametrize("name", ["runs.xlsx", "runs.json"])
def test_a_file_of_another_format_is_named(name, tmp_path):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match=f"{name} is not a table"):
        load_source(tmp_path / name, direction="minimize")


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="at most 100,000 rows"):
        load_source(pd.DataFrame({"x": np.zeros(100_001), "value": 0}), direction="minimize")


def respell(cell, random):
    if isinstance(cell, bool):
        return random.choice([str.upper, str.lower, str])(str(cell))
    if isinstance(cell, int | float):
        return random.choice([str(cell), str(float(cell)), f"{cell:.16E}"])
    return random.choice(["{}", " {} ", '"{}"']).format(cell or "")


RUN = st.fixed_dictionaries(
    {
        "rate": st.floats(1e-6, 10),
        "layers": st.none() | st.integers(-3, 5000),
        "kind": st.sampled_from(["adam", "rms prop"]),
        "deep": st.booleans(),
        "value": st.floats(-100, 100),
    }
)


@given(runs=st.lists(RUN, min_size=1, max_size=5), random=st.randoms(use_true_random=False))
def test_a_table_saved_again_is_the_same_source(runs, random, tmp_path):
    order, sep = random.sample(list(runs[0]), 5), random.choice(",;\t|")
    decimal = "." if sep == "," else random.choice(".,")
    margin = random.choice(["", sep])
    header = margin + sep.join(random.choice([name, name.upper(), name + " "]) for name in order)
    lines = [*random.choice([[], ["Runs, May; v2", ""], [f"Runs{sep * 4}"]]), header]
    for one in runs:
        cells = margin + sep.join(respell(one[name], random) for name in order)
        lines.append(cells.replace(".", decimal) + sep * random.randint(0, 2))
        lines += random.choice([[], [""], [sep * 4], [header]])
    (path := tmp_path / "runs.csv").write_bytes(random.choice(["\n", "\r\n"]).join(lines).encode())
    study = load_source(path, direction="minimize", decimal=decimal)
    found = [{n.lower(): v for n, v in p.items()} | {"value": value} for p, value in rows(study)]
    assert found == [{name: v for name, v in one.items() if v is not None} for one in runs]
