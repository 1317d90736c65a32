/* The format is that of PKWARE's APPNOTE.TXT, section 4.3. */
#include "image/zip.h"

#include "base/dwarf_numbers.h"

enum {
    LOCAL_SIGNATURE = 0x04034b50,
    ENTRY_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    WIDE_END_SIGNATURE = 0x06064b50,
    LOCAL_SIZE = 30,
    END_SIZE = 22,
    WIDE_END_SIZE = 56 + 20, /* with the locator that follows it */
    LONGEST_COMMENT = 0xffff,
    WIDE_FIELDS = 1, /* the tag of the extra field with 64-bit numbers */
    METHOD_STORED = 0,
};

static struct reader read_at(struct file_view *view, uint64_t offset, uint64_t size)
{
    return reader_at(file_view_get(view, offset, size), 0, HOST_IS_BIG_ENDIAN);
}

/* The offset of the record that ends the archive, or UINT64_MAX. */
static uint64_t find_end(struct file_view *view)
{
    size_t size = file_view_size(view), start = size - MIN(size, (size_t)END_SIZE + LONGEST_COMMENT);
    struct bytes tail = file_view_get(view, start, UINT64_MAX);
    for (size_t left = END_SIZE; left <= tail.size; left++) {
        struct reader end = reader_at(tail, tail.size - left, HOST_IS_BIG_ENDIAN);
        if (read_u32(&end) == END_SIGNATURE && read_bytes(&end, END_SIZE - 6) &&
            read_u16(&end) == left - END_SIZE)
            return size - left;
    }
    return UINT64_MAX;
}

bool is_zip_archive(struct file_view *view)
{
    return find_end(view) != UINT64_MAX;
}

/* The entries of the central directory. *SHIFT is how much was put before the archive, such as a script. */
static struct reader read_directory(struct file_view *view, uint64_t *shift)
{
    uint64_t end = find_end(view);
    struct reader narrow = read_at(view, end, END_SIZE),
                  wide = read_at(view, end - WIDE_END_SIZE, WIDE_END_SIZE);
    read_bytes(&narrow, 12);
    uint64_t size = read_u32(&narrow), offset = read_u32(&narrow);
    if (!narrow.failed && read_u32(&wide) == WIDE_END_SIGNATURE) {
        read_bytes(&wide, 36);
        size = read_u64(&wide);
        offset = read_u64(&wide);
        end -= WIDE_END_SIZE;
    }
    *shift = end - size - offset;
    return read_at(view, end - size, size);
}

struct zip_entry {
    struct bytes name;
    uint64_t header, size; /* the offset of its local header, and the size of its data */
    bool stored;
};

static struct reader wide_fields(struct reader extra)
{
    while (reader_left(&extra)) {
        unsigned tag = read_u16(&extra);
        struct reader field = read_part(&extra, read_u16(&extra));
        if (tag == WIDE_FIELDS)
            return field;
    }
    return extra;
}

static bool read_entry(struct reader *directory, struct zip_entry *entry)
{
    if (read_u32(directory) != ENTRY_SIGNATURE)
        return false;
    read_bytes(directory, 6); /* versions and flags */
    entry->stored = read_u16(directory) == METHOD_STORED;
    read_bytes(directory, 8); /* the time and the checksum */
    entry->size = read_u32(directory);
    uint32_t full_size = read_u32(directory);
    size_t name_size = read_u16(directory), extra_size = read_u16(directory),
           comment_size = read_u16(directory);
    read_bytes(directory, 8); /* the disk and attributes */
    entry->header = read_u32(directory);
    entry->name = (struct bytes){read_bytes(directory, name_size), name_size};
    struct reader wide = wide_fields(read_part(directory, extra_size));
    read_bytes(directory, comment_size);
    read_bytes(&wide, full_size == UINT32_MAX ? 8 : 0);
    if (entry->size == UINT32_MAX)
        entry->size = read_u64(&wide);
    if (entry->header == UINT32_MAX)
        entry->header = read_u64(&wide);
    return !directory->failed;
}

/* The local header has an extra field of its own, which is where packers put the padding up to a page. */
static struct zip_member locate(struct file_view *view, const struct zip_entry *entry)
{
    struct reader local = read_at(view, entry->header, LOCAL_SIZE);
    bool marked = read_u32(&local) == LOCAL_SIGNATURE;
    read_bytes(&local, LOCAL_SIZE - 8);
    uint64_t offset = entry->header + LOCAL_SIZE + read_u16(&local);
    offset += read_u16(&local);
    bool whole = !local.failed && file_view_locate(view, offset, entry->size).size == entry->size;
    return marked && whole && entry->stored ? (struct zip_member){offset, entry->size}
                                            : (struct zip_member){0};
}

struct zip_member zip_member_at(struct file_view *view, uint64_t offset)
{
    uint64_t shift;
    struct zip_entry nearest = {0}, entry;
    for (struct reader directory = read_directory(view, &shift); read_entry(&directory, &entry);) {
        entry.header += shift;
        if (entry.header <= offset && entry.header >= nearest.header)
            nearest = entry;
    }
    struct zip_member member = locate(view, &nearest);
    return offset - member.offset < member.size ? member : (struct zip_member){0};
}

struct zip_member zip_member_named(struct file_view *view, const char *name)
{
    uint64_t shift;
    struct zip_entry entry;
    for (struct reader directory = read_directory(view, &shift); read_entry(&directory, &entry);) {
        entry.header += shift;
        if (entry.name.size == strlen(name) && memcmp(entry.name.data, name, entry.name.size) == 0)
            return locate(view, &entry);
    }
    return (struct zip_member){0};
}
