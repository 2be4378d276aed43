/* Decodes AMD SQTT thread traces. Names, numbers and layouts are those of AMD's librocprof-trace-decoder 0.2.2, so a
 * program built for either library runs with the other. C11 or C++11.
 *
 * Every function may be called from any thread, with one handle or many. Callbacks run on the calling thread, may call
 * the library, and must not throw or longjmp. A null pointer or a destroyed handle gives INVALID_ARGUMENT.
 * Times are shader clock cycles from the start of the trace. */
#ifndef SQTT_ROCPROF_TRACE_DECODER_H
#define SQTT_ROCPROF_TRACE_DECODER_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROCPROF_TRACE_DECODER_VERSION_MAJOR 0
#define ROCPROF_TRACE_DECODER_VERSION_MINOR 2
#define ROCPROF_TRACE_DECODER_VERSION_PATCH 2

/* From gfx10 on, a `cu` field holds a shader array and a workgroup processor. */
#define ROCPROFILER_TRACE_DECODER_CU_SA_SHIFT 7
#define ROCPROFILER_TRACE_DECODER_CU_SA_MASK 0x80
#define ROCPROFILER_TRACE_DECODER_CU_WGP_SHIFT 0
#define ROCPROFILER_TRACE_DECODER_CU_WGP_MASK 0x7f

typedef enum {
    ROCPROFILER_THREAD_TRACE_DECODER_STATUS_SUCCESS = 0,
    ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR = 1,
    ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_OUT_OF_RESOURCES = 2,
    ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_INVALID_ARGUMENT = 3,
    ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_INVALID_SHADER_DATA = 4, /* No header of a known GPU. */
    ROCPROFILER_THREAD_TRACE_DECODER_STATUS_ERROR_NOT_IMPLEMENTED = 5,     /* This library never returns it. */
    ROCPROFILER_THREAD_TRACE_DECODER_STATUS_LAST
} rocprofiler_thread_trace_decoder_status_t;

/* ---- Records ---- */

/* Each comment names what the trace callback's pointer points to. Ignore types that you do not know. */
typedef enum rocprofiler_thread_trace_decoder_record_type_t {
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_GFXIP = 0,           /* Nothing: the pointer is the number, 9 to 12. */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_OCCUPANCY = 1,       /* ..._occupancy_t */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_PERFEVENT = 2,       /* ..._perfevent_t */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_WAVE = 3,            /* ..._wave_t */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_INFO = 4,            /* ..._info_t */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_EVENT = 5,           /* ..._event_t, one at a time */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_SHADERDATA = 6,      /* ..._shaderdata_t */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_REALTIME = 7,        /* ..._realtime_t */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_RT_FREQUENCY = 8,    /* uint64_t: the real-time clock's rate in hertz */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_INST_OTHER_SIMD = 9, /* ..._inst_other_simd_t */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_DISPATCH = 10,       /* ..._dispatch_t, one at a time */
    /* These come only when asked for. Two revisions of AMD's interface each added one, with the same number. */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_MARKER = 11,         /* ..._marker_t; see set_record_filter */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_HIDDEN_LATENCY = 11, /* ..._hidden_latency_t; see set_analysis */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_LAST
} rocprofiler_thread_trace_decoder_record_type_t;

/* A warning about the trace. Each comes at most once, after the trace's waves. */
typedef enum rocprofiler_thread_trace_decoder_info_t {
    ROCPROFILER_THREAD_TRACE_DECODER_INFO_NONE = 0,
    ROCPROFILER_THREAD_TRACE_DECODER_INFO_DATA_LOST = 1,         /* Tokens were dropped, or bytes are no trace. */
    ROCPROFILER_THREAD_TRACE_DECODER_INFO_STITCH_INCOMPLETE = 2, /* Code is missing, or is not what ran. */
    ROCPROFILER_THREAD_TRACE_DECODER_INFO_WAVE_INCOMPLETE = 3,   /* The trace does not hold the end of every wave. */
    ROCPROFILER_THREAD_TRACE_DECODER_INFO_MARKER_INCOMPLETE = 4, /* Markers or words of their payloads are missing. */
    ROCPROFILER_THREAD_TRACE_DECODER_INFO_ANALYSIS_MULTIPLE_BUFFERS = 4, /* Several traces; each is analysed alone. */
    ROCPROFILER_THREAD_TRACE_DECODER_INFO_LAST
} rocprofiler_thread_trace_decoder_info_t;

