/* Call frame information: .eh_frame and .debug_frame. */
#pragma once

#include "debuginfo/address_ranges.h"
#include "debuginfo/frame_rule.h"
#include "image/cfi_entries.h"

/* Immutable once indexed. A zeroed one is empty. */
struct cfi {
    struct cfi_section section;
    struct address_ranges entries; /* owned by the offset of their description */
};

/* Fills in `entries`, leaving out those below LOWEST_CODE. */
void cfi_index(struct cfi *cfi, uint64_t lowest_code);

/* The description that covers ADDRESS. False if there is none or it is damaged. */
bool cfi_describe(const struct cfi *cfi, uint64_t address, struct cfi_description *description);

/* The rule at ADDRESS. False if there is none or it is damaged. */
bool cfi_find(const struct cfi *cfi, uint64_t address, struct frame_rule *rule);
