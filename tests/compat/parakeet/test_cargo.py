import numpy as np
import pytest

from melmill.compat import parakeet as pk
from melmill.errors import UsageError

FIVE = list("abcde")


def test_iterating_and_calling_each_start_a_pass():
    cargo = pk.DataCargo(FIVE, "".join, 2)

    assert list(cargo) == list(cargo()) == ["ab", "cd", "e"]
    assert len(cargo) == len(cargo()) == 3
    assert list(short := pk.DataCargo(FIVE, "".join, 2, drop_last=True)) == ["ab", "cd"]
    assert len(short) == 2
    assert list(pk.DataCargo(FIVE, "".join, batch_sampler=[[4, 0], [1]])) == ["ea", "b"]


def test_shuffling_follows_numpys_generator_unless_there_is_a_sampler():
    np.random.seed(1)
    expected = "".join(np.random.permutation(FIVE))
    np.random.seed(1)

    assert list(pk.DataCargo(FIVE, "".join, 5, shuffle=True)) == [expected]
    assert list(pk.DataCargo(FIVE, "".join, 5, pk.SequentialSampler(FIVE), shuffle=True)) == ["abcde"]


def test_the_dataset_may_batch_its_own_examples():
    class Letters(list):
        _batch_examples = "".join

    assert next(iter(pk.DataCargo(Letters(FIVE), batch_size=3))) == "abc"
    with pytest.raises(AttributeError, match="batch_fn"):
        pk.DataCargo(FIVE)


@pytest.mark.parametrize(
    "keys",
    [
        {"batch_size": 0},
        {"batch_size": True},
        {"drop_last": 1},
        {"sampler": [0]},
        {"batch_sampler": [[0]], "shuffle": True},
    ],
)
def test_what_cannot_work_is_refused(keys):
    with pytest.raises(UsageError):
        pk.DataCargo(FIVE, "".join, **keys)