/* Where an instruction is. Both fields are zero if that is not known. */
typedef struct rocprofiler_thread_trace_decoder_pc_t {
    uint64_t address;        /* An ELF address in the code object, or a GPU address if there is none. */
    uint64_t code_object_id; /* From the trace's load records; zero if none covers the address. */
} rocprofiler_thread_trace_decoder_pc_t;

/* A wave enters or leaves a slot, on any compute unit of the engine. A wave older than the trace starts at time 0. */
typedef struct rocprofiler_thread_trace_decoder_occupancy_t {
    rocprofiler_thread_trace_decoder_pc_t pc; /* Its kernel. */
    uint64_t time;
    uint8_t reserved;
    uint8_t cu;
    uint8_t simd;
    uint8_t wave_id;
    uint32_t start : 1;
    uint32_t me_id : 3;
    uint32_t pipe_id : 4;
    uint32_t is_ext : 1; /* Whether the GPU reported workgroup_id. */
    uint32_t workgroup_id : 7;
    uint32_t cluster_id : 5;
    uint32_t _rsvd : 11;
} rocprofiler_thread_trace_decoder_occupancy_t;

/* Four counters of a gfx9 compute unit: numbers 0 to 3 in bank 0, and 4 to 7 in bank 1. */
typedef struct rocprofiler_thread_trace_decoder_perfevent_t {
    int64_t time;
    uint16_t events0, events1, events2, events3;
    uint8_t CU;
    uint8_t bank;
} rocprofiler_thread_trace_decoder_perfevent_t;

typedef enum rocprofiler_thread_trace_decoder_wstate_type_t {
    ROCPROFILER_THREAD_TRACE_DECODER_WSTATE_EMPTY = 0,
    ROCPROFILER_THREAD_TRACE_DECODER_WSTATE_IDLE = 1,
    ROCPROFILER_THREAD_TRACE_DECODER_WSTATE_EXEC = 2,
    ROCPROFILER_THREAD_TRACE_DECODER_WSTATE_WAIT = 3,
    ROCPROFILER_THREAD_TRACE_DECODER_WSTATE_STALL = 4,
    ROCPROFILER_THREAD_TRACE_DECODER_WSTATE_LAST
} rocprofiler_thread_trace_decoder_wstate_type_t;

typedef struct rocprofiler_thread_trace_decoder_wave_state_t {
    int32_t type; /* ..._wstate_type_t */
    int32_t duration;
} rocprofiler_thread_trace_decoder_wave_state_t;

typedef enum rocprofiler_thread_trace_decoder_inst_category_t {
    ROCPROFILER_THREAD_TRACE_DECODER_INST_NONE = 0,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_SMEM = 1,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_SALU = 2,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_VMEM = 3,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_FLAT = 4,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_LDS = 5,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_VALU = 6,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_JUMP = 7,     /* A branch that was taken. */
    ROCPROFILER_THREAD_TRACE_DECODER_INST_NEXT = 8,     /* A branch that was not. */
    ROCPROFILER_THREAD_TRACE_DECODER_INST_IMMED = 9,    /* Waits, no-ops, the exit from a barrier. */
    ROCPROFILER_THREAD_TRACE_DECODER_INST_CONTEXT = 10, /* Time in a trap handler, or swapped out. */
    ROCPROFILER_THREAD_TRACE_DECODER_INST_MESSAGE = 11,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_BVH = 12,
    ROCPROFILER_THREAD_TRACE_DECODER_INST_LAST
} rocprofiler_thread_trace_decoder_inst_category_t;

