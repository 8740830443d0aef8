"""What the benchmarks share: a clock, and one line of output for each comparison."""

import resource
import time


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def peak_gb():
    """Of this process so far, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def report(name, theirs, ours, quality=""):
    print(f"{name} | {theirs:.3g} s | {ours:.3g} s | ×{theirs / ours:.3g} | {quality}", flush=True)
