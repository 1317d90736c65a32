/* A function's table of exception handlers, its "language-specific data area", as GCC and LLVM lay it out. */
#pragma once

#include "debuginfo/cfi.h"

/*
 * Sets *PAD to where an exception lands that passes the call at ADDRESS, or to 0 if it does not stop there.
 * False if the function has no table. EH_FRAME is ELF's.
 */
bool lsda_landing_pad(const struct elf_file *elf, const struct cfi *eh_frame, uint64_t address,
                      uint64_t *pad);
