# SPDX-License-Identifier: GPL-2.0
"""Write the C++ bindings for one kernel from the debug information of roots.c.

Linux's headers are not C++, so the C compiler is asked for every layout and value instead.
include/kernel/glue/bind.h describes the roots. A struct that no root names is opaque.
"""
import sys
from functools import cache
from typing import Any, Iterator, Optional

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Symbol

KEYWORDS = {"class", "delete", "namespace", "new", "operator", "private", "public", "template",
            "this", "virtual"}
RECORDS = {"DW_TAG_structure_type": "struct", "DW_TAG_union_type": "union"}
QUALIFIERS = {"DW_TAG_const_type": "const", "DW_TAG_volatile_type": "volatile"}
SIGNED = 5


def attribute(die: DIE, name: str, default: Any = None) -> Any:
    found = die.attributes.get("DW_AT_" + name)
    return found.value if found else default


def name_of(die: DIE) -> str:
    name = attribute(die, "name", b"").decode()
    return name + "_" if name in KEYWORDS else name


def literal(value: int) -> str:
    return f"{value}LL" if value < 0 else f"{value}ULL"


def target(die: DIE) -> Optional[DIE]:
    return die.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in die.attributes else None


def inner(die: DIE) -> DIE:
    found = target(die)
    assert found is not None, f"{name_of(die)} has no type"
    return found


def plain(die: DIE) -> DIE:
    """The type without its typedefs and qualifiers."""
    while die.tag == "DW_TAG_typedef" or die.tag in QUALIFIERS:
        die = inner(die)
    return die


@cache
def alignment(die: DIE) -> int:
    if explicit := attribute(die, "alignment"):
        return explicit
    if die.tag in RECORDS:
        return 1 if is_packed(die) else max(map(alignment, die.iter_children()), default=1)
    return attribute(die, "byte_size") or alignment(inner(die))


@cache
def is_packed(record: DIE) -> bool:
    return any(place % alignment(member) for member in record.iter_children()
               for place in (attribute(member, "data_member_location", 0),
                             attribute(record, "byte_size")))


def offsets(record: DIE, base: int = 0) -> Iterator[tuple[str, int]]:
    """Each addressable member, those of anonymous structs and unions included."""
    for member in record.iter_children():
        offset = base + attribute(member, "data_member_location", 0)
        if attribute(member, "bit_size") is not None:
            continue
        if name_of(member):
            yield name_of(member), offset
        else:
            yield from offsets(plain(inner(member)), offset)


