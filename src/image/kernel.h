/* What the files that load the kernel share. In the kernel a position is a run-time address. */
#pragma once

#include "image/kallsyms.h"
#include "image/private.h"

#define LIVE_KCORE "/proc/kcore"

/* The details of the kernel's image. */
struct kernel {
    const char *reference; /* a symbol whose address was recorded, or NULL */
    uint64_t reference_address;
    uint64_t relocation; /* run-time address minus address in vmlinux */
    uint64_t text_end;   /* _etext in kallsyms, or 0 */
    bool kcore_possible, live_kcore_possible;
    const char *no_live_kcore; /* why the running kernel, which is the recorded one, gave no code; or NULL */
    const struct stored_file *kcore;
    struct kallsyms kallsyms; /* its core symbols have moved to the image */
    bool other_boot;          /* kallsyms had the kernel at another address */
    bool modules_are_live;    /* their symbols are yet to be read from /proc/kallsyms */
};

/* The loader of the kernel's code stage: finds vmlinux. */
void find_vmlinux(struct image *image);

/* Fills the kernel's table from its vmlinux. False if there is none with symbols. */
bool load_vmlinux_symbols(struct image *image);

/* Fills the kernel's table from the kallsyms file of the options, or else one that it finds, with its kcore.
 */
void load_kallsyms(struct image *image);

/* True if load_kallsyms() could find a list, or a kcore file. Much faster than asking it. */
bool may_have_kallsyms(struct image *image);
bool may_have_kcore(struct image *image);

/* True if the recording is of the running kernel, whose memory may be read. If only the first holds, notes
 * why. */
bool may_read_live_kcore(struct image *image);

/* Fills the kernel's table from /proc/kallsyms and takes its code from /proc/kcore, or does neither. */
bool load_live_kernel(struct image *image);

/* The code in /proc/kcore, as far as the kernel's tables show any. Not yet kept. */
struct stored_file *open_live_kcore(const struct image *image, int *failure);

/* True if the bundle being read was made with symbols from kallsyms. */
bool has_bundled_kallsyms(struct image *image);
