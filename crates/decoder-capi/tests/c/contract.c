/* Checks the promises of the header, on a trace that decodes without a flaw. The argument names a group of them. */
#include <pthread.h>
#include <unistd.h>

#include "common.h"

typedef struct {
    Input input; /* First, so that this is the userdata of give_trace and give_isa too. */
    int calls, fail_at, warnings, traces;
    uint64_t rows, stitched, checksum;
    Handle doomed;
} Tally;

static Input input;

static TYPE(status) tally(TYPE(record_type) type, void *records, uint64_t count, void *userdata) {
    Tally *t = userdata;
    if (type == RECORD(GFXIP)) t->traces++;
    if (type == RECORD(INFO)) EACH(info) t->warnings |= 1 << *r;
    if (type == RECORD(WAVE)) EACH(wave) {
        for (uint64_t i = 0; i < r->instructions_size; i++) {
            const TYPE(inst) *inst = &r->instructions_array[i];
            t->rows++;
            t->stitched += inst->pc.address != 0;
            t->checksum = t->checksum * 31 + inst->pc.address + inst->time;
        }
    }
    return ++t->calls == t->fail_at ? STATUS(ERROR_OUT_OF_RESOURCES) : STATUS(SUCCESS);
}

static Tally parse_with(rocprof_trace_decoder_isa_callback_t isa) {
    Tally t = {.input = input};
    OK(parse_data, give_trace, tally, isa, &t);
    return t;
}

static Tally parse_on(Handle handle) {
    Tally t = {0};
    OK(parse, handle, input.trace.data, input.trace.size, tally, &t);
    return t;
}

static void arguments(void) {
    rocprof_trace_decoder_version_t version;
    OK(get_version, &version);
    assert(version.size == sizeof version && version.major == ROCPROF_TRACE_DECODER_VERSION_MAJOR &&
           version.minor == ROCPROF_TRACE_DECODER_VERSION_MINOR &&
           version.patch == ROCPROF_TRACE_DECODER_VERSION_PATCH);
    assert(strstr(CALL(get_status_string, STATUS(ERROR_INVALID_SHADER_DATA)), "_ERROR_INVALID_SHADER_DATA"));
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): unknown values get a text too. */
    assert(*CALL(get_status_string, 99) && *CALL(get_info_string, 99));

    Tally t = {.input = input};
    Handle handle = handle_with_code(LOAD_ID), stale = handle_with_code(LOAD_ID);
    uint8_t *data = input.trace.data, out[8], junk[] = "This is neither a trace nor a code object.";
    uint64_t size = input.trace.size, room = sizeof out;
#define INVALID(...) EXPECT(ERROR_INVALID_ARGUMENT, __VA_ARGS__)
    INVALID(get_version, NULL);
    INVALID(create_handle, NULL);
    INVALID(parse_data, NULL, tally, give_isa, &t);
    INVALID(parse_data, give_trace, NULL, give_isa, &t);
    INVALID(parse_data, give_trace, tally, NULL, &t);
    INVALID(parse, handle, data, size, NULL, &t);
    INVALID(parse, handle, NULL, size, tally, &t);
    INVALID(parse, handle, data, UINT64_MAX, tally, &t);
    INVALID(codeobj_load, handle, 2, 0, 0, NULL, 100);
    INVALID(quick_scan, handle, 0, data, size, NULL, &t);
    INVALID(quick_scan, handle, 0, data, 7, tally, &t);
    INVALID(build_standalone, handle, 0, data, size, 0, size, NULL, &room);
    INVALID(build_standalone, handle, 0, data, size, 0, size, out, NULL);
    INVALID(build_standalone, handle, 0, NULL, size, 0, size, out, &room);
    INVALID(build_standalone, handle, 0, data, size, 0, size + 1, out, &room);
    INVALID(build_standalone, handle, 0, data, size, UINT64_MAX - 3, size, out, &room);
    INVALID(build_standalone, handle, 7, data, size, 0, size, out, &room);

    OK(destroy_handle, stale);
    INVALID(destroy_handle, stale);
    INVALID(parse, stale, data, size, tally, &t);
    INVALID(codeobj_load, stale, 2, 0, 0, junk, sizeof junk);
    INVALID(codeobj_unload, stale, LOAD_ID);
    INVALID(set_isa_callback, stale, give_isa, &t);
    INVALID(set_se_data_callback, stale, give_trace, &t);
    INVALID(quick_scan, stale, 0, data, size, tally, &t);
    INVALID(build_standalone, stale, 0, data, size, 0, size, out, &room);

    EXPECT(ERROR_INVALID_SHADER_DATA, parse, handle, junk, sizeof junk, tally, &t);
    EXPECT(ERROR_INVALID_SHADER_DATA, parse, handle, data, 7, tally, &t);
    EXPECT(ERROR_INVALID_SHADER_DATA, quick_scan, handle, 0, junk, sizeof junk, tally, &t);
    EXPECT(ERROR, codeobj_load, handle, 2, 0, 0, junk, sizeof junk);
    EXPECT(ERROR, codeobj_unload, handle, 2);
    OK(parse, handle, NULL, 0, tally, &t);
    OK(quick_scan, (Handle){0}, 0, NULL, 0, NULL, NULL);
    assert(t.calls == 0);
}

static void failing_trace_callback(void) {
    Tally whole = parse_with(give_isa);
    for (int call = 1; call <= whole.calls; call++) {
        Tally t = {.input = input, .fail_at = call};
        EXPECT(ERROR_OUT_OF_RESOURCES, parse_data, give_trace, tally, give_isa, &t);
        assert(t.calls == call);
        Tally after = parse_with(give_isa);
        assert(after.checksum == whole.checksum && after.calls == whole.calls);
    }
}

