/*
 * Images: the programs, libraries, kernel parts and JIT code of a recording, and where they are on this
 * machine. Files are found and read on first use. All that takes an image is thread-safe.
 *
 * A place in an image is a "position": the file offset in a program or library, the offset from its start
 * in a kernel module, and the run-time address in the kernel and in JIT code. See mapping_position().
 */
#pragma once

#include "arch/insn.h"
#include "base/file_view.h"
#include "base/warnings.h"
#include "image/symbol.h"

/* A zeroed one has perf's defaults. The strings must outlive the store. */
struct image_options {
    const char *symfs;       /* look for files under this directory */
    const char *vmlinux;     /* the kernel's ELF file */
    const char *kallsyms;    /* a copy of /proc/kallsyms */
    const char *buildid_dir; /* perf's cache; NULL is $PERF_BUILDID_DIR or ~/.debug */
    const char *bundle;      /* an unpacked bundle: use its files, and none of this machine's */
    bool raw_memory;         /* the recording names dumps of memory by their paths here, not programs */
    bool ignore_vmlinux;
    bool no_demangle;
    bool demangle_kernel;
    bool show_kernel_path; /* name the kernel and modules by their files */
    struct warnings *warnings;

    /* If it is not NULL, any thread calls it on starting to wait for a download. WHAT follows "waiting for".
     */
    void (*waiting)(void *context, const char *what);
    void *waiting_context;
};

struct image_store;
struct image;

struct image_store *image_store_create(const struct image_options *options);

/* Call it after destroying every machine that uses STORE. */
void image_store_destroy(struct image_store *store);

/*
 * Says, before any image is used, that no name will be shown, and perhaps no code be read. Nothing is then
 * downloaded for their sake.
 */
void image_store_forgo_names(struct image_store *store, bool and_code);

/* Every image that a record has named so far, in that order. Not at the same time as machine_apply(). */
size_t image_store_count(const struct image_store *store);
struct image *image_store_at(const struct image_store *store, size_t index);

/* The kernel that the recording has named last, or NULL. Thread-safe. */
struct image *image_store_find_kernel(const struct image_store *store);

enum image_kind {
    IMAGE_PROGRAM, /* a program, a library or any other mapped file */
    IMAGE_VDSO,
    IMAGE_KERNEL,
    IMAGE_MODULE,
    IMAGE_KSYMBOL,   /* a BPF program, trampoline or other code that the kernel made */
    IMAGE_PERF_MAP,  /* anonymous code, named by /tmp/perf-PID.map */
    IMAGE_JIT,       /* one function from a jitdump file */
    IMAGE_ANONYMOUS, /* heap, stack and other data */
};

enum image_kind image_kind(const struct image *image);

/* Its index in the store, so that users can keep their own data in an array. */
size_t image_index(const struct image *image);

/* The name in the dso field, such as "/usr/bin/ls" or "[kernel.kallsyms]". */
const char *image_name(struct image *image);

/* The name that --dsos and annotate use, such as "ls" or "[ext4]". */
const char *image_short_name(struct image *image);

/* The file that perf would name: the recorded path, or for the kernel its vmlinux or kcore file. */
const char *image_long_name(struct image *image);

/* The name that the dsoff field puts before an offset, or NULL if perf prints no offset in IMAGE. */
const char *image_offset_name(struct image *image);

/* The offset that the dsoff field prints for POSITION. */
uint64_t image_dso_offset(struct image *image, uint64_t position);

/* The build ID that the recording gives, which may be empty. Opens no file. */
struct bytes image_recorded_build_id(const struct image *image);

/* The recorded build ID, or else that of the file; empty if there is none. */
struct bytes image_build_id(struct image *image);

/* True if the symbols come from an ELF file, even one that has none. */
bool image_has_elf_symbols(struct image *image);

/* True if IMAGE is a program or library of which only the exported symbols were found. */
bool image_is_stripped(struct image *image);

