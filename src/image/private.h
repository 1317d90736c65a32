/* What the files of image/ share. An image's fields are written under its lock, once, by the loader of a
 * stage. */
#pragma once

#include "base/hashmap.h"
#include "image/elf_symbols.h"
#include "image/store.h"

#include <pthread.h>
#include <time.h>

#define KERNEL_NAME "[kernel.kallsyms]"
#define SUPPLY_REMEDY                                                                                        \
    "copy the recorded file to its path under a directory and give --symfs DIR, or run 'retread bundle' "    \
    "where the recording was made"

struct stored_file {
    struct image_file file;
    struct elf_file elf;
    const char *origin; /* its path where the recording was first read, which a bundle does not change */
    char *bundle_name;  /* NULL if it is derived from another file */
    struct stored_file *next;
};

enum image_stage {
    STAGE_CODE,
    STAGE_SYMBOLS,
    STAGE_DEBUG,
    STAGE_FIRST_SLOT,
};

/* What differs between the kinds of image. Any function may be NULL. */
struct image_class {
    enum image_kind kind;
    void (*load[STAGE_FIRST_SLOT])(struct image *image);
    /* These are called once the code stage is loaded. */
    struct bytes (*code)(struct image *image, uint64_t position, size_t limit);
    bool (*elf_address)(struct image *image, uint64_t position, uint64_t *address);
    bool (*elf_position)(struct image *image, uint64_t address, uint64_t *position);
    void (*destroy)(struct image *image);
};

extern const struct image_class program_class, vdso_class, kernel_class, module_class, ksymbol_class,
    perf_map_class, jit_class;

/* The different build IDs that the recording's table has for one path, from the last one back. */
struct listed_id {
    struct build_id_entry entry;
    const struct listed_id *earlier;
    size_t count; /* this one and the earlier ones */
};

/* How sure it is that an image's code file is the one that was mapped. */
enum image_trust {
    TRUST_FULL,
    TRUST_IF_ALONE, /* unless another file was mapped under the same path */
    TRUST_DOUBTED,  /* and a warning says so */
};

struct image {
    const struct image_class *class;
    struct image_store *store;
    size_t index;
    _Atomic(unsigned) loaded; /* a bit for each stage */
    pthread_mutex_t lock;     /* recursive; a module's or a ksymbol's is taken before the kernel's */

    /* From the recording. */
    const char *key; /* tells it from every other image */
    const char *path, *name, *short_name;
    struct build_id build_id;
    const struct listed_id *listed;     /* if the build ID is only from the table */
    uint64_t device, inode, generation; /* 0 if they are not known */
    int32_t pid;                        /* of the first process to map it */
    uint64_t map_time;                  /* when that did */
    uint64_t start,
        size;        /* of the vdso, the kernel, a module, a ksymbol or JIT code, or a program's mapping */
    uint64_t offset; /* of that mapping, which is the first with code if there is one */
    bool executable; /* some mapping of it is */
    bool local;      /* a dump of memory: the path is this machine's, and needs no check */
    bool is_member;  /* it is what a zip archive has at `offset` */
    bool contested;  /* see image_contest() */

    _Atomic(bool) has_saved_code, is_generated; /* see image_note_saved_code() */

    /* For the thread that makes images. */
    struct image *namesake; /* the image before it with the same path, or NULL */
    size_t namesake_count;  /* of the inodes that those and this one have */
    bool probed, is_package;

    /* What has been found. */
    enum image_trust trust;
    bool unidentified;         /* nothing shows which build it was, so no file will do */
    bool has_go_names;         /* from the table that stripping leaves in a Go program */
    struct bytes sought_id;    /* the build ID that its other files must have */
    const char *container;     /* a root under which its other files may be, or NULL */
    struct stored_file *files; /* all that it owns */
    const struct stored_file *code_file, *symbol_file, *debug_file;
    const struct stored_file *fetched_file;
    bool asked_for_debug_file;
    bool may_fetch_symbols; /* it has only some, and a server or the bundle may have the rest */
    struct bytes code;      /* where there is no code file */
    const struct warning *code_problem, *symbol_problem;
    struct symbol_table symbols, arm_modes;
    struct map_addition *additions; /* to a perf map since it was loaded, from the latest back; or NULL */
    struct strmap related;          /* of stored files, by path */
    struct arena arena;
    void *details; /* the class's own */

