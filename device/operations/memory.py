"""Returning freed memory to the operating system."""

import ctypes


def trim_heap() -> None:
    """glibc keeps what loading a model frees, which is several times the model's size."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # other C libraries have none
        malloc_trim(0)
