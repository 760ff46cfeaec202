"""Threads, forks, Ctrl-C, progress, and the command that comes with the package."""

import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import nbclient
import nbformat
import pytest
import requests
from conftest import environment, stop, wait_for_address

import alsike

from .shop import python_command, rows, run_python

COMMAND = Path(sys.executable).with_name("alsike")
SLOW = "alsike.train('events.parquet', plain=True, factors=256, iterations={}, **options)"


def test_other_threads_run_while_it_trains(events):
    ticks, is_done = [], threading.Event()

    def tick():
        while not is_done.wait(0.001):
            ticks.append(time.monotonic())

    with ThreadPoolExecutor() as pool:
        pool.submit(tick)
        start = time.monotonic()
        alsike.train(events, plain=True, factors=256, iterations=60, threads=1)
        quarter = (time.monotonic() - start) / 4
        is_done.set()
    assert any(start + 2 * quarter < at < start + 3 * quarter for at in ticks)


def test_threads_share_a_model(model):
    users = range(1000, 1200)
    with ThreadPoolExecutor(4) as pool:
        assert [row for found in pool.map(model.recommend, users) for row in rows(found)] == rows(
            model.recommend(users)
        )


def test_a_fork_can_rank_and_train(files):
    script = """
        import multiprocessing, alsike
        model = alsike.load(output="frame")
        def work(_):
            trained = alsike.train("events.parquet", plain=True, output="frame")
            return len(model.recommend()), len(model.similar(2002, kind="together")), len(trained.popular())
        due = len(model.recommend()), len(model.similar(2002)), 10
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(work, range(2)).get(60) == [due, due]
    """
    run_python(script, cwd=files)


def test_a_terminal_shows_progress_and_ctrl_c_stops_the_work(files, tmp_path):
    script = f"""
        import time, alsike
        options = dict(models={str(tmp_path)!r})
        try:
            {SLOW.format(1000)}
        except KeyboardInterrupt:
            time.sleep(1)
            start = time.process_time()
            time.sleep(0.5)
            print("idle" if time.process_time() - start < 0.05 else "busy", len(alsike.load().popular()))
    """
    screen, terminal = pty.openpty()
    process = subprocess.Popen(python_command(script), cwd=files, stdout=subprocess.PIPE, stderr=terminal, text=True)
    os.close(terminal)
    try:
        shown = b""
        while b"\rFitting: iteration" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[0] == "idle 10\n"
        with suppress(OSError):
            shown += os.read(screen, 65536)
    finally:
        stop(process)
        os.close(screen)
    assert b"Read 4,000 rows" in shown
    assert b"panic" not in shown
    assert list(tmp_path.iterdir()) == []


def test_a_script_is_quiet_unless_it_asks(files):
    script = "import alsike; alsike.train('events.parquet', plain=True, progress={})"
    assert run_python(script.format(None), cwd=files).stderr == ""
    assert "Fitted in" in run_python(script.format(True), cwd=files).stderr


def test_a_notebook_shows_progress_and_the_report(files):
    sources = [f"import alsike; options = {{}}; {SLOW.format(200)}", "alsike.evaluate('events.parquet', plain=True)"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    nbclient.NotebookClient(notebook, timeout=120, resources={"metadata": {"path": str(files)}}).execute()
    training, evaluation = (cell.outputs for cell in notebook.cells)
    assert "\rFitting: iteration" in "".join(it.text for it in training if it.get("name") == "stdout")
    assert "alsike evaluation" in evaluation[-1].data["text/html"]


def test_the_packages_command_is_the_binary(files, run):
    for arguments in (
        ["--version"],
        ["recommend", "--all", "--models", str(files / "models")],
        ["train"],
        ["train", "x"],
    ):
        found = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, env=environment(None))
        due = run(*arguments, check=False)
        assert (found.returncode, found.stdout, found.stderr) == (due.returncode, due.stdout, due.stderr)
    assert run("--version").stdout == f"alsike {alsike.__version__}\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_packages_command_serves_and_stops(files, tmp_path, ending):
    with (tmp_path / "log").open("wb") as log:
        process = subprocess.Popen([COMMAND, "serve", "--port", "0"], cwd=files, stderr=log, env=environment(None))
    try:
        url = wait_for_address(process, tmp_path / "log")
        assert requests.post(f"{url}/predict", json={"user_id": 1002}).json()["source"] == "personal"
        process.send_signal(ending)
        assert process.wait(20) == 0
    finally:
        stop(process)
