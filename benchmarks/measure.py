"""Run a command, and print its exit code, wall seconds, processor seconds and peak memory in GB.

``python measure.py CAP COMMAND...`` limits the command's memory to CAP GB, unless that is 0.
This stays a small process of its own, because Linux counts a parent's memory into its children's peak.
"""

import resource
import subprocess
import sys
import time


def peak_gb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


if __name__ == "__main__":
    if cap := int(float(sys.argv[1]) * 1e9):
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    start = time.perf_counter()
    code = subprocess.run(sys.argv[2:]).returncode
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(code, time.perf_counter() - start, used.ru_utime + used.ru_stime, peak_gb(used))
