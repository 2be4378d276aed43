// The macros of sqtt.inc write the same words and rows as the plugin, with no plugin.

// GPUS: gfx900 gfx942 gfx1030 gfx1100 gfx1201
// DEFINE: %{as} = %{clang} -Qunused-arguments -c %s
// RUN: %{as} -o %t.o && ld.lld -shared --gc-sections %t.o -o %t
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=MAP
// RUN: %{python} %{tools}/admitted.py %t run | FileCheck %s
// RUN: %{listing} code %t | FileCheck %s --check-prefixes=%{GPU} --allow-unused-prefixes --check-prefix=CODE
// RUN: llvm-objcopy -O binary --only-section=.sqtt_funcmap %t - | tr '\000\n' '~|' | FileCheck %s --check-prefix=ONE-NUL

// MAP:      U:1:load a tile
// MAP-NEXT: P:2:tile
// MAP-NEXT: R:2:extra_payload_count=1
// MAP-NEXT: U:3:compute
// MAP-NEXT: P:4:compute
// MAP-NEXT: end
// ONE-NUL: {{^}}|U:1:{{[^~]*}}|~{{$}}

// The payload is 40, which this listing takes for point 10.
// CHECK: 0: enter load a tile, point tile, point #10, exit+enter compute, point compute, exit, enter load a tile, exit{{$}}

// CODE: run:
// GFX942:      s_mov_b32 m0, 6
// GFX942-NEXT: s_nop 0
// GFX942-NEXT: s_ttracedata <enter load a tile>
// GFX1201:      s_ttracedata_imm 0x6 <enter load a tile>
// GFX1201:      s_mov_b32 m0, s4
// GFX1201-NEXT: s_nop 3
// GFX1201-NEXT: s_ttracedata

// Units need ranges of their own, also beside one of the plugin's.
// RUN: %{as} -Wa,-defsym,OTHER=1 -o %t.other.o
// RUN: not ld.lld -shared %t.o %t.other.o -o %t 2>&1 | FileCheck %s --check-prefix=COLLIDE
// RUN: %{clang} %{on} -c %{inputs}/unit.c -DUNIT=a -DNUMBER=9 -o %t.c.o
// RUN: not ld.lld -shared %t.o %t.c.o -o %t 2>&1 | FileCheck %s --check-prefix=PLUGIN
// RUN: %{as} -Wa,-defsym,OTHER=1 -Wa,-defsym,SQTT_FIRST_ID=1009 -Wa,-defsym,SQTT_SPARE_SGPR=20 -o %t.other.o
// RUN: ld.lld -shared %t.o %t.other.o -o %t && %{listing} code %t | FileCheck %s --check-prefix=OTHER
// COLLIDE: duplicate symbol: sqtt: these assembly units' marker IDs would collide; set SQTT_FIRST_ID
// PLUGIN: duplicate symbol: sqtt: these units' marker IDs would collide
// OTHER:      other:
// OTHER:      s_mov_b32 s20, m0
// OTHER-NEXT: s_mov_b32 m0, 0xfc6
// OTHER-NEXT: s_nop
// OTHER-NEXT: s_ttracedata <enter load a tile>
// OTHER-NEXT: s_mov_b32 m0, s20
// OTHER:      <point tile>

// RUN: %{as} -Wa,-defsym,SQTT_ENABLED=0 -o %t.o && llvm-objdump -hd %t.o | not grep -e 's_ttracedata' -e funcmap
// RUN: not %{as} -Wa,-defsym,BAD=1 -o %t.o 2>&1 | FileCheck %s --check-prefixes=%if llvm-19 %{BAD%} %else %{BAD,AT%}
// BAD: error: sqtt: a marker's name must not be empty
// LLVM 19 cannot take a quoted name apart.
// AT: error: sqtt: a marker's name must not hold an @

.include "sqtt.inc"
.include "sqtt.inc"

.macro kernel name
  .globl \name
  .type \name, @function
\name:
  s_mov_b32 s4, 40
  sqtt_marker_enter "load a tile"
  sqtt_marker_data "tile", s4
  sqtt_marker_next "compute"
  sqtt_marker_point compute
  sqtt_marker_exit "compute"
  sqtt_marker_enter "load a tile"
  sqtt_marker_exit
  s_endpgm
  .size \name, . - \name
.endm

.ifdef OTHER
  kernel other
.else
  kernel run
.endif

.ifdef BAD
  sqtt_marker_enter ""
  sqtt_marker_point "me@home"
.endif
