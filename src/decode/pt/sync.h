/* Work on whole buffers that only needs their sync points: removing overlap, and seeking. */
#pragma once

#include "decode/pt/config.h"
#include "flow/aux_buffers.h"

/* An overlap_trimmer for snapshots and samples. CONFIG is the struct pt_config. */
bool pt_trim_overlap(const void *config, struct bytes previous, struct bytes *next);

/* The offset of the first PSB from OFFSET on, or the queue's size. */
uint64_t pt_next_sync(const struct aux_queue *queue, uint64_t offset);

/* The offset of the last PSB from OFFSET on whose time is before TIME, or UINT64_MAX. */
uint64_t pt_last_sync_before(const struct aux_queue *queue, const struct pt_config *config, uint64_t offset,
                             uint64_t time);

/* The offset of the last PSB that starts by OFFSET, which is less than the queue's size; or 0. */
uint64_t pt_previous_sync(const struct aux_queue *queue, uint64_t offset);
