import json

import numpy as np
import pytest
from scipy import optimize, stats

import koksma
import problems
from oracles import dense_solve, gram, make_kernel, rms, surface


def known_function(kernel, d, rng):
    """Return a function of norm 1, plus a constant."""
    centers, weights = rng.random((30, d)), rng.standard_normal(30)
    weights /= np.sqrt(weights @ gram(kernel.nu, kernel.lengths, centers, centers) @ weights)
    return lambda X: 7 + gram(kernel.nu, kernel.lengths, X, centers) @ weights


def theorem_8(certificate):
    [bound] = [bound for bound in certificate.bounds if bound.name == "Theorem 8"]
    return bound


@pytest.mark.parametrize("seed", range(24))
def test_bounds_hold_for_functions_of_known_norm(seed):
    rng = np.random.default_rng(seed)
    d, n = 1 + seed % 3, rng.choice([5, 40, 300])
    kernel = make_kernel(rng.choice([1.5, 2.5, np.inf]), rng.uniform(0.2, 1.5, d))
    f, X, Z = known_function(kernel, d, rng), rng.random((n, d)), rng.random((4000, d))
    levels = rng.uniform(0.01, 0.1, n)
    noise, errors = [
        (0, 0),
        (koksma.RmsBound(0.05), -0.05 * np.sign(f(X) - 7)),
        (levels, levels * np.clip(rng.standard_normal(n), -1.4, 1.4)),
        (koksma.RmsBound(0.3), 0.3),
    ][seed % 4]
    y = f(X) + errors
    solver = koksma.Tikhonov(offset=seed % 5 != 0)
    model = koksma.fit(X, y, noise=noise, kernel=kernel, inputs=d, solver=solver)
    certificate = koksma.certify(model, X, y, norm=1.000001)
    assert certificate.min_norm <= 1
    assert certificate.error == min(bound.value for bound in certificate.bounds)
    assert certificate.error >= rms(model.predict(Z) - f(Z))


def test_the_bound_covers_a_function_that_hides_between_the_rows():
    kernel, X, Z = koksma.Matern(0.5, 0.5), np.linspace(0, 1, 9), np.linspace(0, 1, 2001)
    centers = np.linspace(0, 1, 17)
    weights = np.linalg.solve(kernel(centers), np.arange(17) % 2)
    hidden = koksma.Model(kernel, centers, weights)
    model = koksma.fit(X, np.zeros(9), noise=0, kernel=kernel)
    certificate = koksma.certify(model, X, np.zeros(9), norm=hidden.norm)
    assert theorem_8(certificate).value >= rms(hidden.predict(Z)) > 0.5


def test_theorem_8_follows_the_formula():
    rng = np.random.default_rng(0)
    kernel, X, n, alpha, R, delta = (
        koksma.Matern(2.5, 0.6),
        rng.random((80, 2)),
        80,
        1e-2,
        1.3,
        0.05,
    )
    y = known_function(kernel, 2, rng)(X) + 0.04 * rng.standard_normal(n)
    model = koksma.fit(X, y, kernel=kernel, solver=koksma.Tikhonov(alpha))
    certificate = koksma.certify(model, X, y, norm=R, noise=koksma.RmsBound(delta), inputs=2)

    weights, _ = dense_solve(gram(2.5, 0.6, X, X) + n * alpha * np.eye(n), y)
    Q = delta**2 + alpha * R**2 - alpha * y @ weights
    on_points = min(np.sqrt(Q), delta + rms(y - model.predict(X)))
    v, E = min(np.sqrt(Q / alpha), R + model.norm), koksma.bounds.embedding_constant(kernel, [1, 1])
    between = koksma.discrepancy(X) * (4 * E**2 * v**2 + 2 * (on_points + v) * E * v)
    assert theorem_8(certificate).value == pytest.approx(np.sqrt(on_points**2 + between), rel=1e-8)


