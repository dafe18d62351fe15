"""Records a program of 100 functions that compute, with VizTracer. One has 5% of the time, times FACTOR.

usage: hundred_names.py FACTOR OUT.json
"""

import sys
from collections.abc import Callable

from viztracer import VizTracer

ROUNDS = 10
ADDITIONS_IN_A_ROUND = 1_000_000


def add_up(count: int) -> int:
    total = 0
    for number in range(count):
        total += number
    return total


def named(name: str) -> Callable[[int], int]:
    return type(add_up)(add_up.__code__.replace(co_name=name, co_qualname=name), globals())


factor, output = float(sys.argv[1]), sys.argv[2]
shares = [0.05 * factor] + [0.95 * (number + 50) / 9900 for number in range(1, 100)]
work = [(named(f"part_{number}"), int(share * ADDITIONS_IN_A_ROUND)) for number, share in enumerate(shares)]
with VizTracer(output_file=output, ignore_c_function=True, file_info=False, verbose=0):
    for _ in range(ROUNDS):
        for function, count in work:
            function(count)
