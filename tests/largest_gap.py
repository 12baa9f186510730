"""A search for the largest difference between a function and a model."""

import numpy as np


def largest_gap(f, g, starts=4000):
    """Try every center and points near and far, and then close in on the best places."""
    rng = np.random.default_rng(0)
    predict = getattr(f, "predict", f)
    centers = np.vstack([getattr(f, "centers", g.centers)[:starts], g.centers[:starts]])
    spread = np.maximum(np.ptp(centers, axis=0), 1e-3 * np.abs(centers).max(axis=0))

    def scatter(points, count, reach):
        steps = rng.standard_normal((count, len(spread))) * reach
        return points[rng.integers(len(points), size=count)] + spread * steps

    points = np.vstack([centers, scatter(centers, starts, 10 ** rng.uniform(-2, 2, (starts, 1)))])
    for reach in 0.5 ** np.arange(2, 9):
        best = points[np.argsort(np.abs(predict(points) - g.predict(points)))[-8:]]
        points = np.vstack([best, scatter(best, 100, reach)])
    return np.abs(predict(points) - g.predict(points)).max()
