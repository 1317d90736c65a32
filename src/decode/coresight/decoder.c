#include "decode/coresight/decoder.h"

#include "decode/coresight/frames.h"
#include "decode/coresight/history.h"
#include "decode/coresight/opencsd.h"
#include "decode/coresight/packet_guard.h"

#include <pthread.h>

enum {
    MAX_FEED = 1 << 30, /* OpenCSD counts bytes in 32 bits */
};

struct decoder {
    dcd_tree_handle_t tree;
    struct decoder_client client;
    const struct etm_config *etm;
    struct packet_guard guard;
    struct decoder_history history;
};

/* OpenCSD keeps its trees, its kinds of decoder and its log in globals, which have no lock. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

const char *decoder_name(const struct etm_config *etm)
{
    static const char *const names[] = {OCSD_BUILTIN_DCD_ETMV3, OCSD_BUILTIN_DCD_PTM, OCSD_BUILTIN_DCD_ETMV4I,
                                        OCSD_BUILTIN_DCD_ETE};
    return names[etm->protocol];
}

/* ETMv3 and PTM have the same settings in structures of different types. */
#define OLD_SETTINGS(etm)                                                                                    \
    .reg_ctrl = (etm)->registers[REG_CONFIG], .reg_trc_id = etm_trace_id(etm),                               \
    .reg_ccer = (etm)->registers[REG_ETM3_CCER], .reg_idr = (etm)->registers[REG_ETM3_IDR],                  \
    .arch_ver = (etm)->architecture, .core_prof = (etm)->profile

/*
 * OpenCSD decodes ETE as ETM version 5. It is asked for in that way, because older releases refuse packet
 * callbacks under the name ETE.
 */
static bool add_etm(dcd_tree_handle_t tree, const struct etm_config *etm, int flags, unsigned char *channel)
{
    if (etm->protocol == PROTOCOL_ETM3)
        return !opencsd.dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV3, flags,
                                          &(ocsd_etmv3_cfg){OLD_SETTINGS(etm)}, channel);
    if (etm->protocol == PROTOCOL_PTM)
        return !opencsd.dt_create_decoder(tree, OCSD_BUILTIN_DCD_PTM, flags,
                                          &(ocsd_ptm_cfg){OLD_SETTINGS(etm)}, channel);
    ocsd_etmv4_cfg settings = {
        .reg_configr = etm->registers[REG_CONFIG],
        .reg_traceidr = etm_trace_id(etm),
        .reg_idr0 = etm->registers[REG_IDR0],
        .reg_idr1 = (etm->registers[REG_IDR1] & ~0xff0U) | etm_version(etm) << 4,
        .reg_idr2 = etm->registers[REG_IDR2],
        .reg_idr8 = etm->registers[REG_IDR8],
        .arch_ver = etm->architecture,
        .core_prof = etm->profile,
    };
    return !opencsd.dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, flags, &settings, channel);
}

static ocsd_datapath_resp_t command(dcd_tree_handle_t tree, ocsd_datapath_op_t operation)
{
    return opencsd.dt_process_data(tree, operation, 0, 0, NULL, NULL);
}

/* Returns how much of DATA was used before it ended or a part was refused, and whether one was. */
static size_t process(dcd_tree_handle_t tree, struct bytes data, bool *refused)
{
    size_t done = 0;
    ocsd_datapath_resp_t response = OCSD_RESP_CONT;
    while (!OCSD_DATA_RESP_IS_FATAL(response) && done < data.size) {
        uint32_t used = 0;
        response =
            opencsd.dt_process_data(tree, OCSD_OP_DATA, (ocsd_trc_index_t)done,
                                    (uint32_t)MIN(data.size - done, MAX_FEED), data.data + done, &used);
        done += used;
        if (!used && !OCSD_DATA_RESP_IS_WAIT(response))
            response = OCSD_RESP_FATAL_INVALID_DATA;
        while (OCSD_DATA_RESP_IS_WAIT(response))
            response = command(tree, OCSD_OP_FLUSH);
    }
    *refused = OCSD_DATA_RESP_IS_FATAL(response);
    return done;
}