/* One executed instruction. A stall or duration that does not fit is the largest value that does. */
typedef struct rocprofiler_thread_trace_decoder_inst_t {
    uint32_t category : 8;
    uint32_t stall : 24; /* From `time` until it issued. */
    int32_t duration;    /* The stall, plus the cycles of issue (gfx9) or of execution (later GPUs). */
    int64_t time;        /* The wave's first try at it. */
    rocprofiler_thread_trace_decoder_pc_t pc;
} rocprofiler_thread_trace_decoder_inst_t;

/* A whole wave of the traced compute unit. */
typedef struct rocprofiler_thread_trace_decoder_wave_t {
    uint8_t cu;
    uint8_t simd;
    uint8_t wave_id;
    uint8_t contexts;   /* Context saves and restores. */
    uint8_t dispatcher; /* The pipe in bits 0 to 3, the micro engine in bits 4 to 6. */
    uint8_t workgroup_id;
    uint8_t cluster_id;
    uint8_t reserved;
    uint64_t size; /* Here and below: sizeof the struct. */
    int64_t begin_time;
    int64_t end_time;
    uint64_t timeline_size;
    uint64_t instructions_size;
    rocprofiler_thread_trace_decoder_wave_state_t *timeline_array; /* Back to back from begin_time. */
    rocprofiler_thread_trace_decoder_inst_t *instructions_array;   /* In program order. */
} rocprofiler_thread_trace_decoder_wave_t;

/* One moment on both clocks. */
typedef struct rocprofiler_thread_trace_decoder_realtime_t {
    int64_t shader_clock;
    uint64_t realtime_clock;
    uint64_t reserved;
} rocprofiler_thread_trace_decoder_realtime_t;

/* Bit positions, not masks. */
typedef enum rocprofiler_thread_trace_decoder_shaderdata_flags_t {
    ROCPROFILER_THREAD_TRACE_DECODER_SHADERDATA_FLAGS_IMM = 0, /* Written by s_ttracedata_imm. */
    ROCPROFILER_THREAD_TRACE_DECODER_SHADERDATA_FLAGS_PRIV = 1 /* Written by the trap handler. */
} rocprofiler_thread_trace_decoder_shaderdata_flags_t;

/* A word that a wave wrote with s_ttracedata. */
typedef struct rocprofiler_thread_trace_decoder_shaderdata_t {
    int64_t time;
    uint64_t value;
    uint8_t cu;
    uint8_t simd;
    uint8_t wave_id;
    uint8_t flags;
    uint32_t reserved;
} rocprofiler_thread_trace_decoder_shaderdata_t;

/* A memory instruction of the SIMD that shares the traced one's memory pipeline (gfx11 and later). */
typedef struct rocprofiler_thread_trace_decoder_inst_other_simd_t {
    uint64_t size;
    int64_t time;
    uint16_t cycles;
    uint8_t wgp;
    uint8_t category;
} rocprofiler_thread_trace_decoder_inst_other_simd_t;

