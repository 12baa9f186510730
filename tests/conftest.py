import numpy as np
import pytest
from scipy.stats import qmc

import koksma
from koksma.cli import main
from oracles import surface


@pytest.fixture(scope="session")
def sobol():
    """The standard field case: sin(3u) + v² at 64 Sobol' points."""
    X = qmc.Sobol(2, rng=0).random(64)
    return X, surface(X)


@pytest.fixture(scope="session")
def noisy(sobol):
    X, y = sobol
    return X, y + 0.05 * np.random.default_rng(1).standard_normal(len(y))


@pytest.fixture(scope="session")
def queries():
    return np.random.default_rng(2).random((200, 2))


@pytest.fixture(scope="session")
def model(noisy):
    return koksma.fit(*noisy)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run the command in a scratch folder, after writing `files` there."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False, **files):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert status == fails, err
        return err if fails else out

    return run
