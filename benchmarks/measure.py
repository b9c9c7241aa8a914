"""Run a command and print its wall seconds and peak memory in GB.

This stays a small process of its own, because Linux counts a parent's memory into its children's peak.
"""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak / 1e9)
