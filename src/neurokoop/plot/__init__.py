"""Plots. Each draws on ``ax``, or on a new figure, and returns the axes."""

from .brains import brain_mode, networks, scalp_mode
from .cohorts import distributions, explained_variance, fc_agreement, timescale_by_lag
from .latent_space import eigenfunction, eigenvalue_field, latent_trajectories, training
from .memory import (
    fluctuation_dissipation,
    forcing,
    kernel_eigenvalues,
    memory_kernel,
    memory_parts,
)
from .scores import elbow, forecast_skill, groups, slopes
from .spectra import eigenvalues, mode, timescales
from .time_courses import forecast, tracked, tracked_operators

__all__ = [
    "brain_mode",
    "distributions",
    "eigenfunction",
    "eigenvalue_field",
    "eigenvalues",
    "elbow",
    "explained_variance",
    "fc_agreement",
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
    "networks",
    "scalp_mode",
    "slopes",
    "timescale_by_lag",
    "timescales",
    "tracked",
    "tracked_operators",
    "training",
]
