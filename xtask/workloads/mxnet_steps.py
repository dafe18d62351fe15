"""Multiplies matrices 7 times, and runs a symbolic graph twice.

usage: mxnet_steps.py exit|wait|configure
"""

import os
import sys
import time

import mxnet as mx

mode = sys.argv[1]
if mode == "configure":
    mx.profiler.set_config(profile_all=True, aggregate_stats=True)
    mx.profiler.set_state("run")

matrix = mx.nd.ones((64, 64))
for _ in range(7):
    mx.nd.dot(matrix, matrix)
graph = mx.sym.tanh(mx.sym.Variable("x")).bind(mx.cpu(), {"x": matrix})
for _ in range(2):
    graph.forward()
mx.nd.waitall()

if mode == "configure":
    mx.profiler.set_state("stop")
    mx.profiler.dump()
if mode == "wait":
    time.sleep(2)  # several dumps
print("done", os.environ.get("CUSTOMIZED"), flush=True)
if mode == "wait":
    time.sleep(60)
