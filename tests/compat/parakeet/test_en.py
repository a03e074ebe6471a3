import random

from melmill.compat.parakeet import en


def test_the_symbols(cases):
    assert en.symbols == cases("parakeet", "symbols")[0]["data"]["symbols"].tolist()
    assert en.n_vocab == 149


def test_every_reference_text(cases):
    for case in cases("parakeet", "text_to_sequence"):
        for i, text in enumerate(case["texts"]):
            assert (ids := en.text_to_sequence(text, **case["params"])) == case["data"][f"ids_{i}"].tolist()
            assert en.sequence_to_text(ids) == case["extra"]["decoded"][i]


def test_the_originals_misreadings_are_not_copied(cases):
    [case] = cases("parakeet", "text_bugs")
    for i, text in enumerate(case["texts"]):
        assert en.text_to_sequence(text) == case["data"][f"right_{i}"].tolist()


def test_each_word_that_is_found_takes_one_draw():
    random.seed(4)
    words = ["{K AE1 T}" if random.random() < 0.5 else "cat" for _ in range(8)]
    random.seed(4)

    assert en.mix_pronunciation(" Cat read(2) ".join(["cat"] * 8), 0.5) == " Cat read(2) ".join(words)


def test_unknown_ids_are_skipped():
    assert en.sequence_to_text([0, 28, 149, -1, 65, 500, 148]) == "_a{AA ZH}"
