"""The key of a run: its arguments, the code that produces it, and the packages that code uses."""

import ast
import functools
import hashlib
import importlib.metadata
import importlib.util
from pathlib import Path

OUR_PACKAGE = "optuna_janus"
OUR_SIDE = "benchmarks.ours"
# Packages that a solver imports only once it runs, by a part of its name.
BACKENDS = {"GPSampler": ("torch",), "CmaEsSampler": ("cmaes",), "ours": ("cma", "moocore")}
ROOT = Path(__file__).parents[2]


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class _Behaviour(ast.NodeTransformer):
    """Drops docstrings, and moves imports into a set, so that their order does not count."""

    def __init__(self):
        self.imports = set()

    def visit_Import(self, node):
        self.imports.update(alias.name for alias in node.names)

    def visit_ImportFrom(self, node):
        self.imports.update([node.module, *(f"{node.module}.{a.name}" for a in node.names)])

    def visit_Expr(self, node):
        return None if isinstance(node.value, ast.Constant) else node


def _path(module):
    return ROOT.joinpath(*module.split(".")).with_suffix(".py")


@functools.cache
def _read(module):
    behaviour = _Behaviour()
    tree = behaviour.visit(ast.parse(_path(module).read_text(encoding="utf-8")))
    return _digest(ast.dump(tree) + repr(sorted(behaviour.imports))), behaviour.imports


@functools.cache
def _distributions():
    return importlib.metadata.packages_distributions()


@functools.cache
def _versions(package):
    return sorted({importlib.metadata.version(d) for d in _distributions().get(package, ())})


@functools.cache
def _our_source():
    package = Path(importlib.util.find_spec(OUR_PACKAGE).origin).parent
    return _digest("".join(p.read_text(encoding="utf-8") for p in sorted(package.rglob("*.py"))))


@functools.cache
def _code(modules, solver, is_ours):
    """Follows the imports of ``modules``. A peer's key leaves out all that only we use."""
    pending, sources = set(modules), {}
    packages = {name for part, names in BACKENDS.items() if part in solver for name in names}
    while pending:
        module = pending.pop()
        if not module.startswith("benchmarks."):
            packages.add(module.partition(".")[0])
        elif module not in sources and _path(module).exists() and (is_ours or module != OUR_SIDE):
            sources[module], imports = _read(module)
            pending |= imports
    versions = [(name, _versions(name)) for name in sorted(packages - {OUR_PACKAGE})]
    return _digest(repr((sorted(sources.items()), versions, is_ours and _our_source())))


def _describe(value, modules):
    if isinstance(value, functools.partial):
        parts = [_describe(part, modules) for part in (value.func, *value.args)]
        return parts, [(k, _describe(v, modules)) for k, v in sorted(value.keywords.items())]
    if callable(value):
        modules.add(value.__module__)
        return value.__module__, value.__qualname__
    return value


def fingerprint(run, job):
    modules = set()
    description = _describe(run, modules)
    return _digest(repr((description, job, _code(frozenset(modules), job.solver, job.is_ours))))