typedef enum rocprofiler_thread_trace_decoder_event_type_t {
    ROCPROF_TRACE_DECODER_EVENT_NONE = 0,
    ROCPROF_TRACE_DECODER_EVENT_CS_PARTIAL_FLUSH = 1,
    ROCPROF_TRACE_DECODER_EVENT_BOTTOM_OF_PIPE_TS = 2,
    ROCPROF_TRACE_DECODER_EVENT_SAVE_CONTEXT = 3,
    ROCPROF_TRACE_DECODER_EVENT_DISPATCH_END = 4, /* This library never reports it. */
    ROCPROF_TRACE_DECODER_EVENT_CACHE_FLUSH = 5,
    ROCPROF_TRACE_DECODER_EVENT_PACKET_LOSS = 6,
    ROCPROF_TRACE_DECODER_EVENT_CODE_OBJECT_LOAD = 7,
    ROCPROF_TRACE_DECODER_EVENT_CODE_OBJECT_UNLOAD = 8,
    ROCPROF_TRACE_DECODER_EVENT_TT_STALL_BEGIN = 9,
    ROCPROF_TRACE_DECODER_EVENT_TT_STALL_END = 10,
    ROCPROF_TRACE_DECODER_EVENT_TT_FLUSH = 11,
    ROCPROF_TRACE_DECODER_EVENT_DIDT_STALL_BEGIN = 12,
    ROCPROF_TRACE_DECODER_EVENT_DIDT_STALL_END = 13,
    ROCPROF_TRACE_DECODER_EVENT_CLUSTER_BARRIER = 14, /* This library never reports it. */
    ROCPROF_TRACE_DECODER_EVENT_RESERVED = 15,
    ROCPROF_TRACE_DECODER_EVENT_GC_RINSE = 16,
    ROCPROF_TRACE_DECODER_EVENT_SPM_SAMPLE = 17,
    ROCPROF_TRACE_DECODER_EVENT_LAST
} rocprofiler_thread_trace_decoder_event_type_t;

typedef enum rocprofiler_thread_trace_decoder_event_flags_t {
    ROCPROF_TRACE_DECODER_EVENT_FLAGS_NONE = 0,
    ROCPROF_TRACE_DECODER_EVENT_FLAGS_PER_PIPE = 1, /* me_id and pipe_id are set. */
    ROCPROF_TRACE_DECODER_EVENT_FLAGS_BOP = 2       /* Reported at the bottom of the pipe. */
} rocprofiler_thread_trace_decoder_event_flags_t;

typedef union rocprofiler_thread_trace_decoder_event_payload_t {
    uint64_t raw;
    uint64_t code_object_id; /* Of a load or an unload. */
    struct {
        int32_t cluster_id, barrier_id;
    } cluster_barrier;
} rocprofiler_thread_trace_decoder_event_payload_t;

typedef struct rocprofiler_thread_trace_decoder_event_t {
    uint64_t size;
    int64_t time;
    rocprofiler_thread_trace_decoder_event_type_t type;
    uint8_t me_id;
    uint8_t pipe_id;
    uint16_t flags;
    rocprofiler_thread_trace_decoder_event_payload_t payload;
    uint64_t byte_offset; /* Of its token, in the buffer that was passed in. */
} rocprofiler_thread_trace_decoder_event_t;

typedef enum rocprofiler_thread_trace_decoder_dispatch_flags_t {
    ROCPROFILER_THREAD_TRACE_DECODER_DISPATCH_FLAGS_NONE = 0,
    ROCPROFILER_THREAD_TRACE_DECODER_DISPATCH_FLAGS_SCALAR_CACHE_INVALIDATE = 1,
    ROCPROFILER_THREAD_TRACE_DECODER_DISPATCH_FLAGS_VECTOR_CACHE_INVALIDATE = 2,
    ROCPROFILER_THREAD_TRACE_DECODER_DISPATCH_FLAGS_IS_CTX_RESTORE = 4,
    ROCPROFILER_THREAD_TRACE_DECODER_DISPATCH_FLAGS_SCRATCH_ENABLED = 8,
    ROCPROFILER_THREAD_TRACE_DECODER_DISPATCH_FLAGS_REALTIME_TS = 16 /* This library never sets it. */
} rocprofiler_thread_trace_decoder_dispatch_flags_t;

/* A kernel launch. */
typedef struct rocprofiler_thread_trace_decoder_dispatch_t {
    uint64_t size;
    int64_t time;
    uint8_t me_id;
    uint8_t pipe_id;
    uint16_t user_sgprs;
    int flags;
    uint32_t vgprs; /* Accumulation registers included. */
    uint32_t sgprs;
    uint32_t lds_size;
    uint32_t thread_dim_x, thread_dim_y, thread_dim_z; /* Of a workgroup. */
    uint64_t dispatch_pkt_addr;
    uint64_t byte_offset; /* Of its token, in the buffer that was passed in. */
    rocprofiler_thread_trace_decoder_pc_t entry_point;
} rocprofiler_thread_trace_decoder_dispatch_t;

