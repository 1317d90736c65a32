/* OpenCSD's functions. It is loaded on first use, as it and the C++ library would double every start-up. */
#pragma once

#include "base/error.h"

#include <opencsd/c_api/opencsd_c_api.h>

#define OPENCSD_FUNCTIONS(X)                                                                                 \
    X(create_dcd_tree);                                                                                      \
    X(def_errlog_init);                                                                                      \
    X(destroy_dcd_tree);                                                                                     \
    X(dt_add_callback_mem_acc);                                                                              \
    X(dt_attach_packet_callback);                                                                            \
    X(dt_create_decoder);                                                                                    \
    X(dt_process_data);                                                                                      \
    X(dt_remove_mem_acc);                                                                                    \
    X(dt_set_gen_elem_outfn);                                                                                \
    X(get_version);                                                                                          \
    X(get_version_str);                                                                                      \
    X(pkt_str)

/* Each is called as in OpenCSD, without "ocsd_". They are there once opencsd_load() has succeeded. */
extern struct opencsd {
#define DECLARE(name) __typeof__(ocsd_##name) *(name) /* NOLINT(bugprone-macro-parentheses) */
    OPENCSD_FUNCTIONS(DECLARE);
#undef DECLARE
} opencsd;

/* Thread-safe. */
MUST_USE struct error *opencsd_load(void);

/* Has OpenCSD loaded at the start after all. AddressSanitizer aborts on an exception from a later library. */
#define OPENCSD_LOAD_EARLY()                                                                                 \
    __attribute__((used)) static __typeof__(ocsd_get_version) *const early = ocsd_get_version