/* The symbol that holds POSITION, or NULL. */
const struct symbol *image_symbol_at(struct image *image, uint64_t position);

/*
 * The same, or else the function that .eh_frame shows there, which has SYMBOL_NAMELESS and is called by the
 * file and its ELF address, like "gzip+0x4290". perf knows no such functions, and image_symbols() has none.
 */
const struct symbol *image_function_at(struct image *image, uint64_t position);

/* All that a program calls the function that starts at POSITION, of which image_symbol_at() gives one. */
const struct symbol *image_aliases(struct image *image, uint64_t position, size_t *count);

/* All symbols, in order of position, but for those that image_symbol_at() would have to download. */
const struct symbol *image_symbols(struct image *image, size_t *count);

/* The first symbol called NAME that comes after AFTER, which may be NULL; or NULL. Takes linear time. */
const struct symbol *image_symbol_named(struct image *image, const char *name, const struct symbol *after);

/* Why no file with symbols was found and how to supply one, or NULL. */
const struct warning *image_symbol_problem(struct image *image);

/* Up to LIMIT bytes from POSITION on, as far as they are in one piece. If there are none, the warnings say
 * why. */
struct bytes image_code(struct image *image, uint64_t position, size_t limit);

/* Why image_code() has nothing at all to give and how to supply it, or NULL. */
const struct warning *image_code_problem(struct image *image);

/* The instruction set at POSITION, or ISA_UNKNOWN if there is no file to tell. */
enum isa image_isa(struct image *image, uint64_t position);

/* True if a capture has saved code that ran in IMAGE, which is then that of other images. */
bool image_has_saved_code(const struct image *image);

/* How many bytes from POSITION on are marked as data among Arm code, such as a literal pool; or 0. */
uint64_t image_data_size(struct image *image, uint64_t position);

/* A file on this machine, which can be read for as long as the store lives. */
struct image_file {
    const char *path; /* NULL if it exists only in memory, as this machine's vdso does */
    struct file_view *view;
};

/* The ELF file with the code and the unwinding tables, or NULL. */
const struct image_file *image_code_file(struct image *image);

/* The ELF file with .debug_info or .debug_line, which may be the code file; or NULL. */
const struct image_file *image_debug_file(struct image *image);

/*
 * Another file that the debug data needs (dwz, .dwo, .dwp, source), by its recorded PATH, under --symfs or
 * not, or else by BUILD_ID, which may be empty. Returns NULL if there is none.
 */
const struct image_file *image_related_file(struct image *image, const char *path, struct bytes build_id);

/*
 * Converts a position to the address that the ELF files use for it, and back. False if there is none. In a
 * kernel module, which is not linked, the address is the offset in .text.
 */
bool image_elf_address(struct image *image, uint64_t position, uint64_t *address);
bool image_elf_position(struct image *image, uint64_t address, uint64_t *position);

/* True if a program starts to run at POSITION. */
bool image_is_entry(struct image *image, uint64_t position);

/* The source line that a jitdump file gives for POSITION. False if there is none. */
bool image_jit_line(struct image *image, uint64_t position, const char **file, uint32_t *line);

struct warnings *image_warnings(const struct image *image);

/* Data that other modules keep for each image. */
enum image_slot {
    IMAGE_SLOT_FETCHED_SYMBOLS,
    IMAGE_SLOT_NAMELESS,
    IMAGE_SLOT_ALIASES,
    IMAGE_SLOT_DEBUGINFO,
    IMAGE_SLOT_UNWIND,
    IMAGE_SLOT_COUNT,
};

/*
 * What CREATE returned, which may be NULL, the first time this was called for IMAGE and SLOT. Other callers
 * wait for that; later calls take no lock. CREATE may use the image. DESTROY runs before its files go away.
 */
void *image_slot(struct image *image, enum image_slot slot, void *(*create)(struct image *image),
                 void (*destroy)(void *data));