static bool attach_memory(struct decoder *decoder)
{
    return opencsd.dt_add_callback_mem_acc(decoder->tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
                                           decoder->client.read, decoder->client.context) == OCSD_OK;
}

/* The only way to make OpenCSD forget the code that it has read. */
static void forget_code(struct decoder *decoder)
{
    if (opencsd.dt_remove_mem_acc(decoder->tree, 0, OCSD_MEM_SPACE_ANY) == OCSD_OK && !attach_memory(decoder))
        out_of_memory();
}

static ocsd_datapath_resp_t pass_element(const void *context, const ocsd_trc_index_t index,
                                         const uint8_t trace_id, const ocsd_generic_trace_elem *element)
{
    struct decoder *decoder = (struct decoder *)context;
    history_add_element(&decoder->history, element);
    /* Another process has other code at the same addresses, which only the decoder of ETMv4 knows. */
    if (element->elem_type == OCSD_GEN_TRC_ELEM_PE_CONTEXT && decoder->etm->protocol < PROTOCOL_ETM4)
        forget_code(decoder);
    return decoder->client.accept(decoder->client.context, index, trace_id, element);
}

static void monitor_packet(const void *context, const ocsd_datapath_op_t operation,
                           UNUSED const ocsd_trc_index_t index, const void *packet,
                           UNUSED const uint32_t size, UNUSED const uint8_t *bytes)
{
    struct decoder *decoder = (struct decoder *)context;
    if (operation == OCSD_OP_DATA) {
        if (decoder->etm->protocol >= PROTOCOL_ETM4)
            packet_guard_admit(&decoder->guard, (ocsd_etmv4_i_pkt *)packet);
        history_add_packet(&decoder->history, decoder->etm, packet);
    } else if (operation == OCSD_OP_RESET) {
        decoder->guard = (struct packet_guard){0};
        decoder->history = (struct decoder_history){0};
    }
}

bool decoder_describe(const struct decoder *decoder, struct text *out)
{
    DESCRIBE(out, decoder->guard.address_due, decoder->guard.bare_atoms);
    return history_describe(&decoder->history, out);
}

/* These exist only under LeakSanitizer. */
void pause_leak_checks(void) __asm__("__lsan_disable") __attribute__((weak));
void resume_leak_checks(void) __asm__("__lsan_enable") __attribute__((weak));

/* OpenCSD 1.3 never frees the 32 bytes in which it wraps the callback, and gives no way to reach them. */
static bool attach_output(const struct decoder *decoder)
{
    if (pause_leak_checks)
        pause_leak_checks();
    ocsd_err_t status = opencsd.dt_set_gen_elem_outfn(decoder->tree, pass_element, decoder);
    if (resume_leak_checks)
        resume_leak_checks();
    return status == OCSD_OK;
}

static bool connect_client(struct decoder *decoder, const struct etm_config *etm)
{
    const struct decoder_client *client = &decoder->client;
    unsigned char channel;
    if (client->take_packet)
        return add_etm(decoder->tree, etm, OCSD_CREATE_FLG_PACKET_PROC, &channel) &&
               opencsd.dt_attach_packet_callback(decoder->tree, channel, OCSD_C_API_CB_PKT_SINK,
                                                 (void *)client->take_packet, client->context) == OCSD_OK;
    return add_etm(decoder->tree, etm, OCSD_CREATE_FLG_FULL_DECODER, &channel) && attach_memory(decoder) &&
           attach_output(decoder) &&
           opencsd.dt_attach_packet_callback(decoder->tree, channel, OCSD_C_API_CB_PKT_MON,
                                             (void *)monitor_packet, decoder) == OCSD_OK;
}

