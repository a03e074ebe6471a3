import numpy as np

from melmill.store import memo


def test_tokens_are_made_once_unless_they_lie_past_the_limit(monkeypatch):
    monkeypatch.setattr(memo, "MOST_TOKENS", 6)
    rows, asked = [[1, 2], [3, 4, 70_000], [5, 6], [7]], []
    kept = memo.TokenMemo(np.array([len(row) for row in rows]))

    def make(positions):
        asked.append(positions.tolist())
        return [np.array(rows[position]) for position in positions]

    for positions in ([1, 2], [0, 1, 1, 2, 3], [1, 0]):
        assert [ids.tolist() for ids in kept.read(np.array(positions), make)] == [rows[at] for at in positions]
    assert asked == [[1, 2], [0, 2, 3]]
