"""``load_source``: an earlier study from wherever it was kept."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import optuna
from optuna import Study
from optuna.study import StudyDirection

from optuna_janus.sources.storage import existing_file, is_storage, open_study
from optuna_janus.study.sources import FROM_TABLE

if TYPE_CHECKING:
    import pandas as pd

Direction = str | StudyDirection


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | StudyDirection) else list(items)


def _direction_names(direction: Direction | Sequence[Direction]) -> list[Any]:
    names = [str(getattr(d, "name", d)).lower() for d in _listed(direction)]
    if not names or not set(names) <= {"minimize", "maximize"}:
        raise ValueError(
            f'direction must be "minimize", "maximize" or a list of those, got {direction!r}.'
        )
    return names


def load_source(
    source: "pd.DataFrame | str | os.PathLike[str]",
    *,
    direction: Direction | Sequence[Direction] | None = None,
    study_name: str | None = None,
    values: str | Sequence[str] | None = None,
    params: Sequence[str] | Mapping[str, str] | None = None,
    categorical: Sequence[str] = (),
    **read_csv_options: Any,
) -> Study:
    """Read earlier trials as a study for any sampler's ``source_studies``.

    Args:
        source: A DataFrame, a CSV, .xlsx or JSON file, a storage URL, or a SQLite or Journal file.
        direction: "minimize", "maximize", or a list with one per objective. A table needs it; a
            storage knows its own.
        study_name: Which study of a storage, if it has several; for a table, the name to give it.
        values: The column or columns of results. None takes Optuna's ``value`` or ``values_*``.
        params: The parameter columns, or a dict from each to the target's name for it. None takes
            those with a tool's prefix, or else all others; the sampler uses those that it knows.
        categorical: Columns whose entries are choices even though they look like numbers.
        **read_csv_options: For ``pandas.read_csv`` or ``read_excel``, such as ``decimal``.
    """
    directions = None if direction is None else _direction_names(direction)
    location = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if location is not None and is_storage(location):
        if values or params or categorical or read_csv_options:
            raise TypeError("A storage takes only the arguments direction and study_name.")
        study = open_study(location, study_name)
        if directions not in (None, stored := _direction_names(study.directions)):
            raise ValueError(f"direction is {direction!r}, but the stored study has {stored}.")
        return study
    try:
        from optuna_janus.sources import files, tables
    except ImportError as error:
        raise ImportError("Reading a table needs pandas: pip install pandas openpyxl") from error
    results = _listed(values or ())
    marks = read_csv_options.pop("decimal", "."), read_csv_options.pop("thousands", "")
    if location is not None:
        path = existing_file(location)
        source = files.read_table(path, results, read_csv_options)
        study_name = study_name or path.stem
    elif read_csv_options or not hasattr(source, "columns"):
        raise TypeError("source must be a path, a URL, or a DataFrame with no options for files.")
    names = params if isinstance(params, Mapping) else {own: own for own in _listed(params or ())}
    trials = tables.Table(source, *marks).trials(results, names, _listed(categorical))
    if directions is None or len(trials[0].values) != len(directions):
        raise ValueError(
            'A table does not say which way is better: pass direction="minimize" or "maximize", '
            f"with one entry for each of its {len(trials[0].values)} value columns."
        )
    study = optuna.create_study(directions=directions, study_name=study_name)
    study.add_trials(trials)
    study.set_user_attr(FROM_TABLE, True)
    return study
