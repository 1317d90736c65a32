#include "base/output.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct output output_standard(void)
{
    /* The most that Linux grants by default. It fails harmlessly on anything but a pipe. */
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 20);
    return (struct output){.fd = STDOUT_FILENO, .name = "standard output"};
}

/* It asks even after a failure, as other threads go on for a moment. */
static void ask_to_go_on(struct output *output)
{
    if (output->may_go_on && !output->may_go_on(output->context) && !output->failure)
        output->failure = ECANCELED;
}

bool output_flush(struct output *output, struct text *text)
{
    ask_to_go_on(output);
    if (!output->failure)
        output->failure = -write_all(output->fd, text->data, text->size);
    ask_to_go_on(output);
    text->size = 0;
    return !output->failure;
}

struct error *output_error(const struct output *output)
{
    if (!output->failure || output->failure == EPIPE)
        return NULL;
    return error_errno(output->failure, "the output is incomplete: cannot write to %s", output->name);
}
