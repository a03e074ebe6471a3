import pytest
from hypothesis import given
from hypothesis import strategies as st

from melmill.errors import NotFoundError, UsageError
from melmill.text.vocabulary import PAD, Vocabulary


def read(tmp_path, content, name="symbols.txt"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Vocabulary.read(path)


def test_extending_keeps_every_id_and_sorts_the_new_symbols():
    grown = Vocabulary().extended("ba").extended("zAb")

    assert grown.symbols == (PAD, "a", "b", "A", "z")
    assert [grown[symbol] for symbol in grown] == [0, 1, 2, 3, 4]


def test_a_missing_symbol_is_named_with_its_code_point():
    with pytest.raises(NotFoundError, match="U\\+00E9"):
        Vocabulary()["é"]


@pytest.mark.parametrize(
    "content",
    [
        "_\nb\n \nAH0\n",
        "\ufeff_\r\nb\r\n \r\nAH0",
        "\n_ \nb\t\n<space>\n AH0\n\n  \n",
        "_ 0\nb 1\n  2\nAH0 3\n",
        "AH0\t3\n\n_\t0\nb\t1\n \t2\n",
        '"_";"0"\n;\n"b";"1"\n" ";"2"\n"AH0";"3"\n',
        "_,0\nb,1\n ,2\nAH0,3\n",
        '["_", "b", " ", "AH0"]',
        '{\n "b": 1,\n "_": 0, "AH0": 3, " ": 2}',
        '{"vocabulary": ["_", "b", " ", "AH0"], "other": 1}',
    ],
)
def test_every_form_of_file_gives_the_same_ids(tmp_path, content):
    assert read(tmp_path, content).symbols == ("_", "b", " ", "AH0")


def test_gaps_in_a_map_keep_the_later_ids(tmp_path):
    vocabulary = read(tmp_path, '{"a": 1, "b": 4}')

    assert (vocabulary[PAD], vocabulary["a"], vocabulary["b"], len(vocabulary)) == (0, 1, 4, 5)


def test_a_repeated_symbol_has_its_last_id_as_in_vits(tmp_path):
    vocabulary = read(tmp_path, "_\n'\na\n'\nb\n")

    assert (vocabulary["'"], vocabulary["b"]) == (3, 4)


def test_digits_and_brackets_are_symbols(tmp_path):
    assert read(tmp_path, '[PAD]\n"\n1\n2\n{\n').symbols == ("[PAD]", '"', "1", "2", "{")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a\nb\n", "Id 0 is padding, but here it is 'a'"),
        ("", "must list padding"),
        ("_\na\n\nb\n", "Line 3 is empty"),
        ("_ 0\na 1\nb\n", "not 'b'"),
        ('{"_": 0, "a": 1, "b": 1}', "share the id 1"),
        ('{"a": 99999999999}', "Ids run from 0"),
        ('["_", "a"', "As JSON"),
        ('["_", 3]', "As JSON"),
        ("_\né\n".encode("latin-1"), ":2: this vocabulary is not UTF-8"),
        ("_\na\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_file_whose_ids_are_in_doubt_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, content)


def test_deep_nesting_and_a_missing_file_are_refused(tmp_path):
    with pytest.raises(UsageError, match="As JSON"):
        read(tmp_path, "[" * 100_000, "deep.json")
    with pytest.raises(UsageError, match="cannot be read"):
        Vocabulary.read(tmp_path / "absent.txt")


@given(st.lists(st.text(min_size=1), min_size=1))
def test_any_symbols_survive_writing_and_reading(tmp_path_factory, symbols):
    path = tmp_path_factory.mktemp("vocabulary") / "saved"
    Vocabulary([PAD, *symbols]).write(path)

    assert Vocabulary.read(path).symbols == (PAD, *symbols)
