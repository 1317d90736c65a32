#include "image/living.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/hashmap.h"
#include "base/procfs.h"
#include "base/vec.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    START_TIME_FIELD = 22, /* of /proc/PID/stat, counting from 1 */
    LONGEST_LIST = 64 << 20,
};

struct noted_process {
    int32_t pid;
    bool examined;
    struct living_process process;
};

/* What decides the meaning of a path for a process. */
struct file_tree {
    struct stat mounts, top;
    const char *root;
};

struct living_processes {
    struct timespec recorded;
    pthread_mutex_t lock; /* of all below */
    struct hashmap by_pid;
    VEC(struct noted_process *) list;
    size_t examined_count, listed_count; /* of the list: those whose roots, and whose mappings, are known */
    VEC(struct file_tree) trees;         /* the first is this process's own */
    struct strmap by_leaf;               /* of mappings, as is the next */
    struct hashmap by_inode;
    struct arena arena;
};

struct living_processes *living_create(struct timespec recorded)
{
    struct living_processes *living = xcalloc(1, sizeof(*living));
    living->recorded = recorded;
    pthread_mutex_init(&living->lock, NULL);
    return living;
}

void living_destroy(struct living_processes *living)
{
    if (!living)
        return;
    hashmap_free(&living->by_pid);
    vec_for_each (noted, &living->list)
        free(*noted);
    vec_free(&living->list);
    vec_free(&living->trees);
    strmap_free(&living->by_leaf);
    hashmap_free(&living->by_inode);
    arena_free(&living->arena);
    pthread_mutex_destroy(&living->lock);
    free(living);
}

static struct noted_process *note(struct living_processes *living, int32_t pid)
{
    struct noted_process *noted = hashmap_get(&living->by_pid, (uint32_t)pid);
    if (!noted) {
        noted = xmalloc(sizeof(*noted));
        *noted = (struct noted_process){pid};
        hashmap_put(&living->by_pid, (uint32_t)pid, noted);
        vec_push(&living->list, noted);
    }
    return noted;
}

void living_note(struct living_processes *living, int32_t pid)
{
    if (!living)
        return;
    pthread_mutex_lock(&living->lock);
    note(living, pid);
    pthread_mutex_unlock(&living->lock);
}

void living_keep_only(struct living_processes *living, const struct hashmap *pids)
{
    if (!living)
        return;
    pthread_mutex_lock(&living->lock);
    size_t kept = 0, examined = 0, listed = 0;
    for (size_t i = 0; i < living->list.count; i++) {
        struct noted_process *noted = living->list.items[i];
        if (!hashmap_get(pids, (uint32_t)noted->pid)) {
            hashmap_remove(&living->by_pid, (uint32_t)noted->pid);
            free(noted);
            continue;
        }
        examined += i < living->examined_count;
        listed += i < living->listed_count;
        living->list.items[kept++] = noted;
    }
    living->list.count = kept;
    living->examined_count = examined;
    living->listed_count = listed;
    pthread_mutex_unlock(&living->lock);
}

/* Empty if the process has gone. */
static char *read_about(int32_t pid, const char *leaf)
{
    struct text contents = {0};
    if (read_stream(proc_path(pid, leaf).text, LONGEST_LIST, &contents))
        contents.size = 0;
    return text_take(&contents);
}

time_t boot_time(void)
{
    struct timespec now, up;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &up);
    return now.tv_sec - up.tv_sec - (now.tv_nsec < up.tv_nsec);
}

static bool started_in_time(const struct living_processes *living, int32_t pid)
{
    char *status = read_about(pid, "stat"), *field = strrchr(status, ')');
    for (int i = 2; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    /* Both terms are rounded down, so a process that was recorded is never taken for a later one. */
    bool in_time =
        field && (!living->recorded.tv_sec || boot_time() + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK) <=
                                                  living->recorded.tv_sec + 1);
    free(status);
    return in_time;
}

/* The line lists its number in each namespace, from the outermost inwards. */
static int32_t read_inner_pid(int32_t pid)
{
    static const char label[] = "\nNStgid:";
    char *status = read_about(pid, "status"), *next = strstr(status, label);
    for (next = next ? next + strlen(label) : NULL; next && *next == '\t';)
        pid = (int32_t)strtol(next + 1, &next, 10);
    free(status);
    return pid;
}

/* False if it is this process's own. */
static bool add_tree(struct living_processes *living, struct file_tree tree)
{
    if (!living->trees.count) {
        struct file_tree own = {0};
        if (stat("/proc/self/ns/mnt", &own.mounts) != 0 || stat("/", &own.top) != 0)
            own = (struct file_tree){0};
        vec_push(&living->trees, own);
    }
    vec_for_each (known, &living->trees)
        if (is_same_inode(&known->mounts, &tree.mounts) && is_same_inode(&known->top, &tree.top))
            return known->root != NULL;
    vec_push(&living->trees, tree);
    return true;
}

