/* The formats of retread script that are written from an edge profile. docs/profiles.md describes each. */
#pragma once

#include "base/text.h"
#include "profile/edges.h"

struct profile_job {
    const struct edge_profile *profile; /* settled */
    unsigned threads;
};

struct profile_format {
    const char *name;
    struct error *(*write)(const struct profile_job *job, struct text *out);
    bool (*by_default)(struct image *image); /* as in struct edge_profile */
    bool takes_branch_stacks;
    bool is_binary;
};

extern const struct profile_format lcov_format, bolt_format, llvm_format, drcov_format;

/* The one with this NAME, which may be NULL; or NULL. */
const struct profile_format *profile_format_find(const char *name);

/* For the formats: */

/* True if IMAGE is a program, and no shared library. */
bool image_is_executable(struct image *image);

/* Sets *FILE to the one that ran, as FORMAT can describe no more than one. */
MUST_USE struct error *profile_only_file(const struct edge_profile *profile, const char *format,
                                         const struct edge_file **file);

/* Why PROFILE has nothing for FORMAT, given that no file in it ran. */
ALLOCATOR struct error *profile_empty_error(const struct edge_profile *profile, const char *format);

/* The loadable segments of an ELF file. */
struct load_extent {
    uint64_t start, end; /* of the pages that hold them all */
    uint64_t code_start; /* the page in which the first executable one begins */
};

/* False if IMAGE has no ELF file with such segments. */
bool image_load_extent(struct image *image, struct load_extent *extent);