typedef enum rocprofiler_thread_trace_decoder_marker_kind_t {
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_KIND_UNKNOWN = 0, /* The funcmap has no row for its ID, or several. */
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_KIND_FUNCTION = 1,
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_KIND_USER_SCOPE = 2,
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_KIND_POINT = 3,
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_KIND_LAST
} rocprofiler_thread_trace_decoder_marker_kind_t;

/* With neither of the first two, a marker is a point. With both, the exit comes first. */
typedef enum rocprofiler_thread_trace_decoder_marker_flags_t {
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_FLAGS_NONE = 0,
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_FLAGS_EXIT_PREVIOUS = 1,
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_FLAGS_ENTER = 2,
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_FLAGS_NEW_WAVE = 4,  /* The wave's first: its slot has no open scope. */
    ROCPROFILER_THREAD_TRACE_DECODER_MARKER_FLAGS_INCOMPLETE = 8 /* Part of its payload is missing. */
} rocprofiler_thread_trace_decoder_marker_flags_t;

/* A marker's row in the funcmap. It and its strings are valid until the parse returns. */
typedef struct rocprofiler_thread_trace_decoder_marker_metadata_t {
    uint64_t size;
    uint64_t code_object_id;
    const char *name;            /* Null if not known. */
    const char *source_location; /* The same. */
    uint32_t marker_id;          /* An exit alone has that of the scope that it closes, or zero. */
    uint32_t marker_kind;
    uint32_t payload_count;
    uint8_t wave_size; /* Zero unless the funcmap has address traces. */
    uint8_t reserved[3];
} rocprofiler_thread_trace_decoder_marker_metadata_t;

/* One marker of a wave whose code object was loaded and has a funcmap. Each slot's markers come in order. */
typedef struct rocprofiler_thread_trace_decoder_marker_t {
    uint64_t size;                                            /* The distance to the next record. */
    rocprofiler_thread_trace_decoder_shaderdata_t shaderdata; /* Its time is corrected if the word carries a clock. */
    rocprofiler_thread_trace_decoder_pc_t kernel_entry;
    const rocprofiler_thread_trace_decoder_marker_metadata_t *metadata;
    const uint32_t *payload; /* Null if there is none. */
    uint32_t marker_flags;
    uint32_t payload_count;
} rocprofiler_thread_trace_decoder_marker_t;

/* The cycles of one instruction on one SIMD during which other work ran there. There are four pipes, ranked matrix,
 * VALU, vector memory (with LDS) and scalar. Any of them hides idle and stalled cycles; only a higher one hides issue. */
typedef struct rocprofiler_thread_trace_decoder_hidden_latency_t {
    uint64_t size;
    rocprofiler_thread_trace_decoder_pc_t pc;
    int64_t idle, stall, issue;
    uint8_t simd;
    uint8_t reserved[7];
} rocprofiler_thread_trace_decoder_hidden_latency_t;

/* ---- Callbacks ---- */

/* Receives `count` records, valid until it returns. Any status but SUCCESS ends the call, which returns that status. */
typedef rocprofiler_thread_trace_decoder_status_t (*rocprof_trace_decoder_trace_callback_t)(
    rocprofiler_thread_trace_decoder_record_type_t type, void *records, uint64_t count, void *userdata);

/* Writes the instruction at `pc` to `text`, in LLVM's syntax and with no terminator, and its bytes in GPU memory to
 * `*memory_size`; less than 4 counts as 4. `*text_size` comes in as the room in `text` and goes out as the length. If
 * the room is too small, set the length and return OUT_OF_RESOURCES to be asked once more. Any other failure means that
 * the code is not known, and gives instructions without addresses. Called at most once per address and parse. */
typedef rocprofiler_thread_trace_decoder_status_t (*rocprof_trace_decoder_isa_callback_t)(
    char *text, uint64_t *memory_size, uint64_t *text_size, rocprofiler_thread_trace_decoder_pc_t pc, void *userdata);

