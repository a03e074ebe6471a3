import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from melmill.align.sounds import Inventory
from melmill.align.viterbi import best_path
from melmill.text.spelling import by_character

INVENTORY = Inventory(["", "a", "b"], "characters")
TEXTS = st.text("ab ,", min_size=1, max_size=30)


def chain_of(text):
    return INVENTORY.chain(*by_character(text)[:2])


def total(path, scores, chain):
    moves = np.diff(path, prepend=path[0])
    assert path[0] <= 1 and path[-1] >= len(chain.states) - 2 and set(moves) <= {0, 1, 2}
    entries = np.choose(moves, [0, chain.step[path], chain.skip[path]])
    return (scores[np.arange(len(path)), chain.states[path]] + entries).sum(dtype=np.float64)


def best_total(scores, chain):
    best = np.where(np.arange(len(chain.states)) < 2, scores[0, chain.states], -np.inf)
    for row in scores[1:]:
        padded = np.concatenate([[-np.inf, -np.inf], best])
        best = np.max([best, padded[1:-1] + chain.step, padded[:-2] + chain.skip], 0) + row[chain.states]
    return best[-2:].max()


@given(TEXTS, st.integers(0, 60), st.integers(0, 99))
def test_the_path_is_the_best_and_a_narrow_band_still_gives_a_legal_one(text, spare, seed):
    chain = chain_of(text)
    scores = np.random.RandomState(seed).normal(0, 10, (chain.min_frames + spare, INVENTORY.states)).astype(np.float32)

    exact, banded = (total(best_path(scores, *chain[:3], band), scores, chain) for band in (1024, 8))

    assert abs(exact - best_total(scores, chain)) < 0.01
    assert -1e6 < banded <= exact + 0.01


def test_the_band_follows_a_long_utterance_through_a_long_pause():
    chain = chain_of("ab ba " * 500)
    frames = np.full(len(chain.states), 3)
    frames[700] = 5000
    truth = np.repeat(np.arange(len(frames)), frames)
    scores = np.where(np.arange(INVENTORY.states) == chain.states[truth, None], 0, -20).astype(np.float32)

    assert chain.states[700] == 0
    assert np.array_equal(best_path(scores, *chain[:3], 64), truth)
