/*
 * Counts the instructions in raw Intel PT streams with libipt's block decoder and its block cache.
 *
 *     libipt_blocks [--code FILE OFFSET SIZE ADDRESS]... STREAM...
 */
#include <err.h>
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int check(int status, const char *path)
{
    if (status < 0 && status != -pte_eos)
        errx(1, "%s: %s", path, pt_errstr(pt_errcode(status)));
    return status;
}

static uint64_t count_instructions(const char *path, struct pt_image *image)
{
    struct stat file;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || fstat(fd, &file) != 0)
        err(1, "%s", path);
    struct pt_config config;
    pt_config_init(&config);
    config.begin = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    config.end = config.begin + file.st_size;
    close(fd);
    struct pt_block_decoder *decoder = config.begin == MAP_FAILED ? NULL : pt_blk_alloc_decoder(&config);
    if (!decoder)
        errx(1, "cannot decode %s", path);
    check(pt_blk_set_image(decoder, image), path);

    uint64_t count = 0;
    for (int status = check(pt_blk_sync_forward(decoder), path); status >= 0;) {
        struct pt_event event;
        struct pt_block block = {0};
        if (status & pts_event_pending)
            status = check(pt_blk_event(decoder, &event, sizeof(event)), path);
        else
            status = check(pt_blk_next(decoder, &block, sizeof(block)), path);
        count += block.ninsn;
    }
    pt_blk_free_decoder(decoder);
    return count;
}

int main(int argc, char **argv)
{
    /* Without a limit the section cache keeps nothing mapped, and the block cache goes with the mapping. */
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    check(pt_iscache_set_limit(cache, UINT64_MAX), "the cache");
    struct pt_image *image = pt_image_alloc(NULL);
    int i = 1;
    for (; i + 4 < argc && strcmp(argv[i], "--code") == 0; i += 5) {
        int section = pt_iscache_add_file(cache, argv[i + 1], strtoull(argv[i + 2], NULL, 0),
                                          strtoull(argv[i + 3], NULL, 0), strtoull(argv[i + 4], NULL, 0));
        check(pt_image_add_cached(image, cache, check(section, argv[i + 1]), NULL), argv[i + 1]);
    }
    uint64_t count = 0;
    for (; i < argc; i++)
        count += count_instructions(argv[i], image);
    printf("%" PRIu64 "\n", count);
    pt_image_free(image);
    pt_iscache_free(cache);
    return 0;
}
