"""Prints what scopes add to the tests' matmul, with tiles of 128: PYTHONPATH=python/tests scripts/bench-triton.py"""

import re

import sqtt.triton
from kernels import compile_matmul

print("GPU\tscopes\tinstructions in the loop\tmarkers in the loop\tVGPRs\tspilled")
for gpu in ("gfx942", "gfx950", "gfx1201"):
    for switch, state in ((sqtt.triton.disable, "off"), (sqtt.triton.enable, "on")):
        switch()
        text = compile_matmul(gpu, tile=128).asm["amdgcn"]
        loop = re.findall(r"^(\.LBB\w+):(.*)s_c?branch\w* \1$", text, re.MULTILINE | re.DOTALL)[0][1]
        registers = re.findall(r"\.vgpr_(?:spill_)?count: +(\d+)", text)
        instructions = re.findall(r"^\s*(?:[sv]|ds|buffer|global|scratch)_", loop, re.MULTILINE)
        print(gpu, state, len(instructions), loop.count("s_ttracedata"), *registers, sep="\t")
