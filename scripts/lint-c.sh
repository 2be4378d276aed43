#!/usr/bin/env bash
# Runs clang-tidy on the C and C++ that we ship, and on the programs that drive our C interfaces. Sources that are
# only input for the plugin misbehave on purpose, and are left out.
set -euo pipefail
cd "$(dirname "$0")/.."

tidy() {
  clang-tidy-22 --quiet --extra-arg-before=-Wall --extra-arg-before=-Wextra "$@"
}

tidy crates/decoder-capi/tests/c/*.c -- -std=c11 -Icrates/decoder-capi/include
tidy crates/ze-collector/tests/*.c -- -Wno-unused-parameter
tidy crates/marker-runtime/include/sqtt.h -- -xc -DSQTT_ENABLED -Wno-unused-function
tidy examples/mandelbrot.cpp -- -Icrates/marker-runtime/include -DSQTT_ENABLED
tidy examples/gemm.hip -- -x hip --offload-arch=gfx942 --offload-device-only -nogpuinc -nogpulib
# A header's name cannot stand in parentheses. LLVM has no exceptions, and keeps operands in front of their object.
allowed=-bugprone-macro-parentheses,-bugprone-throwing-static-initialization,-clang-analyzer-security.ArrayBound
tidy --checks="$allowed" crates/plugin-shim/src/shim.cpp -- -std=c++17 -fno-rtti -DNDEBUG \
  -isystem "$(llvm-config-22 --includedir)" '-DSQTT_PLUGIN_HEADER=<llvm/Plugins/PassPlugin.h>'
