"""How well and how fast batches are planned, beside lhotse's DynamicBucketingSampler.

python -m benchmarks.plan [--no-lhotse] [--huge N]
"""

import argparse
import itertools
import time
import tracemalloc
import warnings

import numpy as np

import melmill
from melmill.hashing import uniform

FRAME_RATE = 22050 / 256
SECONDS = 200  # Of padded audio in a batch.
MAX_FRAMES = int(SECONDS * FRAME_RATE)
RANKS = 8


def ljspeech_like(count=13_100):
    """Frames of clips from 1.1 to 10.1 s, most of them long: 6.5 s on average."""
    return ((1.1 + 9 * uniform(1, np.arange(count)) ** (2 / 3)) * FRAME_RATE).astype(np.int64)


def libritts_like(count=150_000):
    """Frames of clips from 0.3 to 35 s, log-normal with a long tail: 6 s on average."""
    index = np.arange(count)
    normal = np.sqrt(-2 * np.log1p(-uniform(2, index))) * np.cos(2 * np.pi * uniform(3, index))
    return (np.clip(np.exp(1.5 + 0.8 * normal), 0.3, 35) * FRAME_RATE).astype(np.int64)


def costs(batches, lengths):
    return np.array([len(batch) * lengths[batch].max() for batch in batches])


def padding(batches, lengths):
    """The share of padded frames that hold nothing."""
    return 1 - sum(lengths[batch].sum() for batch in batches) / costs(batches, lengths).sum()


def recurrence(first, second, count):
    """The share of pairs of batch-mates in one epoch that meet again in another."""
    home = -1 - np.arange(count)
    for number, batch in enumerate(second):
        home[batch] = number
    together = np.concatenate([np.unique(home[batch], return_counts=True)[1] for batch in first])
    return (together * (together - 1)).sum() / sum(len(batch) * (len(batch) - 1) for batch in first)


def imbalance(parts, lengths):
    """By how much a step's costliest rank exceeds the mean, on average."""
    table = np.array([costs(part, lengths) for part in parts])
    return (table.max(axis=0) / table.mean(axis=0)).mean() - 1


def ours(lengths):
    return lambda epoch, world: [
        list(melmill.plan(lengths, max_frames=MAX_FRAMES, epoch=epoch, rank=rank, world_size=world))
        for rank in range(world)
    ]


def lhotses(lengths):
    from lhotse import CutSet, MonoCut
    from lhotse.dataset import DynamicBucketingSampler

    cuts = CutSet.from_cuts(MonoCut(str(i), 0, frames / FRAME_RATE, 0) for i, frames in enumerate(lengths.tolist()))

    def part(epoch, rank, world):
        sampler = DynamicBucketingSampler(
            cuts, max_duration=SECONDS, num_buckets=30, shuffle=True, rank=rank, world_size=world
        )
        sampler.set_epoch(epoch)
        # A cut repeated to fill the last step has a suffix on its id.
        return [np.array([int(cut.id.partition("_")[0]) for cut in batch]) for batch in sampler]

    return lambda epoch, world: [part(epoch, rank, world) for rank in range(world)]


def quality(name, planner, lengths):
    start = time.process_time()
    epochs = [planner(epoch, 1)[0] for epoch in range(3)]
    seconds = (time.process_time() - start) / len(epochs)
    mates = [recurrence(first, second, len(lengths)) for first, second in itertools.pairwise(epochs)]
    print(
        f"  {name:8} padding {np.mean([padding(epoch, lengths) for epoch in epochs]):.2%}, "
        f"mates recurring {np.mean(mates):.1%}, costliest of {RANKS} ranks {imbalance(planner(0, RANKS), lengths):+.2%}"
        f", batches {[len(epoch) for epoch in epochs]}, {seconds:.3f} CPU s an epoch",
        flush=True,
    )


def least_time(job):
    times = []
    for _ in range(2):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def scale(lengths):
    def job():
        return melmill.plan(lengths, max_frames=MAX_FRAMES, world_size=RANKS)

    sorting, planning = least_time(lambda: np.argsort(lengths, kind="stable")), least_time(job)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1] + lengths.nbytes
    tracemalloc.stop()
    print(
        f"{len(lengths):,} lengths: {planning:.2f} CPU s, {planning / sorting:.2f} × a stable argsort "
        f"({sorting:.2f} s); at most {peak / 1e9:.2f} GB allocated, the lengths included"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-lhotse", action="store_true", help="skip the peer, which takes a few minutes")
    parser.add_argument("--huge", type=int, default=10_000_000, help="lengths in the run for time and memory")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name, lengths in (("LJSpeech-like", ljspeech_like()), ("LibriTTS-like", libritts_like())):
        print(f"{len(lengths):,} {name} lengths, {SECONDS} s a batch")
        quality("melmill", ours(lengths), lengths)
        if not arguments.no_lhotse:
            quality("lhotse", lhotses(lengths), lengths)
    scale(libritts_like(arguments.huge))


if __name__ == "__main__":
    main()
