#!/usr/bin/env bash
# Runs a command so that what cargo builds in it needs only glibc 2.28, as ROCm does: scripts/portable.sh COMMAND...
#
# Debian's LLVM and C++ library need a newer glibc, so micromamba fetches conda-forge's, with a sysroot to link against.
# Builds go to a folder of their own, target/portable.
set -euo pipefail
export CARGO_TARGET_DIR
CARGO_TARGET_DIR=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-$(dirname "$0")/../target}/portable")
tools=$CARGO_TARGET_DIR/tools

packages='sysroot_linux-64=2.28 libgcc-devel_linux-64=14 libstdcxx-devel_linux-64=14 llvmdev=22 zlib zstd-static'
if [[ $(cat "$tools/packages" 2>/dev/null) != "$packages" ]]; then
  rm -rf "$tools"
  # shellcheck disable=SC2086
  micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge $packages
  echo "$packages" >"$tools/packages"
fi

# The linker looks here first, and so takes the archive of each library that an old system lacks or has too old.
gcc=$(echo "$tools"/lib/gcc/x86_64-conda-linux-gnu/14*)
mkdir -p "$tools/static"
ln -sf "$gcc/libstdc++.a" "$tools"/lib/lib{z,zstd}.a "$tools/static"
flags=(--sysroot="$tools/x86_64-conda-linux-gnu/sysroot" --gcc-install-dir="$gcc" -L"$tools/static" -fuse-ld=lld)
for pair in cc=clang-22 c++=clang++-22; do
  printf '#!/usr/bin/env bash\nexec %s -Qunused-arguments %s "$@" -L%q\n' "${pair#*=}" "${flags[*]@Q}" "$tools/lib" >"$tools/${pair%=*}"
  chmod +x "$tools/${pair%=*}"
done

export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$tools/cc CC=$tools/cc CXX=$tools/c++
export LLVM_CONFIG=$tools/bin/llvm-config LLVM_SYS_221_PREFIX=$tools
export SQTT_PLATFORM=manylinux_2_28
exec "$@"
