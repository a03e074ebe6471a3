import pytest

from melmill import Problem, Utterance, corpora


@pytest.fixture
def lay(tmp_path):
    """Write files under a new corpus: text, bytes, or a name alone for audio, which no reader opens."""

    def write(files, *audio):
        root = tmp_path / "corpus"
        for name, content in {**dict.fromkeys(audio, b"RIFF"), **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return write


@pytest.fixture
def read():
    """Read a corpus into its utterances and its problems."""

    def split(root, **options):
        rows = list(corpora.read(root, **options))
        return [row for row in rows if isinstance(row, Utterance)], [row for row in rows if isinstance(row, Problem)]

    return split
