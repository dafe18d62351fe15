"""Has 7 NVTX ranges `step`, each around a `sleep` of 10 ms. Copies its input to its output.

usage: nvtx_steps.py wait|EXIT_CODE
"""

import sys
import time

import nvtx

for _ in range(7):
    with nvtx.annotate("step"), nvtx.annotate("sleep"):
        time.sleep(0.01)
print(sys.stdin.read() + "done", flush=True)
if sys.argv[1] == "wait":
    time.sleep(60)
sys.exit(int(sys.argv[1]))
