/*
 * Writes a perf.data file, in the host's byte order, to a descriptor that can seek or to a pipe. A failure to
 * write is remembered and reported by writer_finish().
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "perfdata/format.h"

struct writer;

/* Whose a kernel record is. The event's sample_type decides which of these end the record. */
struct writer_identity {
    size_t event; /* as writer_add_event() returned it */
    uint64_t id;  /* one of that event's */
    int32_t pid, tid, cpu;
    uint64_t time;
};

/* A range of code in a process. */
struct writer_mapping {
    uint64_t start, size, offset;
    uint32_t major, minor; /* of the file's device */
    uint64_t inode, generation;
    uint32_t protection, flags; /* as for mmap() */
    const char *path;
};

/* Where a piece of hardware trace belongs. */
struct writer_aux {
    uint32_t buffer;    /* index of the trace buffer */
    int32_t tid, cpu;   /* -1 for the one that the buffer is not tied to */
    uint64_t offset;    /* bytes of this buffer written before */
    uint64_t reference; /* the time stamp counter when the piece was read, or any growing number */
};

/* FD must be an empty file; it stays the caller's. NAME is for messages, and must outlive the writer. */
struct writer *writer_create(int fd, const char *name);

/*
 * The same for a pipe. The events and features are written before the first record, each in a record of its
 * own, so none can be larger than that. Build IDs are left out.
 */
struct writer *writer_create_stream(int fd, const char *name);

/* Writes all that has been added so far. */
void writer_flush(struct writer *writer);

/* Adds RECORDS as the kernel has made them. */
void writer_copy(struct writer *writer, struct bytes records);

/* Writes the features and the header, and frees WRITER. */
MUST_USE struct error *writer_finish(struct writer *writer);

bool writer_has_failed(const struct writer *writer);

/* Adds an event, which is only possible before the first record. Returns its index. */
size_t writer_add_event(struct writer *writer, const struct perf_event_attr *attr, const char *name,
                        const uint64_t *ids, size_t id_count);

/* Adds a record of BODY, padded to eight bytes. With WHO, the identity fields follow it. */
void writer_record(struct writer *writer, uint32_t type, uint16_t misc, const void *body, size_t size,
                   const struct writer_identity *who);

/* Say that WHO is now called NAME, has mapped code, or has started (FORK) or ended (EXIT). */
void writer_comm(struct writer *writer, const struct writer_identity *who, const char *name, bool exec);
void writer_mmap(struct writer *writer, const struct writer_identity *who,
                 const struct writer_mapping *mapping);
void writer_task(struct writer *writer, const struct writer_identity *who, uint32_t type, int32_t parent_pid,
                 int32_t parent_tid);

/* Adds an AUXTRACE record followed by TRACE, padded with zeros to eight bytes, and lists it in the index. */
void writer_auxtrace(struct writer *writer, const struct writer_aux *aux, struct bytes trace);

/* The contents of FEATURE, to add to. The writer fills EVENT_DESC and AUXTRACE itself. */
struct text *writer_feature(struct writer *writer, enum feature feature);

/* Lists the build ID of the user-space file at PATH. */
void writer_add_build_id(struct writer *writer, const char *path, struct bytes id);

/* For the bodies of records and features. */
static inline void put_u32(struct text *body, uint32_t value)
{
    text_add(body, &value, sizeof(value));
}

static inline void put_u64(struct text *body, uint64_t value)
{
    text_add(body, &value, sizeof(value));
}

/* Adds STRING as features hold one: its padded length, then the bytes. */
void put_feature_string(struct text *body, const char *string);
