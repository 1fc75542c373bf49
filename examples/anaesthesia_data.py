"""The EEG of surgical patients, with the monitor's depth index (Ma 2017, figshare 5589841)."""

import numpy as np
from beside import DATA
from numpy.lib.stride_tricks import sliding_window_view

import neurokoop as nk

DT, BIS_DT = 1 / 125, 5
STATES = {"awake": (80, 100), "anaesthetised": (1, 50)}


def patients():
    """Each patient's name, EEG and BIS."""
    for path in sorted((DATA / "anaesthesia_eeg").glob("case*.mat")):
        bis = nk.read(path, variable="bis", dt=BIS_DT).values[:, 0]
        yield path.stem, nk.read(path, variable="EEG", dt=DT), bis


def lasting(bis, state, readings):
    """For each reading, whether the state holds for that many readings from it."""
    low, high = STATES[state]
    return sliding_window_view((low <= bis) & (bis <= high), readings).all(axis=1)


def segments(eeg, bis, state, seconds, most):
    """Up to ``most`` stretches of a state that do not overlap, spread over the operation."""
    readings, firsts = int(np.ceil(seconds / BIS_DT)), []
    for first in np.flatnonzero(lasting(bis, state, readings)):
        if not firsts or first >= firsts[-1] + readings:
            firsts.append(first)
    starts = [round(first * BIS_DT / DT) for first in firsts]
    starts = [start for start in starts if start + seconds / DT <= len(eeg)]
    chosen = np.linspace(0, len(starts) - 1, min(most, len(starts))).astype(int)
    return [eeg.crop(starts[at], starts[at] + round(seconds / DT)) for at in chosen]
