#include "base/notes.h"

#include "base/hashmap.h"
#include "base/text.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdio.h>

enum {
    NOTES_PRINTED = 12
};

struct notes {
    pthread_mutex_t lock;
    struct strmap seen;
    VEC(char *) messages;
};

struct notes *notes_create(void)
{
    struct notes *notes = xcalloc(1, sizeof(*notes));
    pthread_mutex_init(&notes->lock, NULL);
    return notes;
}

void notes_destroy(struct notes *notes)
{
    if (!notes)
        return;
    vec_for_each (message, &notes->messages)
        free(*message);
    vec_free(&notes->messages);
    strmap_free(&notes->seen);
    pthread_mutex_destroy(&notes->lock);
    free(notes);
}

void notes_add(struct notes *notes, const char *format, ...)
{
    if (!notes)
        return;
    CLEANUP(text_free) struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&notes->lock);
    if (!strmap_get(&notes->seen, text_string(&text))) {
        char *message = text_take(&text);
        strmap_put(&notes->seen, message, message);
        vec_push(&notes->messages, message);
    }
    pthread_mutex_unlock(&notes->lock);
}

static int compare_messages(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

const char *const *notes_list(struct notes *notes, size_t *count)
{
    vec_sort(&notes->messages, compare_messages);
    *count = notes->messages.count;
    return (const char *const *)notes->messages.items;
}

void notes_print(struct notes *notes)
{
    size_t count;
    const char *const *messages = notes_list(notes, &count);
    for (size_t i = 0; i < MIN(count, NOTES_PRINTED); i++) {
        /* A note is one line, so a newline in it is part of a name. */
        CLEANUP(text_free) struct text line = {0};
        text_add_name(&line, messages[i], 0);
        report_message(text_string(&line));
    }
    if (count > NOTES_PRINTED)
        fprintf(stderr, "retread: and %zu more warnings; 'retread check' lists them all\n",
                count - NOTES_PRINTED);
}

void report_message(const char *message)
{
    CLEANUP(text_free) struct text text = {0};
    text_add_string(&text, "retread: ");
    while (*message) {
        size_t length = strcspn(message, "\n");
        text_add_escaped(&text, message, length);
        message += length;
        if (*message)
            text_add_char(&text, *message++);
    }
    text_add_char(&text, '\n');
    fwrite(text.data, 1, text.size, stderr);
}
