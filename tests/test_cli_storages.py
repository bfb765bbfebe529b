"""What the command says about a storage that it cannot read."""

import shutil
import sqlite3
from contextlib import closing

import optuna
import pytest

from optuna_janus import load_source
from optuna_janus.cli import main


def complaint(path, capsys):
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(SystemExit, match="1"):
        main(["report", str(path)])
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before
    return capsys.readouterr().err


@pytest.mark.parametrize("line", ["17", "[1, 2]", "null", '{"a": 1}', '{"op_code": 99}', "epoch 1"])
def test_another_programs_log_is_named(line, tmp_path, capsys):
    (path := tmp_path / "train.log").write_text(f"{line}\n" * 3)
    assert "no Journal records" in complaint(path, capsys)


def test_a_missing_file_is_named(tmp_path, capsys):
    assert "There is no file" in complaint(tmp_path / "typo.db", capsys)


def test_an_interrupted_transaction_is_explained_and_the_advice_helps(tmp_path, capsys):
    (live := tmp_path / "live").mkdir()
    optuna.create_study(storage=f"sqlite:///{live}/fit.db", study_name="fit")
    with closing(sqlite3.connect(live / "fit.db")) as writer:
        writer.execute("pragma cache_size = 2")  # so that the transaction reaches the disk
        writer.execute("update studies set study_name = zeroblob(1000000)")
        path = shutil.copytree(live, tmp_path / "killed") / "fit.db"
    assert "A writer was interrupted" in complaint(path, capsys)
    assert optuna.get_all_study_names(f"sqlite:///{path}") == ["fit"]
    main(["report", str(path)])


def test_the_database_is_closed_after_reading(tmp_path, monkeypatch):
    optuna.create_study(storage=f"sqlite:///{tmp_path}/fit.db")
    connections, connect = [], sqlite3.connect

    def remembering(*args, **kwargs):
        connections.append(connect(*args, **kwargs))
        return connections[-1]

    monkeypatch.setattr(sqlite3, "connect", remembering)
    study = load_source(tmp_path / "fit.db")
    assert study.trials == []
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        connections[-1].execute("select 1")
