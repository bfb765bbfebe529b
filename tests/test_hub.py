"""The OptunaHub entries, from a folder and from a git repository."""

import shutil
import subprocess
from pathlib import Path

import optunahub
import pytest

import optuna_janus

REGISTRY = Path(__file__).parents[1] / "package"
entries = pytest.mark.parametrize(
    ("entry", "name"),
    [
        ("janus", "JanusSampler"),
        ("janus_moo", "JanusMooCmixSampler"),
        ("meta_learn_tpe", "MetaLearnTPESampler"),
    ],
)


@entries
def test_from_a_folder(entry, name):
    module = optunahub.load_local_module(f"samplers/{entry}", registry_root=str(REGISTRY))
    assert getattr(module, name) is getattr(optuna_janus, name)


@entries
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_from_a_git_repository(entry, name, tmp_path, monkeypatch):
    repository = tmp_path / "owner" / "optuna-janus"
    shutil.copytree(REGISTRY, repository / "package")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add the entries"]):
        subprocess.run(git + command, cwd=repository, check=True, capture_output=True)
    monkeypatch.setenv("OPTUNAHUB_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("OPTUNAHUB_NO_ANALYTICS", "1")
    module = optunahub.load_module(
        f"samplers/{entry}",
        repo_owner="owner",
        repo_name="optuna-janus",
        base_url=f"file://localhost{tmp_path}",
    )
    assert getattr(module, name) is getattr(optuna_janus, name)
