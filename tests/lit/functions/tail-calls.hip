// Recursion that a plain build makes a loop of needs no stack when it is marked either. The loop counts as one call,
// and the funcmap says that the count may be short.

// DEFINE: %{case} =
// DEFINE: %{build} = %{hip} %{device} -O2 -D%{case} %s -o %t
// DEFINE: %{stackless} = llvm-readelf --notes %t | FileCheck %s --check-prefix=STACKLESS
// DEFINE: %{check} = %{build} && %{stackless} \
// DEFINE:   && env SQTT_INCLUDE_FUNCTIONS='*' %{build} %{on} && %{stackless} \
// DEFINE:   && %{listing} markers %t | FileCheck %s && %{listing} funcmap %t | FileCheck %s --check-prefix=MAP
// REDEFINE: %{case} = SELF
// RUN: %{check}
// REDEFINE: %{case} = ACCUMULATES
// RUN: %{check}
// REDEFINE: %{case} = MUTUAL
// RUN: %{check}
// REDEFINE: %{case} = THROUGH_LAMBDA
// RUN: %{check}
// REDEFINE: %{case} = SCOPED
// RUN: %{build} %{on} && %{stackless}
// RUN: %{check}

// STACKLESS: .private_segment_fixed_size: 0
// STACKLESS: .uses_dynamic_stack: false
// CHECK: run: enter walk, {{.*}}exit;
// MAP:      F:[[#ID:]]:walk
// MAP-NEXT: R:[[#ID]]:calls=partial

// Of two recursive calls, the last stays a jump and the first is counted.
// RUN: env SQTT_INCLUDE_FUNCTIONS=walk %{hip} %{device} %{on} -O2 -DTREE -S -emit-llvm %s -o - | FileCheck %s --check-prefix=TREE
// TREE-LABEL: define {{.*}} @walk.1(
// TREE:       sqtt marker 6
// TREE:       call {{.*}} @walk.1(
// TREE:       sqtt marker 1
// TREE-NOT:   call {{.*}} @walk
// TREE:       {{^}}}

#include <sqtt.h>

struct Node {
  int key, left, right;
};

extern "C" {
#if SELF
__device__ int walk(const Node *tree, int at, int key) {
  Node node = tree[at];
  if (node.key == key)
    return at;
  return key < node.key ? walk(tree, node.left, key) : walk(tree, node.right, key + 1);
}
#elif ACCUMULATES
__device__ int walk(const Node *tree, int at, int key) { return at ? tree[at].key + walk(tree, tree[at].left, key) : key; }
#elif MUTUAL
__device__ int walk(const Node *tree, int at, int key);
static __device__ int back(const Node *tree, int at, int key) { return at ? walk(tree, tree[at].right, key) : 0; }
__device__ int walk(const Node *tree, int at, int key) { return at > key ? back(tree, tree[at].left, key) : 1; }
#elif THROUGH_LAMBDA
__device__ int walk(const Node *tree, int at, int key) {
  auto next = [&] { return walk(tree, tree[at].left, key); };
  return at > key ? next() : at;
}
#elif SCOPED
__device__ int walk(const Node *tree, int at, int key) {
  SQTT_SCOPE("step");
  if (at < key)
    return at;
  return walk(tree, tree[at].left, key);
}
#elif TREE
__device__ int walk(const Node *tree, int at, int key) {
  return at ? walk(tree, tree[at].right, walk(tree, tree[at].left, key)) : key;
}
#endif

__global__ void run(const Node *tree, int *out) { out[LANE] = walk(tree, out[LANE], LANE); }
}