struct decoder *decoder_create(const struct etm_config *etm, const struct decoder_client *client)
{
    pthread_mutex_lock(&library_lock);
    struct decoder *decoder = xmalloc(sizeof(*decoder));
    *decoder = (struct decoder){
        .tree = opencsd.create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0), .client = *client, .etm = etm};
    if (!decoder->tree)
        out_of_memory();
    bool connected = connect_client(decoder, etm);
    pthread_mutex_unlock(&library_lock);
    if (connected && !OCSD_DATA_RESP_IS_FATAL(command(decoder->tree, OCSD_OP_RESET)))
        return decoder;
    decoder_destroy(decoder);
    return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    pthread_mutex_lock(&library_lock);
    opencsd.destroy_dcd_tree(decoder->tree);
    pthread_mutex_unlock(&library_lock);
    free(decoder);
}

bool decoder_feed(struct decoder *decoder, struct bytes data)
{
    bool whole = true;
    while (data.size) {
        bool refused;
        size_t used = process(decoder->tree, data, &refused);
        used = MIN(MAX(used, 1), data.size);
        data = (struct bytes){data.data + used, data.size - used};
        if (refused) {
            command(decoder->tree, OCSD_OP_RESET);
            whole = false;
        }
    }
    return whole;
}

void decoder_finish(struct decoder *decoder)
{
    for (ocsd_datapath_resp_t response = command(decoder->tree, OCSD_OP_EOT);
         OCSD_DATA_RESP_IS_WAIT(response);)
        response = command(decoder->tree, OCSD_OP_FLUSH);
    command(decoder->tree, OCSD_OP_RESET);
    if (decoder->client.read)
        forget_code(decoder); /* it may since have been unmapped */
}

struct packet_lister {
    const struct etm_config *etm;
    uint64_t offset;
    struct text *out;
};

static ocsd_datapath_resp_t list_packet(const void *context, const ocsd_datapath_op_t operation,
                                        const ocsd_trc_index_t index, const void *packet)
{
    static const ocsd_trace_protocol_t protocols[] = {OCSD_PROTOCOL_ETMV3, OCSD_PROTOCOL_PTM,
                                                      OCSD_PROTOCOL_ETMV4I, OCSD_PROTOCOL_ETMV4I};
    const struct packet_lister *lister = context;
    unsigned trace_id = etm_trace_id(lister->etm);
    char words[1024];
    if (operation == OCSD_OP_DATA &&
        opencsd.pkt_str(protocols[lister->etm->protocol], packet, words, sizeof(words)) == OCSD_OK)
        text_printf(lister->out, "\tIdx:%" PRIu64 "; ID:%x;\t%s\n", lister->offset + index, trace_id, words);
    else if (operation == OCSD_OP_RESET)
        text_printf(lister->out, "\tID:%x\tRESET operation on trace decode path\n", trace_id);
    return OCSD_RESP_CONT;
}

void decoder_list_packets(const struct etm_config *const *etms, size_t count,
                          const struct aux_fragment *fragment, struct text *out)
{
    pthread_mutex_lock(&library_lock);
    dcd_tree_handle_t tree =
        opencsd.create_dcd_tree(fragment->raw ? OCSD_TRC_SRC_SINGLE : OCSD_TRC_SRC_FRAME_FORMATTED,
                                OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
    if (!tree)
        out_of_memory();
    struct packet_lister *listers = xcalloc(count, sizeof(*listers));
    for (size_t i = 0; i < count; i++) {
        unsigned char channel;
        listers[i] = (struct packet_lister){etms[i], fragment->offset, out};
        if (add_etm(tree, etms[i], OCSD_CREATE_FLG_PACKET_PROC, &channel))
            opencsd.dt_attach_packet_callback(tree, channel, OCSD_C_API_CB_PKT_SINK, (void *)list_packet,
                                              &listers[i]);
    }
    struct bytes data = fragment->data;
    if (!fragment->raw)
        data.size -= data.size % FRAME_SIZE;
    bool refused;
    size_t used = process(tree, data, &refused);
    if (refused)
        text_printf(out, "\tThe trace is damaged at offset %zu; the rest is not listed\n", used);
    opencsd.destroy_dcd_tree(tree);
    pthread_mutex_unlock(&library_lock);
    free(listers);
}
