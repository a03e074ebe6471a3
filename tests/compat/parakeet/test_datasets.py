import numpy as np
import pytest

from melmill.compat import parakeet as pk
from melmill.errors import UsageError

TEN = list(range(10))


def test_indexing():
    squares = pk.TransformDataset(TEN, lambda x: x * x)

    assert list(squares) == [x * x for x in TEN]
    assert (squares[-1], squares[8:2:-3], squares[[1, 1]], squares[np.array([3])]) == (81, [64, 25], [1, 1], [9])
    assert squares[[True, False]] == [1, 0]


def test_a_filter_asks_once_and_a_cache_keeps_what_it_made():
    asked = []
    odd = pk.FilterDataset(TEN, lambda x: asked.append(x) or x % 2)
    cached = pk.CacheDataset(pk.TransformDataset(TEN, lambda x: [x]))

    assert (list(odd), odd[-1], asked) == ([1, 3, 5, 7, 9], 9, TEN)
    assert cached[2] is cached[2]


def test_slices_subsets_and_chains():
    assert list(pk.SliceDataset(TEN, 2, 5, order=TEN[::-1])) == [7, 6, 5]
    assert pk.SliceDataset(TEN, 2, 5)[-3] == 2
    assert pk.SubsetDataset(TEN, [4, 4, 1])[-1] == 1
    assert pk.ChainDataset([1], [], [2, 3])[-2:] == [2, 3]
    for dataset, index in [
        (pk.SliceDataset(TEN, 2, 5), 3),
        (pk.SliceDataset(TEN, 2, 5), -4),
        (pk.ChainDataset(TEN), -1),
    ]:
        with pytest.raises(IndexError):
            dataset[index]


def test_parts_side_by_side():
    pairs, named = pk.TupleDataset(TEN, TEN[::-1]), pk.DictDataset(a=TEN, b=TEN[::-1])

    assert (len(pairs), pairs[1], pairs[:2], pairs[[0, 1]]) == (10, (1, 8), [(0, 9), (1, 8)], ([0, 1], [9, 8]))
    assert (len(named), named[:1], named[[0, 1]]) == (10, [{"a": 0, "b": 9}], {"a": [0, 1], "b": [9, 8]})


@pytest.mark.parametrize(
    "make",
    [
        lambda: pk.SliceDataset(TEN, 5, 4),
        lambda: pk.SliceDataset(TEN, -1, 4),
        lambda: pk.SliceDataset(TEN, 0, 11),
        lambda: pk.SliceDataset(TEN, 0, 1, order=[0]),
        lambda: pk.SubsetDataset([1], [0, 0]),
        lambda: pk.TupleDataset([1, 2], TEN),
        lambda: pk.DictDataset(),
    ],
)
def test_what_cannot_work_is_refused_at_once(make):
    with pytest.raises(UsageError):
        make()
