#include "decode/coresight/snapshot/device.h"

#include <opencsd/ocsd_if_types.h>

static const char *type_of(const struct ini_section *device)
{
    return ini_value(ini_entries(device, "device"), "type");
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncasecmp(text, prefix, strlen(prefix));
}

/* An enum protocol, or -1. */
static int protocol_of(const struct ini_section *device)
{
    static const struct {
        const char *prefix;
        enum protocol protocol;
    } types[] = {{"ETM3", PROTOCOL_ETM3},
                 {"PTM1", PROTOCOL_PTM},
                 {"PFT1", PROTOCOL_PTM},
                 {"ETM4", PROTOCOL_ETM4},
                 {"ETE", PROTOCOL_ETE}};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (starts_with(type_of(device), types[i].prefix))
            return (int)types[i].protocol;
    return -1;
}

bool device_traces_instructions(const struct ini_section *device)
{
    return protocol_of(device) >= 0;
}

/* TYPE is a product such as Cortex-A53, an architecture such as ARMv8.3-A, or ARM-AA64. */
static ocsd_core_profile_t profile_of(const char *type)
{
    const char *dash = strrchr(type, '-');
    if (dash && dash[1] == 'M')
        return profile_CortexM;
    return dash && dash[1] == 'R' ? profile_CortexR : profile_CortexA;
}

/*
 * OpenCSD asks for the architecture to know which encodings are branches. Later versions only add to those,
 * so a core that is not known to be older is taken to be of the newest.
 */
static ocsd_arch_version_t architecture_of(const char *type, enum protocol protocol)
{
    static const char *const version_7[] = {"Cortex-R4", "Cortex-R5", "Cortex-R7", "Cortex-R8", "Cortex-M7"};
    static const char *const version_8[] = {"Cortex-A32", "Cortex-A35", "Cortex-A53", "Cortex-A57",
                                            "Cortex-A72", "Cortex-A73", "Cortex-R52"};
    if (protocol < PROTOCOL_ETM4 || starts_with(type, "ARMv7"))
        return ARCH_V7;
    for (size_t i = 0; i < ARRAY_SIZE(version_7); i++)
        if (!strcasecmp(type, version_7[i]))
            return ARCH_V7;
    for (size_t i = 0; i < ARRAY_SIZE(version_8); i++)
        if (!strcasecmp(type, version_8[i]))
            return ARCH_V8;
    return profile_of(type) == profile_CortexM ? ARCH_V8 : ARCH_AA64;
}

struct register_name {
    const char *name;
    bool optional;
    uint32_t fallback;
};

struct error *device_read_etm(const struct ini_section *source, const struct ini_section *core,
                              struct etm_config *etm)
{
    static const struct register_name old_names[REG_COUNT] = {
        {"ETMCR"}, {"ETMTRACEIDR"}, {"ETMCCER"}, {"ETMIDR"}};
    static const struct register_name new_names[REG_COUNT] = {
        [REG_CONFIG] = {"TRCCONFIGR"},
        [REG_TRACE_ID] = {"TRCTRACEIDR"},
        [REG_IDR0] = {"TRCIDR0"},
        [REG_IDR1] = {"TRCIDR1", true, 0x4100f403}, /* ETMv4.0 */
        [REG_IDR2] = {"TRCIDR2"},
        [REG_IDR8] = {"TRCIDR8", true, 0},
        [REG_ETE_DEVARCH] = {"TRCDEVARCH", true, 0x47705a13}, /* ETE 1.0 */
    };
    etm->protocol = (uint32_t)protocol_of(source);
    etm->architecture = architecture_of(type_of(core), etm->protocol);
    etm->profile = profile_of(type_of(core));
    const struct register_name *names = etm->protocol < PROTOCOL_ETM4 ? old_names : new_names;
    for (size_t i = 0; i < REG_COUNT; i++) {
        uint64_t value = names[i].fallback;
        if (names[i].name && !ini_number(ini_entries(source, "regs"), names[i].name, &value) &&
            !names[i].optional)
            return error_new(ERROR_DAMAGED, "its [regs] section has no number for %s, which decoding needs",
                             names[i].name);
        etm->registers[i] = (uint32_t)value;
    }
    return NULL;
}

static unsigned spaces_named(const char *name)
{
    enum {
        SECURE_EL1 = 1 << SPACE_SECURE_EL1,
        NORMAL_EL1 = 1 << SPACE_NORMAL_EL1,
        NORMAL_EL2 = 1 << SPACE_NORMAL_EL2,
        SECURE_EL2 = 1 << SPACE_SECURE_EL2,
        EL3 = 1 << SPACE_EL3,
    };
    static const struct {
        const char *name;
        unsigned spaces;
    } names[] = {
        {"EL1S", SECURE_EL1},
        {"SP", SECURE_EL1},
        {"EL1N", NORMAL_EL1},
        {"NP", NORMAL_EL1},
        {"P", NORMAL_EL1},
        {"EL2", NORMAL_EL2},
        {"EL2N", NORMAL_EL2},
        {"H", NORMAL_EL2},
        {"EL2S", SECURE_EL2},
        {"EL3", EL3},
        {"N", NORMAL_EL1 | NORMAL_EL2},
        {"S", SECURE_EL1 | SECURE_EL2 | EL3},
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (!strcasecmp(name, names[i].name))
            return names[i].spaces;
    return (1U << SPACE_COUNT) - 1;
}

struct error *device_read_dump(const struct ini_section *section, struct memory_dump *dump)
{
    const struct ini_entry *entries = section->entries;
    *dump = (struct memory_dump){.path = ini_value(entries, "file"),
                                 .spaces = spaces_named(ini_value(entries, "space"))};
    if (!dump->path[0] || !ini_number(entries, "address", &dump->address))
        return error_new(ERROR_DAMAGED, "[%s] needs a file and an address", section->name);
    if ((ini_value(entries, "offset")[0] && !ini_number(entries, "offset", &dump->offset)) ||
        (ini_value(entries, "length")[0] && !ini_number(entries, "length", &dump->length)))
        return error_new(ERROR_DAMAGED, "the offset or length of [%s] is not a number", section->name);
    return NULL;
}
