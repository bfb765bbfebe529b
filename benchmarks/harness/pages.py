"""The tables and the plot of a suite. ``measured`` is a list of pairs (group, its results)."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.harness.measure import CONFIDENCE, KnownLevels, geometric_mean, interval
from benchmarks.harness.plan import Table

FOLDER = Path(__file__).parents[1] / "results"


def _cell(value):
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def markdown(table):
    lines = [table.header, ["---"] * len(table.header), *table.rows]
    return f"## {table.title}\n\n" + "".join(f"| {' | '.join(map(_cell, x))} |\n" for x in lines)


def _mean_with_interval(results, seeds):
    if not results:
        return ""
    mean = f"**{geometric_mean([result.least.speed_up for result in results]):.2f}**"
    low, high = interval([result.resampled for result in results])
    return f"{mean} ({low:.2f} to {high:.2f})" if seeds > 1 else mean


def summary(measured):
    rows = []
    for group, results in measured:
        tuned = [result for result in results if not result.case.set_aside]
        aside = [result for result in results if result.case.set_aside]
        means = [_mean_with_interval(part, group.seeds) for part in (tuned, aside, results)]
        worst = min(results, key=lambda result: result.least.speed_up)
        costs = geometric_mean([(r.least.cost, r.least.bar.cost) for r in results], axis=0)
        rows.append([
            group.name, f"{len(tuned)} + {len(aside)}", group.seeds, *means,
            f"{worst.least.speed_up:.2f}, {worst.case.name}",
            f"{_cell(costs[0])} / {_cell(costs[1])} {group.unit}",
        ])  # fmt: skip
    header = ["group", "problems", "seeds", "tuned", "set aside", "all", "worst", "ours / peer"]
    return Table(f"Speed-up on each problem's best peer ({CONFIDENCE:.0%} interval)", header, rows)


def by_peer(measured, shows_cpu):
    rows = []
    for group, results in measured:
        entries = defaultdict(list)
        for result in results:
            for comparison in result.comparisons:
                peer = comparison.bar.peer
                cpu = result.ours.sampler_ms, result.peers[peer].sampler_ms
                entries[peer].append((comparison.speed_up, *cpu))
        for peer, figures in sorted(entries.items()):
            best_on = sum(result.least.bar.peer == peer for result in results)
            means = geometric_mean(figures, axis=0)[: 3 if shows_cpu else 1]
            rows.append([group.name, peer, f"{best_on} of {len(figures)}", *means])
    cpu_header = ["our CPU ms per trial", "its CPU ms"] if shows_cpu else []
    return Table(
        "Speed-up on each peer", ["group", "peer", "best on", "speed-up", *cpu_header], rows
    )


def by_problem(group, results):
    header = ["problem", "speed-up", f"our {group.unit}", "its", "best peer"]
    has_levels = isinstance(results[0].case.measure, KnownLevels)
    rows = []
    for result in results:
        case, least = result.case, result.least
        name = f"{case.name} (set aside)" if case.set_aside else case.name
        rows.append([name, least.speed_up, least.cost, least.bar.cost, least.bar.peer])
        if has_levels:
            sides = result.ours, result.peers[least.bar.peer]
            rows[-1] += [side.solved(case.measure.last_level) for side in sides]
    return Table(group.name, header + ["we solve", "it solves"] * has_levels, rows)


def plot(measured, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.3 + 0.45 * len(measured)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="speed-up on the best peer, by problem")
    for set_aside, label, offset in ((False, "tuned", -0.13), (True, "set aside", 0.13)):
        points = [
            (result.least.speed_up, row + offset)
            for row, (_, results) in enumerate(measured)
            for result in results
            if result.case.set_aside == set_aside
        ]
        axes.plot(*np.reshape(points, (-1, 2)).T, "o", alpha=0.6, label=label)
    axes.axvline(1, color="grey")
    axes.set_yticks(range(len(measured)), [group.name for group, _ in measured])
    axes.set_ylim(len(measured) - 0.5, -0.5)
    figure.legend(loc="outside upper center", ncols=2)
    figure.savefig(path, dpi=80)


def write_page(name, command, tables, measured=()):
    sections = [markdown(table) for table in tables]
    if measured:
        plot(measured, FOLDER / f"{name}.png")
        sections.insert(1, f"![{name}]({name}.png)\n")
    head = f"# {name}\n\nWritten by `python -m benchmarks {command}`. "
    head += "The method is in [the manual](../../docs/benchmarks.md).\n"
    (FOLDER / f"{name}.md").write_text("\n".join([head, *sections]), encoding="utf-8")
