"""Decides where a kernel's markers go, in the text of Triton's IR.

Triton's pipeliner moves operations past any marker, and loads into the trip before. So a scope's boundaries are first
taken out, and each operation is labelled with the scopes around it. The label is part of its location, which every pass
keeps. Once the passes have run, markers go wherever one operation's label differs from the next one's.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import _markers

_BOUNDARY = re.compile(r'inline_asm "; sqtt (start|end) ([0-9a-f]*) ([0-9a-f]*)"')
_FILE_AND_LINE = re.compile(r'("(?:[^"\\]|\\.)*"):(\d+):\d+')
_LOCATION = re.compile(r" loc\((#loc\d*)\)$")
_ALIAS = re.compile(r"^(#loc\d*) = (.*)$", re.MULTILINE)
_LABEL_OR_ALIAS = re.compile(r'"sqtt\.(\d+)"|#loc\d*')
_OPERATION = re.compile(r'\s*(?:%[^=]*= )?"?([\w.]*)')

# The regions of other operations, such as a reduction, are not code of their own.
_CONTROL_FLOW = re.compile(r"module|tt\.func|scf\.\w+|ttg\.warp_specialize")
_TERMINATOR = re.compile(r"tt\.return|cf\.(cond_)?br|scf\.(yield|condition)|ttg\.warp_(yield|return)")
# These become no instructions, or only steer the schedule.
_FREE = re.compile(
    r"arith\.constant|ub\.poison|llvm\.intr\.assume|tt\.(splat|broadcast|expand_dims|reshape|trans|bitcast)"
    r"|ttg\.(memdesc_\w+|local_dealloc)|rocdl\.(sched\.[\w.]+|s\.setprio)"
)
# These are too slight to interrupt a scope for, if they work on scalars.
_ARITHMETIC = re.compile(r"arith\.\w+|tt\.(addptr|get_program_id|get_num_programs|make_range)")
# The pipeliner puts these between the loads that they serve. Leaving a scope for them would cost more than they do.
_INDEXING = re.compile(r"arith\.(addi|subi|muli|andi|cmpi|extsi|trunci)|tt\.addptr")
# LLVM moves these to wherever their results are used. Matrix and memory instructions stay where they are put.
_FLOAT_ARITHMETIC = re.compile(r"arith\.(?!constant)\w+|math\.\w+|tt\.(extern_elementwise|precise_\w+|clampf|fp_to_fp)")
_RESULT = re.compile(r"\s*(%\S+) = (?!arith\.cmpf).*(?::|to|->|,) (tensor<[\dx]+(?:f32|f64|f16|bf16), .*>) loc\(")
_VALUE = re.compile(r"%[\w.$-]+")


@dataclass(eq=False)
class _Visit:
    """One `with` block, or one copy of it after inlining or unrolling."""

    name: str
    source: str
    has_work: bool = False


_Stack = tuple[_Visit, ...]


@dataclass
class _Operation:
    """One line, or a first line and regions that each end in a line of their own."""

    first: str
    regions: list[tuple[list[_Operation], str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        found = _OPERATION.match(self.first)
        return found[1] if found else ""

    @property
    def location(self) -> str:
        found = _LOCATION.search(self.regions[-1][1] if self.regions else self.first)
        return found[1] if found else ""

    @property
    def is_free(self) -> bool:
        return bool(_FREE.fullmatch(self.name)) or " = ttg.local_alloc : " in self.first

    @property
    def is_slight(self) -> bool:
        return bool(_ARITHMETIC.fullmatch(self.name)) and ("tensor<" not in self.first or "make_range" in self.name)

    @property
    def is_indexing(self) -> bool:
        return bool(_INDEXING.fullmatch(self.name))


def boundary_note(is_start: bool, name: str, location: str) -> str:
    """The text of an inline assembly that stands for a scope's start or end. `location` is in MLIR's syntax."""
    found = _FILE_AND_LINE.search(location)
    source = f"{_unquote(found[1])}:{found[2]}" if found else ""
    return f"; sqtt {'start' if is_start else 'end'} {name.encode().hex()} {source.encode().hex()}"


def _unquote(string: str) -> str:
    """MLIR writes each byte that is not printable ASCII as a backslash and two hexadecimal digits."""
    python = re.sub(r"\\(\\|[0-9A-F]{2})", lambda found: found[0] if found[1] == "\\" else "\\x" + found[1], string)
    return bytes(ast.literal_eval("b" + python)).decode(errors="replace")


def _parse(lines: Iterator[str]) -> tuple[list[_Operation], str]:
    """The operations of a region, and the line that closes it."""
    operations: list[_Operation] = []
    for line in lines:
        if line.lstrip().startswith("}"):
            return operations, line
        operations.append(_Operation(line))
        while line.endswith("{"):
            operations[-1].regions.append(_parse(lines))
            line = operations[-1].regions[-1][1]
    return operations, ""


def _walk(operations: list[_Operation]) -> Iterator[_Operation]:
    for operation in operations:
        yield operation
        for region, _ in operation.regions:
            yield from _walk(region)


def _print(operations: list[_Operation]) -> Iterator[str]:
    for operation in operations:
        yield operation.first
        for region, last in operation.regions:
            yield from _print(region)
            yield last


class Placement:
    """The scopes of one compilation."""

    def __init__(self) -> None:
        self.scopes: dict[str, str] = {}
        """The source of each scope that got markers, by its name, in the order of their IDs."""
        self._stacks: dict[_Stack, int] = {}
        self._stack_at: dict[str, _Stack] = {}
        self._mentions: Counter[str] = Counter()

    def label(self, text: str) -> str:
        """Removes the boundaries, and labels each operation with the scopes that are open at it."""
        if not _BOUNDARY.search(text):
            return text
        module, _ = _parse(iter(text.splitlines()))
        aliases: dict[tuple[int, str], str] = {}
        self._label_region(module, [], aliases)
        definitions = [f'{alias} = loc("sqtt.{label}"({inner}))' for (label, inner), alias in aliases.items()]
        return "\n".join([*_print(module), *definitions, ""])

    def _label_region(
        self, region: list[_Operation], visits: list[_Visit], aliases: dict[tuple[int, str], str]
    ) -> None:
        kept = []
        for operation in region:
            if boundary := _BOUNDARY.search(operation.first):
                name, source = (bytes.fromhex(digits).decode() for digits in boundary.groups()[1:])
                # Proton's scopes may overlap, so the one that ends need not be the innermost.
                if boundary[1] == "start":
                    visits.append(_Visit(name, source))
                elif same_name := [visit for visit in visits if visit.name == name]:
                    visits.remove(same_name[-1])
                else:
                    raise ValueError(f"{source}: scope {name!r} ends here, but is not open")
                continue
            kept.append(operation)
            before = list(visits)
            for inner, _ in operation.regions:
                self._label_region(inner, [] if operation.name == "tt.func" else visits, aliases)
            if operation.location and operation.name not in ("module", "tt.func"):
                label = self._stacks.setdefault(tuple(visit for visit in before if visit in visits), len(self._stacks))
                alias = aliases.setdefault((label, operation.location), f"#sqtt{len(aliases)}")
                if operation.regions:
                    inner, last = operation.regions[-1]
                    operation.regions[-1] = inner, _LOCATION.sub(f" loc({alias})", last)
                else:
                    operation.first = _LOCATION.sub(f" loc({alias})", operation.first)
        region[:] = kept

    def place(self, text: str) -> str:
        """Adds a placeholder for each marker, which `_markers.lower` replaces."""
        if not self._stacks:
            return text
        self._read_labels(text)
        self._mentions = Counter(_VALUE.findall(text))
        module, _ = _parse(iter(text.splitlines()))
        for operation in _walk(module):
            if not operation.is_free and not operation.is_slight:
                for visit in self._stack_at.get(operation.location, ()):
                    visit.has_work = True
        self._place_in(module, ())
        return "\n".join([*_print(module), ""])

    def _read_labels(self, text: str) -> None:
        stacks, definitions = list(self._stacks), dict(_ALIAS.findall(text))

        def find(alias: str) -> _Stack | None:
            parts = _LABEL_OR_ALIAS.finditer(definitions[alias])
            found = (stacks[int(part[1])] if part[1] else find(part[0]) for part in parts)
            return next((stack for stack in found if stack is not None), None)

        self._stack_at = {alias: stack for alias in definitions if (stack := find(alias)) is not None}

    def _place_in(self, region: list[_Operation], outside: _Stack) -> None:
        """Each block starts and ends in the scopes `outside`, so markers balance on every path."""
        placed: list[_Operation] = []
        current, location, start = outside, "", 0
        for index, operation in enumerate(region):
            wanted = outside if _TERMINATOR.fullmatch(operation.name) else self._stack_for(operation, current)
            if operation.is_indexing and wanted == current[: len(wanted)] and self._resumes(region, index, current):
                wanted = current
            location = operation.location or location
            if wanted != current:
                placed += [*self._anchors(region[start:index]), *self._markers_between(current, wanted, location)]
                start = index
            placed.append(operation)
            current = wanted
            if _CONTROL_FLOW.fullmatch(operation.name):
                for inner, _ in operation.regions:
                    self._place_in(inner, current)
        region[:] = placed + self._markers_between(current, outside, location)

    def _stack_for(self, operation: _Operation, current: _Stack) -> _Stack:
        own = self._stack_at.get(operation.location)
        if own is None or operation.is_free:
            return current
        # A scope that holds nothing but slight operations would otherwise vanish.
        return current if operation.is_slight and (not own or own[-1].has_work) else own

    def _anchors(self, stretch: list[_Operation]) -> Iterator[_Operation]:
        """Uses, before the next marker, of the results that would otherwise be used only after it."""
        inside = Counter(_VALUE.findall("\n".join(_print(stretch))))
        for operation in stretch:
            result = _RESULT.match(operation.first) if _FLOAT_ARITHMETIC.fullmatch(operation.name) else None
            if result and inside[result[1]] < self._mentions[result[1]]:
                yield _Operation(f"{_markers.anchor(result[1], result[2])} loc({operation.location or 'unknown'})")

    def _resumes(self, region: list[_Operation], index: int, current: _Stack) -> bool:
        """Whether the scopes `current` go on after the index arithmetic that starts here."""
        rest = (region[later] for later in range(index, len(region)))
        work = next((other for other in rest if not (other.is_free or other.is_slight or other.is_indexing)), None)
        return work is not None and self._stack_at.get(work.location, ())[: len(current)] == current

    def _markers_between(self, current: _Stack, wanted: _Stack, location: str) -> list[_Operation]:
        shared = 0
        while shared < min(len(current), len(wanted)) and current[shared] is wanted[shared]:
            shared += 1
        for visit in wanted[shared:]:
            self.scopes.setdefault(visit.name, visit.source)
        entered = [list(self.scopes).index(visit.name) + 1 for visit in wanted[shared:]]
        words = _markers.words(len(current) - shared, entered)
        return [_Operation(f"{_markers.placeholder(words)} loc({location or 'unknown'})")] if words else []
