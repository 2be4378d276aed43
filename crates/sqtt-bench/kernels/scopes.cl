// Markers in an order that the generator chooses, word by word.
#include <sqtt.h>

#define SCOPE(name) sqtt_marker_enter(name); *out += 1; sqtt_marker_exit(name);
#define FOUR(name) SCOPE(name "_a") SCOPE(name "_b") SCOPE(name "_c") SCOPE(name "_d")

// Never runs. It gives the scopes their rows in the funcmap.
kernel void declare(volatile global int* out) { FOUR("load") FOUR("mix") FOUR("reduce") FOUR("store") }

kernel void scopes(unsigned words) {
#pragma nounroll
    do sqtt_marker_point("replaced");
    while (--words);
}
