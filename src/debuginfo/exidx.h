/* .ARM.exidx, which 32-bit Arm programs have in place of .eh_frame. */
#pragma once

#include "debuginfo/frame_rule.h"
#include "image/elf_file.h"

/* The rule for the body of the function at ADDRESS. False if there is none. */
bool exidx_find(const struct elf_file *elf, uint64_t address, struct frame_rule *rule);
