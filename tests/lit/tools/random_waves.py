"""Compiles random programs with the given command and checks what a simulated wave writes into its trace."""

import argparse
import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from code_object import Funcmap, Instruction, functions, wave_size
from simulator import Wave

PRELUDE = """#include <sqtt.h>
#define DECIDE ({ int yes; __asm volatile("v_rcp_f32 %0, 0" : "=v"(yes)); yes; })
#define WORK(number) ({ int unused; __asm volatile("v_sqrt_f32 %0, " #number : "=v"(unused)); })
"""


@dataclass
class Source:
    """Functions that call those before them, branch, loop, return early and open scopes."""

    dice: random.Random
    forked_scopes: bool
    text: str = PRELUDE
    callable: list[str] = field(default_factory=list)
    scope_of_work: list[str] = field(default_factory=list)

    def statements(self, scopes: list[str], depth: int) -> str:
        return " ".join(self.statement(scopes, depth + 1) for _ in range(self.dice.randint(1, 2)))

    def statement(self, scopes: list[str], depth: int) -> str:
        """`scopes` are the function and the named scopes that are open in it."""
        condition = f"{self.dice.choice(self.callable)}()" if self.callable and self.dice.random() < 0.3 else "DECIDE"
        kind = self.dice.choice(["work", "point", "return"] + ["if", "else", "loop", "scope", "scope"] * (depth < 4))
        inner = [*scopes, f"scope{self.dice.getrandbits(20)}"]
        enter, leave = f'sqtt_marker_enter("{inner[-1]}");', 'sqtt_marker_exit("");'
        if kind == "point":
            return f'if ({condition}) sqtt_marker_point("point");'
        if kind == "return" and (self.forked_scopes or len(scopes) == 1):
            return f"if ({condition}) {{ {leave * (len(scopes) - 1)} return {self.dice.randint(0, 1)}; }}"
        if kind == "if":
            return f"if ({condition}) {{ {self.statements(scopes, depth)} }}"
        if kind == "else":
            return (
                f"if ({condition}) {{ {self.statements(scopes, depth)} }} else {{ {self.statements(scopes, depth)} }}"
            )
        if kind == "loop" and self.forked_scopes and self.dice.random() < 0.5:
            body = self.statements(inner, depth)
            return f"for (int i = 0; i < 3; i++) {{ {enter} if (DECIDE) {{ {leave} break; }} {body} {leave} }}"
        if kind == "loop":
            return f"for (int i = 0; i < 3 && {condition}; i++) {{ {self.statements(scopes, depth)} }}"
        if kind == "scope":
            if self.forked_scopes and self.dice.random() < 0.3:
                enter = f"if (DECIDE) {{ {self.work(scopes)} {enter} }} else {{ {enter} {self.work(inner)} }}"
            return f"{enter} {self.statements(inner, depth)} {leave}"
        return self.work(scopes)

    def work(self, scopes: list[str]) -> str:
        self.scope_of_work.append(scopes[-1])
        return f"WORK({len(self.scope_of_work) - 1});"

    def add_program(self, name: str) -> None:
        self.callable = []
        for function in (f"{name}_a", f"{name}_b", f"{name}_c"):
            body = f"{self.work([function])} {self.statements([function], 0)} return {self.dice.randint(0, 1)};"
            self.text += f"__attribute__((always_inline)) int {function}(void) {{ {body} }}\n"
            self.callable.append(function)
        self.text += f"__attribute__((amdgpu_kernel)) void {name}(void) {{ {name}_c(); }}\n"


def check(code: list[Instruction], funcmap: Funcmap, wave: Wave, scope_of_work: list[str] | None) -> int:
    """Gives the number of words written. With `scope_of_work`, each piece of work must be in its own scope."""
    stack: list[str] = []
    words = 0
    for event in wave.run(code):
        if event.is_word:
            words += 1
            assert event.lanes, "a marker fired with no lane active"
            if event.value & 1:
                assert stack, "a scope was left twice"
                stack.pop()
            if event.value & 2:
                stack += funcmap.names[event.value >> 2]
        elif scope_of_work and event.lanes:
            assert stack[-1:] == [scope_of_work[event.value]], f"work {event.value} ran in {stack}"
    assert not stack, f"{stack} stayed open"
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--programs", type=int, default=8)
    parser.add_argument("--forked-scopes", action="store_true", help="scopes may have several enters and exits")
    parser.add_argument("--pruned", action="store_true", help="some functions have no markers")
    parser.add_argument("output")
    parser.add_argument("compiler", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()

    dice = random.Random(arguments.seed)
    source = Source(dice, arguments.forked_scopes)
    names = [f"program{index}" for index in range(arguments.programs)]
    for name in names:
        source.add_program(name)
    Path(f"{arguments.output}.c").write_text(source.text)
    subprocess.run([*arguments.compiler, f"{arguments.output}.c", "-o", arguments.output], check=True)

    code, funcmap = functions(arguments.output), Funcmap(arguments.output)
    lanes = wave_size(arguments.output)
    # Lanes that all agree; that split evenly; and a few lanes, so that some branches are taken by none.
    choices = [lambda: -dice.getrandbits(1), lambda: dice.getrandbits(64), lambda: dice.getrandbits(2)]
    words = 0
    for name in names:
        for attempt in range(9):
            exact = not arguments.pruned and (attempt % 3 == 0 or not arguments.forked_scopes)
            wave = Wave(lanes, 1, choices[attempt % 3])
            try:
                words += check(code[name], funcmap, wave, source.scope_of_work if exact else None)
            except AssertionError as fault:
                raise SystemExit(f"{name} in {arguments.output}.c: {fault}") from None
        assert check(code[name], funcmap, Wave(lanes, 2, choices[1]), None) == 0, "a wave outside the scope wrote"
    assert words > len(names), "hardly any markers"


if __name__ == "__main__":
    main()
