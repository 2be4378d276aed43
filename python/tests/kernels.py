"""Triton kernels with scopes. As a program it writes the matmul's code object: kernels.py GPU FILE"""

import sys
from pathlib import Path

import sqtt.triton
import triton
import triton.language as tl
from sqtt.triton import scope
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, N, K, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    inner = tl.arange(0, DEPTH)
    a_tile = a + rows[:, None] * K + inner[None, :]
    b_tile = b + inner[:, None] * N + columns[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    with sqtt.triton.scope("main loop"):
        for _ in range(0, K, DEPTH):
            with scope("load"):
                x = tl.load(a_tile)
                y = tl.load(b_tile)
            with scope("dot"):
                total = tl.dot(x, y, total)
            a_tile += DEPTH
            b_tile += DEPTH * N
    with scope("store"):
        tl.store(c + rows[:, None] * N + columns[None, :], total.to(tl.float16))


def compile_for(gpu, kernel, types, constants=None, source=ASTSource, **options):
    """`types` are those of the arguments that are not constant. All are aligned, as a launch would usually find."""
    signature = dict(zip(kernel.arg_names, types)) | dict.fromkeys(constants or {}, "constexpr")
    hints = {
        (index,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * kind.startswith("*")
        for index, kind in enumerate(types)
    }
    target = GPUTarget("hip", gpu, 64 if gpu.startswith("gfx9") else 32)
    return triton.compile(source(kernel, signature, constants, hints), target=target, options=options)


def compile_matmul(gpu, kernel=matmul, tile=64, **options):
    types = ["*fp16"] * 3 + ["i32"] * 2
    return compile_for(gpu, kernel, types, {"TILE": tile, "DEPTH": 64}, **{"num_stages": 2} | options)


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(compile_matmul(sys.argv[1]).asm["hsaco"])
