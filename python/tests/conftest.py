"""Synthetic captures. scripts/test-wheel.sh says where the command and the generator are."""

import json
import os
import shutil
import subprocess

import pytest


def generate(folder, *options):
    subprocess.run([os.environ["SQTT_BENCH"], "generate", folder, *options], check=True)
    return folder


@pytest.fixture(scope="session")
def command():
    """Runs `sqtt` and returns the JSON that it prints."""
    return lambda *arguments: json.loads(
        subprocess.run([os.environ["SQTT"], *arguments, "--json"], capture_output=True, check=False).stdout
    )


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    """Three ranks, each with one dispatch on two engines."""
    folder = tmp_path_factory.mktemp("job")
    for rank in range(3):
        generate(folder / f"node{rank}", "--megabytes", "1", "--engines", "2", "--seed", str(100 * rank + 1))
    return folder


@pytest.fixture(scope="session")
def long(tmp_path_factory):
    """Reading it takes several times as long as noticing a signal."""
    return generate(tmp_path_factory.mktemp("long") / "capture", "--megabytes", "8")


@pytest.fixture(scope="session")
def whole(job):
    return job / "node0"


@pytest.fixture(scope="session")
def parquet(whole, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    subprocess.run([os.environ["SQTT"], "export", whole, "--format=parquet", "-o", folder], check=True)
    return folder


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "copy")


@pytest.fixture
def truncated(copy):
    trace = min(copy.glob("*.att"))
    os.truncate(trace, trace.stat().st_size // 2)
    return copy
