"""Times a launch in the phases that src/measure/runner/sampling.rs uses under `--seconds`."""

from __future__ import annotations

import math
import time
from typing import Callable

from .workloads import Workload

REST_SECONDS = 0.25
BURST_BATCHES = 3
FEWEST_SAMPLES = 3


def sample(workload: Workload, time_batch: Callable[[int], float]) -> tuple[list[float], list[float]]:
    """The burst and the sustained rates, given the seconds that a number of launches take."""
    batch_seconds = min(workload.seconds / 20, 0.05)

    def rates(launches: int, seconds: float, fewest: int = 1) -> list[float]:
        times: list[float] = []
        while sum(times) < seconds or len(times) < fewest:
            times.append(time_batch(launches))
        return [workload.counted * launches / taken for taken in times]

    # The first launches load the library and choose a kernel.
    time_batch(workload.copies)
    # This stands for roofmark's tuning, which heats the chip.
    fastest = max(rates(workload.copies, workload.seconds / 2))
    fitting = max(1, int(batch_seconds * fastest / workload.counted))
    launches = math.ceil(fitting / workload.copies) * workload.copies

    burst = []
    if workload.is_gemm:
        time.sleep(REST_SECONDS)
        burst = rates(launches, 0.0, BURST_BATCHES)
    rates(launches, workload.seconds)
    return burst, rates(launches, workload.seconds, FEWEST_SAMPLES)
