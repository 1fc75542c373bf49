"""Estimators and the models that they fit."""
