"""Plots. Each draws on ``ax``, or on a new figure, and returns the axes."""

from .latent_space import eigenfunction, eigenvalue_field, latent_trajectories, training
from .memory import (
    fluctuation_dissipation,
    forcing,
    kernel_eigenvalues,
    memory_kernel,
    memory_parts,
)
from .scores import elbow, forecast_skill, groups
from .spectra import eigenvalues, mode, timescales
from .time_courses import forecast, tracked, tracked_operators

__all__ = [
    "eigenfunction",
    "eigenvalue_field",
    "eigenvalues",
    "elbow",
    "fluctuation_dissipation",
    "forcing",
    "forecast",
    "forecast_skill",
    "groups",
    "kernel_eigenvalues",
    "latent_trajectories",
    "memory_kernel",
    "memory_parts",
    "mode",
    "timescales",
    "tracked",
    "tracked_operators",
    "training",
]