@pytest.mark.parametrize("nu", [0.5, 2.5, np.inf])
@pytest.mark.parametrize("uneven", [False, True])
def test_min_norm_is_the_tikhonov_norm_at_the_noise_level(noisy, nu, uneven):
    X, y = np.vstack([noisy[0], noisy[0][:6]]), np.append(noisy[1], noisy[1][:6] + 0.03)
    levels = np.linspace(0.04, 0.09, 70) if uneven else np.full(70, 0.05)
    w, G = levels**-2 / np.sum(levels**-2), gram(nu, 0.7, X, X)
    delta = np.sqrt(stats.chi2.ppf(0.9, 70) / np.sum(levels**-2))

    def solve(log_alpha):
        c, _ = dense_solve(G + np.diag(np.exp(log_alpha) / w), y)
        return np.sqrt(np.sum(w * (np.exp(log_alpha) * c / w) ** 2)), np.sqrt(c @ G @ c)

    expected = solve(optimize.brentq(lambda t: solve(t)[0] - delta, -20, 5))[1]
    model = koksma.fit(X, y, noise=levels, kernel=make_kernel(nu, 0.7))
    found = koksma.certify(model, X, y, confidence=0.9).min_norm
    assert expected * (1 - 1e-4) <= found <= expected * (1 + 1e-9)


def test_min_norm_of_exact_data_is_the_interpolants(sobol):
    model = koksma.fit(*sobol, noise=0, kernel=koksma.Matern(1.5, 0.5))
    assert koksma.certify(model, *sobol).min_norm == pytest.approx(model.norm, rel=1e-8)


def test_noise_that_explains_everything_needs_no_norm(model, noisy):
    assert koksma.certify(model, *noisy, noise=10).min_norm == 0


def test_error_needs_both_the_norm_and_the_noise(model, noisy):
    neither = koksma.certify(model, *noisy)
    assert (neither.error, neither.bounds) == (None, ())
    assert "state the norm and the noise" in " ".join(neither.notes)
    assert koksma.certify(model, *noisy, noise=0.05).error is None
    conditional = koksma.certify(model, *noisy, norm=100)
    assert conditional.error is None
    assert "estimate" in " ".join(theorem_8(conditional).assumptions)
    assert koksma.certify(model, *noisy, norm=100, noise=0.05).error > 0


def test_refuted_assumptions_give_no_bound(model, noisy):
    certificate = koksma.certify(model, *noisy, norm=0.01, noise=0.05)
    assert (certificate.error, certificate.bounds) == (None, ())
    assert "norm is at least" in certificate.notes[0]
    x, y = [0, 1, 1, 2], [0, 2, 4, 6]
    scattered = koksma.certify(koksma.fit(x, y), x, y, norm=100, noise=0.01)
    assert (scattered.error, scattered.min_norm) == (None, np.inf)
    assert "refute the noise" in scattered.notes[0]


def test_the_report_says_why_theorem_8_does_not_apply(model, noisy):
    rough = koksma.fit(*noisy, noise=0.05, kernel=koksma.Matern(0.5))
    assert "at least d/2 = 1" in " ".join(koksma.certify(rough, *noisy, norm=100).notes)
    outside = koksma.certify(model, *noisy, norm=100, noise=0.05, inputs=[(0, 0.5), (0, 1)])
    assert "outside [0, 0.5]" in " ".join(outside.notes)
    assert outside.error > 0


@pytest.mark.parametrize("noise", [0.02, 0.3])
def test_the_estimate_is_near_the_true_error(noise):
    ratios = []
    for seed in range(9):
        rng = np.random.default_rng(seed)
        X, Z = rng.random((300, 3)), rng.random((3000, 3))
        y = surface(X) * (1 + X[:, 2]) + noise * rng.standard_normal(300)
        model = koksma.fit(X, y)
        true = rms(model.predict(Z) - surface(Z) * (1 + Z[:, 2]))
        ratios.append(koksma.certify(model, X, y).estimate / true)
    assert 0.8 < np.median(ratios) < 1.25


@pytest.mark.parametrize("name", ["borehole", "piston", "kink"])
def test_the_estimate_for_exact_rows_is_near_the_true_error(name):
    data = problems.sample(name, 200, noise=0)
    model = koksma.fit(data.X, data.y)
    assert 2 / 3 < koksma.certify(model, data.X, data.y).estimate / data.error(model.predict) < 1.5


