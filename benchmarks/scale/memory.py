"""The peak memory of prepare and of an epoch, each in a process of its own. Pages mapped from files do not count."""

import multiprocessing
import re
import shutil
import time
from pathlib import Path

import melmill
from benchmarks.scale import rows

LIMIT_MB = 500
GROWTH = 1.25  # The peak varies between runs with what the threads happen to hold at once.


def own_megabytes(pid="self"):
    kilobytes = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes[1]) * 1024 / 1e6 if kilobytes else 0


def peak(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    most = 0
    while process.is_alive():
        most = max(most, own_megabytes(process.pid))
        time.sleep(0.002)
    if process.exitcode:
        raise RuntimeError(f"{function.__name__} failed.")
    return most


def prepare(corpus, times, store):
    melmill.prepare(rows.repeated(corpus, times), store, workers=2)


def epoch(store):
    for _ in melmill.Loader(melmill.open(store), ["tokens", "mel", "stop"], max_frames=20_000, threads=2):
        pass


def report(corpus, folder):
    melmill.prepare(rows.first(corpus, 4), folder / "small")
    epoch(folder / "small")  # The kernels are compiled once for each machine, and not in what is measured.
    print("Peak memory in MB, mapped pages aside\n   hours  prepare  epoch")
    peaks = []
    for times in (1, 10):
        store = folder / f"{times}.mill"
        peaks.append((peak(prepare, corpus, times, store), peak(epoch, store)))
        print(f"{melmill.open(store).seconds.sum() / 3600:8.2f} {peaks[-1][0]:8.0f} {peaks[-1][1]:6.0f}", flush=True)
        shutil.rmtree(store)
    return all(large < min(LIMIT_MB, GROWTH * small) for small, large in zip(*peaks, strict=True))
