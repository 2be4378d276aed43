#!/usr/bin/env bash
# Packs a release build into a tarball and a .deb: scripts/dist.sh BUILD_DIR OUTPUT_DIR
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

# The libraries have a folder of their own, so that the decoder never shadows AMD's by accident.
decoder=librocprof-trace-decoder.so
soname=$(objdump -p "$build/librocprof_trace_decoder.so" | awk '$1 == "SONAME" { print $2 }')
install -Ds "$build/sqtt" "$prefix/bin/sqtt"
install -Ds -m644 -t "$prefix/lib/sqtt" "$build"/{libsqtt.so,libsqtt_pass.so,libsqtt_recorder.so,libsqtt_ze_collector.so}
install -s -m644 "$build/librocprof_trace_decoder.so" "$prefix/lib/sqtt/$soname"
ln -s "$soname" "$prefix/lib/sqtt/$decoder"
mkdir -p "$prefix/include/sqtt"
cp -r crates/marker-runtime/include/. crates/decoder-capi/include/. "$prefix/include/sqtt"

mkdir -p "$prefix"/lib/{cmake/sqtt,pkgconfig}
cp packaging/sqtt-config.cmake "$prefix/lib/cmake/sqtt"
fill() { sed "s/@VERSION@/$version/" "packaging/$1.in" >"$2/$1"; }
fill sqtt-config-version.cmake "$prefix/lib/cmake/sqtt"
fill sqtt.pc "$prefix/lib/pkgconfig"
fill sqtt-decoder.pc "$prefix/lib/pkgconfig"

share=$prefix/share
completions() { "$build/sqtt" completions "$1" | install -D -m644 /dev/stdin "$share/$2"; }
completions bash bash-completion/completions/sqtt
completions zsh zsh/vendor-completions/_sqtt
completions fish fish/vendor_completions.d/sqtt.fish
"$build/sqtt" man "$share/man/man1"
gzip -9n "$share"/man/man1/*.1
install -D -m644 -t "$share/doc/sqtt" README.md
cp -r docs examples "$share/doc/sqtt"
# LLVM's disassembler is linked into the command, and its licence has to travel with it.
install -m644 LICENSE "$share/doc/sqtt/copyright"
install -m644 /usr/share/doc/llvm-22-dev/copyright "$share/doc/sqtt/copyright.llvm"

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
