import numpy as np
import pytest
from scipy.stats import norm

from melmill.align import gaussians


@pytest.mark.parametrize(("frames", "states"), [(1, 1), (7, 17), (64, 33)])
def test_scores_are_the_best_components_log_density(frames, states):
    random = np.random.RandomState(0)
    weights = random.dirichlet([1, 1, 1], states) * [1, 1, 0]
    means, variances = random.normal(size=(states, 3, 5)), random.uniform(0.2, 2, (states, 3, 5))
    x = random.normal(size=(frames, 5)).astype(np.float32)
    densities = norm.logpdf(x[:, None, None], means, np.sqrt(variances)).sum(3)[:, :, :2] + np.log(weights[:, :2])

    scores = gaussians.Scorer(gaussians.Mixtures(weights, means, variances))(x)

    np.testing.assert_allclose(scores[:, :states] - 2.5 * np.log(2 * np.pi), densities.max(2), atol=1e-4)
    assert (scores[:, states:] < -1e20).all()


def test_splitting_and_refitting_find_two_clusters_and_leave_out_unwanted_frames():
    centres = np.repeat([-3, 3, 50], [3000, 1000, 500])
    x = np.random.RandomState(0).normal(centres[:, None], 1, (len(centres), 2)).astype(np.float32)
    path = np.where(centres == 50, -1, 0).astype(np.int32)

    mixtures = gaussians.split(*gaussians.refit(gaussians.flat(2, 2), [x], [path]))
    for _ in range(5):
        mixtures, _ = gaussians.refit(mixtures, [x], [path])

    np.testing.assert_allclose(mixtures.weights, [[0.75, 0.25], [1, 0]], atol=0.01)
    np.testing.assert_allclose(mixtures.means[0], [[-3, -3], [3, 3]], atol=0.1)
    np.testing.assert_allclose(mixtures.variances[0], 1, atol=0.15)
