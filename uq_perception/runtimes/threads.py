"""Sharing the CPU's cores between torch and a runtime with threads of its own."""

import ctypes
import os

import joblib
import torch

_SOFT_PAUSE = 1

# Looked up through torch's library, to find its OpenMP. The call is new in OpenMP 5.0.
_pause = getattr(ctypes.CDLL(torch._C.__file__), "omp_pause_resource_all", None)


def set_threads(count: int) -> None:
    """With 0, one for each core. torch counts the machine's, however few a container may use."""
    torch.set_num_threads(count or min(torch.get_num_threads(), joblib.cpu_count()))


def release_cores() -> None:
    """Stop torch's idle threads, if torch was imported too early to shorten their spinning."""
    if _pause is not None and not (
        "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ
    ):
        _pause(_SOFT_PAUSE)
