#!/bin/sh
# Stands in for ROCm's hipcc and amdclang++, which run a clang and report its version under AMD's name.
if [ "$1" = --version ]; then
  printf 'HIP version: 7.2.0\nAMD clang version %s\nInstalledDir: %s\n' "$CLANG_VERSION" "$HIP_CLANG_PATH"
else
  exec clang-22 "$@"
fi
