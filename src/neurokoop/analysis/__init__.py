"""Scores, nulls and group tests, for any model."""
