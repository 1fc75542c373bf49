"""Recordings, their usable windows, and spectra."""
