#include "cli/report_options.h"

#include "annotate/browser/browser.h"
#include "cli/code_settings.h"
#include "cli/perf_config.h"

enum {
    USUAL_MAX_STACK = 127,
};

void report_request_init(struct report_request *request, const char *command)
{
    *request = (struct report_request){
        .code = {.tables = {.keeps_nameless = true, .skip_empty = true},
                 .listing = {.wants_lines = true, .wants_source = true}},
        .ranking.children = perf_config_flag(command, "children", true),
        .look.graph = {LAYOUT_TREE, .threshold = 0.5},
        .count.paths.resolver.max_stack = USUAL_MAX_STACK,
    };
    take_code_settings(&request->code.look, &request->code.listing, &request->input.images);
    request->code.look.hide_source = perf_config_flag("annotate", "hide_src_code", false);
    request->code.look.labels.line_numbers = perf_config_flag("annotate", "show_linenr", true);
}

/* The index of WORD among CHOICES, of which its start will do; or -1. */
static int find_word(const char *word, const char *const *choices)
{
    for (int i = 0; *word && choices[i]; i++)
        if (!strncmp(choices[i], word, strlen(word)))
            return i;
    return -1;
}

/* The first number is the threshold, and a second the most chains. */
static struct error *take_graph_word(struct report_request *request, const char *word, unsigned *numbers)
{
    static const char *const layouts[] = {"none", "graph", "flat", "folded", NULL};
    static const char *const orders[] = {"caller", "callee", NULL};
    static const char *const values[] = {"percent", "period", "count", NULL};
    struct graph_options *graph = &request->look.graph;
    char *end;
    double number = strtod(word, &end);
    if (end != word && !*end && number >= 0 && number <= (*numbers ? UINT32_MAX : 100)) {
        if ((*numbers)++)
            graph->most_chains = (size_t)number;
        else
            graph->threshold = number;
    } else if (find_word(word, layouts) >= 0) {
        graph->layout = (enum graph_layout)find_word(word, layouts);
    } else if (find_word(word, orders) >= 0) {
        graph->from_callee = find_word(word, orders);
        request->order_given = true;
    } else if (find_word(word, values) >= 0) {
        graph->value = (enum graph_value)find_word(word, values);
    } else if (strcmp(word, "function") != 0) {
        return error_advise(error_new(ERROR_UNSUPPORTED, "option --call-graph does not take '%s'", word),
                            "give graph, flat, folded or none, a threshold in percent, caller or callee, and "
                            "percent, period or count");
    }
    return NULL;
}

struct error *take_graph_option(struct report_request *request, const char *value)
{
    struct error *error = NULL;
    unsigned numbers = 0;
    char *copy = xstrdup(value);
    for (char *rest = copy, *word; !error && (word = strsep(&rest, ","));)
        error = take_graph_word(request, word, &numbers);
    free(copy);
    return error;
}

/* Takes an option that cannot be wrong. */
static void take_setting(struct report_request *request, const struct option_use *use)
{
    switch (use->spec->id) {
    case REPORT_OPTION_STDIO:
    case REPORT_OPTION_TUI:
        request->code.view = use->spec->id == REPORT_OPTION_TUI ? VIEW_BROWSER : VIEW_STDIO;
        request->view_given = true;
        break;
    case REPORT_OPTION_SORT:
        request->sort = use->value;
        break;
    case REPORT_OPTION_CHILDREN:
        request->ranking.children = !use->negated;
        break;
    case REPORT_OPTION_SAMPLES:
        request->look.figures.samples = true;
        break;
    case REPORT_OPTION_PERIOD:
        request->look.figures.period = true;
        break;
    case REPORT_OPTION_GROUP:
        request->code.tables.grouping = use->negated ? GROUP_NONE : GROUP_ALL;
        break;
    case REPORT_OPTION_INLINE:
        request->count.paths.resolver.inlines = use->negated ? INLINES_NEVER : INLINES_IN_TRACES_TOO;
        break;
    case REPORT_OPTION_COMMS:
        request->narrowing.comms = use->value;
        break;
    case REPORT_OPTION_DSOS:
        request->narrowing.dsos = use->value;
        break;
    case REPORT_OPTION_SYMBOLS:
        request->narrowing.symbols = use->value;
        break;
    case REPORT_OPTION_SOURCE:
        request->code.look.hide_source = use->negated;
        break;
    default:
        break;
    }
}

struct error *take_report_option(struct report_request *request, const struct option_use *use)
{
    static const char *const percentages[] = {"absolute", "relative", NULL};
    struct error *error = NULL;
    size_t index = 0;
    uint64_t number = 0;
    if (take_input_option(&request->input, use))
        return NULL;
    switch (use->spec->id) {
    case REPORT_OPTION_PERCENT_LIMIT:
        error = option_percent(use, &request->ranking.percent_limit);
        request->look.graph.threshold = request->ranking.percent_limit;
        break;
    case REPORT_OPTION_PERCENTAGE:
        error = option_choice(use, percentages, &index);
        request->ranking.relative = index;
        break;
    case REPORT_OPTION_SYNTAX:
        error = take_syntax_option(&request->code.listing, use);
        break;
    case REPORT_OPTION_MAX_STACK:
        error = option_number(use, 1, UINT32_MAX, &number);
        request->count.paths.resolver.max_stack = (unsigned)number;
        break;
    default:
        take_setting(request, use);
    }
    return error;
}

/* NULL unless LIST is one name, without wildcards. */
static const char *only_name(const char *list)
{
    return list && !strpbrk(list, ",*?") && strncmp(list, "file://", 7) != 0 ? list : NULL;
}

struct error *report_request_complete(struct report_request *request, const char *command,
                                      const char *default_sort)
{
    struct annotate_options *code = &request->code;
    if (!request->view_given)
        code->view =
            browser_is_usable() && perf_config_flag("tui", command, true) ? VIEW_BROWSER : VIEW_STDIO;
    else if (code->view == VIEW_BROWSER && !browser_is_usable())
        return error_advise(error_new(ERROR_USAGE, "option --tui needs a terminal"), "use --stdio");
    code->listing.demangle = !request->input.images.no_demangle;
    code->listing.need = code->look.hide_source ? SOURCE_NOT_NEEDED : SOURCE_NEEDED_OF_OWN_CODE;
    request->count.only_paths = code->view == VIEW_STDIO;
    request->count.paths.resolver.mangled_names = request->input.images.no_demangle;
    request->narrowing.as_perf = code->as_perf;
    request->look.only_comm = only_name(request->narrowing.comms);
    request->look.only_dso = only_name(request->narrowing.dsos);
    request->look.only_symbol = only_name(request->narrowing.symbols);
    return sort_keys_parse(request->sort ? request->sort : default_sort, &request->ranking.keys);
}

void report_request_adapt(struct report_request *request, bool has_stacks)
{
    request->ranking.children &= has_stacks;
    if (!request->order_given)
        request->look.graph.from_callee = !request->ranking.children;
}
