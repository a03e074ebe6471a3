import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from melmill.compat import parakeet as pk
from melmill.compat.parakeet import BucketSampler, PartialyRandomizedSimilarTimeLengthSampler
from melmill.errors import UsageError


@given(st.integers(0, 300), st.sampled_from([1, 2, 4, 16]), st.integers(1, 8))
@example(2, 4, 8)
def test_ranks_share_one_order_and_only_the_padding_repeats(count, batch_size, ranks):
    lengths = np.arange(count) % 7
    samplers = [BucketSampler(lengths, batch_size, num_trainers=ranks, rank=rank) for rank in range(ranks)]
    for _ in range(2):
        parts = [list(sampler) for sampler in samplers]
        drawn = np.bincount(np.concatenate(parts).astype(int), minlength=count)

        assert {len(part) for part in parts} == {len(samplers[0])} == {-(-count // ranks)}
        assert not count or 1 <= drawn.min() >= drawn.max() - 1


def test_batches_come_from_one_group_and_the_longest_clips_come_last():
    lengths = np.random.default_rng(0).permutation(107)
    order = lengths[list(PartialyRandomizedSimilarTimeLengthSampler(lengths, 4, 20))]
    groups = order[:100].reshape(-1, 4) // 20
    unmoved = lengths[list(PartialyRandomizedSimilarTimeLengthSampler(lengths, 4, 20, permutate=False))]

    assert (groups == groups[:, :1]).all()
    assert (np.diff(groups[:, 0]) < 0).any()
    assert sorted(order[100:]) == list(range(100, 107))
    assert (unmoved // 20 == np.arange(107) // 20).all()
    assert (np.diff(unmoved) < 0).any()


def test_the_order_follows_from_seed_and_epoch():
    def sampler(seed):
        return PartialyRandomizedSimilarTimeLengthSampler([5] * 64, seed=seed)

    first, second = list(running := sampler(1)), list(running)
    (resumed := sampler(1)).set_epoch(1)

    assert first == list(sampler(1)) != second == list(resumed)
    assert list(sampler(2)) not in (first, second)
    assert type(first[0]) is np.int64
    assert running.sorted_indices.tolist() == list(range(64))


def test_the_default_group():
    assert [BucketSampler([1] * n, 4, num_trainers=2).batch_group_size for n in (1000, 30, 3)] == [256, 24, 8]


@pytest.mark.parametrize("keys", [{"batch_group_size": 6}, {"rank": 1}, {"batch_size": 0}])
def test_the_originals_assertions(keys):
    with pytest.raises(AssertionError):
        BucketSampler([1] * 20, **keys)


def test_the_simple_samplers():
    assert sorted(pk.SubsetRandomSampler([7, 3, 9])) == [3, 7, 9]
    assert set(drawn := list(pk.RandomSampler("a", replacement=True, num_samples=5))) == {0}
    assert len(drawn) == 5
    for make in (lambda: pk.RandomSampler([]), lambda: pk.RandomSampler("ab", num_samples=1)):
        with pytest.raises(UsageError):
            make()
