"""Makes pendulum.csv and pendulum_new.csv: how long a damped pendulum takes to reach the bottom.

Each run integrates the equation of motion, then adds 2 ms of timing noise.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.stats import qmc

INPUTS = {
    "length_m": (0.5, 2.0),
    "release_angle_deg": (10.0, 150.0),
    "damping_per_s": (0.0, 1.5),
    "drag_per_m": (0.0, 0.5),
}
GRAVITY = 9.81
TIMING_NOISE_S = 0.002


def fall_time(length: float, release_angle: float, damping: float, drag: float) -> float:
    def motion(time: float, state: NDArray[np.float64]) -> list[float]:
        angle, rate = state
        friction = (damping + drag * length * abs(rate)) * rate
        return [rate, -GRAVITY / length * np.sin(angle) - friction]

    def at_bottom(time: float, state: NDArray[np.float64]) -> float:
        return float(state[0])

    start = [np.radians(release_angle), 0.0]
    swing = solve_ivp(motion, (0, 4), start, events=at_bottom, rtol=1e-9, atol=1e-9)
    return float(swing.t_events[0][0])


def write_table(name: str, columns: list[str], rows: NDArray[np.float64]) -> None:
    path = Path(__file__).with_name(name)
    np.savetxt(path, rows, fmt="%.4f", delimiter=",", header=",".join(columns), comments="")


def main() -> None:
    rng = np.random.default_rng(0)
    low, high = np.transpose(list(INPUTS.values()))
    X = qmc.scale(qmc.Sobol(len(INPUTS), rng=rng).random(256), low, high).round(4)
    times = [fall_time(*row) for row in X] + rng.normal(0, TIMING_NOISE_S, len(X))
    write_table("pendulum.csv", [*INPUTS, "fall_time_s"], np.column_stack([X, times]))
    write_table("pendulum_new.csv", [*INPUTS], rng.uniform(low, high, (5, len(INPUTS))))


if __name__ == "__main__":
    main()
