/* BPF programs, trampolines and other code that the kernel generates. A position is a run-time address. */
#include "image/private.h"

#include <linux/bpf.h>

/* A field of the struct bpf_prog_info in INFO; zero if the writer's kernel lacked it. */
static uint64_t info_field(struct reader info, size_t offset, size_t size)
{
    read_bytes(&info, offset);
    return size == 4 ? read_u32(&info) : read_u64(&info);
}
#define INFO_FIELD(info, name)                                                                               \
    info_field(info, offsetof(struct bpf_prog_info, name), sizeof(((struct bpf_prog_info *)NULL)->name))

/* In a recording the pointers of struct bpf_prog_info are offsets into the data that follows it. */
static struct reader data_at(struct reader data, uint64_t offset)
{
    read_bytes(&data, offset);
    return data;
}

/* The code of the function of this program that lies just where IMAGE does, if it has one. */
static struct bytes function_code(const struct image *image, struct reader info, struct reader data)
{
    struct reader addresses = data_at(data, INFO_FIELD(info, jited_ksyms));
    struct reader sizes = data_at(data, INFO_FIELD(info, jited_func_lens));
    struct reader rest = data_at(data, INFO_FIELD(info, jited_prog_insns));
    struct reader code = read_part(&rest, INFO_FIELD(info, jited_prog_len));
    for (uint64_t left = INFO_FIELD(info, nr_jited_ksyms); left && !addresses.failed; left--) {
        uint64_t address = read_u64(&addresses), size = read_u32(&sizes);
        const uint8_t *start = read_bytes(&code, size);
        if (start && address == image->start && size == image->size)
            return (struct bytes){start, (size_t)size};
    }
    return (struct bytes){0};
}

static bool is_named_after(const struct image *image, struct reader info)
{
    read_bytes(&info, offsetof(struct bpf_prog_info, tag));
    const uint8_t *tag = read_bytes(&info, BPF_TAG_SIZE);
    return tag && strstr(image->name, hex_id((struct bytes){tag, BPF_TAG_SIZE}).text);
}

/* Programs can follow one another at the same address; the tag in the name tells them apart. */
static struct bytes recorded_bpf_code(const struct image *image)
{
    const uint64_t has_jited_code = 1; /* in the set of arrays that were saved */
    struct reader section = features_reader(image->store->features, FEATURE_BPF_PROG_INFO);
    struct bytes found = {0};
    for (uint32_t left = read_u32(&section); left && !section.failed; left--) {
        uint32_t info_size = read_u32(&section), data_size = read_u32(&section);
        uint64_t arrays = read_u64(&section);
        struct reader info = read_part(&section, info_size), data = read_part(&section, data_size);
        struct bytes code = arrays & has_jited_code ? function_code(image, info, data) : (struct bytes){0};
        if (code.size && (!found.size || is_named_after(image, info)))
            found = code;
    }
    return found;
}

static void load_code(struct image *image)
{
    image->code = recorded_bpf_code(image);
    const struct stored_file *kcore = image->code.size ? NULL : kernel_kcore_with(image);
    if (kcore)
        image->code = elf_file_bytes_at(&kcore->elf, image->start, image->size + INSN_MAX_LENGTH);
    if (!image->code.size)
        image->code_problem =
            image_problem(image, "record as root with 'perf record --kcore'",
                          "the code of %s, which the kernel generated, is not in the recording", image->name);
}

static void load_symbols(struct image *image)
{
    symbol_table_add(&image->symbols, image->start, image->size, image->name, STB_LOCAL, SYMBOL_FUNCTION);
}

struct bytes generated_code_at(struct image *image, uint64_t position, size_t limit)
{
    return bytes_from(image->code, position - image->start, limit);
}

const struct image_class ksymbol_class = {
    .kind = IMAGE_KSYMBOL,
    .load = {load_code, load_symbols},
    .code = generated_code_at,
};
