"""Plots. Each draws on ``ax``, or on a new figure, and returns the axes."""

from .latent_space import eigenfunction, eigenvalue_field, latent_trajectories, training
from .scores import elbow, forecast_skill, groups
from .spectra import eigenvalues, memory_kernel, mode, timescales

__all__ = [
    "eigenfunction",
    "eigenvalue_field",
    "eigenvalues",
    "elbow",
    "forecast_skill",
    "groups",
    "latent_trajectories",
    "memory_kernel",
    "mode",
    "timescales",
    "training",
]
