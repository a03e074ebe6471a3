"""The cases that the original toolkits left, and the rule by which a spectrogram must match them."""

import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def cases(reference):
    """Return a toolkit's cases of one kind, each with its arrays under `data`."""

    def of(toolkit, kind):
        folder = reference / toolkit
        found = [case for case in json.loads((folder / "cases.json").read_text())["cases"] if case["kind"] == kind]
        assert found
        files = [case.get("file") or case.get("npz") for case in found]
        return [case | {"data": dict(np.load(folder / f)) if f else {}} for case, f in zip(found, files, strict=True)]

    return of


@pytest.fixture(scope="session")
def assert_magnitudes():
    """Compare [..., frames, bins] before the logarithm: within 1e-4 of a value plus 1e-6 of its frame's largest.

    After it, a nearly empty bin is rounding noise in any single-precision FFT.
    """

    def compare(ours, theirs):
        assert ours.shape == theirs.shape
        assert (np.abs(ours - theirs) <= 1e-4 * theirs + 1e-6 * theirs.max(axis=-1, keepdims=True)).all()

    return compare
