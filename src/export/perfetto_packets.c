#include "export/perfetto_packets.h"

#include "base/json.h"

/* Field numbers, from protos/perfetto/trace/perfetto_trace.proto. */
enum {
    TRACE_PACKET = 1,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    INTERNED_EVENT_NAMES = 2,
    NAME_ID = 1,
    NAME_TEXT = 2,
    TRACK_ID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
};

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
    STATE_CLEARED = 1,
    NEEDS_STATE = 2,
    LONGEST_VARINT = 10,
};

static void add_varint(struct text *out, uint64_t value)
{
    char *next = text_reserve(out, LONGEST_VARINT);
    for (; value >= 0x80; value >>= 7)
        *next++ = (char)(value | 0x80);
    *next++ = (char)value;
    out->size = (size_t)(next - out->data);
}

static void add_number(struct text *out, unsigned field, uint64_t value)
{
    add_varint(out, field << 3 | WIRE_NUMBER);
    add_varint(out, value);
}

/* Moves MESSAGE into a field of OUT. */
static void add_message(struct text *out, unsigned field, struct text *message)
{
    add_varint(out, field << 3 | WIRE_BYTES);
    add_varint(out, message->size);
    text_add(out, message->data, message->size);
    message->size = 0;
}

static void add_name(struct text *out, unsigned field, const char *name)
{
    CLEANUP(text_free) struct text valid = {0};
    text_add_valid_utf8(&valid, name);
    add_message(out, field, &valid);
}

static void finish_packet(struct packet_writer *writer, struct text *out)
{
    add_number(&writer->packet, PACKET_SEQUENCE_ID, 1);
    add_number(&writer->packet, PACKET_SEQUENCE_FLAGS, writer->started ? NEEDS_STATE : STATE_CLEARED);
    writer->started = true;
    add_message(out, TRACE_PACKET, &writer->packet);
}

static void finish_track(struct packet_writer *writer, uint64_t track, struct text *out)
{
    add_number(&writer->part, TRACK_ID, track);
    add_message(&writer->packet, PACKET_TRACK_DESCRIPTOR, &writer->part);
    finish_packet(writer, out);
}

void packet_writer_free(struct packet_writer *writer)
{
    vec_free(&writer->interned);
    text_free(&writer->packet);
    text_free(&writer->part);
    text_free(&writer->inner);
}

void packet_process(struct packet_writer *writer, int32_t pid, const char *name, struct text *out)
{
    add_number(&writer->inner, PROCESS_PID, (uint64_t)pid);
    add_name(&writer->inner, PROCESS_NAME, name);
    add_message(&writer->part, TRACK_PROCESS, &writer->inner);
    finish_track(writer, UINT64_C(1) << 32 | (uint32_t)pid, out);
}

void packet_thread(struct packet_writer *writer, uint32_t track, int32_t pid, int32_t tid, const char *name,
                   struct text *out)
{
    add_number(&writer->inner, THREAD_PID, (uint64_t)pid);
    add_number(&writer->inner, THREAD_TID, (uint64_t)tid);
    add_name(&writer->inner, THREAD_NAME, name);
    add_message(&writer->part, TRACK_THREAD, &writer->inner);
    finish_track(writer, track, out);
}

void packet_track(struct packet_writer *writer, uint32_t track, const char *name, struct text *out)
{
    add_name(&writer->part, TRACK_NAME, name);
    finish_track(writer, track, out);
}

static void intern(struct packet_writer *writer, uint32_t label, const char *name)
{
    vec_reach(&writer->interned, label);
    if (writer->interned.items[label])
        return;
    writer->interned.items[label] = true;
    add_number(&writer->inner, NAME_ID, label);
    add_name(&writer->inner, NAME_TEXT, name);
    add_message(&writer->part, INTERNED_EVENT_NAMES, &writer->inner);
    add_message(&writer->packet, PACKET_INTERNED_DATA, &writer->part);
}

void packet_event(struct packet_writer *writer, uint32_t track, uint64_t time, enum slice_event type,
                  uint32_t label, const char *name, struct text *out)
{
    add_number(&writer->packet, PACKET_TIMESTAMP, time);
    if (label) {
        intern(writer, label, name);
        add_number(&writer->part, EVENT_NAME_ID, label);
    }
    add_number(&writer->part, EVENT_TYPE, type);
    add_number(&writer->part, EVENT_TRACK, track);
    add_message(&writer->packet, PACKET_TRACK_EVENT, &writer->part);
    finish_packet(writer, out);
}
