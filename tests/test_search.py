"""The schedule, admission and the proposers, on arrays alone."""

from collections import Counter

import numpy as np
import pytest
from optuna.distributions import FloatDistribution, IntDistribution

from optuna_janus.data.archive import Archive
from optuna_janus.data.cube import Cube
from optuna_janus.data.note import Note
from optuna_janus.data.outcome import Vector
from optuna_janus.models.local import FitOptions
from optuna_janus.search.bayes.evidence import Gatherer
from optuna_janus.search.bayes.proposer import Bayes
from optuna_janus.search.descent.restarts import Descents
from optuna_janus.search.engine import Search
from optuna_janus.search.front.infill import InfillOptions, Jump
from optuna_janus.search.options import StepOptions
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.study.space import Space


class Scripted(Proposer):
    def __init__(self, archive, origin, draw, claim=1.0):
        super().__init__(archive)
        self.origins, self.draw, self.claim = (origin,), draw, claim

    def share(self, count):
        return self.claim

    def propose(self, context):
        yield Candidate(self.draw(context), Note(self.origins[0]))


def drive(search, n_trials, record=False):
    archive, rng = search.archive, np.random.default_rng(0)
    for _ in range(n_trials):
        candidate = search.propose(Context.serial(archive, rng))
        r = np.sinh(3 * (candidate.point - [0.3, 0.6]))
        vector = Vector(r, True) if record else None
        archive.append(candidate.point, [r @ r], vector=vector, note=candidate.note)
    return Counter(note.origin for note in archive.notes)


def anywhere(context):
    return context.rng.random(2)


@pytest.fixture
def archive():
    return Archive(Cube.continuous(2))


def test_trials_are_shared_by_the_claims(archive):
    proposers = [Scripted(archive, "a", anywhere, 3), Scripted(archive, "b", anywhere, 1)]
    assert drive(Search(archive, proposers), 80) == {"a": 60, "b": 20}


def test_a_proposer_that_gains_gets_more(archive):
    closer = Scripted(archive, "closer", lambda c: np.array([0.3, 0.6]) + 0.1 / (c.number + 1))
    counts = drive(Search(archive, [closer, Scripted(archive, "blind", anywhere)], greed=4), 90)
    assert counts["closer"] == pytest.approx(90 * 5 / 6, abs=3)


def test_a_repeat_passes_the_turn_on(archive):
    stuck = Scripted(archive, "stuck", lambda _: np.full(2, 0.5))
    counts = drive(Search(archive, [stuck, Scripted(archive, "fresh", anywhere)]), 20)
    assert counts == {"stuck": 1, "fresh": 19}


def test_descents_solve_a_fit_alone(archive):
    drive(Search(archive, [Descents(archive, StepOptions())]), 20, record=True)
    assert archive.points[archive.leader()] == pytest.approx([0.3, 0.6], abs=1e-6)


def test_the_gaussian_process_finds_a_bowl_alone(archive):
    drive(Search(archive, [Bayes(Gatherer(archive, None))]), 25)
    assert archive.points[archive.leader()] == pytest.approx([0.3, 0.6], abs=0.02)


def test_the_process_looks_beyond_the_last_small_steps_of_a_descent(archive):
    rng = np.random.default_rng(0)
    for point in [*rng.random((10, 2)), *rng.normal(0.5, 1e-4, (30, 2))]:
        archive.append(point, [np.abs(point - 0.5).sum()])
    bayes = Bayes(Gatherer(archive, None))
    offers = [[c.point for c in bayes.propose(Context.serial(archive, rng))] for _ in range(20)]
    assert np.mean([np.abs(np.subtract(points, 0.5)).max() > 0.01 for points in offers]) > 0.5


def test_a_jump_borrows_one_parameter_from_another_part_of_the_front():
    archive, rng = Archive(Cube.continuous(3), 2), np.random.default_rng(0)
    archive.append(np.array([0.1, 0.5, 0.5]), [0, 1])
    archive.append(np.array([0.9, 0.6, 0.4]), [3, 0])
    jump = Jump(archive, InfillOptions(0, None, 1, FitOptions()), 1)
    points = [
        c.point.tolist() for _ in range(20) for c in jump.propose(Context.serial(archive, rng))
    ]
    assert points.count([0.9, 0.5, 0.5]) > 10  # of 160: an eighth is expected


def test_descents_on_bare_values_claim_less_beside_an_integer():
    def claim(distribution):
        archive = Archive(Space({"x": FloatDistribution(0, 1), "y": distribution}).cube)
        archive.append(np.full(2, 0.5), [1.0])
        return Descents(archive, StepOptions()).share(1)

    assert claim(FloatDistribution(0, 8)) == pytest.approx(1, abs=1e-3)
    assert claim(IntDistribution(0, 8)) == 0.3


def test_a_descent_that_creeps_on_bare_values_does_not_keep_its_turn_for_ever(archive):
    descents = Descents(archive, StepOptions())
    for row in range(100):
        note = Note("step", turn=1, descent=1, anchor=row, radius=1e-4, expected=1e-9)
        archive.append(np.full(2, 0.5 + row * 1e-5), [1 - row * 1e-9], note=note)
        descents.observe(row)
    assert not descents.keeps_turn(100)
