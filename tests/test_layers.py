"""Dependencies run one way."""

import ast
import re

import pytest

from tests.support.needs import ROOT

PACKAGE = ROOT / "service" / "gainkeeper"
HOMES = {
    "sqlalchemy": {"store"},
    "fastapi": {"api", "dashboard"},
    "starlette": {"api", "dashboard"},
    "uvicorn": {"server"},
}


def documented_layers():
    """The first column of the table in the manual, so that the two cannot disagree."""
    table = (ROOT / "docs" / "architecture.md").read_text().split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return [name for cell in cells for name in re.findall(r"`(\w+)(?:\.py)?`", cell)]


LAYERS = documented_layers()


def imports(layer):
    for file in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_module_is_in_a_layer():
    tops = {file.relative_to(PACKAGE).parts[0] for file in PACKAGE.rglob("*.py")}
    assert sorted(LAYERS) == sorted(top.removesuffix(".py") for top in tops - {"__init__.py"})


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_before_it(layer):
    found = list(imports(layer))
    ours = {name[1] for name in found if name[0] == "gainkeeper"}
    assert found
    assert ours <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert all(layer in HOMES.get(name[0], {layer}) for name in found)
    if layer == "client":
        assert ours == {"schemas", "client"}


def test_no_class_name_means_two_things():
    names = [
        node.name
        for file in PACKAGE.rglob("*.py")
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    ]
    assert [name for name in set(names) if names.count(name) > 1] == []
