/* Drives the record filter, markers, the analysis and flush_chunk. The argument says which. */
#include "common.h"

#define IMMEDIATE ROCPROFILER_THREAD_TRACE_DECODER_RECORD_REQUEST_FLAGS_IMMEDIATE
#define HIDDEN_LATENCY ROCPROF_TRACE_DECODER_ANALYSIS_HIDDEN_LATENCY
#define REQUEST(name, flags) {sizeof(TYPE(record_request)), RECORD(name), (flags)}

typedef struct {
    uint64_t calls[RECORD(LAST)], records[RECORD(LAST)];
} Counts;

static TYPE(status) add_up(TYPE(record_type) type, void *records, uint64_t count, void *userdata) {
    Counts *counts = userdata;
    (void)records;
    counts->calls[type]++;
    counts->records[type] += count;
    return STATUS(SUCCESS);
}

static TYPE(status) print_markers(TYPE(record_type) type, void *records, uint64_t count, void *userdata) {
    (void)userdata;
    if (type == RECORD(INFO)) EACH(info) printf("info %d\n", *r);
    if (type == RECORD(MARKER)) EACH(marker) {
        const TYPE(marker_metadata) *row = r->metadata;
        assert(r->size == sizeof *r && row->code_object_id == LOAD_ID && r->kernel_entry.code_object_id == LOAD_ID);
        printf("%" PRId64 " flags %u id %u kind %u %s %s", r->shaderdata.time, r->marker_flags, row->marker_id,
               row->marker_kind, row->name ? row->name : "-", row->source_location ? row->source_location : "-");
        for (uint32_t i = 0; i < r->payload_count; i++) printf(" %u", r->payload[i]);
        printf("\n");
    }
    return STATUS(SUCCESS);
}

static TYPE(status) print_hidden(TYPE(record_type) type, void *records, uint64_t count, void *userdata) {
    (void)userdata;
    if (type == RECORD(HIDDEN_LATENCY)) EACH(hidden_latency)
        printf("simd %d idle %" PRId64 " stall %" PRId64 " issue %" PRId64 "\n", r->simd, r->idle, r->stall, r->issue);
    return STATUS(SUCCESS);
}

static TYPE(status) request(Handle handle, const void *requests, uint64_t count) {
    TYPE(record_filter) filter = {sizeof filter, requests, count};
    return CALL(set_record_filter, handle, &filter);
}

static Counts parse(Handle handle, Bytes trace) {
    Counts counts = {0};
    OK(parse, handle, trace.data, trace.size, add_up, &counts);
    return counts;
}

static void filter(Handle handle, Bytes trace) {
    Counts all = parse(handle, trace), expected = {0};
    assert(all.records[RECORD(WAVE)] > 0 && all.calls[RECORD(SHADERDATA)] == 1 && all.calls[RECORD(MARKER)] == 0);

    /* Requests of a later version may be longer. */
    struct {
        TYPE(record_request) known;
        uint64_t later;
    } longer[] = {{REQUEST(SHADERDATA, IMMEDIATE), 7}, {REQUEST(OCCUPANCY, 0), 7}};
    longer[0].known.size = longer[1].known.size = sizeof longer[0];
    assert(request(handle, longer, 2) == STATUS(SUCCESS));
    expected.calls[RECORD(SHADERDATA)] = expected.records[RECORD(SHADERDATA)] = all.records[RECORD(SHADERDATA)];
    expected.calls[RECORD(OCCUPANCY)] = 1;
    expected.records[RECORD(OCCUPANCY)] = all.records[RECORD(OCCUPANCY)];

    TYPE(record_request) bad[][2] = {{REQUEST(WAVE, 0), REQUEST(WAVE, 0)},
                                     {REQUEST(INFO, 0), REQUEST(WAVE, IMMEDIATE)},
                                     {REQUEST(INFO, 0), REQUEST(MARKER, 2)},
                                     {REQUEST(INFO, 0), REQUEST(LAST, 0)},
                                     {REQUEST(INFO, 0), {8, RECORD(WAVE), 0}}};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        assert(request(handle, bad[i], 2) == STATUS(ERROR_INVALID_ARGUMENT));
    assert(request(handle, NULL, 1) == STATUS(ERROR_INVALID_ARGUMENT));
    Counts some = parse(handle, trace);
    assert(memcmp(&some, &expected, sizeof some) == 0);

    Counts none = {0};
    assert(request(handle, NULL, 0) == STATUS(SUCCESS));
    some = parse(handle, trace);
    OK(quick_scan, handle, 0, trace.data, trace.size, add_up, &some);
    assert(memcmp(&some, &none, sizeof some) == 0);

    OK(set_record_filter, handle, NULL);
    some = parse(handle, trace);
    assert(memcmp(&some, &all, sizeof some) == 0);
}

static void flush(Handle handle, Bytes trace) {
    Counts counts = {0};
    static uint8_t cut[1 << 20];
    uint64_t room = sizeof cut;
    EXPECT(ERROR_INVALID_ARGUMENT, flush_chunk, handle, 0);
    OK(quick_scan, handle, 0, trace.data, trace.size, add_up, &counts);
    OK(build_standalone, handle, 1, trace.data, trace.size, 8, 64, cut, &room);
    OK(flush_chunk, handle, 0);
    EXPECT(ERROR_INVALID_ARGUMENT, flush_chunk, handle, 0);
    EXPECT(ERROR_INVALID_ARGUMENT, build_standalone, handle, 1, trace.data, trace.size, 8, 64, cut, &room);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    Handle handle = handle_with_code(LOAD_ID);
    Bytes trace = read_file("trace.att");
    TYPE(record_request) markers[] = {REQUEST(MARKER, strstr(argv[1], "immediate") ? IMMEDIATE : 0), REQUEST(INFO, 0)};
    if (strcmp(argv[1], "filter") == 0) {
        filter(handle, trace);
    } else if (strcmp(argv[1], "flush") == 0) {
        flush(handle, trace);
    } else if (strcmp(argv[1], "hidden") == 0) {
        EXPECT(ERROR_INVALID_ARGUMENT, set_analysis, handle, 2);
        OK(set_analysis, handle, HIDDEN_LATENCY);
        assert(request(handle, markers, 2) == STATUS(ERROR_INVALID_ARGUMENT));
        OK(parse, handle, trace.data, trace.size, print_hidden, NULL);
        OK(set_analysis, handle, ROCPROF_TRACE_DECODER_ANALYSIS_NONE);
        assert(parse(handle, trace).calls[RECORD(HIDDEN_LATENCY)] == 0);
    } else {
        assert(request(handle, markers, 2) == STATUS(SUCCESS));
        EXPECT(ERROR_INVALID_ARGUMENT, set_analysis, handle, HIDDEN_LATENCY);
        OK(parse, handle, trace.data, trace.size, print_markers, NULL);
    }
    OK(destroy_handle, handle);
    free(trace.data);
}
