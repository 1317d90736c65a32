/* Writes as many bytes as its argument says to standard output, through as large a pipe as retread asks for.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#endif
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char block[256 << 10];
    if (argc != 2)
        return 2;
    memset(block, 'x', sizeof(block));
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 20);
    for (size_t left = strtoull(argv[1], NULL, 10); left;) {
        ssize_t written = write(STDOUT_FILENO, block, left < sizeof(block) ? left : sizeof(block));
        if (written < 0)
            return 1;
        left -= (size_t)written;
    }
    return 0;
}
