"""The accuracy rule, which is stated before the logarithm."""

import numpy as np


def assert_accurate(values, exact):
    """A value may be off by 1e-4 of itself plus 1e-6 of its frame's largest."""
    assert values.shape == exact.shape
    allowed = 1e-4 * np.abs(exact) + 1e-6 * np.abs(exact).max(axis=1, keepdims=True)
    assert (np.abs(values - exact) <= allowed).all(), (
        f"{np.max(np.abs(values - exact) / allowed):.2f} of what is allowed"
    )
