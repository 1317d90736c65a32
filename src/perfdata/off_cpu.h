/*
 * The samples of perf record --off-cpu. Since perf 6.16 a BPF program writes them, so their own fields
 * describe whoever ran that; the thread that slept, for how long and where is in their raw data. They are
 * delivered as older ones are written: with those in the usual fields, and no raw data.
 */
#pragma once

#include "base/hashmap.h"
#include "base/text.h"
#include "perfdata/recording.h"

/* A zeroed one is empty. */
struct off_cpu {
    struct hashmap processes; /* the pid of each thread, by tid */
    struct text delivered;    /* the bytes of the last sample */
};

/* If EVENT, which has its name, has such samples, marks it so and gives it a call chain. */
void off_cpu_recognize(struct event *event);

/* Sees each record, and amends such samples. */
void off_cpu_observe(struct off_cpu *off_cpu, struct record *record);

void off_cpu_free(struct off_cpu *off_cpu);
