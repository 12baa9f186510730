import numpy as np
import pytest

import koksma
from oracles import bordered, gram, rms

KERNEL = koksma.Matern(2.5, 0.7)


@pytest.fixture(scope="module")
def repeated(noisy):
    X, y = noisy
    return np.vstack([X, X[:8]]), np.append(y, y[:8] + 0.06), np.linspace(0.04, 0.08, 72)


def dense_curves(X, y, levels, alpha):
    w, G = levels**-2 / np.sum(levels**-2), gram(2.5, 0.7, X, X)
    to_weights = np.linalg.inv(bordered(G + np.diag(alpha / w)))[:-1, :-1]
    c = to_weights @ y
    residual = np.sqrt(np.sum(w * (alpha * c / w) ** 2))
    return residual, np.sqrt(c @ G @ c), residual / np.mean(alpha / w * to_weights.diagonal())


def test_the_path_matches_a_dense_solve_at_each_alpha(repeated):
    X, y, levels = repeated
    path, alphas = koksma.TikhonovPath(X, y, KERNEL, noise=levels), [1e-7, 1e-4, 1]
    found = np.transpose([path.residual(alphas), path.norm(alphas), path.gcv(alphas)])
    assert found == pytest.approx(np.array([dense_curves(*repeated, a) for a in alphas]), rel=1e-6)


def test_gcv_takes_the_lowest_score(repeated):
    X, y, levels = repeated
    alpha = koksma.fit(X, y, noise=levels, kernel=KERNEL, solver=koksma.Tikhonov("gcv")).alpha
    scores = [dense_curves(*repeated, a)[2] for a in np.geomspace(1e-8, 1, 40)]
    assert dense_curves(*repeated, alpha)[2] <= min(scores) * (1 + 1e-9)


@pytest.mark.parametrize("factor", [1, 1.5])
@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("noise", [0.05, koksma.RmsBound(0.05)])
def test_the_discrepancy_principle_meets_its_residual(repeated, factor, offset, noise):
    X, y, _ = repeated
    solver = koksma.Tikhonov("discrepancy", factor=factor, offset=offset)
    model = koksma.fit(X, y, noise=noise, kernel=KERNEL, solver=solver)
    assert rms(y - model.predict(X)) == pytest.approx(0.05 * factor, rel=1e-7)


def test_without_a_stated_noise_it_uses_the_estimate(noisy):
    model = koksma.fit(*noisy, solver=koksma.Tikhonov("discrepancy"))
    assert rms(noisy[1] - model.predict(noisy[0])) == pytest.approx(model.noise, rel=1e-6)
    assert model.noise == pytest.approx(0.05, rel=0.3)


def test_a_noise_above_the_data_gives_the_constant(noisy):
    model = koksma.fit(*noisy, noise=5, kernel=KERNEL, solver=koksma.Tikhonov("discrepancy"))
    assert not model.weights.any()
    assert (model.offset, model.alpha) == (pytest.approx(noisy[1].mean()), np.inf)


def test_a_noise_below_the_scatter_names_one_that_works(repeated):
    X, y, _ = repeated
    options = {"kernel": KERNEL, "solver": koksma.Tikhonov("discrepancy")}
    with pytest.raises(ValueError, match="repeated rows alone scatter") as error:
        koksma.fit(X, y, noise=0.001, **options)
    enough = float(str(error.value).split()[-3])
    assert rms(y - koksma.fit(X, y, noise=enough, **options).predict(X)) == pytest.approx(enough)


@pytest.mark.parametrize("seed", range(8))
def test_theorem_17(seed):
    rng = np.random.default_rng(seed)
    d, factor = 1 + seed % 3, rng.uniform(1, 2)
    kernel, X, errors = koksma.Sobolev(d), rng.random((80, d)), rng.standard_normal(80)
    f = koksma.Model(kernel, rng.random((10, d)), rng.standard_normal(10))
    delta = 0.1 * f.predict(X).std()
    solver = koksma.Tikhonov("discrepancy", factor=factor, offset=False)
    y = f.predict(X) + delta * errors / rms(errors)
    g = koksma.fit(X, y, noise=koksma.RmsBound(delta), kernel=kernel, solver=solver)
    h = koksma.Model(kernel, np.vstack([f.centers, g.centers]), np.append(f.weights, -g.weights))
    assert rms(h.predict(X)) <= (1 + factor) * delta
    assert g.norm <= f.norm
    assert h.norm <= 2 * f.norm


@pytest.mark.parametrize("options", [{"alpha": "discrepancy", "factor": 0.5}, {"factor": 2}])
def test_bad_factors(options):
    with pytest.raises(ValueError, match="factor"):
        koksma.Tikhonov(**options)
