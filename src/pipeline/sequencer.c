#include "pipeline/sequencer.h"

#include "base/alloc.h"
#include "base/pool.h"

#include <stdlib.h>

enum {
    /* A thread that got further ahead would only fill cold memory. */
    BUFFERS_PER_THREAD = 8,
};

struct text_buffer {
    struct text text;
    bool taken;
    char padding[64]; /* keeps the sizes of different threads' texts in different cache lines */
};

struct sequencer {
    pthread_mutex_t lock;
    pthread_cond_t written;
    struct output *output;
    text_mender *mend;
    void *context;
    struct text_buffer *buffers;   /* those of one thread after those of another */
    struct text_buffer **finished; /* by number, modulo the window */
    unsigned threads;
    size_t window, next; /* whoever puts `next` does the writing, until the one after is not finished */
    atomic_bool failed;
};

struct sequencer *sequencer_create(struct output *output, unsigned threads, size_t window, text_mender *mend,
                                   void *context)
{
    struct sequencer *sequencer = xmalloc(sizeof(*sequencer));
    *sequencer = (struct sequencer){
        .output = output,
        .mend = mend,
        .context = context,
        .buffers = xcalloc((size_t)threads * BUFFERS_PER_THREAD, sizeof(struct text_buffer)),
        .finished = xcalloc(window, sizeof(struct text_buffer *)),
        .threads = threads,
        .window = window,
    };
    lock_init(&sequencer->lock);
    pthread_cond_init(&sequencer->written, NULL);
    return sequencer;
}

void sequencer_destroy(struct sequencer *sequencer)
{
    if (!sequencer)
        return;
    for (unsigned i = 0; i < sequencer->threads * BUFFERS_PER_THREAD; i++)
        text_free(&sequencer->buffers[i].text);
    pthread_cond_destroy(&sequencer->written);
    pthread_mutex_destroy(&sequencer->lock);
    free(sequencer->buffers);
    free(sequencer->finished);
    free(sequencer);
}

static struct text_buffer *first_free(struct sequencer *sequencer, unsigned thread)
{
    struct text_buffer *own = sequencer->buffers + (size_t)thread * BUFFERS_PER_THREAD;
    for (struct text_buffer *buffer = own; buffer < own + BUFFERS_PER_THREAD; buffer++)
        if (!buffer->taken)
            return buffer;
    return NULL;
}

struct text *sequencer_take(struct sequencer *sequencer, unsigned thread)
{
    pthread_mutex_lock(&sequencer->lock);
    struct text_buffer *buffer;
    while (!(buffer = first_free(sequencer, thread)))
        pthread_cond_wait(&sequencer->written, &sequencer->lock);
    buffer->taken = true;
    pthread_mutex_unlock(&sequencer->lock);
    return &buffer->text;
}

/* The lock is held on entry and on return. */
static void write_finished(struct sequencer *sequencer, unsigned thread)
{
    for (struct text_buffer *buffer; (buffer = sequencer->finished[sequencer->next % sequencer->window]);) {
        pthread_mutex_unlock(&sequencer->lock);
        sequencer->mend(sequencer->context, sequencer->next, thread, &buffer->text);
        if (sequencer->output && !output_flush(sequencer->output, &buffer->text))
            sequencer->failed = true;
        buffer->text.size = 0;
        pthread_mutex_lock(&sequencer->lock);
        sequencer->finished[sequencer->next++ % sequencer->window] = NULL;
        buffer->taken = false;
        pthread_cond_broadcast(&sequencer->written);
    }
}

void sequencer_put(struct sequencer *sequencer, size_t number, unsigned thread, struct text *text)
{
    pthread_mutex_lock(&sequencer->lock);
    sequencer->finished[number % sequencer->window] = CONTAINER_OF(text, struct text_buffer, text);
    if (number == sequencer->next)
        write_finished(sequencer, thread);
    pthread_mutex_unlock(&sequencer->lock);
}

bool sequencer_has_failed(const struct sequencer *sequencer)
{
    return sequencer->failed;
}
