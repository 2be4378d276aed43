"""Reads a code object with LLVM's tools. It shares no code with the plugin, so that it can judge it."""

import re
import subprocess
from dataclasses import dataclass


@dataclass
class Instruction:
    address: int
    opcode: str
    operands: list[str]

    def __str__(self) -> str:
        return f"{self.opcode} {', '.join(self.operands)}".rstrip()


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def wave_size(path: str) -> int:
    """That of the funcmap if it names one, else the GPU's usual one."""
    return 64 if "W:64" in Funcmap(path).rows or "gfx9" in output("llvm-readelf", "--file-header", path) else 32


def functions(path: str) -> dict[str, list[Instruction]]:
    """The instructions of each function, without the padding that follows it."""
    symbols = (line.split() for line in output("llvm-readelf", "--symbols", path).splitlines())
    ends = {row[-1]: int(row[1], 16) + int(row[2]) for row in symbols if row[3:4] == ["FUNC"]}
    code: dict[str, list[Instruction]] = {}
    name = ""
    for line in output("llvm-objdump", "--disassemble", f"--mattr=+wavefrontsize{wave_size(path)}", path).splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            name = label[1]
        elif (match := re.match(r"\t(\S+)(.*?)// ([0-9A-F]+):", line)) and int(match[3], 16) < ends.get(name, 0):
            operands = re.split(r", (?![^(]*\))", match[2].strip())
            code.setdefault(name, []).append(Instruction(int(match[3], 16), match[1], operands))
    return code


class Funcmap:
    def __init__(self, path: str) -> None:
        text = output("llvm-objcopy", "-O", "binary", "--only-section=.sqtt_funcmap", path, "-")
        self.rows = [row for row in re.split("[\0\n]", text) if row]
        self.names: dict[int, set[str]] = {}
        self.payloads: dict[int, int] = {}
        for row in self.rows:
            if match := re.match(r"[FUP]:(\d+):([^@]*)", row):
                self.names.setdefault(int(match[1]), set()).add(match[2])
            elif match := re.match(r"R:(\d+):extra_payload_count=(\d+)", row):
                self.payloads[int(match[1])] = int(match[2])

    def describe(self, word: int) -> str:
        """`enter NAME`, `exit`, `exit+enter NAME` or `point NAME`. An ID in no row is `#ID`."""
        name = " or ".join(sorted(self.names.get(word >> 2, {f"#{word >> 2}"})))
        return (f"point {name}", "exit", f"enter {name}", f"exit+enter {name}")[word & 3]
