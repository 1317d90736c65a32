#include "fuzz/harness.h"

#include "base/file.h"
#include "base/vec.h"
#include "cli/commands.h"
#include "fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* libFuzzer passes no context, so the directory and the open recording are kept here. */
static char *directory;
static int recording_fd;

/*
 * OpenCSD, which allocates through libstdc++, loses a few bytes with each decoder, and libtraceevent with a
 * format that it refuses.
 */
const char *leak_suppressions(void) __asm__("__lsan_default_suppressions");
const char *leak_suppressions(void)
{
    return "leak:libstdc++\nleak:libtraceevent\n";
}

/* The directory is also the root for every path in a recording, and the home directory. */
static void make_directory(void)
{
    const char *parent = getenv("TMPDIR");
    directory = xasprintf("%s/retread-fuzz.XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(directory) && setenv("HOME", directory, 1) == 0 && unsetenv("DEBUGINFOD_URLS") == 0);
    int output = memfd_create("output", 0);
    REQUIRE(dup2(output, STDOUT_FILENO) == STDOUT_FILENO && close(output) == 0);
}

static int create(const char *name)
{
    if (!directory)
        make_directory();
    char *path = xasprintf("%s/%s", directory, name);
    /* Truncating instead would make some file systems write the old contents out first. */
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    REQUIRE(fd >= 0);
    free(path);
    return fd;
}

void harness_write(const char *name, struct bytes contents)
{
    int fd = create(name);
    REQUIRE(write_all(fd, contents.data, contents.size) == 0 && close(fd) == 0);
}

struct writer *harness_start_recording(const struct perf_event_attr *attr)
{
    return harness_start_recording_of("x86_64", attr);
}

struct writer *harness_start_recording_of(const char *arch, const struct perf_event_attr *attr)
{
    recording_fd = create("perf.data");
    struct writer *writer = writer_create(recording_fd, "perf.data");
    writer_add_event(writer, attr, "event", &(uint64_t){1}, 1);
    put_feature_string(writer_feature(writer, FEATURE_ARCH), arch);
    return writer;
}

static void check_output(void)
{
    struct bytes output;
    REQUIRE(map_descriptor(STDOUT_FILENO, &output) == 0);
    require_harmless((const char *)output.data, MIN(output.size, 1 << 16));
    unmap_file(&output);
    REQUIRE(ftruncate(STDOUT_FILENO, 0) == 0 && lseek(STDOUT_FILENO, 0, SEEK_SET) == 0);
}

void harness_script(struct writer *writer, const char *options)
{
    harness_run(writer, &script_command, options);
}

void harness_run(struct writer *writer, const struct command *command, const char *options)
{
    if (writer)
        REQUIRE(!failed(writer_finish(writer)) && close(recording_fd) == 0);
    char *words = xstrdup(options), *input = xasprintf("%s/perf.data", directory);
    char *fixed[] = {(char *)command->name, "--jobs=1", "--symfs", directory, "-i", input};
    VEC(char *) arguments = {0};
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        vec_push(&arguments, fixed[i]);
    for (char *rest = words; rest && *rest;)
        vec_push(&arguments, strsep(&rest, " "));
    vec_push(&arguments, NULL);
    int status = command->run((int)arguments.count - 1, arguments.items);
    REQUIRE(status == 0 || status == 1);
    check_output();
    vec_free(&arguments);
    free(words);
    free(input);
}
