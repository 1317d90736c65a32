/* The packets of Perfetto's protobuf trace format that a call timeline needs. */
#pragma once

#include "script/formats/call_tree.h"

/* A zeroed one is ready. */
struct packet_writer {
    VEC(bool) interned; /* by the ID of a label: its text has been written */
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

void packet_event(struct packet_writer *writer, uint32_t track, uint64_t time, enum slice_event type,
                  const struct label *label, struct text *out);
