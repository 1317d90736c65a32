/* Makes the image that a record calls for, or returns the one it already has. For machine/; not thread-safe.
 */
#pragma once

#include "base/hashmap.h"
#include "image/image.h"
#include "perfdata/features.h"

/* Tells STORE whose images it holds. RECORDING must stay open while they are in use. */
void image_store_attach(struct image_store *store, const struct recording *recording);

/* Takes in the build IDs that the recording has gained since the last call. */
void image_store_update_build_ids(struct image_store *store);

/* Says that the recording has this process, which may still run and lead to files. */
void image_store_note_process(struct image_store *store, int32_t pid);

/* Takes that back for all whose numbers are no keys of PIDS. */
void image_store_keep_processes(struct image_store *store, const struct hashmap *pids);

struct image *image_store_program(struct image_store *store, const struct mmap_record *mmap);
struct image *image_store_local_file(struct image_store *store, const char *path); /* taken as it is */
struct image *image_store_vdso(struct image_store *store, const struct mmap_record *mmap);
struct image *image_store_anonymous(struct image_store *store, const char *name);
struct image *image_store_perf_map(struct image_store *store, int32_t pid);
struct image *image_store_kernel(struct image_store *store, const struct mmap_record *mmap);
struct image *image_store_module(struct image_store *store, const struct mmap_record *mmap);
struct image *image_store_ksymbol(struct image_store *store, const struct ksymbol_record *ksymbol);

/* The build ID of this machine's kernel; empty if it is not known. */
struct build_id running_kernel_build_id(void);

/* True if the kernel's symbols or code reach ADDRESS, wherever the recording says it ends. Thread-safe. */
bool image_kernel_covers(struct image *kernel, uint64_t address);

/* True if a segment with code in IMAGE's file starts at or before position FIRST, and ends after LAST. */
bool image_code_spans(struct image *image, uint64_t first, uint64_t last);

/* Like image_code(), but leaves no note. Thread-safe. */
struct bytes image_peek_code(struct image *image, uint64_t position, size_t limit);

/*
 * Says that the recording itself has the code that ran in IMAGE, so that none is missing. If it IS_GENERATED,
 * nobody expects names from its file either. Thread-safe.
 */
void image_note_saved_code(struct image *image, bool is_generated);

/* Leaves the note that image_code() would. Thread-safe. */
void image_warn_of_missing_code(struct image *image);
