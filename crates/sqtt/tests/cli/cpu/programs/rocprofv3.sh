#!/bin/sh
# Stands in for rocprofv3: takes only flags that AMD documents, runs the program, and leaves a copy of $TRACES.
set -eu
refuse() { echo "rocprofv3: $1" >&2 && exit 64; }
[ "$1" != --version ] || exec echo "     rocm_version: ${ROCM_VERSION:-7.2.0}"
tracing=no
while [ "$1" != -- ]; do
  case $1 in
    --att) tracing=yes && shift && continue ;;
    --att-no-detail | --mangled-kernels) echo "$1" && shift && continue ;;
    --att-library-path)
      nm -D --defined-only "$2/librocprof-trace-decoder.so" | grep -q rocprof_trace_decoder_parse_data || refuse "no decoder" ;;
    --att-target-cu) [ $(($2)) -le 15 ] || refuse "no such CU" ;;
    --att-shader-engine-mask) [ $(($2)) -ge 1 ] || refuse "no engine" ;;
    --att-buffer-size) [ $(($2 >= 1 << 20 && $2 <= 1 << 31)) = 1 ] || refuse "buffer out of range" ;;
    --att-perfcounters | --att-perfcounter-ctrl | --att-activity) ;;
    --att-simd-select | --att-gpu-index | --kernel-include-regex | --kernel-iteration-range) ;;
    -d) folder=$2 ;;
    *) refuse "unknown flag $1" ;;
  esac
  printf '%s=%s\n' "$1" "$2"
  shift 2
done
shift
[ $tracing = yes ] || refuse "--att is missing"
cp -r "$TRACES" "$folder/host"
exec "$@"