/* Points `*buffer` and `*buffer_size` at a whole trace, header included, and returns its size; or returns 0 to end the
 * parse. The trace must stay valid until the next call. */
typedef uint64_t (*rocprof_trace_decoder_se_data_callback_t)(uint8_t **buffer, uint64_t *buffer_size, void *userdata);

/* ---- Functions without a handle ---- */

typedef struct {
    uint64_t size;
    uint32_t major, minor, patch;
} rocprof_trace_decoder_version_t;

/* The version of the interface. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_get_version(rocprof_trace_decoder_version_t *version);

/* Static strings, never null. */
const char *rocprof_trace_decoder_get_info_string(rocprofiler_thread_trace_decoder_info_t info);
const char *rocprof_trace_decoder_get_status_string(rocprofiler_thread_trace_decoder_status_t status);

/* Decodes every trace that `se_data_callback` gives. All three callbacks get `userdata`. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_parse_data(
    rocprof_trace_decoder_se_data_callback_t se_data_callback, rocprof_trace_decoder_trace_callback_t trace_callback,
    rocprof_trace_decoder_isa_callback_t isa_callback, void *userdata);

/* ---- Handles ----
 * A parse uses the callbacks and code objects that its handle had when it began, even if they are changed or the handle
 * is destroyed meanwhile. */

typedef struct {
    uint64_t handle;
} rocprof_trace_decoder_handle_t;

rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_create_handle(rocprof_trace_decoder_handle_t *handle);
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_destroy_handle(rocprof_trace_decoder_handle_t handle);

/* Copies an ELF code object for its instructions and funcmap, replacing any with the same ID. `load_addr` and
 * `load_size` matter only for traces without load records. ERROR if the data is no AMD code object. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_codeobj_load(
    rocprof_trace_decoder_handle_t handle, uint64_t load_id, uint64_t load_addr, uint64_t load_size, const void *data,
    uint64_t data_size);

/* ERROR if no object has that ID. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_codeobj_unload(rocprof_trace_decoder_handle_t handle,
                                                                               uint64_t load_id);

/* Takes instructions from `callback` instead of the loaded code objects. Null undoes that. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_set_isa_callback(
    rocprof_trace_decoder_handle_t handle, rocprof_trace_decoder_isa_callback_t callback, void *userdata);

/* Takes traces from `callback` instead of the arguments of parse. Null undoes that. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_set_se_data_callback(
    rocprof_trace_decoder_handle_t handle, rocprof_trace_decoder_se_data_callback_t callback, void *userdata);

typedef enum rocprofiler_thread_trace_decoder_record_request_flags_t {
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_REQUEST_FLAGS_NONE = 0,
    /* One record a call, without waiting for a batch. For OCCUPANCY, SHADERDATA, REALTIME and MARKER. */
    ROCPROFILER_THREAD_TRACE_DECODER_RECORD_REQUEST_FLAGS_IMMEDIATE = 1
} rocprofiler_thread_trace_decoder_record_request_flags_t;

typedef struct rocprofiler_thread_trace_decoder_record_request_t {
    uint64_t size; /* At least that of this struct, and the distance to the next request. */
    rocprofiler_thread_trace_decoder_record_type_t type;
    uint32_t flags;
} rocprofiler_thread_trace_decoder_record_request_t;

typedef struct rocprofiler_thread_trace_decoder_record_filter_t {
    uint64_t size; /* At least that of this struct. */
    const rocprofiler_thread_trace_decoder_record_request_t *records;
    uint64_t record_count;
} rocprofiler_thread_trace_decoder_record_filter_t;