    struct {
        void *data;
        void (*destroy)(void *data);
    } slots[IMAGE_SLOT_COUNT];
};

struct image_store {
    struct image_options options;
    const char *root;  /* --symfs, or "" */
    const char *cache; /* perf's build-id cache, or NULL */
    const struct features *features;
    bool forgoes_names, forgoes_code;
    _Atomic(bool) servers_are_down;
    bool has_trace;
    uint32_t trace_type;             /* enum auxtrace_type, or 0 */
    struct timespec recorded;        /* when the recording was last written; zero if that is not known */
    struct living_processes *living; /* NULL if the recording is not of this machine */

    VEC(struct image *) images;
    struct strmap by_key, by_path;
    struct text key;          /* the one being looked up */
    struct strmap listed_ids; /* of struct listed_id, by path and by module name */
    size_t listed_id_count;
    const struct listed_id *listed_kernel;
    _Atomic(struct image *) kernel;
    struct arena arena;
};

/* store.c */

struct image *image_new(struct image_store *store, const struct image_class *class, const char *key,
                        const char *path);

/* image.c */

void image_load_stage(struct image *image, enum image_stage stage);

static inline bool image_has_stage(const struct image *image, unsigned stage)
{
    return atomic_load_explicit(&image->loaded, memory_order_acquire) & (1U << stage);
}

static inline void image_need(struct image *image, enum image_stage stage)
{
    if (UNLIKELY(!image_has_stage(image, stage)))
        image_load_stage(image, stage);
}

/* Formats text that lives as long as IMAGE. */
PRINTF_LIKE(2) const char *image_printf(struct image *image, const char *format, ...);

/* A WARNING_MISSING_FILE with the formatted cause, which lives as long as IMAGE. REMEDY is not copied. */
PRINTF_LIKE(3)
const struct warning *image_problem(struct image *image, const char *remedy, const char *format, ...);

/* files.c */

/* Opens the regular file at PATH. Returns NULL and, if FAILURE is not NULL, a result for open_failure_text().
 */
struct stored_file *stored_file_open(const char *path, int *failure);

/* The same for a file that is needed whole, and that a runtime may still be adding to. */
struct stored_file *stored_file_open_whole(const char *path, int *failure);

/* Takes over VIEW. PATH may be NULL. */
struct stored_file *stored_file_new(const char *path, struct file_view *view);

/* All of FILE; nothing if it cannot be read any more. */
static inline struct bytes stored_file_contents(const struct stored_file *file)
{
    return file_view_get(file->file.view, 0, UINT64_MAX);
}

/* Reads PATH to its end, as files in /proc and pipes need. Only for paths that are not from a recording. */
struct stored_file *stored_file_read(const char *path, int *failure);

/* Takes over CONTENTS. PATH may be NULL. */
struct stored_file *stored_file_from_text(const char *path, struct text *contents);

/* What the gzip, xz or zstd data in PACKED stands for, or NULL. */
struct stored_file *stored_file_unpack(struct bytes packed);

/* Returns FILE, which may be NULL, if it has BUILD_ID or that is empty; else frees it. */
struct stored_file *stored_file_if_id(struct stored_file *file, struct bytes build_id);
void stored_file_free(struct stored_file *file);

/* Gives FILE, which may be NULL, to IMAGE and returns it. ROLE ends its name in a bundle; NULL leaves it out.
 */
const struct stored_file *image_keep(struct image *image, struct stored_file *file, const char *role);

/* The file that has ROLE for IMAGE in the bundle being read, kept; or NULL. Repeats any doubt about it. */
const struct stored_file *image_bundled_file(struct image *image, const char *role);
bool image_is_bundled(struct image *image, const char *role);

/* Makes FILE's origin, which perf prints for the kernel, the same in a bundle as where it was made. */
void image_keep_origin(struct image *image, const struct stored_file *file, const char *role);

/* Keeps a line of text for a bundle, and reads it back from one. NULL if it is not there. */
void image_remember(struct image *image, const char *role, const char *fact);
const char *image_recall(struct image *image, const char *role);

