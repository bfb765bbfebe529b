"""Opens a stored study for reading, without creating or changing anything."""

from pathlib import Path
from urllib.parse import quote

import optuna
from optuna import Study
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend

SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
JOURNAL_SUFFIXES = (".log", ".journal")


def is_storage(location: str) -> bool:
    return "://" in location or location.lower().endswith(SQLITE_SUFFIXES + JOURNAL_SUFFIXES)


def existing_file(location: str) -> Path:
    path = Path(location).expanduser().resolve()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    return path


def _connect(location: str) -> BaseStorage:
    from sqlalchemy import NullPool, make_url

    if "://" in location:
        url = make_url(location)
        if url.get_backend_name() != "sqlite":
            return RDBStorage(location, skip_table_creation=True)
        location = (url.database or "").removeprefix("file:")
    elif location.lower().endswith(JOURNAL_SUFFIXES):
        try:
            return JournalStorage(JournalFileBackend(str(existing_file(location))))
        except (TypeError, KeyError, AssertionError, ValueError) as error:
            raise ValueError(f"{location} has lines that are no Journal records.") from error
    path = existing_file(location)

    def read_only() -> object:
        import sqlite3

        return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)

    url_of_file = f"sqlite:///{quote(path.as_posix())}"
    return RDBStorage(
        url_of_file, {"creator": read_only, "poolclass": NullPool}, skip_table_creation=True
    )


def open_study(location: str, study_name: str | None = None) -> Study:
    """``location`` is a database URL, or the path of a SQLite or Journal file."""
    from sqlalchemy.exc import SQLAlchemyError

    try:
        storage = _connect(location)
        names = optuna.get_all_study_names(storage)
    except (SQLAlchemyError, StorageInternalError, RuntimeError, KeyError, ValueError) as error:
        cause = getattr(error.__cause__, "orig", None) or getattr(error, "orig", error)
        if "readonly database" in str(cause):  # we only read, so it is SQLite's own recovery
            raise ValueError(
                "A writer was interrupted, and SQLite must roll back its unfinished transaction, "
                "which reading alone cannot do. Keep the -journal file, and open the database "
                "once with write access: optuna studies --storage sqlite:///<file>"
            ) from error
        raise ValueError(f"The storage cannot be read as Optuna's: {cause}") from error
    if not names:
        raise ValueError("The storage holds no study.")
    if study_name is None and len(names) == 1:
        study_name = names[0]
    if study_name not in names:
        problem = "several studies" if study_name is None else f"no study {study_name!r}"
        raise ValueError(f"The storage holds {problem}. Name one of: {', '.join(map(repr, names))}")
    return optuna.load_study(study_name=study_name, storage=storage)
