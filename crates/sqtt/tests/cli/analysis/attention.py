"""An attention kernel whose helpers are three deep. `python attention.py OUT` compiles it; no GPU is needed."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def exponential(x):
    return tl.math.exp2(x * 1.44269504)


@triton.jit
def softmax_step(
    scores,
    top,
):
    """A line in here may look like code:

    def decoy():
    """
    new_top = tl.maximum(top, tl.max(scores, 1))
    return exponential(scores - new_top[:, None]), new_top


@triton.jit
def attend(q, k, v, total, top):
    weights, top = softmax_step(tl.dot(q, k), top)
    # sqtt: begin weigh
    total = tl.dot(weights.to(tl.float16), v, total)
    # sqtt: end
    return total, top


@triton.jit
def attention(queries, keys, values, out, blocks, SIZE: tl.constexpr):
    tile = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    q = tl.load(queries + tile)
    total = tl.zeros((SIZE, SIZE), tl.float32)
    top = tl.zeros((SIZE,), tl.float32)
    for block in range(blocks):
        at = block * SIZE * SIZE + tile
        total, top = attend(q, tl.load(keys + at), tl.load(values + at), total, top)
    tl.store(out + tile, total)


if __name__ == "__main__":
    signature = {"queries": "*fp16", "keys": "*fp16", "values": "*fp16", "out": "*fp32", "blocks": "i32"}
    source = ASTSource(attention, signature | {"SIZE": "constexpr"}, {"SIZE": 32})
    kernel = triton.compile(source, target=GPUTarget("hip", "gfx942", 64), options={"num_warps": 1, "num_stages": 1})
    Path(sys.argv[1]).write_bytes(kernel.asm["hsaco"])