/* Has parse and quick_scan deliver only the requested types, and skip the work behind the others. Null restores the
 * default, which is every type but MARKER. An unknown or repeated type, or a flag that it does not take, is refused and
 * changes nothing. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_set_record_filter(
    rocprof_trace_decoder_handle_t handle, const rocprofiler_thread_trace_decoder_record_filter_t *filter);

typedef enum {
    ROCPROF_TRACE_DECODER_ANALYSIS_NONE = 0,
    ROCPROF_TRACE_DECODER_ANALYSIS_HIDDEN_LATENCY = 1
} rocprof_trace_decoder_analysis_flags_t;

/* Has parse end each trace with HIDDEN_LATENCY records, whatever the filter. A handle cannot ask for both these and
 * MARKER records: the second request gives INVALID_ARGUMENT. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_set_analysis(rocprof_trace_decoder_handle_t handle,
                                                                             uint64_t flags);

/* Decodes one shader engine's trace. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_parse(
    rocprof_trace_decoder_handle_t handle, const void *data, uint64_t data_size,
    rocprof_trace_decoder_trace_callback_t trace_callback, void *userdata);

/* ---- Cutting long traces ----
 * A handle follows one trace, which arrives in chunks numbered from 0. Only chunk 0 has a header. */

/* Reports a chunk's DISPATCH and EVENT records, with byte offsets in the chunk and time 0. Chunks may be passed from
 * several threads in any order. Each waits for the one before it, and gives OUT_OF_RESOURCES after a second in which no
 * chunk finished; the call can then be repeated. Chunk 0 starts a new trace. No data is SUCCESS, whatever the rest. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_quick_scan(
    rocprof_trace_decoder_handle_t handle, uint64_t chunk_index, const void *data, uint64_t data_size,
    rocprof_trace_decoder_trace_callback_t trace_callback, void *userdata);

/* Frees the state that the scan of a chunk left, which only the next chunk needs. INVALID_ARGUMENT if there is none. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_flush_chunk(rocprof_trace_decoder_handle_t handle,
                                                                            uint64_t chunk_index);

/* Makes bytes `offset_begin` to `offset_end` of a chunk a trace of their own, with the registers and code objects that
 * were current there. The cut must be longer than 8 bytes, and takes the tokens that start in it. The chunk before
 * must be among the last 4096 scanned. `*size_out` comes in as the room in `data_out` and goes out as the size needed;
 * OUT_OF_RESOURCES says that the room was too small. */
rocprofiler_thread_trace_decoder_status_t rocprof_trace_decoder_build_standalone(
    rocprof_trace_decoder_handle_t handle, uint64_t chunk_index, const void *data, uint64_t data_size,
    uint64_t offset_begin, uint64_t offset_end, void *data_out, uint64_t *size_out);

/* Options such as -fshort-enums and -fpack-struct would change the layouts. */
#define SQTT_LAYOUT(name, bytes, field, offset)                                       \
    static_assert(sizeof(rocprofiler_thread_trace_decoder_##name) == (bytes) &&       \
                      offsetof(rocprofiler_thread_trace_decoder_##name, field) == (offset), \
                  "the layout of " #name " is not the library's")
SQTT_LAYOUT(occupancy_t, 32, wave_id, 27);
SQTT_LAYOUT(perfevent_t, 24, bank, 17);
SQTT_LAYOUT(wave_state_t, 8, duration, 4);
SQTT_LAYOUT(inst_t, 32, pc, 16);
SQTT_LAYOUT(wave_t, 64, instructions_array, 56);
SQTT_LAYOUT(realtime_t, 24, realtime_clock, 8);
SQTT_LAYOUT(shaderdata_t, 24, flags, 19);
SQTT_LAYOUT(inst_other_simd_t, 24, category, 19);
SQTT_LAYOUT(event_t, 40, flags, 22);
SQTT_LAYOUT(dispatch_t, 80, entry_point, 64);
SQTT_LAYOUT(marker_metadata_t, 48, wave_size, 44);
SQTT_LAYOUT(marker_t, 72, payload_count, 68);
SQTT_LAYOUT(hidden_latency_t, 56, simd, 48);
SQTT_LAYOUT(record_request_t, 16, flags, 12);
#undef SQTT_LAYOUT

#ifdef __cplusplus
}
#endif

#endif
