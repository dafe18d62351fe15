"""Records a program of 100 functions that compute or sleep, with VizTracer. One has 5% of the time, times FACTOR.

usage: hundred_names.py compute|sleep FACTOR OUT.json
"""

import sys
import time
from collections.abc import Callable

from viztracer import VizTracer

ROUNDS = 10
ADDITIONS_IN_A_ROUND = 1_000_000
SECONDS_IN_A_ROUND = 0.05


def compute(share: float) -> None:
    total = 0
    for number in range(int(share * ADDITIONS_IN_A_ROUND)):
        total += number


def sleep(share: float) -> None:
    time.sleep(share * SECONDS_IN_A_ROUND)


def renamed(function: Callable[[float], None], name: str) -> Callable[[float], None]:
    return type(function)(function.__code__.replace(co_name=name, co_qualname=name), globals())


body, factor, output = {"compute": compute, "sleep": sleep}[sys.argv[1]], float(sys.argv[2]), sys.argv[3]
shares = [0.05 * factor] + [0.95 * (number + 50) / 9900 for number in range(1, 100)]
work = [(renamed(body, f"part_{number}"), share) for number, share in enumerate(shares)]
with VizTracer(output_file=output, ignore_c_function=True, file_info=False, verbose=0):
    for _ in range(ROUNDS):
        for function, share in work:
            function(share)
