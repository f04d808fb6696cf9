"""Imports run one way, and numba's insides stay in their two places."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imports(folder):
    """Each module under `folder`, with the dotted name of each thing that it imports."""
    for path in (ROOT / folder).rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((module, prefix + alias.name) for alias in node.names)


def needs(package):
    """For each module or folder in `package`, the others there that it imports."""
    depth, found = package.count(".") + 1, defaultdict(set)
    for module, name in imports(package.replace(".", "/")):
        if name.startswith(package + "."):
            user, used = module.split(".")[depth], name.split(".")[depth]
            found[user] |= {used} - {user}
    return found


@pytest.mark.parametrize("package", ["flexq", "flexq.codec"])
def test_imports_run_one_way(package):
    order = list(TopologicalSorter(needs(package)).static_order())  # which raises at a cycle
    assert len(order) > 10


@pytest.mark.parametrize("folder", ["transform", "lossless", "banded"])
def test_what_uses_no_model_imports_none(folder):
    assert needs("flexq.codec")[folder].isdisjoint({"learned", "model"})


def test_numbas_undocumented_names_stay_in_one_short_file_and_in_the_vectors():
    users = {
        module
        for module, name in imports("flexq")
        if name.startswith(("numba.core", "llvmlite")) and name != "numba.core.event"
    }
    assert {user for user in users if not user.startswith("flexq.vectors.")} == {
        "flexq.jit.internals"
    }
    assert len((ROOT / "flexq/jit/internals.py").read_text().splitlines()) < 150
