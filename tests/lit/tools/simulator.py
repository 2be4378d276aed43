"""Runs one wave through final instructions, as far as control flow and integer arithmetic go.

It is a model written for these tests, not a GPU. An instruction that it does not know is an error. Two float
instructions, which test programs have no other use for, talk to the test: see `Wave.vector`.
"""

import operator
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from code_object import Instruction

WORD = 2**32
IGNORED = re.compile(r"s_(nop|wait|delay_alu|clause|sendmsg|set_inst_pre)|(global|ds|buffer)_(store|write)")
LOGIC: dict[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "and_not1": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "or_not1": lambda a, b: a | ~b,
    "lshr": operator.rshift,
    "ashr": operator.rshift,
    "lshl": operator.lshift,
    "lshrrev": lambda a, b: b >> a,
    "lshlrev": lambda a, b: b << a,
    "add": operator.add,
    "sub": operator.sub,
}
COMPARE = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")} | {"lg": operator.ne}


@dataclass
class Event:
    """A word written to the trace, or a numbered piece of the program's work."""

    is_word: bool
    value: int
    lanes: int


class Wave:
    def __init__(self, lanes: int, compute_unit: int, choose: Callable[[], int]) -> None:
        """`choose` gives the mask of lanes that take the program's next decision."""
        self.lanes, self.compute_unit, self.choose = lanes, compute_unit, choose
        self.scalars: dict[str, int] = defaultdict(int)
        self.vectors: dict[str, list[int]] = defaultdict(lambda: [0] * lanes)
        self.scc = False
        self.exec = "exec" if lanes == 64 else "exec_lo"
        self.write(self.exec, 2**lanes - 1)

    @staticmethod
    def parts(operand: str) -> list[str]:
        if span := re.fullmatch(r"([sv])\[(\d+):(\d+)\]", operand):
            return [f"{span[1]}{index}" for index in range(int(span[2]), int(span[3]) + 1)]
        return [f"{operand}_lo", f"{operand}_hi"] if operand in ("exec", "vcc") else [operand]

    def read(self, operand: str, lane: int = 0, bits: int = 64) -> int:
        if re.fullmatch(r"-?\d\.\d", operand):
            return int.from_bytes(struct.pack(">f", float(operand)), "big")
        if re.match(r"-?\d", operand):
            return int(operand, 0) % (1 << bits)
        words = (self.vectors[p][lane] if re.match(r"v\d", p) else self.scalars[p] for p in self.parts(operand))
        return sum(word << 32 * index for index, word in enumerate(words)) % (1 << bits)

    def write(self, operand: str, value: int) -> None:
        for index, part in enumerate(self.parts(operand)):
            self.scalars[part] = (value >> 32 * index) % WORD

    def run(self, code: list[Instruction]) -> Iterator[Event]:
        index_of = {instruction.address: index for index, instruction in enumerate(code)}
        index = 0
        for _ in range(200_000):
            instruction = code[index]
            opcode, operands, index = instruction.opcode, instruction.operands, index + 1
            if opcode in ("s_endpgm", "s_setpc_b64"):
                return
            if opcode.startswith("s_ttracedata"):
                yield Event(True, self.read(operands[0] or "m0"), self.read(self.exec))
            elif opcode.startswith("v_sqrt_f32"):
                yield Event(False, self.read(operands[1]), self.read(self.exec))
            elif opcode.startswith(("s_branch", "s_cbranch")):
                if self.holds(opcode.split("_")[-1]):
                    index = index_of[instruction.address + 4 + 4 * ((int(operands[0]) ^ 0x8000) - 0x8000)]
            elif opcode == "v_writelane_b32":
                self.vectors[operands[0]][self.read(operands[2])] = self.read(operands[1])
            elif opcode.startswith("v_sub_co_"):
                self.subtract(operands)
            elif opcode.startswith("v_dual_"):
                for register, lanes in [self.vector(*parse(half)) for half in str(instruction).split(" :: ")]:
                    self.vectors[register] = lanes
            elif opcode.startswith("v_") and not re.match("v_(cmp|read)", opcode):
                register, lanes = self.vector(opcode, operands)
                self.vectors[register] = lanes
            elif not IGNORED.match(opcode):
                self.scalar(opcode, operands)
        raise RuntimeError("the wave does not end")

    def holds(self, condition: str) -> bool:
        if condition in ("branch", "scc0", "scc1"):
            return condition == "branch" or self.scc == (condition == "scc1")
        mask = self.read(condition.removesuffix("z").removesuffix("n"), bits=self.lanes)
        return (mask != 0) == condition.endswith("nz")

    def active(self) -> list[int]:
        return [lane for lane in range(self.lanes) if self.read(self.exec) >> lane & 1]

    def vector(self, opcode: str, operands: list[str]) -> tuple[str, list[int]]:
        """`v_rcp_f32` takes a decision in each lane. (`v_sqrt_f32 vN, K` is piece of work K.)"""
        name = re.sub(r"^v_(dual_)?|(_nc)?_[bufi]\d\d(_e\d\d)?$", "", opcode)
        result = list(self.vectors[operands[0]])
        mask = self.choose() if name == "rcp" else self.read(operands[3] if len(operands) > 3 else "vcc")
        for lane in self.active():
            sources = [self.read(operand, lane, 32) for operand in operands[1:3]]
            if name == "rcp":
                result[lane] = mask >> lane & 1
            elif name in ("mov", "cndmask"):
                result[lane] = sources[mask >> lane & 1 if name == "cndmask" else 0]
            else:
                result[lane] = LOGIC[name](*sources) % WORD
        return operands[0], result

    def subtract(self, operands: list[str]) -> None:
        """The operands are result, borrow out, two sources, and perhaps borrow in."""
        borrow_in, borrow_out = self.read(operands[4]) if len(operands) > 4 else 0, 0
        for lane in self.active():
            result = self.read(operands[2], lane, 32) - self.read(operands[3], lane, 32) - (borrow_in >> lane & 1)
            self.vectors[operands[0]][lane] = result % WORD
            borrow_out |= (result < 0) << lane
        self.write(operands[1], borrow_out)

    def scalar(self, opcode: str, operands: list[str]) -> None:
        """Any instruction whose result is scalar."""
        match = re.fullmatch(r"[sv]_(\w+?)(_co|_nc)?_([bui])(16|32|64)(_e\d\d)?", opcode)
        if not match:
            raise NotImplementedError(opcode)
        name, bits, target = match[1], int(match[4]), operands[0]

        def source(index: int, lane: int = 0) -> int:
            value = self.read(operands[index], lane, bits)
            return value - (value >> (bits - 1) << bits) if match[3] == "i" else value

        if name.startswith("cmp") and opcode[0] == "v":
            mask = sum(COMPARE[name[-2:]](source(-2, lane), source(-1, lane)) << lane for lane in self.active())
            self.write(self.exec if name.startswith("cmpx") else target, mask)
        elif name.startswith("cmp"):
            self.scc = COMPARE[name[-2:]](source(0), source(1))
        elif name.startswith("bitcmp"):
            self.scc = (source(0) >> source(1) & 1) == int(name[-1])
        elif name == "getreg":
            self.write(target, self.compute_unit)
        elif name in ("mov", "movk", "cselect"):
            self.write(target, source(2 if name == "cselect" and not self.scc else 1))
        elif name in ("readlane", "readfirstlane"):
            self.write(target, source(1, source(2) if name == "readlane" else [*self.active(), 0][0]))
        elif name.endswith("_saveexec"):
            old = self.read(self.exec)
            self.write(self.exec, LOGIC[name.removesuffix("_saveexec")](source(1), old))
            self.write(target, old)
            self.scc = self.read(self.exec) != 0
        elif name in ("add", "sub", "addc", "subb"):
            result = LOGIC[name[:3]](source(1), source(2) + (len(name) == 4 and self.scc))
            self.write(target, result)
            self.scc = not 0 <= result < 1 << bits if bits == 32 else self.scc
        else:
            self.write(target, LOGIC[name](source(1), source(2)))
            self.scc = self.read(target) != 0


def parse(text: str) -> tuple[str, list[str]]:
    opcode, _, operands = text.partition(" ")
    return opcode, operands.split(", ")
