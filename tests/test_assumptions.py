"""Each bound prints the assumptions that its proof uses."""

import numpy as np
import pytest
from scipy import stats

import koksma
from koksma._certifying import proofs
from oracles import surface

KERNEL = koksma.Gaussian(0.6)
X, V = np.random.default_rng(0).random((2, 60, 2))
Y, W = (surface(points) for points in (X, V))


def get_assumption_texts(**options):
    """Return the assumptions of each bound of a certificate, by name."""
    model = koksma.fit(X, Y, kernel=KERNEL, noise=0.05)
    certificate = koksma.certify(model, X, Y, norm=50, **options)
    assumptions = {bound.name: bound.assumptions for bound in certificate.bounds}
    assumptions |= {"band": certificate.band_assumptions, "curve": certificate.by_norm.assumptions}
    return {name: " ".join(texts) for name, texts in assumptions.items()}


def test_gaussian_noise_has_mean_zero_and_a_fixed_row_count():
    texts = get_assumption_texts(inputs=2, validation=(V, W), residual_range=1)
    assert {"Theorem 8", "Validation and norm", "Validation and range"} < set(texts)
    for name, text in texts.items():
        assert ("mean zero" in text) == ("% of runs" not in name)
        assert "fixed beforehand" in text
        assert ("Their number was fixed" in text) == name.startswith("Validation")
        assert "quantile" not in text


def test_an_rms_bound_on_the_noise_allows_a_bias():
    texts = get_assumption_texts(noise=koksma.RmsBound(0.05))
    assert not any("mean zero" in text or "beforehand" in text for text in texts.values())


def test_bounds_over_a_distribution_take_its_functions_as_accurate():
    inputs = [stats.foldnorm(1), (0, 1)]
    for name, text in get_assumption_texts(inputs=inputs, validation=(V, W)).items():
        assert ("quantile" in text) == (name != "band" and "% of runs" not in name)
    for kind in ("anchored", KERNEL):
        for distribution, is_assumed in ((inputs, True), (2, False)):
            text = " ".join(koksma.integrate(X, Y, distribution, norm=1, kind=kind).assumptions)
            assert ("quantile" in text) == ("quadrature" in text) == is_assumed
    integral = koksma.KernelIntegral(KERNEL, distributions=[(1, inputs)])
    assert "quantile functions" in str(koksma.compress(integral, n=3, cells=16))


def test_low_rank_bounds_take_the_eigenvectors_as_accurate(monkeypatch):
    monkeypatch.setattr(proofs, "MOST_DENSE_SITES", 10)
    assert "LAPACK" in get_assumption_texts()["Optimal recovery"]


@pytest.mark.parametrize("box", [None, 2])
def test_an_integral_over_draws_states_what_holds_outside_their_box(box):
    text = " ".join(koksma.integrate(X, Y, koksma.Samples(V, box), norm=1).assumptions)
    assert "fixed beforehand" in text
    assert ("Outside the box" in text) == (box is None)


@pytest.mark.parametrize("options", [{}, {"anchor": 0}, {"importance": 0.1}, {"kind": "centered"}])
def test_only_the_default_kernels_norm_is_called_the_variation(options):
    text = koksma.integrate(X, Y, norm=1, **options).assumptions[0]
    assert ("2,d-variation" in text) == (not options)
