"""Whole jobs beside their peers: epochs of batches, crops, preparing, and starting up."""

import shutil
import subprocess
import sys
import time
from functools import partial

import melmill
from benchmarks.speed import with_lhotse, with_torch
from benchmarks.speed.race import Result, against_fastest, drain, race
from benchmarks.speed.workload import FIELDS, HOP, MAX_FRAMES, RATE


def epochs(work, rounds):
    cuts = with_lhotse.make_cuts(work.paths, work.texts)
    stored = with_lhotse.store_features(cuts, with_lhotse.EXTRACTORS["Fbank"], work.folder / "lhotse")
    cached = with_torch.CachedMels(work.store, work.folder / "npy")
    ours = partial(drain, work.loader())

    def row(name, peer, target, ours, theirs, turns=rounds, **how):
        return against_fastest(name, peer, race({"melmill": ours, **theirs}, turns, **how), work.seconds, target)

    def lhotse(makers):
        return {name: lambda make=make: drain(make()) for name, make in makers.items()}

    batches, npy = "batches, per CPU second", {".npy": partial(drain, cached.loader(0))}
    yield row(batches, "lhotse, on the fly", 12, ours, lhotse(with_lhotse.on_the_fly(cuts)))
    yield row(
        batches, "lhotse's TTS dataset, precomputed", 3, ours, lhotse({"dataset": with_lhotse.precomputed(stored)})
    )
    yield row(
        batches, "lhotse, precomputed features alone", None, ours, lhotse({"alone": with_lhotse.features_alone(stored)})
    )
    yield row(batches, "DataLoader, cached .npy", None, ours, npy, 5 * rounds)
    for dtype, target in (("float32", 2), ("float16", None)):
        with_stored = partial(drain, work.loader(work.stored_mel(dtype)))
        yield row(
            f"stored {dtype} mel, per CPU second", "DataLoader, cached .npy", target, with_stored, npy, 5 * rounds
        )
    wall = {"turns": 5 * rounds, "clock": time.perf_counter}
    both = partial(drain, work.loader(threads=2))
    yield row(
        "batches, wall time on two cores",
        "two-worker DataLoader, cached .npy",
        1,
        both,
        {".npy": partial(drain, cached.loader(2))},
        **wall,
    )
    yield row("loader on two threads", "one thread", 1.7, both, {"one": ours}, **wall)
    clips = [item.samples for item in work.store]
    bare = {"kernel": lambda: drain(melmill.mel(clip, work.store.recipe) for clip in clips)}
    yield row("loader on one thread", "our bare kernel", 0.85, ours, bare, 5 * rounds)


def crops(work, rounds):
    ours = melmill.Loader(
        work.store, ["audio", "mel"], batch_size=with_torch.CROPS, segment_frames=with_torch.SEGMENT, threads=1
    )
    seconds = len(work.store) * with_torch.SEGMENT * HOP / RATE
    for seek, peer, target in (
        (False, "DataLoader, WAV and torch.stft", 10),
        (True, "the same, reading only the crop", None),
    ):
        contenders = {
            "melmill": partial(drain, ours),
            "torch": partial(drain, with_torch.Crops(work, seek=seek).loader()),
        }
        yield against_fastest("vocoder crops, per CPU second", peer, race(contenders, 5 * rounds), seconds, target)


def preparing(work, rounds):
    def lhotse(extractor):
        with_lhotse.store_features(with_lhotse.make_cuts(work.paths, work.texts), extractor, folder)

    folder = work.folder / "fresh"
    contenders = {"melmill": partial(melmill.prepare, work.corpus, folder, workers=1)}
    contenders |= {name: partial(lhotse, extractor) for name, extractor in with_lhotse.EXTRACTORS.items()}
    times = race(contenders, rounds, after=partial(shutil.rmtree, folder))
    yield against_fastest("prepare from WAV, per CPU second", "lhotse, manifests and features", times, work.seconds, 8)


def starting(work, rounds):
    manifest = work.folder / "cuts.jsonl.gz"
    with_lhotse.make_cuts(work.paths, work.texts).to_file(manifest)
    ours = (
        f"import melmill, sys; next(iter(melmill.Loader(melmill.open(sys.argv[1]), {FIELDS}, max_frames={MAX_FRAMES})))"
    )
    commands = {"melmill": ["-c", ours, work.store.path], "lhotse": [with_lhotse.__file__, manifest]}
    contenders = {
        name: partial(subprocess.run, [sys.executable, *words], check=True) for name, words in commands.items()
    }
    times = race(contenders, rounds + 1, time.perf_counter)
    print(f"  to the first batch: melmill {times['melmill']:.2f} s, lhotse {times['lhotse']:.2f} s")
    yield Result("process start to first batch", "lhotse", 1 / times["melmill"], 1 / times["lhotse"], 3)
