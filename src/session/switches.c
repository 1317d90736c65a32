#include "session/switches.h"

#include "session/sampler.h"

static struct error *find_switch(const struct session *session, const struct cursor *cursor,
                                 const char *option, const char *name, const struct event **event)
{
    if (!name)
        return NULL;
    CLEANUP(text_free) struct text names = {0};
    for (size_t i = 0; (*event = cursor_event(cursor, i)); i++) {
        if (strcmp((*event)->name, name) == 0)
            return NULL;
        text_printf(&names, "%s%s", names.size ? ", " : "", (*event)->name);
    }
    return error_advise(error_new(ERROR_USAGE, "%s event not found (%s)", option, name), "%s has %s",
                        recording_name(session->setup.recording), text_string(&names));
}

struct error *choose_gates(const struct session *session, const struct cursor *cursor,
                           const struct switches *switches, struct gate_options *gates)
{
    const struct filter *filter = cursor_query(cursor)->filter;
    *gates = (struct gate_options){
        .machine = session->setup.machine,
        .graph = filter->graph_functions && !sampler_applies_graph(cursor_decoding(cursor)) ? filter : NULL,
        .shows_switches = switches->shown,
    };
    struct error *error =
        error_first(find_switch(session, cursor, "switch-on", switches->on, &gates->switch_on),
                    find_switch(session, cursor, "switch-off", switches->off, &gates->switch_off));
    if (gates->switch_off && !gates->switch_on)
        warnings_add(session->setup.warnings, WARNING_OPTION, NULL,
                     "as in perf, --switch-off without --switch-on drops only the first sample of its event");
    return error;
}
