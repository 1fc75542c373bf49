"""Simulated systems with known answers."""

from .registry import SYSTEMS, simulate

__all__ = ["SYSTEMS", "simulate"]
