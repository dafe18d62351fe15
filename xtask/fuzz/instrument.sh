#!/bin/sh
# A RUSTC_WRAPPER that gives only spanwise the counters that guide libFuzzer. They need no nightly toolchain,
# and the dependencies stay as fast as in a release build, from which they are reused.
[ "$CARGO_PKG_NAME" = spanwise ] || exec "$@"
exec "$@" -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares
