"""Accuracy on public data sets, against the recorded errors of other kernel libraries."""

import numpy as np
import pandas as pd
import pytest

import koksma
from oracles import ROOT, rms

DATA = ROOT.parent / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the data sets are not here")


def error_over_best_peer(name):
    table, peers = pd.read_csv(DATA / f"{name}.csv"), pd.read_csv(DATA / "peers.csv")
    is_test = table.index // (10 if name == "ato" else 1) % 5 == 0  # ato has ten runs per point.
    test, train = table[is_test], table[~is_test]
    model = koksma.fit(train.iloc[:, :-1], train.iloc[:, -1])
    kernel_peers = peers[(peers.data == name) & ~peers.peer.str.contains("boosting")]
    return rms(model.predict(test) - test.iloc[:, -1]) / kernel_peers.rmse.min()


def test_the_default_fit_beats_the_best_peer():
    names = ["airfoil", "energy", "yacht", "concrete", "irsn5d", "sic2004"]
    ratios = [error_over_best_peer(name) for name in names]
    assert max(ratios) <= 1.2
    assert np.exp(np.mean(np.log(ratios))) <= 0.85


def test_it_beats_the_best_peer_on_the_larger_sets():
    ratios = [error_over_best_peer(name) for name in ["kin8nm", "power", "ato"]]
    assert max(ratios) <= 1.02
    assert np.exp(np.mean(np.log(ratios))) <= 0.95
