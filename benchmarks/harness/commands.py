"""What the command line does. ``execute`` returns an exit status or an error message."""

import importlib

from benchmarks.harness import check, pages
from benchmarks.harness.cache import Cache, ColdCacheError, default_folder
from benchmarks.harness.plan import Selection
from benchmarks.harness.results import measure_group
from benchmarks.runners.job import OURS

NOTHING_SELECTED = "Nothing matches these suites, groups and problems."


def _show(tables):
    for table in tables:
        print(pages.markdown(table), flush=True)


def _show_cpu(name, group, results):
    ours = sum(result.ours.seconds for result in results)
    peers = sum(side.seconds for result in results for side in result.peers.values())
    print(f"{name}, {group.name}: CPU s, ours {ours:.0f}, peers {peers:.0f}", flush=True)


def run_suite(name, suite, selection, cache, arguments):
    """Returns whether anything was selected."""
    measured = []
    for group in selection.of(suite):
        measured.append((group, measure_group(cache, group)))
        _show_cpu(name, *measured[-1])
    tables = [pages.summary(measured), pages.by_peer(measured, suite.shows_cpu)] if measured else []
    if suite.tables and selection.is_whole:
        tables += suite.tables(cache)
    _show(tables)
    if arguments.per_problem:
        _show(pages.by_problem(*pair) for pair in measured)
    if selection.is_whole and not arguments.no_save:
        tables += [pages.by_problem(g, results) for g, results in measured if g.ours == OURS]
        pages.write_page(name, name, tables, measured)
        check.write_baseline(name, measured, suite.figures(cache) if suite.figures else {})
    return bool(tables)


def run_long(name, suite, selection, cache, arguments):
    if not (suite.long_tables and selection.is_whole):
        return False
    tables = suite.long_tables(cache)
    _show(tables)
    if not arguments.no_save:
        pages.write_page(f"{name}-long", f"{name} --long", tables)
    return True


def run_check(suites, selection, cache, per_problem):
    changes = []
    for name, suite in suites.items():
        if found := list(check.changes(name, suite, selection, cache)):
            _show([check.table(name, found, per_problem)])
            changes += [(name, change) for change in found]
    if worse := [f"{name}, {change.name}" for name, change in changes if change.is_worse]:
        return f"Clearly worse: {'; '.join(worse)}"
    return 0 if changes else NOTHING_SELECTED


def execute(arguments):
    if arguments.command == "reference":
        from benchmarks.reference.recompute import recompute

        return recompute(arguments.names)
    suites = {n: importlib.import_module(f"benchmarks.suites.{n}").SUITE for n in arguments.names}
    selection = Selection(
        tuple(arguments.groups), tuple(arguments.problems), arguments.seeds, arguments.tuned_only
    )
    cache = Cache(default_folder(), arguments.workers, arguments.ours_only)
    run = run_long if arguments.long else run_suite
    try:
        if arguments.command == "check":
            return run_check(suites, selection, cache, arguments.per_problem)
        ran = [run(name, suite, selection, cache, arguments) for name, suite in suites.items()]
    except (ColdCacheError, check.StaleBaselineError) as error:
        return str(error)
    return 0 if any(ran) else NOTHING_SELECTED
