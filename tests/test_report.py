"""The report, its command, and the plots."""

import json

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pytest

from optuna_janus import (
    JanusMooCmixSampler,
    JanusSampler,
    MetaLearnTPESampler,
    plots,
    report,
    set_residuals,
)
from optuna_janus.analysis.sensitivity import sensitivity
from optuna_janus.cli import main
from optuna_janus.models.jacobian import Neighbourhood, linearise
from optuna_janus.study.history import History
from tests.problems import (
    KINDS,
    errors,
    make_study,
    objective_for,
    origins,
    point,
    run,
    trials,
    value_only,
    with_residuals,
)


def finished(kind, n_trials=30, **options):
    study = make_study(kind, **options)
    study.optimize(objective_for(kind), n_trials)
    return study


def test_trials_and_improvements_are_counted_by_origin():
    study = run(JanusSampler(seed=0), lambda t: -with_residuals(t), 30, direction="maximize")
    values, summary = np.array([trial.value for trial in trials(study)]), report(study)
    records = np.r_[True, values[1:] > np.maximum.accumulate(values)[:-1]]
    for origin, count in summary.origins.items():
        own = np.array(origins(study)) == origin
        assert (count.trials, count.improvements) == (own.sum(), (own & records).sum())
    assert (summary.best[0].number, summary.best[0].values) == (
        study.best_trial.number,
        [study.best_value],
    )
    assert summary.advice == []


def test_the_front_is_optunas():
    study = finished("moo")
    assert {t.number for t in report(study).best} == {t.number for t in study.best_trials}


def test_dominant_components():
    def objective(trial):
        set_residuals(trial, r := np.array([point(trial, 1)[0], 1, 3]))
        return float(r @ r)

    shares = report(run(JanusSampler(seed=0), objective, 10)).dominant_components
    assert list(shares.items())[:2] == [(2, pytest.approx(0.9)), (1, pytest.approx(0.1))]


@pytest.mark.parametrize(
    ("sampler", "objective", "n_trials", "advice"),
    [
        (JanusSampler(), value_only, 0, "No trial has finished"),
        (JanusSampler(), value_only, 20, "set_residuals"),
        (JanusSampler(), with_residuals, 4, "below the warm-up"),
        (JanusSampler(), lambda trial: np.nan, 3, "Every trial failed"),
        (optuna.samplers.RandomSampler(), with_residuals, 9, "Another sampler"),
        (JanusMooCmixSampler(), value_only, 5, "cmix_start_trial"),
        (MetaLearnTPESampler(source_studies=[]), value_only, 3, "n_startup_trials"),
        (MetaLearnTPESampler(source_studies=[]), value_only, 12, "No source was usable"),
    ],
)
def test_it_says_why_a_part_never_engaged(sampler, objective, n_trials, advice):
    assert advice in str(report(run(sampler, objective, n_trials)))


def test_users_names_stay_text():
    name = "<b>$\\frac$\x1b[2J"
    sources = [run(optuna.samplers.RandomSampler(0), value_only, 20, study_name=name)]
    study = run(MetaLearnTPESampler(source_studies=sources, seed=0), value_only, 8, study_name=name)
    assert "\x1b" not in str(report(study))
    assert "<b>" not in report(study)._repr_html_()
    plots.plot_source_weights(study).figure.canvas.draw()


@pytest.mark.parametrize("kind", KINDS)
def test_the_command_reads_the_storage_alone_and_never_writes(kind, tmp_path, capsys):
    path = tmp_path / "study.db"
    study = finished(kind, 12, storage=f"sqlite:///{path}")
    before = path.read_bytes()
    main(["report", f"sqlite:///{path}"])
    assert capsys.readouterr().out.strip() == str(report(study))
    main(["report", str(path), "--json"])
    assert json.loads(capsys.readouterr().out) == json.loads(json.dumps(report(study).to_dict()))
    assert path.read_bytes() == before


