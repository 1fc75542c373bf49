"""Networks. JAX is imported only when one is fitted or loaded."""
