#!/bin/sh
# Prints the portable LLVM target that this CPU can run, or fails if there is none.
set -eu

case $(uname -m) in
# AVX2 and FMA. The loader asks the CPU itself, so unlike /proc/cpuinfo it is right under emulation too.
x86_64) /lib64/ld-linux-x86-64.so.2 --help | grep -q 'x86-64-v3 (supported' && echo x86-64-v3 ;;
# Vectors and FMA are in the baseline.
aarch64) echo generic ;;
*) exit 1 ;;
esac
