"""The benchmarks' speed-up, against closed forms."""

import numpy as np
import pytest

from benchmarks.harness.measure import (
    Bar,
    KnownLevels,
    PeerResults,
    against,
    clearly_worse,
    compare,
    cost_of,
    interval,
    resampled_speed_ups,
    thirds,
)

TRIALS = np.arange(1.0, 121)


def curves(*scores, effort=TRIALS):
    return np.array([[best, effort[: len(best)]] for best in scores])


def solved_at(*trials):
    return curves(*(np.where(trial <= TRIALS, 0.0, 1.0) for trial in trials))


def speed_ups(measure, ours, **peers):
    return {found.bar.peer: found.speed_up for found in compare(measure, ours, peers)}


def test_a_cost_is_the_geometric_mean_of_first_hits_and_a_miss_is_twice_the_budget():
    (curve,) = curves(-TRIALS)
    assert cost_of(curve, [-4, -8.5]) == pytest.approx(6)
    assert cost_of(curve, [-120]) == pytest.approx(120)
    assert cost_of(curve, [-121]) == pytest.approx(240)


def test_a_cost_is_in_units_of_effort():
    (curve,) = curves(-TRIALS, effort=np.ceil(TRIALS / 8))
    assert [cost_of(curve, [level]) for level in (-8, -9, -999)] == pytest.approx([1, 2, 30])


def test_known_levels_average_the_costs_of_the_seeds():
    found = speed_ups(KnownLevels((0.5,)), solved_at(4, 9), peer=solved_at(15, np.inf))
    assert found == pytest.approx({"peer": 60 / 6})


def test_the_peer_on_which_we_gain_least_comes_first():
    found = speed_ups(KnownLevels((0.5,)), solved_at(10), slow=solved_at(50), fast=solved_at(5))
    assert list(found) == ["fast", "slow"]


@pytest.mark.parametrize("pace", [0.5, 1, 2, 4])
def test_a_curve_that_falls_k_times_as_fast_has_a_speed_up_of_k(pace):
    found = speed_ups(thirds(60), curves(-pace * TRIALS), peer=curves(-TRIALS[:60]))
    assert found["peer"] == pytest.approx(pace)


def test_targets_are_the_means_over_a_peers_seeds():
    peer = curves(-TRIALS, -3 * TRIALS)
    (found,) = compare(thirds(60), curves(-TRIALS), {"peer": peer})
    assert found.bar.targets == (-40, -80, -120)


def test_stalling_early_earns_us_nothing():
    ours = curves(np.maximum(-10 * TRIALS, -20))
    found = speed_ups(thirds(60), ours, peer=curves(-TRIALS[:60]))
    assert found["peer"] == pytest.approx((20 / 2 * 40 / 240 * 60 / 240) ** (1 / 3))


def test_a_peer_that_stalls_is_credited_with_its_early_arrival_only_if_it_leads():
    ours, early = curves(-TRIALS), curves(np.full(60, -10.0))
    assert speed_ups(PeerResults((60,)), ours, early=early)["early"] == pytest.approx(1 / 10)
    assert speed_ups(PeerResults((60,)), ours, early=early, steady=ours)["early"] == pytest.approx(
        6
    )


def test_equal_scores_tie_whatever_the_number_of_seeds():
    level = np.where(TRIALS < 10, 1.0, 0.1)
    for ours, theirs in ((3, 8), (8, 3)):
        found = speed_ups(thirds(60), curves(*[level] * ours), peer=curves(*[level] * theirs))
        assert found["peer"] == pytest.approx(1)


def test_a_stored_bar_gives_the_same_speed_up():
    bar = Bar("peer", (-20, -40, -60), (20 * 40 * 60) ** (1 / 3))
    assert against(bar, thirds(60), curves(-2 * TRIALS)).speed_up == pytest.approx(2)


def test_the_bootstrap_keeps_seeds_paired():
    peers, rng = {"peer": solved_at(6, 30, 90)}, np.random.default_rng(0)
    resampled = resampled_speed_ups(KnownLevels((0.5,)), solved_at(2, 10, 30), peers, rng)
    assert interval([resampled]) == pytest.approx((3, 3))


def test_the_interval_of_two_seeds_spans_their_own_speed_ups():
    peers, rng = {"peer": solved_at(20, 20)}, np.random.default_rng(0)
    resampled = resampled_speed_ups(KnownLevels((0.5,)), solved_at(5, 40), peers, rng)
    assert interval([resampled]) == pytest.approx((0.5, 4))


@pytest.mark.parametrize(
    ("ratios", "worse"),
    [([1.0] * 5, False), ([0.85] * 5, True), ([0.3, 2.4], False), ([0.8], False), ([0.6], True)],
)
def test_only_a_large_or_a_consistent_loss_is_clearly_worse(ratios, worse):
    assert clearly_worse(ratios) is worse