class Header:
    def __init__(self, transparent: set[int]) -> None:
        self.transparent = transparent
        self.forward: set[str] = set()
        self.defined: set[str] = set()
        self.types: list[str] = []

    def declare(self, die: Optional[DIE], name: str, complete: bool = True) -> str:
        """The declaration of `name` as a `die`. Defines what it needs to be complete."""
        if die is None:
            return f"void {name}"
        if die.tag == "DW_TAG_base_type":
            return f"{name_of(die).replace('_Bool', 'bool')} {name}"
        if die.tag in QUALIFIERS:
            pointee = target(die)
            if pointee is not None and pointee.tag == "DW_TAG_array_type":
                return self.declare(pointee, name, complete)
            return self.declare(pointee, f"{QUALIFIERS[die.tag]} {name}", complete)
        if die.tag == "DW_TAG_pointer_type":
            pointer = f"(*{name})" if self.has_suffix(target(die)) else f"*{name}"
            return self.declare(target(die), pointer, complete=False)
        if die.tag == "DW_TAG_array_type":
            counts = (attribute(bound, "count", attribute(bound, "upper_bound", -1) + 1)
                      for bound in die.iter_children())
            return self.declare(target(die), name + "".join(f"[{n}]" for n in counts))
        if die.tag == "DW_TAG_subroutine_type":
            parameters = (self.declare(target(p), "").strip() if target(p) else "..."
                          for p in die.iter_children())
            return self.declare(target(die), f"{name}({', '.join(parameters)})")
        if die.tag == "DW_TAG_typedef":
            aliased = target(die)
            if aliased is not None and aliased.tag in RECORDS and not name_of(aliased):
                return f"{self.record(aliased, name_of(die), complete)} {name}"
            return self.declare(aliased, name, complete)
        if die.tag == "DW_TAG_enumeration_type":
            return f"{self.enumeration(die)} {name}"
        if not name_of(die):
            return f"{self.body(die, '')} {name}"
        return f"{self.record(die, name_of(die), complete)} {name}"

    def has_suffix(self, die: Optional[DIE]) -> bool:
        while die is not None and (die.tag == "DW_TAG_typedef" or die.tag in QUALIFIERS):
            die = target(die)
        return die is not None and die.tag in ("DW_TAG_array_type", "DW_TAG_subroutine_type")

    def enumeration(self, die: DIE) -> str:
        underlying = self.declare(target(die), "").strip() if target(die) else "unsigned int"
        name = name_of(die)
        if name and name not in self.defined:
            self.defined.add(name)
            values = "".join(f"    {name_of(e)} = {literal(attribute(e, 'const_value'))},\n"
                             for e in die.iter_children())
            self.types.append(f"enum {name} : {underlying} {{\n{values}}};")
        return f"enum {name}" if name else underlying

    def record(self, die: DIE, name: str, complete: bool) -> str:
        spelled = f"{RECORDS[die.tag]} {name}"
        self.forward.add(spelled)
        if not complete or name in self.defined:
            return spelled
        self.defined.add(name)
        size = attribute(die, "byte_size")
        if die.offset in self.transparent:
            text = self.body(die, name) + ";"
            for member, offset in offsets(die):
                text += f"\nstatic_assert(__builtin_offsetof({spelled}, {member}) == {offset});"
        else:
            text = f"{RECORDS[die.tag]} alignas({alignment(die)}) {name} " \
                   f"{{ unsigned char opaque[{size}]; }};"
        self.types.append(f"{text}\nstatic_assert(sizeof({spelled}) == {size});")
        return spelled

    def body(self, record: DIE, name: str) -> str:
        lines = []
        for member in record.iter_children():
            line = self.declare(target(member), name_of(member))
            if (bits := attribute(member, "bit_size")) is not None:
                line += f" : {bits}"
            elif name_of(member) and alignment(member) > 1 and not is_packed(record):
                line += f" __attribute__((aligned({alignment(member)})))"
            lines.append(f"    {line};\n")
        # An empty struct takes no room in C, but a byte in C++.
        members = "".join(lines) or "    char empty[0];\n"
        traits = "packed" if is_packed(record) else f"aligned({alignment(record)})"
        return f"{RECORDS[record.tag]} __attribute__(({traits})) {name} {{\n{members}}}"


def constant_value(elf: ELFFile, entry: Symbol, kind: DIE) -> int:
    section = elf.get_section(entry["st_shndx"])
    start = entry["st_value"] - section["sh_addr"]
    return int.from_bytes(section.data()[start:start + entry["st_size"]],
                          "little" if elf.little_endian else "big",
                          signed=attribute(kind, "encoding") == SIGNED)


def generate(elf: ELFFile) -> str:
    unit = next(elf.get_dwarf_info().iter_CUs())
    roots = [(*name_of(die).removeprefix("cmxx_root_").split("_", 1), inner(die))
             for die in unit.get_top_DIE().iter_children()
             if die.tag == "DW_TAG_variable" and name_of(die).startswith("cmxx_root_")]
    header = Header({plain(inner(die)).offset for kind, _, die in roots if kind == "type"})
    symbols = {entry.name: entry for entry in elf.get_section_by_name(".symtab").iter_symbols()}
    lines = []
    for kind, name, die in roots:
        if kind == "type":
            header.declare(target(die), "")
        elif kind == "const":
            value = constant_value(elf, symbols[f"cmxx_root_const_{name}"], plain(die))
            spelled = header.declare(plain(die), "").strip()
            lines.append(f"inline constexpr auto {name} = "
                         f"static_cast<{spelled}>({literal(value)});")
        else:
            label = f' __asm__("cmxx_{name}")' if kind == "helper" else ""
            lines.append(f"extern {header.declare(target(die), name)}{label};")
    return "\n".join(["// Generated from the target kernel's headers.", "#pragma once",
                      "#pragma GCC system_header", 'extern "C" {',
                      *(f"{spelled};" for spelled in sorted(header.forward)),
                      *header.types, *lines, "}"])


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as stream:
        print(generate(ELFFile(stream)))
