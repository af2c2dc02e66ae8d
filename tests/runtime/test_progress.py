import contextlib
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from featimp.runtime.progress import progress_bar

pytestmark = pytest.mark.filterwarnings("error")


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Jupyter(io.StringIO):
    __module__ = "ipykernel.iostream"


class Marimo(io.StringIO):
    __module__ = "marimo._messaging.streams"


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("stream", "setting", "seconds", "is_shown"),
    [
        (Terminal, None, 1.9, False),
        (Terminal, None, 2.1, True),
        (Jupyter, None, 2.1, True),
        (Marimo, None, 2.1, True),
        (io.StringIO, None, 60, False),
        (io.StringIO, True, 0.2, True),
        (Terminal, False, 60, False),
    ],
)
def test_when_a_bar_shows(clock, stream, setting, seconds, is_shown):
    with contextlib.redirect_stderr(stream()) as out, progress_bar(2, "work", setting) as advance:
        clock[0] += seconds
        advance(0.5)
    assert "work:  25%" in out.getvalue() if is_shown else out.getvalue() == ""


def test_the_clock_counts_from_the_start_of_the_work(clock):
    with contextlib.redirect_stderr(Terminal()) as out, progress_bar(4, "work", None) as advance:
        clock[0] += 30
        advance(1)
    assert "00:30<01:30" in out.getvalue()


def test_fractions_that_overshoot_end_at_100(capsys):
    with progress_bar(0.3, "work", True) as advance:
        for _ in range(4):
            advance(0.1)
    assert "100%" in capsys.readouterr().err.split("\r")[-1]


def inner_call():
    with progress_bar(1, "inner", True) as advance:
        advance(1)


def test_only_the_outer_bar_shows_and_nested_work_keeps_it_alive(clock):
    with contextlib.redirect_stderr(Terminal()) as out, progress_bar(1, "outer", None):
        clock[0] += 3
        inner_call()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(inner_call).result()
    assert "outer:   0%" in out.getvalue()
    assert "inner" not in out.getvalue() and "100%" not in out.getvalue()


def test_silence_reaches_nested_calls_and_worker_threads(capsys):
    with progress_bar(1, "outer", False):
        inner_call()
    with ThreadPoolExecutor(1, "featimp") as pool:
        pool.submit(inner_call).result()
    assert capsys.readouterr().err == ""


def test_an_interrupt_leaves_no_thread_and_frees_the_bar(capsys):
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), progress_bar(1, "outer", True):
        raise KeyboardInterrupt
    assert set(threading.enumerate()) <= before
    inner_call()
    assert "inner: 100%" in capsys.readouterr().err
