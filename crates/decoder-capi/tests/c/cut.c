/* Splits trace.att into chunks at the offsets given, scans them last first on threads of their own, prints their
 * dispatches, and replaces trace.att with a cut from the last dispatch on. */
#include <pthread.h>
#include <unistd.h>

#include "common.h"

typedef struct {
    uint64_t index, start, size;
    int dispatches;
    TYPE(dispatch) last;
} Chunk;

static Handle handle;
static Bytes trace;

static TYPE(status) note(TYPE(record_type) type, void *records, uint64_t count, void *userdata) {
    Chunk *chunk = userdata;
    assert(count == 1 && (type == RECORD(DISPATCH) || type == RECORD(EVENT)));
    if (type == RECORD(DISPATCH)) {
        chunk->last = *(TYPE(dispatch) *)records;
        chunk->dispatches++;
        assert(chunk->last.size == sizeof chunk->last && chunk->last.time == 0);
        assert(chunk->last.byte_offset < chunk->size);
    }
    return STATUS(SUCCESS);
}

static TYPE(status) try_scan(Chunk *chunk) {
    return CALL(quick_scan, handle, chunk->index, trace.data + chunk->start, chunk->size, note, chunk);
}

static void *scan(void *chunk) {
    TYPE(status) status;
    do status = try_scan(chunk);
    while (status == STATUS(ERROR_OUT_OF_RESOURCES));
    assert(status == STATUS(SUCCESS));
    return NULL;
}

int main(int count, char **argv) {
    alarm(120);
    trace = read_file("trace.att");
    OK(create_handle, &handle);
    Chunk chunks[8] = {0};
    pthread_t threads[8];
    for (int i = 0; i < count; i++) {
        uint64_t start = i ? strtoull(argv[i], NULL, 10) : 0;
        uint64_t end = i + 1 < count ? strtoull(argv[i + 1], NULL, 10) : trace.size;
        chunks[i] = (Chunk){.index = i, .start = start, .size = end - start};
    }
    Chunk *last = &chunks[count - 1];
    assert(try_scan(last) == STATUS(ERROR_OUT_OF_RESOURCES));
    for (int i = count; i--;) assert(pthread_create(&threads[i], NULL, scan, &chunks[i]) == 0);
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        TYPE(pc) entry = chunks[i].last.entry_point;
        printf("%d %" PRIu64 ":%" PRIu64 "\n", chunks[i].dispatches, entry.code_object_id, entry.address);
    }

    uint8_t *data = trace.data + last->start, *cut = malloc(1);
    uint64_t begin = last->last.byte_offset, room = 1;
    EXPECT(ERROR_OUT_OF_RESOURCES, build_standalone, handle, last->index, data, last->size, begin, last->size, cut,
           &room);
    free(cut);
    cut = malloc(room);
    OK(build_standalone, handle, last->index, data, last->size, begin, last->size, cut, &room);
    FILE *file = fopen("trace.att", "wb");
    assert(file && fwrite(cut, 1, room, file) == room && fclose(file) == 0);
    free(cut);
}
