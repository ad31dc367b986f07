"""Dependencies run one way."""

import ast

import pytest

from tests.support.needs import ROOT

PACKAGE = ROOT / "service" / "gainkeeper"
LAYERS = [
    *("schemas", "gains", "operators", "saem", "regression", "runs", "simulation", "beast"),
    *("store", "keeper", "dashboard", "api", "client", "cli"),
]
HOMES = {"sqlalchemy": {"store"}, "fastapi": {"api", "dashboard"}}


def imports(layer):
    for file in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_before_it(layer):
    found = list(imports(layer))
    ours = {name[1] for name in found if name[0] == "gainkeeper"}
    assert found
    assert not ours & set(LAYERS[LAYERS.index(layer) + 1 :])
    assert all(layer in HOMES.get(name[0], {layer}) for name in found)
    if layer == "client":
        assert ours == {"schemas", "client"}
