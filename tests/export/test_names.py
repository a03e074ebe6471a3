import unicodedata

from hypothesis import example, given
from hypothesis import strategies as st

from melmill.export.names import file_names


def test_an_id_that_will_do_is_kept():
    ids = ["LJ001-0001", "p225_001", "song 1.a", "歌#2"]

    assert file_names(ids) == ids


@given(st.lists(st.text(max_size=300) | st.text("aA./\\ é\u0301e", max_size=3)))
@example(["", "..", "../a", "a/b", "a_b", "A_b", "CON", "nul.txt", "-rf", "=1+1", "a|b", "a\n", "é" * 200, "a", "a"])
def test_names_are_safe_and_distinct_on_any_file_system(ids):
    names = file_names(ids)

    assert len({unicodedata.normalize("NFD", name).lower() for name in names}) == len(ids)
    for name in names:
        assert name.isprintable() and 0 < len(name.encode()) < 200
        assert not set(name) & set('/\\:*?"<>|,')
        assert name[0] not in "-.=+@ " and name[-1] not in ". "
        assert name.lower().partition(".")[0] not in ("con", "nul")


def test_a_changed_name_never_takes_another_ids():
    [changed] = file_names(["a/b"])

    assert file_names(["a/b", changed])[1] == changed
