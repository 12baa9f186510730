"""The distribution ρ of the inputs."""

from .axes import Axis, UniformAxis
from .joint import Inputs, InputsArgument, Samples, points_for

__all__ = ["Axis", "Inputs", "InputsArgument", "Samples", "UniformAxis", "points_for"]
