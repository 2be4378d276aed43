#!/usr/bin/env bash
# Installs what is missing on Debian 12, as root or through sudo.
#   scripts/setup.sh build   to build sqtt and compile the examples
#   scripts/setup.sh test    also what the tests and linters need
#   scripts/setup.sh dist    what the build and the packages need
#   scripts/setup.sh bench   what the build and the benchmarks need
set -euo pipefail
cd "$(dirname "$0")/.."

goal=${1:?usage: scripts/setup.sh build|test|dist|bench}
packages=(build-essential ca-certificates clang-22 clang-tools-22 lld-22 llvm-22 llvm-22-dev libzstd-dev zlib1g-dev)

# Keeps a Rust that is new enough, wherever it came from. Debian's plain rustc is too old; rustc-web is not.
oldest_rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
rust=$(rustc --version 2>/dev/null | cut -d' ' -f2 || true)
if ! command -v cargo >/dev/null || ! printf '%s\n' "$oldest_rust" "$rust" | sort --check=quiet --version-sort; then
  if command -v rustup >/dev/null; then
    echo "sqtt needs Rust $oldest_rust or later: run 'rustup update stable'" >&2
    exit 1
  fi
  packages+=(rustc-web cargo-web)
fi

[[ $goal != bench ]] || packages+=(time uftrace)
[[ $goal != dist ]] || packages+=(python3-venv)
if [[ $goal == test ]]; then
  packages+=(
    clang-19 lld-19 llvm-19 llvm-19-dev llvm-19-tools llvm-22-tools clang-tools-19 libxml2-dev libz3-dev
    libamdhip64-dev rocm-device-libs libigc1 libigc-tools libze1 libze-dev
    chromium firefox-esr clang-tidy-22 fonts-dejavu-core cmake git jq pkgconf python3-venv shellcheck time zip zstd
  )
  command -v npm >/dev/null || packages+=(nodejs npm)
  if ! cargo clippy --version >/dev/null 2>&1 || ! cargo fmt --version >/dev/null 2>&1; then
    if command -v rustup >/dev/null; then
      rustup component add clippy rustfmt
    else
      packages+=(rust-web-clippy rustfmt-web)
    fi
  fi
fi

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian, so nothing is installed. Debian calls what is needed: ${packages[*]}" >&2
else
  missing=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  if ((${#missing[@]})); then
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}"
  fi
fi

venv=${CARGO_TARGET_DIR:-target}/venv
if [[ $goal == dist && ! -x $venv/bin/auditwheel ]]; then
  /usr/bin/python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --constraint scripts/requirements.txt maturin auditwheel
fi

if [[ $goal == test ]]; then
  # Each copy records what was installed last.
  if ! cmp --quiet scripts/requirements.txt "$venv/requirements.txt"; then
    /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement scripts/requirements.txt
    cp scripts/requirements.txt "$venv/"
  fi
  web=crates/trace-export/web
  if ! cmp --quiet "$web/package-lock.json" "$web/node_modules/installed-lock.json"; then
    npm ci --prefix "$web" --no-audit --no-fund
    cp "$web/package-lock.json" "$web/node_modules/installed-lock.json"
  fi
fi
