/* A program to trace: makes up as many log lines as its argument says, then parses, sorts and reports them.
 */
#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct request {
    char path[64];
    double seconds;
};

static unsigned pick(unsigned *seed, unsigned bound)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 8) % bound;
}

static void make_line(unsigned *seed, char *line, size_t size)
{
    static const char *const names[] = {"index.html", "api/users", "logo.png", "api/search", "style.css"};
    time_t when = 1000000000 + (time_t)pick(seed, 1 << 24);
    struct tm parts;
    size_t length = strftime(line, size, "%F %T", gmtime_r(&when, &parts));
    unsigned name = pick(seed, 5), version = pick(seed, 100);
    snprintf(line + length, size - length, " GET /v%u/%s %g", version, names[name], pick(seed, 99999) / 7e3);
}

static int by_time(const void *left, const void *right)
{
    const struct request *a = left, *b = right;
    return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

int main(int argc, char **argv)
{
    size_t lines = argc > 1 ? strtoul(argv[1], NULL, 10) : 1, count = 0;
    regex_t pattern;
    if (regcomp(&pattern, "(GET|PUT) (/[a-z0-9/.]+) ([0-9.e-]+)$", REG_EXTENDED))
        return 1;
    struct request *requests = calloc(lines + 1, sizeof(*requests));
    unsigned seed = 1;
    for (size_t i = 0; requests && i < lines; i++) {
        char line[128];
        regmatch_t parts[4];
        make_line(&seed, line, sizeof(line));
        if (!regexec(&pattern, line, 4, parts, 0)) {
            snprintf(requests[count].path, sizeof(requests->path), "%.*s",
                     (int)(parts[2].rm_eo - parts[2].rm_so), line + parts[2].rm_so);
            requests[count++].seconds = strtod(line + parts[3].rm_so, NULL);
        }
    }
    if (count)
        qsort(requests, count, sizeof(*requests), by_time);
    for (size_t i = 0; i < count; i++)
        printf("%-30s %8.3f%s\n", requests[i].path, requests[i].seconds,
               fnmatch("*/api/*", requests[i].path, 0) ? "" : " api");
    free(requests);
    regfree(&pattern);
    return count != lines;
}
