#include "input/tar.h"

#include <stdio.h>
#include <string.h>

struct tar_header {
    char name[TAR_NAME_SIZE];
    uint8_t mode[8], user[8], group[8], size[12], modified[12], checksum[8];
    char type;
    char link[100], magic[6], version[2], user_name[32], group_name[32], device[16];
    char prefix[TAR_PREFIX_SIZE], padding[12];
};
_Static_assert(sizeof(struct tar_header) == TAR_BLOCK, "a header is one block");

enum {
    BINARY_NUMBER = 0x80 /* in the first byte of a field: base 256 follows, not octal digits */
};

static void put_number(uint8_t *field, size_t size, uint64_t value)
{
    bool binary = value >> (3 * (size - 1)) != 0;
    for (size_t i = size - !binary; i--; value >>= binary ? 8 : 3)
        field[i] = (uint8_t)(binary ? value : '0' + value % 8);
    if (binary)
        field[0] = BINARY_NUMBER;
}

static uint64_t get_number(const uint8_t *field, size_t size)
{
    uint64_t value = 0;
    size_t i = 0;
    if (field[0] == BINARY_NUMBER) {
        while (++i < size)
            value = value << 8 | field[i];
        return value;
    }
    while (i < size && field[i] == ' ')
        i++;
    for (; i < size && field[i] >= '0' && field[i] <= '7'; i++)
        value = value * 8 + (field[i] - '0');
    return value;
}

/* The sum of the bytes, with spaces in the place of the checksum. */
static uint64_t checksum(struct tar_header header)
{
    memset(header.checksum, ' ', sizeof(header.checksum));
    uint64_t sum = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++)
        sum += ((const uint8_t *)&header)[i];
    return sum;
}

void tar_encode(uint8_t block[static TAR_BLOCK], const char *name, uint64_t size, int64_t modified)
{
    struct tar_header header = {.type = '0', .magic = "ustar", .version = {'0', '0'}};
    snprintf(header.name, sizeof(header.name), "%s", name);
    put_number(header.mode, sizeof(header.mode), 0644);
    put_number(header.user, sizeof(header.user), 0);
    put_number(header.group, sizeof(header.group), 0);
    put_number(header.size, sizeof(header.size), size);
    put_number(header.modified, sizeof(header.modified), (uint64_t)MAX(modified, 0));
    put_number(header.checksum, sizeof(header.checksum), checksum(header));
    memcpy(block, &header, TAR_BLOCK);
}

static enum tar_kind kind_of(char type)
{
    if (type == '0' || type == '\0')
        return TAR_FILE;
    return type == '5' ? TAR_DIRECTORY : type == 'x' || type == 'g' ? TAR_METADATA : TAR_OTHER;
}

bool tar_decode(const uint8_t block[static TAR_BLOCK], struct tar_entry *entry)
{
    static const uint8_t zeros[TAR_BLOCK];
    *entry = (struct tar_entry){.kind = TAR_END};
    if (memcmp(block, zeros, TAR_BLOCK) == 0)
        return true;
    struct tar_header header;
    memcpy(&header, block, TAR_BLOCK);
    if (memcmp(header.magic, "ustar", 5) != 0 ||
        get_number(header.checksum, sizeof(header.checksum)) != checksum(header))
        return false;
    /* GNU's own format, whose magic ends in a space, keeps other things where the prefix would be. */
    int prefix_size = header.magic[5] || !header.prefix[0] ? 0 : TAR_PREFIX_SIZE;
    snprintf(entry->name, sizeof(entry->name), "%.*s%s%.*s", prefix_size, header.prefix,
             prefix_size ? "/" : "", TAR_NAME_SIZE, header.name);
    entry->kind = kind_of(header.type);
    entry->size = get_number(header.size, sizeof(header.size));
    entry->modified = (int64_t)get_number(header.modified, sizeof(header.modified));
    return true;
}
