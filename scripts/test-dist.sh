#!/usr/bin/env bash
# Uses what dist.sh packed, as a user would, away from the checkout: scripts/test-dist.sh DIST_DIR
set -euo pipefail
trap 'echo "test-dist.sh: line $LINENO failed" >&2' ERR
dist=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export XDG_CACHE_HOME=$scratch/cache

mkdir prefix
tar --extract --file "$dist"/sqtt-*.tar.gz --strip-components=1 --directory prefix
dpkg-deb --extract "$dist"/sqtt_*.deb deb
diff --recursive prefix deb/usr
prefix=$scratch/prefix
examples=$prefix/share/doc/sqtt/examples
PATH=$prefix/bin:$PATH

# Reading captures must need no LLVM or ROCm.
[[ $(ldd prefix/bin/sqtt) != *@(LLVM|amd|hsa)* ]]

sqtt cc --host -- clang++-22 -O2 "$examples/mandelbrot.cpp" -o mandelbrot
sqtt record -o capture -- ./mandelbrot
[[ $(sqtt report --json capture | jq '.functions[] | select(.name == "row").calls') == 192 ]]

# Any other clang gets a plugin of its own, and assembly needs none.
gpu=(--target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib)
echo 'void work(void) { sqtt_marker_point("from C"); }' >marked.c
sqtt cc -- clang-19 "${gpu[@]}" -include sqtt.h marked.c -o marked.co
[[ $(sqtt funcmap marked.co) == *"from C"* ]]
printf '.include "sqtt.inc"\nsqtt_marker_point "from assembly"\n' >marked.s
clang-22 "${gpu[@]}" -Qunused-arguments -I prefix/include/sqtt marked.s -o marked.co
[[ $(sqtt funcmap marked.co) == *"from assembly"* ]]

cat >status.c <<'C'
#include <rocprof_trace_decoder/rocprof_trace_decoder.h>
#include <sqtt.h>
int main(void) { return !rocprof_trace_decoder_get_status_string(0); }
C
read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs sqtt sqtt-decoder)
clang-22 status.c "${flags[@]}" -o status
./status

# Debian has HIP's headers and device libraries, but no CMake package where CMake looks for one.
mkdir -p rocm/lib/cmake/hip-lang
echo 'link_libraries(amdhip64)' >rocm/lib/cmake/hip-lang/hip-lang-config.cmake
libraries=(hip ocml ockl oclc_{abi_version_500,isa_version_90a,daz_opt_off,finite_only_off,unsafe_math_off})
libraries=("${libraries[@]}" oclc_{correctly_rounded_sqrt_on,wavefrontsize64_on})
hip=(-O2 -D__AMDGCN_WAVEFRONT_SIZE=64 -mcode-object-version=5 --rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode)
for library in "${libraries[@]}"; do hip+=("--hip-device-lib=$library.bc"); done
cmake -S "$examples/cmake" -B build -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_HIP_COMPILER=/usr/lib/llvm-22/bin/clang++ \
  -DCMAKE_HIP_COMPILER_ROCM_ROOT="$scratch/rocm" -DCMAKE_HIP_ARCHITECTURES=gfx90a -DCMAKE_HIP_FLAGS="${hip[*]}" >/dev/null
cmake --build build >/dev/null
[[ $(sqtt funcmap build/saxpy) == *scale_and_add*element* ]]

[[ $(zcat prefix/share/man/man1/sqtt-record.1.gz) == *rocprofv3* ]]
# shellcheck source=/dev/null
source prefix/share/bash-completion/completions/sqtt
complete -p sqtt >/dev/null
echo "the tarball and the .deb work"
