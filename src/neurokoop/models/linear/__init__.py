"""Linear models: a basis, and a regression on lagged moments."""