static void examine(struct living_processes *living, struct noted_process *noted)
{
    /* While the recording goes on, a process may still move into a container. */
    if (noted->examined && (living->recorded.tv_sec || !noted->process.alive || noted->process.root))
        return;
    noted->examined = true;
    noted->process = (struct living_process){0};
    int32_t pid = noted->pid;
    struct proc_path root = proc_path(pid, "root");
    struct file_tree tree = {0};
    if (pid <= 0 || stat(root.text, &tree.top) != 0 ||
        stat(proc_path(pid, "ns/mnt").text, &tree.mounts) != 0 || !started_in_time(living, pid))
        return;
    tree.root = arena_strdup(&living->arena, root.text);
    noted->process =
        (struct living_process){true, read_inner_pid(pid), add_tree(living, tree) ? tree.root : NULL};
}

struct living_process living_find(struct living_processes *living, int32_t pid)
{
    if (!living)
        return (struct living_process){0};
    pthread_mutex_lock(&living->lock);
    struct noted_process *noted = note(living, pid);
    examine(living, noted);
    struct living_process process = noted->process;
    pthread_mutex_unlock(&living->lock);
    return process;
}

static void examine_all(struct living_processes *living)
{
    while (living->examined_count < living->list.count)
        examine(living, living->list.items[living->examined_count++]);
}

const char *living_root(struct living_processes *living, size_t index)
{
    if (!living)
        return NULL;
    pthread_mutex_lock(&living->lock);
    examine_all(living);
    const char *root = index + 1 < living->trees.count ? living->trees.items[index + 1].root : NULL;
    pthread_mutex_unlock(&living->lock);
    return root;
}

size_t undeleted_length(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);
    return length > strlen(mark) && strcmp(path + length - strlen(mark), mark) == 0 ? length - strlen(mark)
                                                                                    : length;
}

static void add_mapping(struct living_processes *living, int32_t pid, char *line)
{
    struct proc_mapping parsed;
    char *leaf = proc_parse_code_mapping(line, &parsed) && parsed.inode ? strrchr(parsed.path, '/') : NULL;
    if (!leaf)
        return;
    leaf++;
    struct living_mapping mapping = {makedev(parsed.major, parsed.minor), parsed.inode};
    leaf[undeleted_length(leaf)] = '\0';
    mapping.next = hashmap_get(&living->by_inode, mapping.inode);
    for (const struct living_mapping *known = mapping.next; known; known = known->next)
        if (known->device == mapping.device)
            return;
    char name[48];
    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, parsed.start, parsed.end);
    mapping.file = arena_strdup(&living->arena, proc_path(pid, name).text);
    mapping.program = arena_strdup(&living->arena, proc_path(pid, "exe").text);
    hashmap_put(&living->by_inode, mapping.inode, arena_copy(&living->arena, &mapping, sizeof(mapping)));
    mapping.next = strmap_get(&living->by_leaf, leaf);
    strmap_put(&living->by_leaf, arena_strdup(&living->arena, leaf),
               arena_copy(&living->arena, &mapping, sizeof(mapping)));
}

const struct living_mapping *living_mappings(struct living_processes *living, uint64_t inode,
                                             const char *leaf)
{
    if (!living)
        return NULL;
    pthread_mutex_lock(&living->lock);
    examine_all(living);
    while (living->listed_count < living->list.count) {
        const struct noted_process *noted = living->list.items[living->listed_count++];
        char *maps = noted->process.alive ? read_about(noted->pid, "maps") : NULL;
        for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
            add_mapping(living, noted->pid, line);
        free(maps);
    }
    const struct living_mapping *mappings =
        inode ? hashmap_get(&living->by_inode, inode) : strmap_get(&living->by_leaf, leaf);
    pthread_mutex_unlock(&living->lock);
    return mappings;
}

/* A descriptor that only names the file, so that nothing is done to a device; or -errno. */
static int resolve_in_root(const char *root, const char *path)
{
    int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return -errno;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, top, path, &how, sizeof(how));
    /* Linux has had that call since 5.6. The paths of mappings have no links in them, so little is lost. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        fd = openat(top, path + strspn(path, "/"), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int result = fd < 0 ? -errno : fd;
    close(top);
    return result;
}

int open_in_root(const char *root, const char *path)
{
    if (!root)
        return open_regular_file(path);
    int resolved = resolve_in_root(root, path);
    if (resolved < 0)
        return resolved;
    char name[32];
    snprintf(name, sizeof(name), "/proc/self/fd/%d", resolved);
    int fd = open_regular_file(name);
    close(resolved);
    return fd;
}
