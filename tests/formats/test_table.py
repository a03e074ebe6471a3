import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from melmill import MelmillError
from melmill.formats.lines import MAX_LINE
from melmill.formats.table import Table

TEXTS = st.text('ab ,;|\t"é', min_size=1, max_size=12).map(str.strip).filter(bool)


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_the_csv_module_writes_is_read_back(tmp_path, separator, quoting):
    @given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4))
    def check(texts):
        rows = [[f"u{n}", *pair] for n, pair in enumerate(texts)]
        with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator, quoting=quoting).writerows([["id", "a", "b"], *rows])

        assert [cells for _, cells in Table(tmp_path / "t.csv", is_header=lambda cells: cells[0] == "id")] == rows

    check()


def test_rows_keep_their_line_numbers_past_blank_lines_and_broken_cells(tmp_path):
    (tmp_path / "t.csv").write_text('a,"one\n\nmore"\n\nb,two\n')

    assert list(Table(tmp_path / "t.csv")) == [(1, ["a", "one more"]), (5, ["b", "two"])]


def test_an_unquoted_separator_in_a_text_is_reported_not_cut_off(tmp_path):
    (tmp_path / "t.csv").write_text("a,One.\nb,It cost 1,000 pounds.\nc,Three.\n")
    problem = list(Table(tmp_path / "t.csv"))[1]

    assert (problem.line, problem.id) == (2, "b") and "quotes" in problem.message


@pytest.mark.parametrize("piece", ['"', '",', ', "', " ", '"|', ',"a', '" "'])
def test_a_long_line_of_quotes_and_separators_is_read_to_its_end(tmp_path, piece):
    (tmp_path / "t.csv").write_text(f"a,b\nc,d\ne,{piece * 100_000}x\nf,g\n")

    assert list(Table(tmp_path / "t.csv"))[-1] == (4, ["f", "g"])


def test_a_line_past_the_limit_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("a|b\n" + "x" * (MAX_LINE + 1))

    with pytest.raises(MelmillError, match=r"t\.csv:2: The line is over"):
        Table(tmp_path / "t.csv")
