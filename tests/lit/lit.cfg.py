"""Configures lit: `lit tests/lit -Dplugin=target/release/libsqtt.so -Dllvm=/usr/lib/llvm-22/bin`."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

config: Any = globals()["config"]
lit_config: Any = globals()["lit_config"]

here = Path(__file__).resolve().parent
sys.path.insert(0, str(here / "tools"))
sys.dont_write_bytecode = True

from each_gpu import EachGpu


def given(name: str) -> Path:
    if name not in lit_config.params or not Path(lit_config.params[name]).exists():
        lit_config.fatal(f"-D{name}=PATH is missing or names nothing")
    return Path(lit_config.params[name]).absolute()


plugin, llvm = given("plugin"), given("llvm")
# Without this check, another version's tool further down the PATH would stand in for a missing one.
for tool in ("clang", "opt", "ld.lld", "llvm-objdump", "llvm-config", "FileCheck"):
    if not (llvm / tool).exists():
        lit_config.fatal(f"{llvm} has no {tool}")

config.name = "sqtt"
config.test_format = EachGpu()
config.suffixes = [".ll", ".c", ".cl", ".cpp", ".hip", ".s", ".test"]
config.excludes = ["Inputs", "tools"]
config.test_source_root = str(here)
config.test_exec_root = lit_config.params.get("scratch", str(plugin.parent / "lit"))
config.environment["PATH"] = os.pathsep.join([str(llvm), os.environ["PATH"]])
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.recursiveExpansionLimit = 4
version = subprocess.run([llvm / "llvm-config", "--version"], check=True, capture_output=True, text=True).stdout
config.available_features.add(f"llvm-{version.split('.')[0]}")


def quoted(path: Path | str) -> str:
    return shlex.quote(str(path))


config.substitutions += [
    ("%{plugin}", quoted(plugin)),
    # A plugin that names the shared LLVM would load a second one into a statically linked compiler.
    ("%{static-plugin}", quoted(lit_config.params.get("static_plugin", plugin))),
    ("%{inputs}", quoted(here / "Inputs")),
    ("%{header}", f"-I {quoted(here.parents[1] / 'crates/marker-runtime/include')}"),
    ("%{on}", "-fpass-plugin=%{plugin} -DSQTT_ENABLED=1"),
    ("%{opt}", "opt -load-pass-plugin=%{plugin} -mtriple=amdgcn-amd-amdhsa -mcpu=%{gpu}"),
    ("%{clang}", "clang --target=amdgcn-amd-amdhsa -mcpu=%{gpu} -nogpulib -Werror %{header}"),
    ("%{hip}", "clang++ -x hip --offload-arch=%{gpu} -nogpulib -nogpuinc -Werror %{header} -include %{inputs}/hip.h"),
    ("%{device}", "--offload-device-only --no-gpu-bundle-output"),
    # From IR that has been through the plugin to a code object, with no more optimisation.
    ("%{link}", "%{clang} -Wno-override-module -Qunused-arguments -O2 -Xclang -disable-llvm-passes"),
    ("%{python}", quoted(sys.executable)),
    ("%{tools}", quoted(here / "tools")),
    ("%{listing}", "%{python} %{tools}/listing.py"),
]
