"""Outputs share their factorizations, and still get the certificates that they would get alone."""

import pickle

import numpy as np
import pytest

import koksma
from koksma._certifying import proofs, shared_cache
from koksma._large.basis import Basis
from koksma._system import System

KERNEL = koksma.Matern(2.5, 1.0)
RNG = np.random.default_rng(0)
POINTS, VALIDATION_POINTS = RNG.random((260, 3)), RNG.random((40, 3))


def make_outputs(X, output_count):
    rng = np.random.default_rng(1)
    values = np.sin(X @ rng.normal(size=(3, output_count))) * np.geomspace(1, 20, output_count)
    return values + 0.05 * np.random.default_rng(len(X)).normal(size=values.shape)


def get_numbers(certificate):
    numbers = [certificate.estimate, certificate.min_norm, certificate.by_norm(500)]
    bounds = [bound.value for bound in certificate.bounds if bound.share is None]
    return [*numbers, *bounds, *certificate.band(VALIDATION_POINTS, 500)]


def record_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def record_call(*arguments):
        calls.append(arguments)
        return original(*arguments)

    monkeypatch.setattr(owner, name, record_call)
    return calls


@pytest.mark.parametrize(
    "case", ["default", "norm", "validation", "row noise", "draws", "low rank", "no memory"]
)
def test_each_output_gets_the_certificate_that_it_would_get_alone(case, monkeypatch):
    y, validation_y = make_outputs(POINTS, 4), make_outputs(VALIDATION_POINTS, 4)
    noise = np.random.default_rng(2).uniform(0.05, 0.1, y.shape) if case == "row noise" else 0.05
    inputs = koksma.Samples(np.random.default_rng(3).random((2500, 3))) if case == "draws" else 3
    model = koksma.fit(POINTS, y, kernel=KERNEL, noise=noise, inputs=inputs)
    if case == "low rank":
        monkeypatch.setattr(proofs, "MOST_DENSE_SITES", 100)
    if case == "no memory":
        monkeypatch.setattr(shared_cache, "_MAX_BYTES", 0)

    def certify_columns(predictor, columns, confidence):
        validation = (VALIDATION_POINTS, validation_y[:, columns]) if case == "validation" else None
        return koksma.certify(
            predictor, POINTS, y[:, columns], norm=None if case == "default" else 200,
            validation=validation, confidence=confidence,
        )  # fmt: skip

    for k, certificate in enumerate(certify_columns(model, slice(None), 0.96)):
        expected = get_numbers(certify_columns(model.output(k), k, 0.99))
        assert get_numbers(certificate) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("replicate_count", [0, 30])
def test_many_estimates_need_no_factorization(offset, replicate_count, monkeypatch):
    X = np.vstack([POINTS, POINTS[:replicate_count]])
    y, solver = make_outputs(X, 20), koksma.Tikhonov(offset=offset)
    model = pickle.loads(pickle.dumps(koksma.fit(X, y, kernel=KERNEL, solver=solver)))
    expected = [koksma.estimate_error(model.output(k), X, y[:, k]) for k in range(20)]
    calls = record_calls(monkeypatch, System, "factorize")
    assert koksma.estimate_error(model, X, y) == pytest.approx(expected, rel=1e-6)
    assert not calls


@pytest.mark.parametrize(("owner", "name"), [(System, "factorize"), (Basis, "summarize")])
def test_proportional_outputs_need_no_more_factorizations_than_one(owner, name, monkeypatch):
    y = np.outer(make_outputs(POINTS, 1), 2.0 ** np.arange(5))
    model = koksma.fit(POINTS, y, kernel=KERNEL, noise=[0.05 * 2.0 ** np.arange(5)], inputs=3)
    if owner is Basis:
        monkeypatch.setattr(proofs, "MOST_DENSE_SITES", 100)
    calls = record_calls(monkeypatch, owner, name)
    koksma.certify(model.output(0), POINTS, y[:, 0], norm=10, confidence=0.99)
    single_count = len(calls)
    koksma.certify(model, POINTS, y, norm=10 * 2.0 ** np.arange(5))
    assert 0 < len(calls) - single_count <= single_count
