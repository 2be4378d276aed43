"""Marker words, their instructions and the funcmap, in the format of the compiler plugin (see docs/markers.md)."""

from __future__ import annotations

import os
import re

_EXIT, _ENTER, _ID_SHIFT = 1, 2, 2
_ALL_UNITS = 0xFFFF

_PLACEHOLDER = re.compile(r'^ *(?:%\S+ = )?(?:tail )?call i32 asm sideeffect "; sqtt words ([\d ]+)".*?(, !dbg !\d+)?$')
_MOVED = re.compile(r" +%\S+ = (?!phi )(?!.*(?:!dbg|asm sideeffect))")
_FUNCTION = re.compile(r"^define .*?^}$", re.MULTILINE | re.DOTALL)
_STOP_SCHEDULER = "llvm.amdgcn.sched.barrier"
_READ_REGISTER = "llvm.amdgcn.s.getreg"


def unit_mask() -> int:
    """The compute units whose waves write markers, from the variable that the compiler plugin reads too."""
    text = os.environ.get("SQTT_SCOPE_CU") or "0x3"
    try:
        return int(text, 0) & _ALL_UNITS
    except ValueError:
        raise ValueError(f"SQTT_SCOPE_CU must be a mask such as 0x3, or -1 for all, not {text!r}") from None


def words(exits: int, entered: list[int]) -> list[int]:
    """The words that close `exits` scopes and then open those with these IDs. One word can do one of each."""
    enters = [number << _ID_SHIFT | _ENTER for number in entered]
    if exits and enters:
        return [*[_EXIT] * (exits - 1), enters[0] | _EXIT, *enters[1:]]
    return [_EXIT] * exits + enters


def placeholder(words: list[int]) -> str:
    """An operation of Triton IR that stands for markers until `lower`."""
    text = " ".join(map(str, words))
    attributes = 'constraints = "=s", packed_element = 1 : i32, pure = false'
    return f'tt.elementwise_inline_asm "; sqtt words {text}" {{{attributes}}} -> i32'


def anchor(value: str, tensor_type: str) -> str:
    """An operation of Triton IR that becomes no instruction, but needs `value` to have been computed."""
    per_register = 2 if "f16, " in tensor_type else 1
    attributes = f'constraints = "=v,v", packed_element = {per_register} : i32, pure = false'
    return f'tt.elementwise_inline_asm "" {{{attributes}}} {value} : {tensor_type} -> {tensor_type}'


def lower(text: str, gpu: str, unit_mask: int) -> str:
    """Replaces the placeholders in optimised LLVM IR."""
    lowered = _FUNCTION.sub(lambda function: _lower_function(function[0], gpu.startswith("gfx9"), unit_mask), text)
    for result, name in (("void", _STOP_SCHEDULER), ("i32", _READ_REGISTER)):
        if f"@{name}(" in lowered and f"@{name}(" not in text:
            lowered += f"\ndeclare {result} @{name}(i32 immarg)\n"
    return lowered


def _lower_function(function: str, is_gfx9: bool, unit_mask: int) -> str:
    lines: list[str] = []
    is_gated, has_markers = unit_mask != _ALL_UNITS, False
    for line in function.split("\n"):
        found = _PLACEHOLDER.match(line)
        if not found:
            lines.append(line)
            continue
        has_markers, written, place = True, [int(word) for word in found[1].split()], len(lines)
        # LLVM lifts cheap arithmetic out of a branch, and puts it back at the top of the block without its line.
        while found[2] and not written[0] & _EXIT and _MOVED.match(lines[place - 1]):
            place -= 1
        body = "".join(_write(word, is_gfx9) for word in written)
        lines.insert(place, _marker(f"%sqtt.{len(lines)}", body, is_gated, found[2] or ""))
    if has_markers and is_gated:
        # The unit's number is in HW_ID on gfx9, and the WGP's in HW_ID1 from gfx10 on. Both have four bits.
        register, offset = (4, 8) if is_gfx9 else (23, 10)
        start = 1 if lines[1].startswith(" ") else 2
        lines[start:start] = [
            f"  %sqtt.unit = call i32 @{_READ_REGISTER}(i32 {3 << 11 | offset << 6 | register})",
            f"  %sqtt.bits = lshr i32 {unit_mask}, %sqtt.unit",
            "  %sqtt.admitted = and i32 %sqtt.bits, 1",
        ]
    return "\n".join(lines)


def _write(word: int, is_gfx9: bool) -> str:
    if not is_gfx9 and word <= 0xFF:
        return f"s_ttracedata_imm {word}\\0A"
    # M0 must settle before it is traced.
    return f"s_mov_b32 m0, {word}\\0As_nop {0 if is_gfx9 else 3}\\0As_ttracedata\\0A"


def _marker(result: str, body: str, is_gated: bool, location: str) -> str:
    """The branch is inside the assembly, so that the kernel keeps its blocks. LLVM takes M0 only as an output."""
    if is_gated:
        text = f"s_cmp_eq_u32 $1, 0\\0As_cbranch_scc1 .Lsqtt${{:uid}}\\0A{body}.Lsqtt${{:uid}}:"
        assembly = f'"{text}", "={{m0}},s,~{{scc}}"(i32 %sqtt.admitted)'
    else:
        assembly = f'"{body}", "={{m0}}"()'
    stop = f"  call void @{_STOP_SCHEDULER}(i32 0){location}"
    return f"{stop}\n  {result} = call i32 asm sideeffect {assembly} convergent nounwind{location}\n{stop}"


def funcmap(scopes: dict[str, str]) -> str:
    """Assembly for the section that names each ID. `scopes` gives the source of each name."""
    if not scopes:
        return ""
    rows = (
        f"U:{number}:{_escape(name)}" + (f"@{_escape(source)}" if source else "")
        for number, (name, source) in enumerate(scopes.items(), 1)
    )
    data = ",".join(map(str, "".join(f"{row}\n" for row in rows).encode() + b"\0"))
    return f'\n\t.pushsection .sqtt_funcmap,"aR",@progbits\n\t.byte {data}\n\t.popsection\n'


def _escape(text: str) -> str:
    return re.sub(r"[\0\t\n\r@\\]| $", lambda found: f"\\x{ord(found[0]):02x}", text)