/* Warns that IMAGE's file for ROLE may be the wrong one. The warning goes into a bundle with the file. */
void image_doubt(struct image *image, const char *role, const char *remedy, const char *cause);

/* False if only the bundle being read may supply files. */
bool may_search(const struct image_store *store);

/* runtime_file.c */

/* Opens and keeps the file that a runtime wrote at IMAGE's path: bundled, under --symfs, or on this machine.
 */
const struct stored_file *image_runtime_file(struct image *image, int *failure);

/* Opens the file of MAP, a perf map, as it is now. Returns a descriptor, or a negative number. */
int open_perf_map(struct image *map);

/* search.c */

struct hex_id {
    char text[129];
};
struct hex_id hex_id(struct bytes id);

static inline struct bytes build_id_bytes(const struct build_id *id)
{
    return (struct bytes){id->bytes, id->size};
}

/* Words for a message that give the recorded build ID, after a space; empty if there is none. */
const char *id_in_brackets(struct image *image);

/* True if a file's build ID is RECORDED, which perf may have cut or padded to 20 bytes. */
bool is_recorded_id(struct bytes recorded, struct bytes actual);

/* PATH under --symfs. */
const char *rooted_path(struct image *image, const char *path);

/* Where distributions install the debug file with this build ID, under --symfs. */
const char *debug_path_for_id(struct image *image, struct bytes build_id);

/* Why FILE is of no use or lacks BUILD_ID, which may be empty; or NULL. If FILE is NULL, FAILURE says why. */
const char *fault_of_file(struct image *image, const struct stored_file *file, int failure, const char *path,
                          struct bytes build_id);

/* Returns FILE, which may be NULL, unless it has only debug data; then frees it. */
struct stored_file *if_it_has_code(struct stored_file *file);

/* Warns that IMAGE's code FILE is cut short. */
void doubt_cut_file(struct image *image, const struct stored_file *file);

/* Opens PATH if it has IMAGE's build ID, or IMAGE has none; not yet kept. If not, *CAUSE says why. */
struct stored_file *open_recorded(struct image *image, const char *path, const char **cause);

/* The file called LEAF under BUILD_ID in perf's cache, if it has that ID; not yet kept. */
struct stored_file *open_cached(struct image *image, struct bytes build_id, const char *leaf);

/* The loaders of the stages for anything that an ELF file at a recorded path stands behind. */
void find_code_file(struct image *image);
void find_symbol_file(struct image *image);
void find_debug_file(struct image *image);

/* True if fetched_debug_file() may have one to give. */
bool may_fetch_debug_file(struct image *image);

/* The debug file from a debuginfod server, which is asked once; or NULL. */
const struct stored_file *fetched_debug_file(struct image *image);

/* program.c */

/* What the debug file from a server adds to a stripped program. */
struct fetched_symbols {
    struct symbol_table symbols, arm_modes;
};

/* Waits for them the first time. NULL if there are none. IMAGE's symbols must be loaded. */
const struct fetched_symbols *image_fetched_symbols(struct image *image);

/* debuginfod.c */

bool debuginfod_is_set(void);

/* Asks the servers in $DEBUGINFOD_URLS for the program or its debug file. Not yet kept; NULL if none has it.
 */
struct stored_file *debuginfod_fetch(struct image *image, struct bytes build_id, bool debug);

/* kernel.c */

/* The symbol whose address the recording gives, so that a kernel that was moved at boot can be matched. */
void kernel_set_reference(struct image *kernel, const char *name, uint64_t address);

/* The copy of the kernel's memory, or NULL. STORE need not have a kernel. */
const struct stored_file *kernel_kcore(struct image_store *store);

/* The same, if it has the recorded code of PART, a module or a ksymbol. */
const struct stored_file *kernel_kcore_with(const struct image *part);

/* Fills MODULE's table from kallsyms, if that has it at the recorded address. */
void kernel_module_symbols(struct image *module);

/* module.c */

/* The offset in its file of a module's first code. */
uint64_t module_text_offset(struct image *module);

/* ksymbol.c */

/* The code function of the classes whose code is in the image's `code`, from address `start` on. */
struct bytes generated_code_at(struct image *image, uint64_t position, size_t limit);
