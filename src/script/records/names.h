/* perf's words for values that both the fields of a sample and its dump show. */
#pragma once

#include "arch/arch.h"
#include "base/text.h"

/* In these FLAGS are those of a branch entry. "" if the processor did not say. ARCH may be NULL. */
const char *branch_type_name(const struct arch *arch, uint64_t flags);
const char *branch_speculation_name(uint64_t flags);

/* Adds a size such as 4K or 1024M. */
void text_add_size(struct text *out, uint64_t size);

/* The same, but "N/A" for zero. */
void text_add_page_size(struct text *out, uint64_t size);
