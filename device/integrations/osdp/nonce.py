"""Random nonces for libosdp, whose wheels take each byte from the C library's unseeded `rand()`."""

import ctypes
import os
import platform
import struct
from functools import cache
from itertools import accumulate

from device.domain.errors import EarisError

NONCE_SIZE = 8

_STATE_WORDS = struct.Struct("=63I")  # glibc's largest state
_HEADER_SIZE = 4  # the word before them, which holds the generator's type
_STATE_SIZE = _HEADER_SIZE + _STATE_WORDS.size


def seed_next_nonce() -> bytes:
    """Fill the state of `rand()` from the kernel, and return the nonce that libosdp must draw next.

    The generator is linear, so its output reveals its state: seed it for each nonce. Each output adds
    one unused word to a running sum, so that all 64 bits are uniform and independent.
    """
    libc, state_address = _allocate_state()
    words = os.urandom(_STATE_WORDS.size)
    libc.initstate(1, state_address, _STATE_SIZE)  # selects this buffer, and rewinds to its first word
    ctypes.memmove(state_address + _HEADER_SIZE, words, len(words))
    sums = list(accumulate(_STATE_WORDS.unpack(words)))
    return bytes(total >> 1 & 0xFF for total in sums[1 : NONCE_SIZE + 1])


@cache
def _allocate_state() -> tuple[ctypes.CDLL, int]:
    """The buffer is never freed, as any thread may call `rand()` until the process exits."""
    if platform.libc_ver()[0] != "glibc":
        raise EarisError("OSDP needs glibc, to give libosdp a random nonce")
    libc = ctypes.CDLL(None)
    libc.initstate.argtypes = [ctypes.c_uint, ctypes.c_void_p, ctypes.c_size_t]
    libc.malloc.argtypes, libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    if not (state_address := libc.malloc(_STATE_SIZE)):
        raise MemoryError
    return libc, state_address
