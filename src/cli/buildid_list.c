/* retread buildid-list: the build IDs of the files that a recording names. */
#include "base/file_view.h"
#include "base/hashmap.h"
#include "base/output.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "image/elf_file.h"
#include "image/store.h"
#include "machine/machine.h"
#include "perfdata/features.h"

enum {
    OPTION_WITH_HITS,
    OPTION_KERNEL,
    OPTION_OTHER,
};

static const struct option_spec option_specs[] = {
    {INPUT_OPTION_PATH, 'i', "input", "FILE", "the recording, or an ELF file (default perf.data)"},
    {INPUT_OPTION_FORCE, 'f', "force", NULL, "read a file that belongs to another user"},
    {OPTION_WITH_HITS, 'H', "with-hits", NULL, "list only the files that samples fell in"},
    {OPTION_KERNEL, 'k', "kernel", NULL, "print the build ID of the running kernel"},
    QUIET_OPTION,
    {OPTION_OTHER, 'm', "kernel-maps", NULL, NULL, OPTION_REFUSED},
    {OPTION_OTHER, 'v', "verbose", NULL, NULL, OPTION_REFUSED},
};

struct list_settings {
    struct input_options input;
    bool with_hits, kernel;
};

struct listed_file {
    bool guest;
    const char *path;
    struct bytes id;
    size_t position; /* in the recording */
};

struct file_list {
    VEC(struct listed_file) files;
};

static struct error *take_option(void *context, const struct option_use *use)
{
    struct list_settings *settings = context;
    if (!use->spec)
        return error_advise(error_new(ERROR_USAGE, "unexpected argument '%s'", use->value),
                            "name the file with -i");
    if (!take_input_option(&settings->input, use))
        *(use->spec->id == OPTION_KERNEL ? &settings->kernel : &settings->with_hits) = true;
    return NULL;
}

static void add_id(struct text *out, struct bytes id)
{
    for (size_t i = 0; i < id.size; i++)
        text_add_zero_padded_hex(out, id.data[i], 2);
}

static struct error *add_kernel_id(struct text *out)
{
    struct build_id id = running_kernel_build_id();
    if (!id.size)
        return error_new(ERROR_SYSTEM, "cannot find the running kernel's build ID in /sys/kernel/notes");
    add_id(out, (struct bytes){id.bytes, id.size});
    text_add_char(out, '\n');
    return NULL;
}

/* Returns false if PATH is not an ELF file. */
static bool add_program_id(struct text *out, const char *path, struct error **error)
{
    struct file_view *view;
    if (!path || file_view_open(path, &view) != 0)
        return false;
    struct elf_file elf;
    bool is_elf = elf_file_open(&elf, view);
    if (is_elf && !elf.build_id.size) {
        *error = error_advise(error_new(ERROR_USAGE, "%s has no build ID", path), "link it with --build-id");
    } else if (is_elf) {
        add_id(out, elf.build_id);
        text_add_char(out, '\n');
    }
    elf_file_close(&elf);
    file_view_close(view);
    return is_elf;
}

static void list_recorded_ids(struct file_list *listing, const struct features *features)
{
    vec_for_each (entry, &features->build_ids)
        vec_push(&listing->files,
                 (struct listed_file){
                     entry->pid != -1, entry->path, {entry->id.bytes, entry->id.size}, listing->files.count});
}

static void list_hit_files(struct file_list *listing, struct recording *recording, struct machine *machine)
{
    struct hashmap seen = {0};
    struct sample sample;
    for (struct record record; recording_next(recording, &record);) {
        machine_apply(machine, &record);
        if (record.type != PERF_RECORD_SAMPLE || !sample_parse_identity(&record, &sample))
            continue;
        const struct task *task = machine_task(machine, sample.pid, sample.tid, record.ordinal);
        const struct mapping *mapping = task_mapping(task, sample.cpumode, sample.ip);
        if (!mapping || hashmap_get(&seen, (uintptr_t)mapping->image))
            continue;
        hashmap_put(&seen, (uintptr_t)mapping->image, mapping->image);
        vec_push(&listing->files,
                 (struct listed_file){false, image_long_name(mapping->image),
                                      image_recorded_build_id(mapping->image), listing->files.count});
    }
    hashmap_free(&seen);
}

static int compare_files(const void *left, const void *right)
{
    const struct listed_file *a = left, *b = right;
    int order = a->guest != b->guest ? a->guest - b->guest : strcmp(a->path, b->path);
    return order ? order : COMPARE(a->position, b->position);
}

static void add_listing(struct text *out, struct file_list *listing)
{
    vec_sort(&listing->files, compare_files);
    size_t last = 0; /* where the line before starts */
    vec_for_each (file, &listing->files) {
        size_t start = out->size;
        add_id(out, file->id);
        text_fill(out, ' ', MAX(2 * (BUILD_ID_MAX_SIZE - (ptrdiff_t)file->id.size), 0) + 1);
        text_add_name(out, file->path, 0);
        text_add_char(out, '\n');
        if (out->size - start == start - last &&
            memcmp(out->data + last, out->data + start, start - last) == 0)
            out->size = start;
        else
            last = start;
    }
}

static struct error *add_recording_ids(struct text *out, struct opened_input *input, bool with_hits)
{
    const struct features *features = recording_features(input->recording);
    /* As in perf: a trace would take too long to decode for hits, and without a list only they are known. */
    with_hits =
        !features_has(features, FEATURE_BUILD_ID) || (with_hits && !features_has(features, FEATURE_AUXTRACE));
    struct file_list listing = {0};
    struct machine *machine = machine_create(input->recording, input->images, NULL);
    if (with_hits)
        list_hit_files(&listing, input->recording, machine);
    else
        list_recorded_ids(&listing, features);
    add_listing(out, &listing);
    vec_free(&listing.files);
    machine_destroy(machine);
    return with_hits ? recording_take_error(input->recording) : recording_header_error(input->recording);
}

static int run(int argc, char **argv)
{
    struct list_settings settings = {0};
    struct opened_input input = {0};
    CLEANUP(text_free) struct text out = {0};
    if (!accept_command_line(options_parse(&buildid_list_command, argc, argv, take_option, &settings)))
        return 1;
    struct error *error = NULL;
    if (settings.kernel) {
        error = add_kernel_id(&out);
    } else if (!add_program_id(&out, settings.input.recording.path, &error)) {
        error = open_input(&settings.input, &input);
        if (!error)
            error = add_recording_ids(&out, &input, settings.with_hits);
    }
    struct output output = output_standard();
    output_flush(&output, &out);
    return close_input(&input, error_first(error, output_error(&output)));
}

const struct command buildid_list_command = {
    .name = "buildid-list",
    .summary = "List the build IDs of the files that a recording names",
    .synopsis = "[OPTIONS]",
    .examples = "  retread buildid-list -i perf.data\n"
                "  retread buildid-list -i /usr/bin/ls\n",
    .options = option_specs,
    .option_count = ARRAY_SIZE(option_specs),
    .run = run,
};
