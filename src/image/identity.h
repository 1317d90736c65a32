/* Judges by device, inode and time whether a file here is the one that a recorded process mapped. */
#pragma once

#include "image/private.h"

#define IDENTITY_REMEDY "make sure that it is the recorded file, and record with --buildid-mmap next time"

/* True if the recording names this machine's kernel release and architecture. */
bool recorded_on_this_kernel(const struct image_store *store);

/* True if the recording names another host than this one. */
bool recorded_on_another_host(const struct image_store *store);

/* True if it names this kernel and this host. */
bool recorded_here(const struct image_store *store);

enum inode_verdict {
    INODE_UNKNOWN,
    INODE_SAME,
    INODE_OTHER,
};

struct file_likeness {
    enum inode_verdict verdict;
    const char *difference;             /* words for INODE_OTHER */
    bool by_number_alone;               /* it has the inode's number, on what may be another device */
    bool changed_during, changed_after; /* it was written after it was mapped, or after the recording */
    bool was_there;                     /* it was made before the recording ended */
    bool untouched;                     /* and not even its inode has changed since */
};

static inline bool is_unchanged_original(const struct file_likeness *likeness)
{
    return likeness->verdict == INODE_SAME && !likeness->changed_during && !likeness->changed_after;
}

/* Compares the open file with IMAGE's. MAPPED says that a living process has it under the recorded numbers.
 */
struct file_likeness compare_with_mapped(const struct image *image, int fd, bool mapped);

/* The same for the file at PATH. */
struct file_likeness compare_path_with_mapped(const struct image *image, const char *path);

/* Warns that IMAGE's code file, at PATH, may be another than the recorded one. */
void doubt_identity(struct image *image, const char *path, const struct file_likeness *likeness);

/* False if no loader would have mapped ELF's code as IMAGE's was. */
bool fits_mapping(const struct image *image, const struct elf_file *elf);
