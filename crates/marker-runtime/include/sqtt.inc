// Markers for sqtt, in AMD GPU assembly. They need no plugin: each macro writes its word, and its row of the funcmap.
//
//     .include "sqtt.inc"
//
//     sqtt_marker_enter "load"         opens a scope
//     sqtt_marker_next "compute"       closes the innermost scope and opens another, in one word
//     sqtt_marker_exit "compute"       closes the innermost scope; the name is for the reader
//     sqtt_marker_point "retry"        marks an instant
//     sqtt_marker_data "tile", s4      marks an instant and records a scalar register or a number
//
// Markers overwrite M0 and change nothing else, SCC included. Set these symbols before the .include, or with --defsym:
//
//     SQTT_ENABLED     0 turns every marker into nothing.
//     SQTT_SPARE_SGPR  The number of a free scalar register, in which markers then keep M0.
//     SQTT_FIRST_ID    IDs count from this, and not from 1. Units that are linked together need ranges of their own.

.ifndef .Lsqtt.included
.set .Lsqtt.included, 1

.ifndef SQTT_ENABLED
  .set .Lsqtt.enabled, 1
.else
  .set .Lsqtt.enabled, SQTT_ENABLED
.endif

.ifndef SQTT_FIRST_ID
  .set .Lsqtt.next_id, 1
.else
  .set .Lsqtt.next_id, SQTT_FIRST_ID
.endif

// The assembler has one name for this with HSA, and another without.
.ifdef .amdgcn.gfx_generation_number
  .set .Lsqtt.generation, .amdgcn.gfx_generation_number
.else
  .set .Lsqtt.generation, .option.machine_version_major
.endif

.macro sqtt_detail_decimal number
  .if (\number) >= 10
    sqtt_detail_decimal ((\number)/10)
  .endif
  .byte 48 + (\number) % 10
.endm

// Linking two units that define one of these fails, and the linker prints the name. The plugin defines the second.
.macro sqtt_detail_guard name
  .globl "\name"
  .hidden "\name"
  "\name":
.endm

// A unit's rows end in one NUL, which a later subsection keeps behind them all. AMD's reader needs the first newline.
.macro sqtt_detail_start_funcmap
  .set .Lsqtt.has_funcmap, 1
  .ifndef SQTT_FIRST_ID
    sqtt_detail_guard "sqtt: these assembly units' marker IDs would collide; set SQTT_FIRST_ID"
    sqtt_detail_guard "sqtt: these units' marker IDs would collide; compile each with SQTT_IDS=hash"
  .endif
  .byte 10
  .subsection 1
  .byte 0
  .subsection 0
.endm

// Sets .Lsqtt.id to the ID of this name, which gets its row the first time.
.macro sqtt_detail_name letter, payload, name
  .ifc "\name",""
    .error "sqtt: a marker's name must not be empty"
  .endif
  .irpc character, "\name"
    .ifc "\character","@"
      .error "sqtt: a marker's name must not hold an @, which ends a name in the funcmap"
    .endif
  .endr
  .ifndef ".Lsqtt.\letter\payload\name"
    .set ".Lsqtt.\letter\payload\name", .Lsqtt.next_id
    .pushsection .sqtt_funcmap, "aR", @progbits
    .ifndef .Lsqtt.has_funcmap
      sqtt_detail_start_funcmap
    .endif
    .ascii "\letter:"
    sqtt_detail_decimal .Lsqtt.next_id
    .ascii ":\name\n"
    .if \payload
      .ascii "R:"
      sqtt_detail_decimal .Lsqtt.next_id
      .ascii ":extra_payload_count=1\n"
    .endif
    .popsection
    .set .Lsqtt.next_id, .Lsqtt.next_id + 1
  .endif
  .set .Lsqtt.id, ".Lsqtt.\letter\payload\name"
.endm

// M0 must settle before it is traced, and before the kernel's next instruction reads it.
.macro sqtt_detail_through_m0 operand
  .ifdef SQTT_SPARE_SGPR
    s_mov_b32 s[SQTT_SPARE_SGPR], m0
  .endif
  s_mov_b32 m0, \operand
  .if .Lsqtt.generation >= 10
    s_nop 3
  .else
    s_nop 0
  .endif
  s_ttracedata
  .ifdef SQTT_SPARE_SGPR
    s_mov_b32 m0, s[SQTT_SPARE_SGPR]
    s_nop 0
  .endif
.endm

// A word is id << 2 | enter << 1 | exit.
.macro sqtt_detail_word word
  .if .Lsqtt.generation >= 10 && (\word) <= 0xff
    s_ttracedata_imm \word
  .else
    sqtt_detail_through_m0 \word
  .endif
.endm

.macro sqtt_marker_enter name
  .if .Lsqtt.enabled
    sqtt_detail_name U, 0, "\name"
    sqtt_detail_word (.Lsqtt.id*4+2)
  .endif
.endm

.macro sqtt_marker_next name
  .if .Lsqtt.enabled
    sqtt_detail_name U, 0, "\name"
    sqtt_detail_word (.Lsqtt.id*4+3)
  .endif
.endm

.macro sqtt_marker_exit name
  .if .Lsqtt.enabled
    sqtt_detail_word 1
  .endif
.endm

.macro sqtt_marker_point name
  .if .Lsqtt.enabled
    sqtt_detail_name P, 0, "\name"
    sqtt_detail_word (.Lsqtt.id*4)
  .endif
.endm

.macro sqtt_marker_data name, value:req
  .if .Lsqtt.enabled
    sqtt_detail_name P, 1, "\name"
    sqtt_detail_word (.Lsqtt.id*4)
    sqtt_detail_through_m0 \value
  .endif
.endm

.endif