static enum {
    FAILS, NO_SIZE, HUGE_SIZE, NO_TARGET, ALL_UNTRACED,
    LONG_TEXT, TERMINATED, NEVER_ENOUGH, WANTS_ALL, OVERSTATES, BINARY
} quirk;

static TYPE(status) odd_isa(char *text, uint64_t *memory_size, uint64_t *text_size, TYPE(pc) pc, void *userdata) {
    uint64_t room = *text_size;
    TYPE(status) status = give_isa(text, memory_size, text_size, pc, userdata);
    switch (quirk) {
    case FAILS: return STATUS(ERROR);
    case NO_SIZE: *memory_size = 0; break;
    case HUGE_SIZE: *memory_size = UINT64_MAX; break;
    case NO_TARGET:
        if (!strncmp(text, "s_cbranch", 9)) *text_size = sprintf(text, "s_cbranch_scc1 somewhere");
        break;
    case ALL_UNTRACED:
        *memory_size = 0;
        *text_size = sprintf(text, "s_delay_alu 0");
        return STATUS(SUCCESS);
    case LONG_TEXT:
        if (room >= 5000) memset(text + *text_size, ' ', 5000 - *text_size);
        *text_size = 5000;
        return room >= 5000 ? status : STATUS(ERROR_OUT_OF_RESOURCES);
    case TERMINATED: text[(*text_size)++] = 0; break;
    case NEVER_ENOUGH: *text_size = room + 1; return STATUS(ERROR_OUT_OF_RESOURCES);
    case WANTS_ALL: *text_size = UINT64_MAX / 4; return STATUS(ERROR_OUT_OF_RESOURCES);
    case OVERSTATES: *text_size = room + 1000; break;
    case BINARY: memset(text, 0xff, *text_size); break;
    }
    return status;
}

static void odd_isa_callback(void) {
    Tally whole = parse_with(give_isa);
    assert(whole.rows > 0 && whole.stitched == whole.rows && !whole.warnings);
    for (quirk = FAILS; quirk <= BINARY; quirk++) {
        Tally t = parse_with(odd_isa);
        fprintf(stderr, "quirk %d: %" PRIu64 " of %" PRIu64 " rows\n", quirk, t.stitched, t.rows);
        assert(t.rows == whole.rows);
        if (quirk == LONG_TEXT || quirk == TERMINATED)
            assert(t.checksum == whole.checksum && !t.warnings);
        else
            assert(t.stitched < t.rows && t.warnings == 1 << ROCPROFILER_THREAD_TRACE_DECODER_INFO_STITCH_INCOMPLETE);
    }
}

static TYPE(status) reenter(TYPE(record_type) type, void *records, uint64_t count, void *userdata) {
    Tally *t = userdata;
    if (type == RECORD(WAVE) && t->doomed.handle) {
        assert(parse_on(t->doomed).stitched > 0);
        OK(codeobj_unload, t->doomed, LOAD_ID);
        OK(destroy_handle, t->doomed);
        t->doomed.handle = 0;
    }
    return tally(type, records, count, userdata);
}

static void handles(void) {
    Tally whole = parse_with(give_isa);
    Handle handle = handle_with_code(LOAD_ID);
    quirk = FAILS;
    OK(set_isa_callback, handle, odd_isa, &input);
    assert(parse_on(handle).stitched == 0);
    OK(set_isa_callback, handle, NULL, NULL);
    assert(parse_on(handle).checksum == whole.checksum);

    Input twice = input;
    twice.copies = 2;
    OK(set_se_data_callback, handle, give_trace, &twice);
    Tally both = parse_on(handle);
    assert(both.traces == 2 && both.stitched == 2 * whole.rows);
    OK(set_se_data_callback, handle, NULL, NULL);

    OK(codeobj_unload, handle, LOAD_ID);
    assert(parse_on(handle).stitched == 0);
    assert(parse_on(handle_with_code(LOAD_ID + 1)).stitched == 0);

    Tally t = {.doomed = handle_with_code(LOAD_ID)};
    OK(parse, t.doomed, input.trace.data, input.trace.size, reenter, &t);
    assert(!t.doomed.handle && t.checksum == whole.checksum);
}

static Handle shared;

static void *work(void *expected) {
    Bytes code = read_file("kernel.hsaco");
    for (int round = 0; round < 10; round++) {
        Handle own = handle_with_code(LOAD_ID);
        OK(codeobj_load, shared, LOAD_ID, LOAD_ADDRESS, LOAD_SIZE, code.data, code.size);
        uint64_t checksum = ((Tally *)expected)->checksum;
        assert(parse_on(shared).checksum == checksum && parse_on(own).checksum == checksum);
        assert(parse_with(give_isa).checksum == checksum);
        OK(destroy_handle, own);
    }
    return NULL;
}

static void threads(void) {
    Tally whole = parse_with(give_isa);
    shared = handle_with_code(LOAD_ID);
    pthread_t workers[8];
    for (int i = 0; i < 8; i++) assert(pthread_create(&workers[i], NULL, work, &whole) == 0);
    for (int i = 0; i < 8; i++) pthread_join(workers[i], NULL);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    alarm(120);
    input = (Input){read_file("trace.att"), 1, read_file("listing.txt")};
#define GROUP(name) if (!strcmp(argv[1], #name)) return name(), 0
    GROUP(arguments);
    GROUP(failing_trace_callback);
    GROUP(odd_isa_callback);
    GROUP(handles);
    GROUP(threads);
    return 1;
}
