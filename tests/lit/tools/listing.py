"""Prints a code object for FileCheck: its final instructions, what each marker means, and its funcmap."""

import argparse
from collections.abc import Iterator

from code_object import Funcmap, Instruction, functions


def meanings(code: list[Instruction], funcmap: Funcmap) -> Iterator[tuple[Instruction, str]]:
    m0, payload_follows = "", False
    for instruction in code:
        meaning = ""
        if instruction.operands[0] == "m0":
            m0 = instruction.operands[-1]
        elif instruction.opcode.startswith("s_ttracedata"):
            value = instruction.operands[0] or m0
            if payload_follows or not value[0].isdigit():
                meaning, payload_follows = f"word {value}", False
            else:
                word = int(value, 0)
                meaning, payload_follows = funcmap.describe(word), funcmap.payloads.get(word >> 2) == 1
        yield instruction, meaning


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("view", choices=["code", "markers", "funcmap"])
    parser.add_argument("code_object")
    arguments = parser.parse_args()
    funcmap = Funcmap(arguments.code_object)
    if arguments.view == "funcmap":
        print(*funcmap.rows, "end", sep="\n")
        return
    for name, code in functions(arguments.code_object).items():
        listed = list(meanings(code, funcmap))
        if arguments.view == "markers":
            print(f"{name}: {', '.join(meaning for _, meaning in listed if meaning)};")
        else:
            print(
                f"{name}:", *(f"  {line} {meaning and f'<{meaning}>'}".rstrip() for line, meaning in listed), sep="\n"
            )


if __name__ == "__main__":
    main()
