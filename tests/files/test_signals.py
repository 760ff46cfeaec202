"""The first process of a container gets only the signals that it has a handler for."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.process import environment

from .folder import Folder

STOP_SECONDS = 5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_train_as_pid_1_ends_on_a_signal(folder: Folder, number: int) -> None:
    words = ["unshare", "--map-root-user", "--pid", "--kill-child", str(folder.binary), "train", "-"]
    with subprocess.Popen(words, cwd=folder.path, env=environment(), stdin=subprocess.PIPE) as unshare:
        try:
            # More than a pipe holds, so `train` is reading by the time this returns.
            assert unshare.stdin
            unshare.stdin.write(b"user_id,item_id\n" + b"1,1\n" * 50_000)
            unshare.stdin.flush()
            os.kill(int(Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text()), number)
            assert unshare.wait(STOP_SECONDS) == 128 + number
        finally:
            unshare.kill()
    assert not (folder.path / "models/CURRENT").exists()
