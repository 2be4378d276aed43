"""Prints the markers that a function writes in each place where it writes any: admitted.py CODE_OBJECT FUNCTION."""

import sys

from code_object import Funcmap, functions, wave_size
from simulator import Wave


def main() -> None:
    path, name = sys.argv[1:]
    code, funcmap, lanes = functions(path)[name], Funcmap(path), wave_size(path)
    for place in range(16):
        words = [event.value for event in Wave(lanes, place, lambda: 0).run(code) if event.is_word]
        if words:
            print(f"{place}: {', '.join(map(funcmap.describe, words))}")
    print("end")


if __name__ == "__main__":
    main()
