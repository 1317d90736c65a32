/* The packets of Perfetto's protobuf trace format that a call timeline needs. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

/* A zeroed one is ready. */
struct packet_writer {
    VEC(bool) interned; /* by the number of a label: its text has been written */
    struct text packet, part, inner;
    bool started;
};

void packet_writer_free(struct packet_writer *writer);

/* Announce or rename a process, and the track of a thread. TRACK is any small number but 0. */
void packet_process(struct packet_writer *writer, int32_t pid, const char *name, struct text *out);
void packet_thread(struct packet_writer *writer, uint32_t track, int32_t pid, int32_t tid, const char *name,
                   struct text *out);

/* Announces a track that belongs to no thread. */
void packet_track(struct packet_writer *writer, uint32_t track, const char *name, struct text *out);

/* The values are those of TrackEvent.Type. */
enum slice_event {
    SLICE_BEGIN = 1,
    SLICE_END = 2, /* has no label */
};

/* LABEL is a small number that always comes with the same NAME, or 0. */
void packet_event(struct packet_writer *writer, uint32_t track, uint64_t time, enum slice_event type,
                  uint32_t label, const char *name, struct text *out);
