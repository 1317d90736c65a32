/* The input is the .ini files of a CoreSight snapshot, with form feeds between. A file's name is its number.
 */
#include "decode/coresight/snapshot/description.h"
#include "fuzz/fuzz.h"

#include <string.h>

static struct error *load(void *context, const char *path, struct arena *arena,
                          const struct ini_section **file)
{
    struct bytes rest = *(const struct bytes *)context;
    for (unsigned long number = strtoul(path, NULL, 10);; number--) {
        const uint8_t *end = memchr(rest.data, '\f', rest.size);
        if (!number)
            return ini_parse((struct bytes){rest.data, end ? (size_t)(end - rest.data) : rest.size}, arena,
                             file);
        if (!end)
            return error_new(ERROR_SYSTEM, "no such file");
        rest = (struct bytes){end + 1, rest.size - (size_t)(end + 1 - rest.data)};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes files = {data, size};
    struct snapshot_reader reader = {
        .name = "input", .all_sessions = size % 2, .load = load, .context = &files};
    struct snapshot snapshot = {0};
    if (size && !failed(snapshot_describe(&reader, &snapshot))) {
        vec_for_each (core, &snapshot.cores)
            REQUIRE(core->name[0] && core->first_dump + core->dump_count <= snapshot.dumps.count);
        vec_for_each (etm, &snapshot.etms)
            REQUIRE((size_t)etm->cpu < snapshot.cores.count && (size_t)etm->sink < snapshot.buffers.count);
    }
    snapshot_free(&snapshot);
    return 0;
}
