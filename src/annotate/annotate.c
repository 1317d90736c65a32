#include "annotate/annotate.h"

#include "annotate/browser/browser.h"
#include "annotate/html/html.h"
#include "annotate/print.h"
#include "arch/arch.h"
#include "perfdata/features.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *annotate_check_architecture(const struct recording *recording)
{
    const char *name = recording_features(recording)->arch;
    if (!name || !*name || arch_find(name))
        return NULL;
    return error_wrap(arch_unsupported(name), "%s", recording_name(recording));
}

static struct error *unsupported_machine(struct bytes elf)
{
    static const char *const names[] = {
        [EM_SPARC] = "sparc",   [EM_68K] = "m68k",  [EM_MIPS] = "mips",       [EM_PARISC] = "parisc",
        [EM_S390] = "s390",     [EM_SH] = "sh",     [EM_SPARCV9] = "sparc64", [EM_IA_64] = "ia64",
        [EM_RISCV] = "riscv32", [EM_CSKY] = "csky", [258] = "loongarch64",
    };
    struct reader reader = reader_make(elf.data, elf.size, false);
    const uint8_t *identity = read_bytes(&reader, offsetof(Elf32_Ehdr, e_machine));
    reader.swap = identity && (identity[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
    unsigned machine = read_u16(&reader);
    char number[32];
    snprintf(number, sizeof(number), "ELF machine %u", machine);
    return arch_unsupported(machine < ARRAY_SIZE(names) && names[machine] ? names[machine] : number);
}

/* A recording without an architecture has that of its programs; the hottest stands for all. */
static struct error *check_program(const struct recording *recording, const struct function *function)
{
    const char *name = recording_features(recording)->arch;
    struct image *image = function_image(function);
    if ((name && *name) || !image_code_file(image) ||
        image_isa(image, function->symbol->start) != ISA_UNKNOWN)
        return NULL;
    return error_wrap(unsupported_machine(image_code_file(image)->contents), "%s", image_long_name(image));
}

static uint64_t count_samples(const struct hits *hits)
{
    uint64_t samples = 0;
    for (; hits; hits = hits->next)
        samples += hits->samples;
    return samples;
}

static uint64_t count_named_samples(const struct profile *profile)
{
    uint64_t samples = 0;
    vec_for_each (function, &profile->functions)
        samples += count_samples((*function)->hits);
    return samples;
}

static struct error *explain_emptiness(const struct profile *profile, const struct annotate_options *options)
{
    if (!profile->hits)
        return error_new("there are no samples%s", options->filtered ? " that pass --cpu and --dsos" : "");
    if (!count_named_samples(profile))
        return error_new("no sample is in a function with a symbol; give the programs with --symfs, or "
                         "install their debug symbols");
    if (!options->tables.symbol)
        return error_new("no function reaches --percent-limit %g", options->tables.percent_limit);
    return error_new("no function called '%s' has samples%s; leave the name out to see those that have",
                     options->tables.symbol,
                     options->tables.percent_limit > 0 ? " above --percent-limit" : "");
}

static void note_unnamed_samples(const struct profile *profile, struct notes *notes)
{
    uint64_t all = count_samples(profile->hits);
    double percent = 100.0 * (double)(all - count_named_samples(profile)) / (double)all;
    if (percent >= 1)
        notes_add(notes, "%.1f%% of the %s are in code that has no symbol, which is not shown", percent,
                  profile->traced ? "instructions" : "samples");
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static struct error *write_page(struct lister *lister, const struct tables *tables, const char *input,
                                const struct annotate_options *options, size_t *shown)
{
    const char *path = options->html_path;
    bool standard = strcmp(path, "-") == 0;
    if (!standard && is_same_file(path, input))
        return error_new("%s is the recording itself; give --html another name", path);
    struct output output = standard ? output_standard() : (struct output){.name = path};
    if (!standard && (output.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        return error_errno(errno, "cannot create %s", path);
    *shown = html_write(lister, tables, &options->look, basename(input), &output);
    if (!standard && close(output.fd) != 0 && !output.failure)
        output.failure = errno;
    return output_error(&output);
}

static struct error *show_tables(struct lister *lister, const struct tables *tables, const char *input,
                                 const struct annotate_options *options)
{
    if (options->view == VIEW_BROWSER)
        return browse(lister, tables, &options->look,
                      options->tables.symbol ? tables->list.items->functions.items[0] : NULL);
    struct error *error;
    size_t shown = 0;
    if (options->view == VIEW_HTML) {
        error = write_page(lister, tables, input, options, &shown);
    } else {
        struct output output = output_standard();
        shown = print_tables(lister, tables, options->view == VIEW_STDIO ? LAYOUT_STDIO : LAYOUT_STDIO2,
                             &options->look, &output);
        error = output_error(&output);
    }
    if (error || shown)
        return error;
    return error_new("%s: the code of no function could be read; give the programs with --symfs, or the "
                     "kernel with --vmlinux",
                     input);
}

struct error *annotate_show(struct profile *profile, const struct recording *recording,
                            const struct annotate_options *options, struct notes *notes)
{
    CLEANUP(tables_free) struct tables tables = {0};
    tables_build(&tables, profile, &options->tables);
    if (!tables.list.count)
        return error_wrap(explain_emptiness(profile, options), "%s", recording_name(recording));
    struct error *error = check_program(recording, tables.list.items->functions.items[0]);
    if (error)
        return error;
    if (!options->tables.symbol)
        note_unnamed_samples(profile, notes);

    CLEANUP(lister_free) struct lister lister;
    lister_init(&lister, profile, &options->listing, notes);
    return show_tables(&lister, &tables, recording_name(recording), options);
}
