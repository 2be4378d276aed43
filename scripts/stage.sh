#!/usr/bin/env bash
# Lays a build out as an installation: scripts/stage.sh BUILD_DIR PREFIX
set -euo pipefail
umask 022
build=$(realpath "$1")
prefix=$(realpath --canonicalize-missing "$2")
cd "$(dirname "$0")/.."
version=$("$build/sqtt" --version | cut -d' ' -f2)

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
install -m644 LICENSE "$share/doc/sqtt/copyright"
