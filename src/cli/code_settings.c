#include "cli/code_settings.h"

#include "cli/perf_config.h"

void take_code_settings(struct view_options *look, struct listing_options *listing,
                        struct image_options *images)
{
    look->hide_arrows = !perf_config_flag("annotate", "jump_arrows", true);
    look->labels.addresses = !perf_config_flag("annotate", "use_offset", true);
    look->labels.jump_counts = perf_config_flag("annotate", "show_nr_jumps", false);
    long level = perf_config_number("annotate", "offset_level", 1);
    look->labels.offsets = level < 2    ? OFFSETS_OF_TARGETS
                           : level == 2 ? OFFSETS_OF_CALLS_TOO
                                        : OFFSETS_OF_ALL;
    images->no_demangle = !perf_config_flag("annotate", "demangle", true);
    images->demangle_kernel = perf_config_flag("annotate", "demangle_kernel", false);
    const char *style = perf_config_text("annotate", "disassembler_style");
    if (style && strcmp(style, "intel") == 0)
        listing->syntax = SYNTAX_INTEL;
    else if (style && strcmp(style, "att") != 0)
        perf_config_reject("annotate", "disassembler_style", "att or intel");
}

struct error *take_syntax_option(struct listing_options *listing, const struct option_use *use)
{
    static const char *const syntaxes[] = {[SYNTAX_ATT] = "att", [SYNTAX_INTEL] = "intel", NULL};
    size_t index = 0;
    struct error *error = option_choice(use, syntaxes, &index);
    listing->syntax = (enum disasm_syntax)index;
    return error;
}

struct error *take_prefix_strip_option(struct listing_options *listing, const struct option_use *use)
{
    const uint64_t most = 1024;
    uint64_t number = 0;
    struct error *error = option_number(use, 0, most, &number);
    listing->prefix_strip = (unsigned)number;
    return error;
}

struct error *check_prefix_options(const struct listing_options *listing)
{
    return listing->prefix_strip && !listing->prefix
               ? error_new(ERROR_USAGE, "option --prefix-strip needs --prefix")
               : NULL;
}
