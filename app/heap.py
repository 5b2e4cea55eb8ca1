"""Keeps the server's memory near what it uses. With a C library other than glibc, does nothing."""

import ctypes

_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")


def share_between_threads() -> None:
    """By default each thread has a heap of its own, and cannot reuse what another has freed."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_unused() -> None:
    """By default, a freed page that lies below one in use is never returned to the system."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
