#include "annotate/annotate.h"

#include "annotate/browser/browser.h"
#include "annotate/html/html.h"
#include "annotate/print.h"
#include "arch/arch.h"
#include "base/whole_file.h"
#include "perfdata/features.h"

#include <elf.h>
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
    return error_wrap(unsupported_machine(file_view_get(image_code_file(image)->view, 0, sizeof(Elf32_Ehdr))),
                      "%s", image_long_name(image));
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
        return error_new(ERROR_USAGE, "there are no samples%s", options->filtered ? options->filtered : "");
    if (!count_named_samples(profile))
        return error_advise(error_new(ERROR_SYSTEM, "no sample is in a function with a symbol"),
                            "give the programs with --symfs, or install their debug symbols");
    if (options->tables.narrowing)
        return error_new(ERROR_USAGE, "no function that passes --dsos and --symbols has samples of its own");
    if (!options->tables.symbol)
        return error_new(ERROR_USAGE, "no function reaches --percent-limit %g",
                         options->tables.percent_limit);
    struct error *error =
        error_new(ERROR_USAGE, "no function called '%s' has samples%s", options->tables.symbol,
                  options->tables.percent_limit > 0 ? " above --percent-limit" : "");
    error->remedy = name_filter_suggest(options->tables.names);
    return error->remedy ? error : error_advise(error, "leave the name out to see those that have");
}

static void warn_of_unnamed_samples(const struct profile *profile, struct warnings *warnings)
{
    uint64_t all = count_samples(profile->hits);
    double percent = 100.0 * (double)(all - count_named_samples(profile)) / (double)all;
    if (percent >= 1)
        warnings_add(warnings, WARNING_LEFT_OUT, NULL,
                     "%.1f%% of the %s are in code that has no symbol, which is not shown", percent,
                     profile->traced ? "instructions" : "samples");
}

/* True of recordings and programs, which a slip such as "--html perf.data" must not destroy. */
static bool is_binary_file(const char *path)
{
    struct stat status;
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    char start[512];
    ssize_t size = read(fd, start, sizeof(start));
    close(fd);
    return size > 0 && memchr(start, 0, (size_t)size);
}

static struct error *create_page(const char *path, struct whole_file *file)
{
    if (is_binary_file(path))
        return error_advise(error_new(ERROR_USAGE, "%s exists and is not a web page", path),
                            "give --html another name");
    int result = whole_file_create(file, path, 0666);
    return result ? error_errno(-result, "cannot create %s", path) : NULL;
}

/* SELECTED has only the symbol that was asked for, if one was; the browser starts there but lists all. */
static struct error *browse_all(struct lister *lister, const struct tables *selected,
                                const struct annotate_options *options)
{
    struct browser_setup setup = {lister, options->tables, &options->look};
    setup.tables.names = NULL;
    setup.first = options->tables.symbol ? selected->list.items->functions.items[0] : NULL;
    return browse(&setup);
}

static struct error *write_tables(struct lister *lister, const struct tables *tables, const char *input,
                                  const struct annotate_options *options, struct output *output)
{
    CLEANUP(whole_file_close) struct whole_file file = {0};
    struct output page;
    if (options->view == VIEW_HTML && strcmp(options->html_path, "-") != 0) {
        struct error *error = create_page(options->html_path, &file);
        if (error)
            return error;
        page = (struct output){file.fd, options->html_path};
        output = &page;
    }
    enum print_layout layout = options->view == VIEW_STDIO ? LAYOUT_STDIO : LAYOUT_STDIO2;
    size_t shown = options->view == VIEW_HTML
                       ? html_write(lister, tables, &options->look, basename(input), output)
                       : print_tables(lister, tables, layout, &options->look, output);
    if (file.temporary && shown && !output->failure)
        output->failure = -whole_file_finish(&file);
    if (file.temporary && output->failure)
        return error_advise(error_errno(output->failure, "cannot write %s", output->name),
                            "it is left as it was");
    if (shown || output->failure)
        return output_error(output);
    return error_advise(error_new(ERROR_SYSTEM, "%s: the code of no function could be read", input),
                        "give the programs with --symfs, or the kernel with --vmlinux");
}

struct error *annotate_show(struct profile *profile, const struct recording *recording,
                            const struct annotate_options *options, struct warnings *warnings,
                            struct output *standard)
{
    CLEANUP(tables_free) struct tables tables = {0};
    tables_build(&tables, profile, &options->tables);
    if (!tables.list.count)
        return error_wrap(explain_emptiness(profile, options), "%s", recording_name(recording));
    struct error *error = check_program(recording, tables.list.items->functions.items[0]);
    if (error)
        return error;
    if (!options->tables.symbol)
        warn_of_unnamed_samples(profile, warnings);
    name_filter_report(options->tables.names, warnings);

    CLEANUP(lister_free) struct lister lister;
    lister_init(&lister, profile, &options->listing, warnings);
    if (options->view == VIEW_BROWSER)
        return browse_all(&lister, &tables, options);
    return write_tables(&lister, &tables, recording_name(recording), options, standard);
}
