/* The words that perf has for some of a sample's values, which its scripts get too. */
#pragma once

#include "arch/arch.h"
#include "base/text.h"
#include "perfdata/sample.h"

enum {
    DATA_SOURCE_MAX_WIDTH = 99 /* perf cuts its text here */
};

/* For enum branch_flag bits: a name such as "call", padded with spaces; and a letter for each. */
void add_flag_words(struct text *out, uint32_t flags);
void add_flag_letters(struct text *out, uint32_t flags);

void add_register_values(struct text *out, const struct arch *arch, const struct sample_registers *registers);

/* VALUE is a union perf_mem_data_src. */
void add_data_source_words(struct text *out, uint64_t value);
