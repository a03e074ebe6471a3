import itertools
import pickle

import numpy as np
import pytest

from melmill.errors import MelmillError, UnusableError, UsageError
from melmill.recipe import TextSpec
from melmill.text.encoder import Encoder
from melmill.text.tokenizer import Tokenizer
from melmill.text.vocabulary import Vocabulary


def learnt(text, **spec):
    encoder = Encoder(TextSpec(**spec))
    return encoder.learn(encoder.spell(text).symbols)


def fixed(tmp_path, symbols, **spec):
    (tmp_path / "v.txt").write_text("\n".join(symbols))
    return Encoder(TextSpec(vocabulary=str(tmp_path / "v.txt"), **spec))


@pytest.mark.parametrize(("bos", "eos", "blank"), list(itertools.product([False, True], repeat=3)))
def test_added_tokens_are_laid_out_alike_for_ids_values_and_counts(bos, eos, blank):
    encoder = learnt("ab", bos=bos, eos=eos, blank=blank)
    middle = ["<blank>", "b", "<blank>", "a", "<blank>"] if blank else ["b", "a"]
    expected = ["<bos>"] * bos + middle + ["<eos>"] * eos

    ids = encoder.encode("ba")

    assert ids.dtype == np.int64
    assert [encoder.vocabulary.symbols[i] for i in ids] == expected
    assert encoder.spread([7, 9]).tolist() == [{"b": 7, "a": 9}.get(symbol, 0) for symbol in expected]
    assert encoder.count(np.array([2])).tolist() == [len(expected)]
    assert encoder.decode([*ids, 0, 0]) == "ba"


def test_inference_never_drops_a_symbol():
    with pytest.raises(UnusableError, match="U\\+0063"):
        learnt("ab").encode("abc")


def test_a_fixed_vocabulary_keeps_its_ids_and_its_size(tmp_path):
    encoder = fixed(tmp_path, ["_", "z", "a", "</s>"], blank=True, eos=True).learn("q")

    assert encoder.encode("az").tolist() == [0, 2, 0, 1, 0, 3]
    assert len(encoder.vocabulary) == 4
    with pytest.raises(UsageError, match="has no <bos>"):
        encoder.with_spec(TextSpec(bos=True))


def test_turning_on_a_special_token_keeps_the_learnt_ids():
    assert learnt("ab").with_spec(TextSpec(eos=True)).encode("ab").tolist() == [1, 2, 3]


def test_a_saved_tokenizer_needs_no_other_file_and_can_fix_a_vocabulary(tmp_path):
    (tmp_path / "words").write_text("go G OW\nno N OW\n")
    encoder = fixed(tmp_path, ["_", "OW", "N", "G"], frontend="lexicon", lexicon=str(tmp_path / "words"))
    Tokenizer(encoder).save(tmp_path / "saved.json")
    (tmp_path / "words").unlink()
    (tmp_path / "v.txt").unlink()

    for copy in (Tokenizer.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(encoder))):
        assert copy.encode("no go").tolist() == [2, 1, 3, 1]
    assert Encoder.loads(encoder.dumps()).with_spec(TextSpec(blank=True)).encode("no").tolist() == [0, 2, 0, 1, 0]
    assert Vocabulary.read(tmp_path / "saved.json").symbols == ("_", "OW", "N", "G")


@pytest.mark.parametrize(("chance", "inferred"), [(1.0, "{G OW1} zq"), (0.5, "{G OW1} zq"), (0.0, "go zq")])
def test_inference_uses_pronunciations_unless_training_never_did(chance, inferred):
    encoder = learnt("go zq", frontend="arpabet", p_pronunciation=chance)

    assert encoder.decode(encoder.encode("Go zq")) == inferred


def test_each_word_is_drawn_whole():
    encoder = learnt("go no", frontend="arpabet", p_pronunciation=0.5)
    symbols, words, variants = encoder.spell("go no")

    keep = encoder.choose(words, variants, lambda numbers: np.array([0.0, 0.9, 0.1])[numbers])

    assert list(itertools.compress(symbols, keep)) == ["g", "o", " ", "N", "OW1"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda encoder: encoder.decode([99]),
        lambda encoder: encoder.decode([-1]),
        lambda encoder: encoder.decode([[1]]),
        lambda encoder: encoder.encode(["a"]),
        lambda encoder: encoder.loads(b'["a"]'),
    ],
)
def test_a_mistake_gives_one_of_our_errors(mistake):
    with pytest.raises(MelmillError):
        mistake(learnt("ab"))