def test_the_command_lists_several_studies(capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["report", "tests/data/format_1.log"])
    assert "'janus', 'moo', 'meta'" in capsys.readouterr().err
    main(["report", "tests/data/format_1.log", "--study-name", "meta"])
    assert "shifted by 0.1" in capsys.readouterr().out


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_convergence_shows_every_trial_under_its_origin():
    study = finished("janus")
    drawn = {
        c.get_label().split()[0]: len(c.get_offsets())
        for c in plots.plot_convergence(study).collections
    }
    assert drawn == {origin: count.trials for origin, count in report(study).origins.items()}


def test_the_front_plot_shows_the_front():
    study = finished("moo")
    *coloured, _ = plots.plot_front(study).collections
    drawn = sorted(xy for collection in coloured for xy in collection.get_offsets().tolist())
    assert drawn == sorted(trial.values for trial in study.best_trials)


def test_source_weights_are_labelled_by_name():
    legend = plots.plot_source_weights(finished("meta")).get_legend()
    assert {text.get_text() for text in legend.get_texts()} == {
        "shifted by 0.1",
        "shifted by -0.1",
        "this study",
    }


def test_a_source_keeps_its_weight_until_the_next_trial():
    outline = plots.plot_source_weights(finished("meta")).collections[0].get_paths()[0].vertices
    assert (np.diff(outline, axis=0) == 0).any(axis=1).all()


def test_sensitivity_is_the_jacobian_per_range():
    matrix = np.array([[1.0, 0], [0, -2], [3, 1]])

    def objective(trial):
        set_residuals(trial, r := matrix @ point(trial, 2) - [1, 1, 0])
        return float(r @ r)

    image = plots.plot_sensitivity(run(JanusSampler(seed=0), objective, 20)).images[0]
    np.testing.assert_allclose(image.get_array(), 4 * matrix.T, atol=1e-4)


@pytest.mark.parametrize("name", plots.__all__)
def test_a_plot_without_data_says_what_it_needs(name):
    with pytest.raises(ValueError, match=r"trial|objectives"):
        getattr(plots, name)(optuna.create_study())


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optunas_own_plots_still_work():
    from optuna.visualization import matplotlib as theirs

    assert (
        len(theirs.plot_optimization_history(finished("janus")).collections[0].get_offsets()) == 30
    )
    assert (
        sum(len(c.get_offsets()) for c in theirs.plot_pareto_front(finished("moo")).collections)
        == 30
    )


def test_a_likelihood_below_zero_is_drawn_as_its_distance_from_the_best():
    def objective(trial):
        return set_residuals(trial, errors(point(trial)) / 10, sigma=0.01)

    study = run(JanusSampler(seed=0), objective, 30)
    assert study.best_value < 0
    ax = plots.plot_convergence(study)
    assert (ax.get_yscale(), ax.get_ylabel()) == ("symlog", "distance from the best value")
    assert ax.lines[0].get_ydata()[0] == pytest.approx(study.trials[0].value - study.best_value)
    with pytest.raises(ValueError, match="use plot_convergence"):
        plots.plot_front(study)


def test_the_sensitivity_of_many_parameters_is_drawn_far_from_their_probes():
    rng = np.random.default_rng(0)
    mixing, truth = rng.standard_normal((400, 110)), rng.uniform(-1.5, 1.5, 110)

    def objective(trial):
        return set_residuals(trial, mixing @ (point(trial, 110) - truth) + np.cos(np.arange(400)))

    study = run(JanusSampler(x0={"x0": 0}, seed=0), objective, 125)
    archive = History.of(study).archive
    assert linearise(archive, Neighbourhood.of_best(archive)) is None
    found = sensitivity(archive)
    columns = [int(name[1:]) for name in sorted(study.best_params)]
    assert np.linalg.norm(found.slopes / 4 - mixing[:, columns]) < 0.15 * np.linalg.norm(mixing)
