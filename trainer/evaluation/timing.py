"""Measuring CPU time."""

import time
from typing import Self


class CpuTimer:
    """A context manager that records the CPU time that the process spends inside it."""

    elapsed_seconds = 0.0

    def __enter__(self) -> Self:
        self._start_seconds = time.process_time()
        return self

    def __exit__(self, *exception: object) -> None:
        self.elapsed_seconds = time.process_time() - self._start_seconds
