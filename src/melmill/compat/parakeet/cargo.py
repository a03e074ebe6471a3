"""Parakeet's DataCargo."""

from collections.abc import Callable, Iterator
from typing import Any

from melmill.compat.errors import MissingMethodError
from melmill.compat.parakeet.samplers import BatchSampler, RandomSampler, Sampler, SequentialSampler
from melmill.errors import UsageError


class DataCargo:
    """Batches of a dataset, made in the calling thread. Iterating over it or calling it starts a new pass."""

    def __init__(
        self,
        dataset: Any,
        batch_fn: Callable[[list[Any]], Any] | None = None,
        batch_size: int = 1,
        sampler: Sampler | None = None,
        shuffle: bool = False,
        batch_sampler: Any = None,
        drop_last: bool = False,
    ) -> None:
        if batch_fn is None and not hasattr(dataset, "_batch_examples"):
            raise MissingMethodError("Give a batch_fn, or a dataset with the method _batch_examples.")
        cuts_batches = batch_sampler is None
        if cuts_batches:
            if sampler is None:
                sampler = RandomSampler(dataset) if shuffle else SequentialSampler(dataset)
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        elif batch_size != 1 or shuffle or sampler is not None or drop_last:
            raise UsageError(
                "A batch_sampler takes the place of batch_size, shuffle, sampler and drop_last. Omit them."
            )
        self.dataset, self.batch_fn = dataset, dataset._batch_examples if batch_fn is None else batch_fn
        self.batch_size, self.drop_last = batch_size if cuts_batches else None, drop_last
        self.sampler, self.batch_sampler = sampler, batch_sampler

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return _Pass(self)

    def __call__(self) -> Iterator[Any]:
        return iter(self)


class _Pass(Iterator[Any]):
    def __init__(self, cargo: DataCargo) -> None:
        self._cargo, self._batches = cargo, iter(cargo.batch_sampler)

    def __len__(self) -> int:
        return len(self._cargo)

    def __next__(self) -> Any:
        return self._cargo.batch_fn([self._cargo.dataset[i] for i in next(self._batches)])
