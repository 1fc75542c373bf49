"""Plots of what a network has learned."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Floats
from .parts import COLOURS, GREY, axes_or_new, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_RUNS, _MOST_POINTS = 150, 20_000
_PARTS: dict[str, Any] = {
    "real": np.real,
    "imaginary": np.imag,
    "magnitude": np.abs,
    "phase": np.angle,
}


def latent_trajectories(
    model: Any, recording: Recording, *, coordinates: tuple[int, int] = (0, 1), ax: Any = None
) -> "Axes":
    """The first runs in two latent coordinates; a dot marks each start."""
    ax = axes_or_new(ax)
    runs = recording.runs[:_MOST_RUNS]
    states = _plane(model.encode(recording.crop(0, runs[-1].stop)), coordinates)
    for run in runs:
        path = states[run]
        ax.plot(*path.T, color=COLOURS[0], linewidth=0.7, alpha=0.6)
        ax.plot(*path[np.isfinite(path).all(axis=1)][:1].T, ".", color=COLOURS[1], markersize=3)
    ax.set(xlabel=f"latent {coordinates[0]}", ylabel=f"latent {coordinates[1]}")
    return ax


def eigenfunction(
    model: Any,
    recording: Recording,
    index: int = 0,
    *,
    part: Literal["real", "imaginary", "magnitude", "phase"] = "real",
    channels: tuple[int, int] | None = None,
    ax: Any = None,
) -> "Axes":
    """A Koopman autoencoder's eigenfunction, as a colour on the recording's states.

    The plane is that of two ``channels``: by default the data's own if they have just two,
    and otherwise their first two principal components.
    """
    values = _PARTS[part](model.eigenfunctions(recording)[:, index])
    colours = {"magnitude": "viridis", "phase": "twilight"}.get(part, "coolwarm")
    return _field(recording, values, f"eigenfunction {index}, {part}", colours, channels, ax)


def eigenvalue_field(
    model: Any,
    recording: Recording,
    index: int = 0,
    *,
    part: Literal["growth", "frequency"] = "frequency",
    channels: tuple[int, int] | None = None,
    ax: Any = None,
) -> "Axes":
    """A Koopman autoencoder's rate at each state, in the plane of ``eigenfunction``.

    Growth at a point depends on the encoder's radial scale, and the plot says so.
    """
    rates = model.rates(recording)[:, index]
    if part == "frequency":
        return _field(recording, rates.imag, "ω (rad/s)", "viridis", channels, ax)
    ax = _field(recording, rates.real, "μ (1/s)", "viridis", channels, ax)
    note = "μ is the system's only at a fixed point, or averaged over an orbit"
    ax.set_title(note, fontsize="x-small", color=GREY)
    return ax


def training(model: Any, *, ax: Any = None) -> "Axes":
    """A network's held-out error at each check, by stage, against that of its start."""
    ax, history = axes_or_new(ax), model.history
    start = ax.axhline(history["held_out_error"][0], color=GREY, linestyle="--", linewidth=1)
    handles = {"start": start}
    for colour, (stage, rows) in zip(
        COLOURS, history[1:].groupby("stage", sort=False), strict=False
    ):
        (handles[stage],) = ax.plot(rows["held_out_error"], color=colour, marker=".")
    ax.set(xlabel="check", ylabel="held-out error (share of variance)", yscale="log")
    legend(ax, handles)
    return ax


def _plane(values: Floats, columns: tuple[int, int]) -> Floats:
    if max(columns) >= values.shape[1]:
        raise ValueError(f"a plot of coordinates {columns} needs more than {values.shape[1]}")
    return values[:, list(columns)]


def _field(
    recording: Recording,
    values: Floats,
    label: str,
    colours: str,
    channels: tuple[int, int] | None,
    ax: Any,
) -> "Axes":
    from ..models.pca import PCA

    if channels is None and recording.n_channels > 2:
        points, names = PCA(rank=2).fit(recording).encode(recording), ["component 0", "component 1"]
        points = _plane(points, (0, 1))
    else:
        channels = channels or (0, 1)
        points = _plane(recording.read(), channels)
        names = [
            recording.channels[at] if recording.channels else f"channel {at}" for at in channels
        ]
    shown = np.flatnonzero(np.isfinite(values))
    shown = np.random.default_rng(0).permutation(shown)[:_MOST_POINTS]
    ax = axes_or_new(ax)
    dots = ax.scatter(
        *points[shown].T, c=values[shown], cmap=colours, s=4, linewidths=0, rasterized=True
    )
    if np.ptp(values[shown]) < 1e-3 * abs(middle := values[shown].mean()):
        # Stretching rounding error over the whole scale would show structure where there is none.
        dots.set_clim(middle - 5e-4 * abs(middle), middle + 5e-4 * abs(middle))
    ax.figure.colorbar(dots, ax=ax, label=label).formatter.set_useOffset(False)
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    return ax
