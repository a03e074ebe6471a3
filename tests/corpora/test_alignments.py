import pytest

from melmill import MelmillError, Utterance
from melmill.corpora.alignments import with_alignments


def test_a_clip_with_no_textgrid_is_reported_and_the_rest_carry_on(lay):
    """Pitfall 20."""
    folder = lay({"ana/a.TextGrid": "", "ana/a.lab": "", "c.LAB": ""})
    a, b, c = with_alignments([Utterance(id, f"{id}.wav") for id in "abc"], folder)

    assert (a.alignment, c.alignment) == (folder / "ana/a.TextGrid", folder / "c.LAB")
    assert (b.id, b.kind, b.severity) == ("b", "missing-alignment", "error")


def test_one_speaker_never_gets_the_labels_of_another(lay):
    folder = lay({"ana/1.TextGrid": "", "ben/1.TextGrid": "", "ana/2.TextGrid": ""})
    rows = [Utterance("1", "1.wav", speaker="ben"), Utterance("ben/2", "ben/2.wav"), Utterance("1", "1.wav")]
    own, absent, ambiguous = with_alignments(rows, folder)

    assert own.alignment == folder / "ben/1.TextGrid"
    assert absent.kind == "missing-alignment"
    assert "Several files" in ambiguous.message


def test_a_folder_without_labels_is_refused_at_once(lay):
    with pytest.raises(MelmillError, match=r"no \.TextGrid"):
        with_alignments([], lay({"notes.txt": ""}))
