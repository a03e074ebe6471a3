import pytest

import melmill
from melmill.recipe import builtin_recipes, to_toml


@pytest.mark.parametrize("name", builtin_recipes())
def test_a_printed_recipe_reads_back_the_same(name, tmp_path):
    (tmp_path / "mine.toml").write_text(to_toml(melmill.load_recipe(name)))

    assert melmill.load_recipe(tmp_path / "mine.toml") == melmill.load_recipe(name)


def test_a_file_starts_from_its_base_or_from_hifigan_and_overrides_come_last(tmp_path):
    (tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbfbase = 'vocos'\r\n[mel]\r\nn_mels = 64\r\nfmin = 20\r\n")
    (tmp_path / "b.toml").write_text("base = 'a.toml'\n[pitch]\nfmax = 500\n[text]\nlexicon = 'words.txt'")
    (tmp_path / "c.toml").write_text("")

    recipe = melmill.load_recipe(tmp_path / "b.toml", {"mel.fmin": "30", "mel.fmax": "none", "mel.clip": "[-4, 4]"})

    assert (recipe.audio.sample_rate, recipe.mel.n_mels, recipe.mel.fmin, recipe.mel.fmax) == (24000, 64, 30, None)
    assert (recipe.mel.clip, recipe.pitch.enabled, recipe.text.lexicon) == ((-4, 4), True, str(tmp_path / "words.txt"))
    assert melmill.load_recipe(tmp_path / "c.toml") == melmill.load_recipe("HiFiGAN") == melmill.Recipe()


@pytest.mark.parametrize(
    ("overrides", "remedy"),
    [
        ({"mel.n_mel": 80}, "Did you mean mel.n_mels"),
        ({"sample_rate": 16000}, "Did you mean audio.sample_rate"),
        ({"mel.win_length": 2048}, "at most 1024"),
        ({"audio.sample_rate": 8000}, "mel.fmax to at most 4000"),
        ({"mel.fmin": 9000}, "Lower mel.fmin"),
        ({"mel.hop_length": 0}, ">= 1"),
        ({"mel.hop_length": 2000}, "Lower mel.hop_length"),
        ({"mel.n_mels": "many"}, "mel.n_mels cannot be 'many'"),
        ({"mel.mean": "nan"}, "finite"),
        ({"text.lexicon": "C:\new\0.txt"}, "single quotes"),
        ({"text.frontend": "ipa"}, "espeak"),
        ({"audio.peak": 0.9, "audio.loudness": -23}, "Keep one"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_the_remedy(overrides, remedy):
    with pytest.raises(melmill.MelmillError, match=remedy):
        melmill.load_recipe("hifigan", overrides)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[mel\n", "line 1"),
        ("base = 'bad.toml'", "no loop"),
        ("[mel]\nbands = 3", "bad.toml: 'mel.bands'"),
        ("#" * 2**21, "too large"),
    ],
    ids=["syntax", "loop", "key", "size"],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)

    with pytest.raises(melmill.MelmillError, match=cause):
        melmill.load_recipe(tmp_path / "bad.toml")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(melmill.MelmillError, match="Did you mean hifigan"):
        melmill.load_recipe("hifi-gan")
