#include "export/profile_format.h"

#include "image/elf_file.h"

enum {
    SMALLEST_PAGE = 0x1000,
};

const struct profile_format *profile_format_find(const char *name)
{
    static const struct profile_format *const formats[] = {&lcov_format, &bolt_format, &llvm_format,
                                                           &drcov_format};
    for (size_t i = 0; name && i < ARRAY_SIZE(formats); i++)
        if (strcmp(formats[i]->name, name) == 0)
            return formats[i];
    return NULL;
}

/* By its name, as a position-independent program is a library to ELF, and the C library can be run. */
bool image_is_executable(struct image *image)
{
    if (image_kind(image) != IMAGE_PROGRAM)
        return false;
    for (const char *dot = image_short_name(image); (dot = strstr(dot, ".so")); dot++)
        if (!dot[3] || dot[3] == '.')
            return false;
    return true;
}

struct error *profile_empty_error(const struct edge_profile *profile, const char *format)
{
    vec_for_each (file, &profile->files) {
        const struct warning *problem = image_code_problem((*file)->image);
        if (problem)
            return error_advise(error_new(ERROR_SYSTEM, "--format %s needs the code of %s", format,
                                          image_name((*file)->image)),
                                "%s", problem->remedy ? problem->remedy : problem->cause);
    }
    return error_advise(error_new(ERROR_USAGE, "--format %s has nothing to write, as %s", format,
                                  profile->filter->selective ? "no code that ran passes the filters"
                                                             : "no code of a program could be followed"),
                        "'retread check' lists the files that ran, and --dsos chooses among them");
}

struct error *profile_only_file(const struct edge_profile *profile, const char *format,
                                const struct edge_file **file)
{
    CLEANUP(text_free) struct text names = {0};
    size_t count = 0;
    bool has_namesakes = false;
    vec_for_each (each, &profile->files) {
        if (!(*each)->ranges.count && !(*each)->branches.count)
            continue;
        has_namesakes |= count && !strcmp(image_name((*file)->image), image_name((*each)->image));
        text_printf(&names, "%s%s", count++ ? ", " : "", image_name((*each)->image));
        *file = *each;
    }
    if (count <= 1)
        return count ? NULL : profile_empty_error(profile, format);
    return error_advise(error_new(ERROR_USAGE, "--format %s describes one file, but %zu ran: %s", format,
                                  count, text_string(&names)),
                        has_namesakes
                            ? "those of one name are different builds, which cannot be added together"
                            : "choose one with --dsos");
}

bool image_load_extent(struct image *image, struct load_extent *extent)
{
    const struct image_file *file = image_code_file(image);
    struct elf_file elf;
    elf_file_open(&elf, file ? file->view : NULL);
    *extent = (struct load_extent){UINT64_MAX, 0, UINT64_MAX};
    vec_for_each (segment, &elf.segments) {
        uint64_t start = segment->p_vaddr & -(uint64_t)SMALLEST_PAGE;
        uint64_t end = (segment->p_vaddr + segment->p_memsz + SMALLEST_PAGE - 1) & -(uint64_t)SMALLEST_PAGE;
        extent->start = MIN(extent->start, start);
        extent->end = MAX(extent->end, end);
        if ((segment->p_flags & PF_X) && extent->code_start == UINT64_MAX)
            extent->code_start = start;
    }
    elf_file_close(&elf);
    return extent->code_start != UINT64_MAX;
}
