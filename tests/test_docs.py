"""The examples run, and so does the Python in the README, the manual and the hub entries."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import optuna_janus

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("package/*/*/*.md")),
]
CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def python(folder, *arguments):
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "page", [p for p in PAGES if CODE.search(p.read_text())], ids=lambda p: str(p.relative_to(ROOT))
)
def test_the_code_of_a_page_runs_in_order(page, tmp_path):
    (tmp_path / "package").symlink_to(ROOT / "package")
    assert python(tmp_path, "-c", "\n".join(CODE.findall(page.read_text()))).strip()


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                heading = rf"(?im)^#+ {anchor.replace('-', '[- ]')}$"
                assert re.search(heading, target.read_text()), f"{page.name}: {name}#{anchor}"


@pytest.mark.parametrize(
    "name", [n for n in optuna_janus.__all__ if n not in ("Report", "Uncertainty")]
)
def test_the_reference_has_every_argument(name):
    reference = (ROOT / "docs" / "reference.md").read_text()
    for argument in inspect.signature(getattr(optuna_janus, name)).parameters:
        assert re.search(rf"`[^`\n]*\b{argument}\b[^`\n]*`", reference), argument


@pytest.mark.parametrize(
    ("example", "needs", "expected"),
    [
        (
            "hare_and_lynx",
            "cmaes",
            r"(?s)stopped after \d{2,3} trials.*Sampler +\d\d +\(best 1\.979",
        ),
        ("series_of_subjects", "matplotlib", r"subject 8: +\d+ trials alone, +[2-5] with"),
        ("colour_matrix", "colour", "Pareto front of"),
        ("warm_start", "sklearn", "digits"),
        ("many_workers", "distributed", "60 complete"),
    ],
)
def test_an_example_runs(example, needs, expected, tmp_path):
    pytest.importorskip(needs)
    assert re.search(expected, python(tmp_path, ROOT / "examples" / f"{example}.py"))


def test_importing_the_package_loads_no_slow_library(tmp_path):
    program = "import sys, optuna_janus; print(*sys.modules)"
    slow = {"optuna.importance", "scipy.optimize", "cma", "pandas", "matplotlib"}
    assert not slow & set(python(tmp_path, "-c", program).split())
