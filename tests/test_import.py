"""What importing koksma loads, and what it tells type checkers."""

import ast
from importlib import metadata, resources

import pytest

import koksma
from koksma._native import core
from oracles import ROOT, run_python

NEW_PACKAGES = """
import sys
before = set(sys.modules)
{}
packages = {{name.partition(".")[0] for name in set(sys.modules) - before}}
print(*sorted(packages - sys.stdlib_module_names))
"""


def test_importing_loads_nothing_else():
    assert run_python(NEW_PACKAGES.format("import koksma")) == "koksma"


def test_loading_and_using_a_model_needs_numpy_alone():
    job = """
import koksma
for path in sys.argv[1:]:
    model = koksma.load(path)
    model(model.centers[0]), model.predict(model.centers), model.gradient(model.centers)
"""
    paths = sorted(ROOT.glob("tests/saved/*.npz"))
    assert paths
    assert run_python(NEW_PACKAGES.format(job), *paths) == "koksma numpy"


def test_plain_arrays_and_lists_do_not_import_narwhals(tmp_path):
    job = """
import numpy as np, koksma
X = np.random.default_rng(0).random((30, 2))
for points, y, noise in (X, X.sum(1), koksma.RmsBound(0.1)), (X.tolist(), range(30), np.float32(9)):
    model = koksma.fit(points, y, noise=noise, inputs={"u": (0, 1), "v": (0, 1)}, missing="drop")
    model.predict(points), model({"u": 0, "v": 1}), model.add_runs(points, y, noise=noise)
    koksma.certify(model, points, y), koksma.integrate(points, lambda x: x[:, 0], weights=y)
    koksma.Samples(points), model.save(sys.argv[1], include_training_rows=False)
"""
    packages = run_python(NEW_PACKAGES.format(job), tmp_path / "model.npz").split()
    assert "numpy" in packages
    assert not {"narwhals", "pandas", "dask"} & set(packages)


def test_any_name_can_be_the_first():
    code = """
import os, numpy, koksma
for names in koksma._NAMES.values():
    if os.fork() == 0:
        getattr(koksma, names[0])
        os._exit(0)
    assert os.wait()[1] == 0, names
"""
    run_python(code)


def test_threads_can_ask_for_different_names_at_once():
    code = """
import concurrent.futures, sys, koksma
sys.setswitchinterval(1e-5)
with concurrent.futures.ThreadPoolExecutor(len(koksma.__all__)) as pool:
    list(pool.map(lambda name: getattr(koksma, name), koksma.__all__))
"""
    run_python(code)


def test_the_cores_stub_has_its_functions_and_methods():
    def listed(node):
        definitions = ast.FunctionDef | ast.ClassDef
        return {child.name: child for child in node.body if isinstance(child, definitions)}

    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = listed(ast.parse((resources.files(koksma) / "_core.pyi").read_text()))
    remedy = "Run: python cpp/bindings/write_stub.py"
    assert set(stub) == public(vars(core)), remedy
    for name, node in stub.items():
        if isinstance(node, ast.ClassDef):
            assert public(listed(node)) == public(vars(getattr(core, name))), remedy


def test_the_stub_has_the_public_names():
    stub = ast.parse((resources.files(koksma) / "__init__.pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    names = {alias.asname for node in imports for alias in node.names}
    assert names == {*koksma.__all__, *koksma._SUBMODULES}
    assert all(getattr(koksma, name) for name in names)
    assert set(koksma.__all__) <= set(dir(koksma))
    assert koksma.__version__ == metadata.version("koksma")
    with pytest.raises(AttributeError, match="no attribute 'fitt'"):
        _ = koksma.fitt
