/* The device files of a snapshot: cores with their memory dumps, and the sources that trace them. */
#pragma once

#include "decode/coresight/config.h"
#include "decode/coresight/snapshot/ini.h"

struct memory_dump {
    const char *path;
    uint64_t address, offset;
    uint64_t length; /* 0 for the rest of the file */
    unsigned spaces; /* a bit for each enum memory_space in which it lies */
};

/* True if DEVICE traces instructions, rather than software's messages, say. */
bool device_traces_instructions(const struct ini_section *device);

/* Sets the protocol, registers, architecture and profile of ETM from SOURCE, which traces CORE. */
MUST_USE struct error *device_read_etm(const struct ini_section *source, const struct ini_section *core,
                                       struct etm_config *etm);

/* Reads SECTION, one of a core's [dump] sections. The path is as it was written. */
MUST_USE struct error *device_read_dump(const struct ini_section *section, struct memory_dump *dump);
