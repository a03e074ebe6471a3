import itertools
import json
import multiprocessing
import signal
import threading
import time

import numpy as np
import pytest

import melmill
from melmill.loading.collate import Collator
from melmill.store.contents import Contents
from tests.tones import Tones


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loader")
    return melmill.prepare(Tones(folder / "corpus", 60), folder / "store")


def plain(batches):
    return [{key: np.asarray(value).tolist() for key, value in batch.items()} for batch in batches]


def test_batches_follow_the_plan_on_any_number_of_threads(store):
    options = {"max_frames": 100, "reduction": 2, "seed": 5}
    epochs = [plain(melmill.Loader(store, threads=threads, **options)) for threads in (0, 1, 4)]

    assert epochs[0] == epochs[1] == epochs[2]
    assert [batch["ids"] for batch in epochs[0]] == [
        store[part].ids for part in melmill.plan(store.frame_lengths, **options)
    ]
    assert max(np.prod(np.shape(batch["mel"])[:2]) for batch in epochs[0]) <= 100


def test_a_finished_loop_moves_on_and_a_peek_does_not(store):
    loader = melmill.Loader(store, [], batch_size=7)
    peeked = plain([next(iter(loader))])
    first, second = plain(loader), plain(loader)

    assert (first[:1], len(first), loader.epoch) == (peeked, len(loader), 2)
    assert first != second
    loader.set_epoch(1)
    assert plain(loader) == second


def test_resuming_continues_bit_for_bit_whatever_was_prefetched(store):
    def make(view=store, **options):
        return melmill.Loader(view, ["audio", "mel"], batch_size=7, **{"segment_frames": 3, "threads": 3, **options})

    loader, resumed = make(), make(threads=1)
    loader.set_epoch(4)
    batches = iter(loader)
    list(itertools.islice(batches, 3))
    state = json.loads(json.dumps(loader.state_dict()))
    resumed.load_state_dict(state)

    assert plain(resumed) == plain(batches)
    for other in (make(store[::-1]), make(segment_frames=4), make(melmill.open(store.path, {"mel.n_mels": 40}))):
        with pytest.raises(melmill.MelmillError, match="other"):
            other.load_state_dict(state)


def test_no_batch_overwrites_one_of_which_a_view_is_kept(lj_store):
    loader = melmill.Loader(lj_store, ["mel", "audio"], batch_size=4, segment_frames=150)
    kept = [
        (part, part.copy()) for _ in range(8) for batch in loader for part in (batch["mel"][1, 5:].T, batch["audio"][2])
    ]

    for _ in range(8):
        for batch in loader:
            batch["mel"][:] = batch["audio"][:] = 0

    for part, copy in kept:
        np.testing.assert_array_equal(part, copy)


def test_prefetching_is_bounded(store, monkeypatch):
    made = []
    monkeypatch.setattr(Collator, "__call__", lambda self, indices, epoch: made.append(indices))
    batches = iter(melmill.Loader(store, batch_size=1, threads=2))

    next(batches)
    time.sleep(0.2)

    assert len(made) <= 4


def test_an_error_in_a_thread_reaches_the_caller_with_the_id(store, monkeypatch):
    real, threads = Contents.samples, threading.active_count()
    monkeypatch.setattr(
        Contents, "samples", lambda self, positions: 1 / 0 if 17 in positions else real(self, positions)
    )

    with pytest.raises(melmill.MelmillError, match="Cannot load t0017: ZeroDivisionError"):
        list(melmill.Loader(store, batch_size=8))

    assert threading.active_count() == threads


def test_leaving_a_loop_or_ctrl_c_leaves_no_thread(store):
    loader, threads = melmill.Loader(store, batch_size=2, threads=3), threading.active_count()
    for _ in loader:
        assert threading.active_count() > threads
        break
    assert threading.active_count() == threads

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        for _ in loader:
            signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)
    assert threading.active_count() == threads


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_start_a_loop_but_not_go_on_with_its_parents(store):
    loader = melmill.Loader(store, "tokens, mel", batch_size=2)
    begun = iter(loader)
    next(begun)
    time.sleep(0.2)  # Until the threads are idle.

    def child():
        with pytest.raises(melmill.MelmillError, match="Start a new loop"):
            list(begun)
        assert len(list(loader)) == 30

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)

    assert (process.exitcode, len(list(begun))) == (0, 29)


def test_balancing_draws_speakers_equally_often(lj_store):
    loader = melmill.Loader(lj_store[[0, 1, 3, 5, 7]], ["speaker"], batch_size=5, balance="speaker", threads=0)

    assert np.mean([batch["speaker"] for _ in range(100) for batch in loader]) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fields": ["mels"]}, "no field 'mels'"),
        ({"fields": ["pitch"]}, "pitch.enabled=true"),
        ({"fields": ["durations"]}, "melmill align"),
        ({"max_frames": 20}, "t0038 has 21 frames|t0040 has 21 frames|t0039 has 21 frames"),
        ({"max_frames": None}, "max_frames"),
        ({"segment_frames": 0}, "at least 1"),
        ({"pad_value": {"tokens": 3}}, "pad_value"),
        ({"balance": "gender"}, "speaker"),
    ],
)
def test_what_cannot_be_served_is_refused_before_the_first_batch(store, options, cause):
    with pytest.raises(melmill.MelmillError, match=cause):
        melmill.Loader(store, **{"max_frames": 100, **options})


def test_an_empty_view_and_clips_too_short_for_an_override_are_refused(store):
    with pytest.raises(melmill.MelmillError, match="empty"):
        melmill.Loader(store[:0], batch_size=1)
    with pytest.raises(melmill.MelmillError, match=r"too short.*t0000"):
        melmill.Loader(melmill.open(store.path, {"mel.n_fft": 8192, "mel.padding": "center"}), batch_size=1)
