"""Five steps with a loader that sleeps. The check of the CI recipe commits this, and then lengthens the sleep."""

import time

import mxnet as mx

LOAD_SECONDS = 0.02

domain = mx.profiler.Domain("train")
matrix = mx.nd.ones((64, 64))
for _ in range(5):
    load = mx.profiler.Task(domain, "load")
    load.start()
    time.sleep(LOAD_SECONDS)
    load.stop()
    mx.nd.dot(matrix, matrix).wait_to_read()
