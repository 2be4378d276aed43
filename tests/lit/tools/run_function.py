"""Prints the words that a simulated wave writes when it runs one function.

Lane L of register vN starts as 0xNLL, register sN as 0x5000 + N, and the lowest lane is inactive.
"""

import sys

from code_object import Funcmap, functions, wave_size
from simulator import Wave


def main(path: str, function: str) -> None:
    lanes = wave_size(path)
    wave, funcmap = Wave(lanes, 1, lambda: 0), Funcmap(path)
    wave.write(wave.exec, 2**lanes - 2)
    for register in range(32):
        wave.vectors[f"v{register}"] = [register << 8 | lane for lane in range(lanes)]
        wave.scalars[f"s{register}"] = 0x5000 + register
    words = [event.value for event in wave.run(functions(path)[function])]
    while words:
        count = funcmap.payloads.get(words[0] >> 2, 0)
        assert len(words) > count, "a payload is cut short"
        print(funcmap.describe(words[0]), *(f"{word:x}" for word in words[1 : 1 + count]), end=";\n")
        del words[: 1 + count]


if __name__ == "__main__":
    main(*sys.argv[1:])
