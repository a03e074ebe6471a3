import os

import pytest

from melmill.errors import MelmillError
from melmill.formats.atomic import replacing


def test_a_link_stays_a_link_and_a_pipe_is_never_replaced(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    os.mkfifo(tmp_path / "pipe")
    with replacing(tmp_path / "link") as file:
        file.write(b"new")
    with pytest.raises(MelmillError, match="a pipe"), replacing(tmp_path / "pipe"):
        pass

    assert (tmp_path / "file").read_bytes() == b"new"
    assert (tmp_path / "pipe").is_fifo()
