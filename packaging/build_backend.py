"""What pip calls to build the wheel from source: maturin, which builds one library, after the command and its libraries.

As a program, it only gathers the wheel's data from an installation: build_backend.py PREFIX
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import maturin

PROJECT = Path(__file__).resolve().parent.parent
DATA = PROJECT / "target/wheel-data"


def gather(prefix: Path) -> None:
    """Pip installs `scripts` in its prefix's bin and `data` in the prefix itself, which is the layout of the tarball."""
    shutil.rmtree(DATA, ignore_errors=True)
    shutil.copytree(prefix, DATA / "data")
    (DATA / "data/bin").rename(DATA / "scripts")


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    build = ["cargo", "build", "--release", "--locked", "--workspace", "--no-default-features"]
    subprocess.run([*build, "--features=sqtt-instrument-pass/llvm22", "--exclude=sqtt-bench"], check=True)
    with tempfile.TemporaryDirectory() as prefix:
        built = Path(os.environ.get("CARGO_TARGET_DIR", "target"), "release")
        subprocess.run([PROJECT / "scripts/stage.sh", built, prefix], check=True)
        gather(Path(prefix))
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    DATA.mkdir(parents=True, exist_ok=True)
    return str(maturin.build_sdist(sdist_directory, config_settings))


if __name__ == "__main__":
    gather(Path(sys.argv[1]))
