/* Files and callbacks that the test programs share. */
#include <inttypes.h>
#include <rocprof_trace_decoder/rocprof_trace_decoder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TYPE(name) rocprofiler_thread_trace_decoder_##name##_t
#define STATUS(name) ROCPROFILER_THREAD_TRACE_DECODER_STATUS_##name
#define RECORD(name) ROCPROFILER_THREAD_TRACE_DECODER_RECORD_##name
#define CALL(name, ...) rocprof_trace_decoder_##name(__VA_ARGS__)
#define EXPECT(status, name, ...) assert(CALL(name, __VA_ARGS__) == STATUS(status))
#define OK(name, ...) EXPECT(SUCCESS, name, __VA_ARGS__)
#define EACH(name) for (const TYPE(name) *r = records; r < (const TYPE(name) *)records + count; r++)

/* Where the tests' kernel is loaded. */
#define LOAD_ID 1
#define LOAD_ADDRESS 0x7f0000000000
#define LOAD_SIZE 0x100000

typedef rocprof_trace_decoder_handle_t Handle;
typedef struct {
    uint8_t *data;
    uint64_t size;
} Bytes;

static inline Bytes read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    assert(file && fseek(file, 0, SEEK_END) == 0);
    long size = ftell(file);
    assert(size >= 0 && fseek(file, 0, SEEK_SET) == 0);
    Bytes bytes = {calloc(size + 1, 1), size};
    assert(bytes.data && fread(bytes.data, 1, bytes.size, file) == bytes.size);
    fclose(file);
    return bytes;
}

/* The library must keep its own copy of the code object. */
static inline Handle handle_with_code(uint64_t load_id) {
    Handle handle;
    Bytes code = read_file("kernel.hsaco");
    OK(create_handle, &handle);
    OK(codeobj_load, handle, load_id, LOAD_ADDRESS, LOAD_SIZE, code.data, code.size);
    memset(code.data, 0, code.size);
    free(code.data);
    return handle;
}

/* What the data and ISA callbacks work from. */
typedef struct {
    Bytes trace;
    int copies;    /* How many more times the trace is handed over. */
    Bytes listing; /* Lines of "address size text", each after a newline. */
} Input;

static inline uint64_t give_trace(uint8_t **buffer, uint64_t *size, void *userdata) {
    Input *input = userdata;
    *buffer = input->trace.data;
    return *size = input->copies-- > 0 ? input->trace.size : 0;
}

static inline TYPE(status) give_isa(char *text, uint64_t *memory_size, uint64_t *text_size, TYPE(pc) pc,
                                    void *userdata) {
    char key[32];
    int key_size = sprintf(key, "\n%" PRIu64 " ", pc.address);
    char *line = strstr((char *)((Input *)userdata)->listing.data, key);
    if (!line || pc.code_object_id != LOAD_ID) return STATUS(ERROR_INVALID_ARGUMENT);
    *memory_size = strtoull(line + key_size, &line, 10);
    uint64_t room = *text_size;
    *text_size = strcspn(++line, "\n");
    if (room < *text_size) return STATUS(ERROR_OUT_OF_RESOURCES);
    memcpy(text, line, *text_size);
    return STATUS(SUCCESS);
}
