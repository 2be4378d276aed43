"""Compares the longest loop of two code objects, by their final instructions: main_loop.py PLAIN MARKED."""

import sys

from code_object import Instruction, functions


def longest_loop(path: str) -> list[Instruction]:
    loops = []
    for code in functions(path).values():
        for branch in code:
            if branch.opcode.startswith(("s_branch", "s_cbranch")) and int(branch.operands[0]) >= 0x8000:
                start = branch.address + 4 + 4 * (int(branch.operands[0]) - 0x10000)
                loops.append([each for each in code if start <= each.address <= branch.address])
    return max(loops, key=len)


def main() -> None:
    plain, marked = map(longest_loop, sys.argv[1:])
    for name, start in (("instructions", ""), ("waits", "s_wait"), ("markers", "s_ttracedata")):
        before, after = (sum(each.opcode.startswith(start) for each in loop) for loop in (plain, marked))
        print(f"{after} {name} ({after - before:+})")


if __name__ == "__main__":
    main()
