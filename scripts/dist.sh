#!/usr/bin/env bash
# Packs a build into a wheel, a tarball and a .deb: scripts/dist.sh BUILD_DIR OUTPUT_DIR
set -euo pipefail
umask 022
build=$(realpath "$1")
mkdir -p "$2"
output=$(realpath "$2")
cd "$(dirname "$0")/.."

version=$("$build/sqtt" --version | cut -d' ' -f2)
name=sqtt-$version-$(uname -m)-linux
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
prefix=$stage/$name

scripts/stage.sh "$build" "$prefix"
# LLVM's disassembler and zstd are linked into the command, and their licences have to travel with it.
install -m644 /usr/share/doc/llvm-22-dev/copyright "$prefix/share/doc/sqtt/copyright.llvm"
install -m644 /usr/share/doc/libzstd-dev/copyright "$prefix/share/doc/sqtt/copyright.zstd"

python3 packaging/build_backend.py "$prefix"
[[ $build == */debug ]] && profile=dev || profile=release
# Under portable.sh, maturin refuses a library that does not fit the platform. Otherwise the wheel is for this system.
if [[ -v SQTT_PLATFORM ]]; then audit=check; else audit=skip; fi
rm -f "$output"/sqtt-*.whl
maturin build --quiet --profile "$profile" --compatibility "${SQTT_PLATFORM:-linux}" --auditwheel $audit --out "$output"
if [[ -v SQTT_PLATFORM ]]; then
  # auditwheel also reads the command and its libraries, and names the oldest platform that all of them fit.
  oldest=$(auditwheel show "$output"/sqtt-*.whl | tr '\n' ' ' | sed -nE 's/.*platform tag: +"manylinux_2_([0-9]+)_.*/\1/p')
  [[ $oldest && $oldest -le ${SQTT_PLATFORM##*_} ]] || { echo "the wheel does not fit $SQTT_PLATFORM" >&2 && exit 1; }
fi

tar --create --gzip --owner=0 --group=0 --file "$output/$name.tar.gz" --directory "$stage" "$name"

mkdir -p "$stage"/{debian,root/DEBIAN}
mv "$prefix" "$stage/root/usr"
touch "$stage/debian/control"
# The plugin takes LLVM's symbols from the compiler that loads it, so warnings about those are expected.
depends=$(cd "$stage" && dpkg-shlibdeps -O --warnings=0 root/usr/bin/sqtt root/usr/lib/sqtt/*.so)
sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$(dpkg --print-architecture)/" -e "s/@DEPENDS@/${depends#*=}/" \
  -e "s/@SIZE@/$(du -sk "$stage/root/usr" | cut -f1)/" packaging/control.in >"$stage/root/DEBIAN/control"
dpkg-deb --build --root-owner-group "$stage/root" "$output" >/dev/null
ls "$output"/sqtt[-_]"$version"*
