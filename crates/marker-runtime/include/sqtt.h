/* Markers for sqtt, in C, C++, HIP and OpenCL C.
 *
 *     sqtt_marker_enter("load");          opens a scope
 *     sqtt_marker_exit("load");           closes the innermost scope; the name is for the reader
 *     sqtt_marker_point("retry");         marks an instant
 *     sqtt_marker_data("tile", index);    marks an instant and records 32 bits, of the first active lane on a GPU
 *     SQTT_SCOPE("solve");                C++: a scope that lasts to the end of the block
 *
 * A name must be a constant string. sqtt_marker_enter_id, _exit_id and _point_id take a number from 1 to 2^29 - 1
 * instead, and on a GPU work without the plugin from clang 19 on.
 *
 * Markers compile to nothing unless SQTT_ENABLED is 1, and in CPU code unless SQTT_HOST is 1 as well. `sqtt cc` and
 * `sqtt cc --host` define them. Numbers are evaluated either way, so a program behaves the same with and without.
 */
#ifndef SQTT_H
#define SQTT_H

/* HIP defines __AMDGCN__ while it compiles the host's side, too. */
#if defined(__HIP_DEVICE_COMPILE__) || (defined(__AMDGCN__) && !defined(__HIP__))
#define SQTT_DETAIL_GPU 1
#else
#define SQTT_DETAIL_GPU 0
#endif

#if defined(SQTT_ENABLED) && SQTT_ENABLED && (SQTT_DETAIL_GPU || (defined(SQTT_HOST) && SQTT_HOST))

#ifdef __HIP__
#define SQTT_DETAIL_FUNCTION __attribute__((host, device, nothrow))
#else
#define SQTT_DETAIL_FUNCTION __attribute__((nothrow))
#endif

/* The plugin knows this header's functions by `always_inline` and by "sqtt_marker_" in their names. */
#define SQTT_DETAIL_INLINE SQTT_DETAIL_FUNCTION __attribute__((always_inline, unused)) __inline__

#if defined(__OPENCL_C_VERSION__) || defined(__OPENCL_CPP_VERSION__)
typedef __constant char *sqtt_marker_name;
#else
typedef const char *sqtt_marker_name;
#endif

/* Defined nowhere: the plugin replaces every call, so a build that forgets the plugin fails to link. */
#ifdef __cplusplus
extern "C" {
#endif
SQTT_DETAIL_FUNCTION void __sqtt_named_marker_enter(sqtt_marker_name name);
SQTT_DETAIL_FUNCTION void __sqtt_named_marker_exit(sqtt_marker_name name);
SQTT_DETAIL_FUNCTION void __sqtt_named_marker_point(sqtt_marker_name name);
SQTT_DETAIL_FUNCTION void __sqtt_named_marker_data(sqtt_marker_name name, unsigned value);
SQTT_DETAIL_FUNCTION void __sqtt_numeric_marker(unsigned word);
#ifdef __cplusplus
}
#endif

#if SQTT_DETAIL_GPU && __has_builtin(__builtin_amdgcn_s_ttracedata)
#define SQTT_DETAIL_WORD(word) __builtin_amdgcn_s_ttracedata((int)(word))
#else
#define SQTT_DETAIL_WORD(word) __sqtt_numeric_marker(word)
#endif

#define sqtt_marker_enter(name) __sqtt_named_marker_enter(name)
#define sqtt_marker_exit(name) __sqtt_named_marker_exit(name)
#define sqtt_marker_point(name) __sqtt_named_marker_point(name)
#define sqtt_marker_data(name, value) __sqtt_named_marker_data(name, (unsigned)(value))

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
#define SQTT_DETAIL_CHECKED \
  __attribute__((diagnose_if(id < 1 || id >= 1 << 29, "sqtt: a marker's number must be from 1 to 2^29 - 1", "error")))
static SQTT_DETAIL_INLINE void sqtt_marker_enter_id(unsigned id) SQTT_DETAIL_CHECKED { SQTT_DETAIL_WORD(id << 2 | 2u); }
static SQTT_DETAIL_INLINE void sqtt_marker_point_id(unsigned id) SQTT_DETAIL_CHECKED { SQTT_DETAIL_WORD(id << 2); }
#define sqtt_marker_exit_id(id) ((void)(id), SQTT_DETAIL_WORD(1u))
#pragma clang diagnostic pop

#ifdef __cplusplus
struct sqtt_marker_scope {
  SQTT_DETAIL_INLINE explicit sqtt_marker_scope(sqtt_marker_name name) { sqtt_marker_enter(name); }
  SQTT_DETAIL_INLINE ~sqtt_marker_scope() { sqtt_marker_exit(nullptr); }
  sqtt_marker_scope(const sqtt_marker_scope &) = delete;
  sqtt_marker_scope &operator=(const sqtt_marker_scope &) = delete;
};

#define SQTT_DETAIL_JOIN(left, right) left##right
#define SQTT_DETAIL_GUARD(number) SQTT_DETAIL_JOIN(sqtt_scope_, number)
#define SQTT_SCOPE(name) const sqtt_marker_scope SQTT_DETAIL_GUARD(__COUNTER__)(name)
#endif

#else

#define sqtt_marker_enter(name) ((void)sizeof(name))
#define sqtt_marker_exit(name) ((void)sizeof(name))
#define sqtt_marker_point(name) ((void)sizeof(name))
#define sqtt_marker_data(name, value) ((void)sizeof(name), (void)(value))
#define sqtt_marker_enter_id(id) ((void)(id))
#define sqtt_marker_exit_id(id) ((void)(id))
#define sqtt_marker_point_id(id) ((void)(id))

#ifdef __cplusplus
#define SQTT_SCOPE(name) ((void)sizeof(name))
#endif

#endif

#endif
