/* Prints every record of trace.att, decoded by the route that the argument names. */
#include "common.h"

static void print_wave(const TYPE(wave) *wave) {
    int64_t states = 0;
    for (uint64_t i = 0; i < wave->timeline_size; i++) states += wave->timeline_array[i].duration;
    assert(wave->size == sizeof *wave && states == wave->end_time - wave->begin_time);
    for (uint64_t i = 0; i < wave->instructions_size; i++) {
        const TYPE(inst) *inst = &wave->instructions_array[i];
        printf("row %d.%d.%d %" PRId64 " %d %d %d %" PRIu64 ":%" PRIu64 "\n", wave->cu, wave->simd, wave->wave_id,
               inst->time, inst->category, inst->stall, inst->duration, inst->pc.code_object_id, inst->pc.address);
    }
}

static TYPE(status) print(TYPE(record_type) type, void *records, uint64_t count, void *userdata) {
    (void)userdata;
    switch (type) {
    case RECORD(GFXIP): printf("gfxip %" PRIuPTR "\n", (uintptr_t)records); break;
    case RECORD(RT_FREQUENCY): printf("frequency %" PRIu64 "\n", *(uint64_t *)records); break;
    case RECORD(WAVE): EACH(wave) print_wave(r); break;
    case RECORD(INFO): EACH(info) printf("info %s\n", CALL(get_info_string, *r)); break;
    case RECORD(REALTIME): EACH(realtime) printf("realtime %" PRIu64 "\n", r->realtime_clock); break;
    case RECORD(OCCUPANCY):
        printf("occupancy %" PRIu64 "\n", count);
        EACH(occupancy) {
            assert(r == records || r[-1].time <= r->time);
            printf("%s %d.%d.%d %" PRIu64 "\n", r->start ? "start" : "end", r->cu, r->simd, r->wave_id, r->time);
        }
        break;
    case RECORD(SHADERDATA):
        EACH(shaderdata)
        printf("word %d.%d.%d %" PRId64 " %" PRIu64 " %d\n", r->cu, r->simd, r->wave_id, r->time, r->value, r->flags);
        break;
    case RECORD(EVENT):
        assert(count == 1);
        EACH(event) printf("event %d %" PRIu64 "\n", r->type, r->payload.raw);
        break;
    case RECORD(DISPATCH):
        assert(count == 1);
        EACH(dispatch) {
            assert(r->size == sizeof *r && r->thread_dim_x >= 32 && r->thread_dim_y == 1 && r->thread_dim_z == 1);
            printf("dispatch %" PRIu64 ":%" PRIu64 "\n", r->entry_point.code_object_id, r->entry_point.address);
        }
        break;
    default: break;
    }
    return STATUS(SUCCESS);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    static Input input;
    input = (Input){read_file("trace.att"), 1, read_file("listing.txt")};
    Handle handle = handle_with_code(LOAD_ID);
    if (!strcmp(argv[1], "parse_data")) {
        OK(parse_data, give_trace, print, give_isa, &input);
    } else if (!strcmp(argv[1], "built-in")) {
        OK(parse, handle, input.trace.data, input.trace.size, print, NULL);
    } else {
        assert(!strcmp(argv[1], "callbacks"));
        OK(codeobj_unload, handle, LOAD_ID);
        OK(set_isa_callback, handle, give_isa, &input);
        OK(set_se_data_callback, handle, give_trace, &input);
        OK(parse, handle, NULL, 0, print, NULL);
    }
    OK(destroy_handle, handle);
}
