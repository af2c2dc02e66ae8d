"""Resident memory, measured in a fresh process so that no freed block is used again. Linux only."""

import multiprocessing
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from bench.harness import Skip
from bench.workloads import THREADS
from featimp.runtime.threads import default_threads


def extra_peak(call: Callable[[], Any]) -> float:
    """The megabytes by which the call raises the process above what its arguments take."""
    return float(_in_fresh_process(_extra_peak, call))


def resident_after(call: Callable[[], Any], counts: list[int]) -> list[float]:
    """The megabytes resident after each of these numbers of calls."""
    return list(_in_fresh_process(_resident_after, call, counts))


def _in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    if sys.platform != "linux":
        raise Skip("memory is read from Linux's /proc")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _extra_peak(call: Callable[[], Any]) -> float:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _megabytes("VmRSS")
    with default_threads(THREADS):
        call()
    return _megabytes("VmHWM") - before


def _resident_after(call: Callable[[], Any], counts: list[int]) -> list[float]:
    readings = []
    for count in range(1, max(counts) + 1):
        call()
        if count in counts:
            readings.append(_megabytes("VmRSS"))
    return readings


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6
