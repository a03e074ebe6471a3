import pytest

from melmill.align.sounds import SILENCE, Inventory, common_sounds
from melmill.text.spelling import by_character


def owners(symbols, words):
    chain = Inventory(["", "a", "sil"], "phones").chain(symbols, words)
    return chain.owners[chain.states != SILENCE][::3].tolist(), chain.owners[chain.states == SILENCE].tolist()


@pytest.mark.parametrize(
    ("text", "sounds", "pauses"),
    [
        ('"aa, a."', [1, 2, 5], [0, 3, 6]),
        ("ˈa ˈa-a", [1, 4, 6], [1, 2, 6]),
        ("한", [0, 0, 0], [0, 0]),
        ("...", [], [0, 0]),
    ],
)
def test_only_sounds_have_states_and_pauses_go_to_the_first_mark(text, sounds, pauses):
    assert owners(*by_character(text)[:2]) == (sounds, pauses)


def test_a_neighbour_never_takes_a_pause_phones_silence():
    assert owners(["SP", "a", "a", "pau", "a", "sil"], [0] * 6) == ([0, 1, 2, 3, 4, 5], [0, 1, 5])


def test_a_rare_sound_is_learnt_with_its_relatives():
    sounds = common_sounds([["AH0"] * 60, ["AH1", "OY1", "OY2"] * 3, ["q", ","]], "phones")

    assert sounds == ["", "AH0", "OY"]
    assert Inventory(sounds, "phones").chain(["AH1", "OY0", "q"], [1] * 3).states[1:-1:3].tolist() == [4, 7, 1]
    assert common_sounds([["é", "E"] * 3], "characters") == ["", "e"]
    assert common_sounds([["@K", "c"] * 3], "arpabet") == ["", "K"]