def test_the_estimate_sees_a_kernel_that_cannot_follow_the_data(sobol, queries):
    X, y = sobol[0], np.sin(25 * sobol[0][:, 0])
    solver = koksma.Tikhonov(1e-14)  # With the default rule for α, fit refuses this kernel.
    model = koksma.fit(X, y, noise=0.01, kernel=koksma.Gaussian(30.0), solver=solver)
    true = rms(model.predict(queries) - np.sin(25 * queries[:, 0]))
    assert 0.5 < koksma.certify(model, X, y).estimate / true < 2


def test_the_estimate_grows_where_there_are_no_rows(model, noisy):
    wide = koksma.certify(model, *noisy, inputs=[(0, 2), (0, 2)])
    assert wide.estimate > 5 * koksma.certify(model, *noisy).estimate


def test_a_model_from_elsewhere_is_judged_by_its_own_error(model, noisy, queries):
    shifted = koksma.Model(model.kernel, model.centers, model.weights, model.offset + 1)
    certificate = koksma.certify(shifted, *noisy, norm=100, noise=0.05)
    assert certificate.estimate == pytest.approx(1, rel=0.05)
    assert certificate.error >= rms(shifted.predict(queries) - surface(queries))


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_certificates_follow_the_units(noisy, factor):
    def numbers(unit):
        X, y = noisy[0] * [unit, 1], noisy[1] * unit
        result = koksma.certify(koksma.fit(X, y, noise=0.05 * unit), X, y, norm=50 * unit)
        return np.array([result.estimate, result.error, result.min_norm]) / unit

    assert numbers(factor) == pytest.approx(numbers(1), rel=1e-6)


@pytest.mark.parametrize("rows", [1, 2, 10])
@pytest.mark.parametrize("value", [0, 4.2])
@pytest.mark.parametrize("noise", [None, 0, 0.1])
def test_degenerate_data_give_valid_reports(sobol, rows, value, noise):
    X, y = sobol[0][:rows], np.full(rows, value)
    certificate = koksma.certify(koksma.fit(X, y, noise=noise), X, y, norm=1)
    assert "nan" not in str(certificate)
    assert json.loads(json.dumps(certificate.to_dict(), allow_nan=False))["min_norm"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": -1}, "norm is -1"),
        ({"norm": np.nan}, "norm is nan"),
        ({"confidence": 95}, "confidence is 95"),
        ({"inputs": 3}, "3 axes"),
    ],
)
def test_bad_options_are_explained(model, noisy, options, message):
    with pytest.raises(ValueError, match=message):
        koksma.certify(model, *noisy, **options)


def test_noise_per_row_is_not_applied_to_other_rows(noisy):
    X, y = noisy
    model = koksma.fit(X, y, noise=np.linspace(0.01, 0.1, 64))
    with pytest.raises(ValueError, match="Pass noise="):
        koksma.certify(model, X[::-1], y[::-1])


def test_the_estimate_sees_the_bias_of_a_large_alpha(sobol, queries):
    model = koksma.fit(*sobol, solver=koksma.Tikhonov(1.0))
    true = rms(model.predict(queries) - surface(queries))
    assert koksma.certify(model, *sobol).estimate == pytest.approx(true, rel=0.2)


@pytest.mark.parametrize(
    ("scale", "options"),
    [
        (1, {"norm": 1e155}),
        (1, {"norm": 1, "noise": 1e290}),
        (1, {"norm": 2, "noise": [1e100] + [0.05] * 29}),
        (1e-290, {"norm": 1.01e-290}),
    ],
)
def test_extreme_magnitudes_give_a_bound(scale, options):
    kernel, x = koksma.Gaussian(0.5), (np.arange(30) + 0.5) / 30
    y = scale * kernel(x, [0.3])[:, 0]
    certificate = koksma.certify(koksma.fit(x, y, kernel=kernel, noise=0), x, y, **options)
    assert 0 < certificate.error < np.inf
    assert certificate.estimate >= 0
