"""A small stand-in for a symmetric matrix. It guides searches, and no proof rests on it."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from .._arrays import Array


def ritz_pairs(
    multiply: Callable[[Array], Array], starts: Sequence[Array], most: int
) -> tuple[Array, Array]:
    """Return rising eigenvalues and rows of eigenvectors within the Krylov space of `starts`."""
    basis, images = np.empty((2, most, len(starts[0])))
    waiting, count = deque(starts), 0
    while waiting and count < most:
        vector, known = waiting.popleft(), basis[:count]
        square = float(vector @ vector)
        for _ in range(2):
            vector = vector - (known @ vector) @ known
        if (rest := float(vector @ vector)) > 1e-20 * square + 1e-280:
            basis[count] = vector / math.sqrt(rest)
            images[count] = multiply(basis[count])
            waiting.append(images[count])
            count += 1
    values, vectors = np.linalg.eigh(images[:count] @ basis[:count].T)
    return values, vectors.T @ basis[:count]
