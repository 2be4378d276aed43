static _Thread_local volatile unsigned sink;

unsigned other_unit(unsigned x) {
  sink += 1, sink ^= 2, sink *= 3, sink -= 4, sink += 5, sink ^= 6, sink *= 7, sink -= 8;
  return x;
}
