// A source is the file's whole path, however the file was reached, because it tells functions of one name apart.

// GPUS: gfx942
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{clang} %{on} -gline-tables-only -fdebug-compilation-dir=/project/build %s -o %t
// RUN: %{listing} funcmap %t | FileCheck %s

// CHECK: F:1:twice@/project/include/twice.h:7
#line 7 "./../include/twice.h"
int twice(int x) { return 2 * x; }
