/* Copies a submit's IBs, and finds the memory that their packets name.
 *
 * Every packet is looked at, whether or not it will run. A call such as COPY_DATA_source(packet) reads a
 * field of pm4/layouts.py, and gives 0 where this packet has no such field. */
#include "hook.h"

#include <search.h>

enum {
    COUNTER_PAIR_BYTES = 16, /* one DB's begin and end, or one sample of a stream */
    DRAW_ARGUMENT_BYTES = 16,
    INDEXED_ARGUMENT_BYTES = 20,
    DISPATCH_ARGUMENT_BYTES = 12,
    BASE_OF_ARGUMENTS = 1, /* SET_BASE's index */
    /* No verdict depends on a draw's arguments, so these two limits cost none. */
    MAX_ELEMENTS = 1024,
    MAX_RANGES_FOR_ARGUMENTS = 16384,
    MAX_COPIES_IN_A_ROW = 32, /* more than the emulator follows */
};

static int by_place(const void *first, const void *second)
{
    const struct ib *a = first, *b = second;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->size_dwords > b->size_dwords) - (a->size_dwords < b->size_dwords);
}

/* Copies an IB and goes on inside it, unless it has been seen. A chain is treated as a call. */
static void enter(struct survey *survey, uint64_t address, uint32_t size_dwords)
{
    struct ib place = {.address = (address & ADDRESS_MASK) / 4 * 4, .size_dwords = size_dwords};
    if (!place.address || !size_dwords || tfind(&place, &survey->ib_tree, by_place))
        return;
    uint64_t size_bytes = 4 * (uint64_t)size_dwords;
    bool fits = survey->ib_bytes + size_bytes <= MAX_TAKEN_BYTES;
    struct ib *ib = malloc(sizeof *ib + (fits ? size_bytes : 0));
    if (ib)
        *ib = place;
    if (!ib || !tsearch(ib, &survey->ib_tree, by_place)) {
        free(ib);
        stop_recording(ENOMEM);
        return;
    }
    APPEND(survey->ibs, ib);
    ib->is_submitted = !survey->current;
    ib->is_readable = fits && read_gpu(survey->reader, ib->dwords, ib->address, size_bytes);
    if (ib->is_readable) {
        survey->ib_bytes += size_bytes;
        ib->caller = survey->current;
        survey->current = ib;
    }
}

static void name(struct survey *survey, uint64_t address, uint64_t size_bytes)
{
    add_range(&survey->named, address, size_bytes);
}

static void note_write(struct survey *survey, uint64_t address, uint64_t size_bytes)
{
    add_range(&survey->written, address, size_bytes);
}

static void note_copy(struct survey *survey, uint64_t source, uint64_t destination, uint64_t size_bytes)
{
    note_write(survey, destination, size_bytes);
    if (source && destination)
        APPEND(survey->copies, (struct copy){source, destination, size_bytes});
}

static uint64_t slot_bytes(const struct survey *survey)
{
    return COUNTER_PAIR_BYTES * (uint64_t)survey->reader->device->chip.db_count;
}

static void note_counters(struct survey *survey, uint64_t address, uint64_t size_bytes)
{
    name(survey, address, size_bytes);
    note_write(survey, address, size_bytes);
    add_range(&survey->counters, address, size_bytes);
}

/* An end is dumped 8 bytes into the slot. */
static void note_occlusion(struct survey *survey, uint64_t address)
{
    note_counters(survey, address - address % COUNTER_PAIR_BYTES, slot_bytes(survey));
}

static void note_event(struct survey *survey, const struct packet *packet)
{
    uint64_t event = EVENT_WRITE_event(packet), address = EVENT_WRITE_address(packet);
    if (event == EVENT_ZPASS_DONE || event == EVENT_PIXEL_PIPE_STAT_DUMP)
        note_occlusion(survey, address);
    else if (event != EVENT_SAMPLE_PIPELINESTAT) /* the other events with an address sample a stream */
        note_counters(survey, address, COUNTER_PAIR_BYTES);
}

static uint64_t predicate_bytes(const struct survey *survey, uint64_t op)
{
    switch (op) {
    case PREDICATE_ZPASS: return slot_bytes(survey);
    case PREDICATE_PRIMCOUNT: return 2 * COUNTER_PAIR_BYTES;
    case PREDICATE_BOOL64: return 8;
    case PREDICATE_BOOL32: return 4;
    default: return 0;
    }
}

static void name_arguments(struct survey *survey, uint64_t offset_bytes, uint64_t size_bytes)
{
    if (survey->argument_base && survey->named.count < MAX_RANGES_FOR_ARGUMENTS)
        name(survey, survey->argument_base + offset_bytes, size_bytes);
}

static void name_multi_draw(struct survey *survey, const struct packet *packet, uint64_t argument_bytes)
{
    uint64_t offset_bytes = DRAW_INDIRECT_MULTI_offset_bytes(packet);
    uint64_t stride_bytes = DRAW_INDIRECT_MULTI_stride_bytes(packet);
    uint64_t count = MIN(DRAW_INDIRECT_MULTI_count(packet), MAX_ELEMENTS);
    for (uint64_t element = 0; element < count; element++)
        name_arguments(survey, offset_bytes + element * stride_bytes, argument_bytes);
    if (DRAW_INDIRECT_MULTI_count_indirect(packet))
        name(survey, DRAW_INDIRECT_MULTI_count_address(packet), 4);
}

static bool passes(uint64_t function, uint64_t value, uint64_t reference)
{
    switch (function) {
    case COMPARE_LESS: return value < reference;
    case COMPARE_LESS_EQUAL: return value <= reference;
    case COMPARE_EQUAL: return value == reference;
    case COMPARE_NOT_EQUAL: return value != reference;
    case COMPARE_GREATER_EQUAL: return value >= reference;
    case COMPARE_GREATER: return value > reference;
    default: return true;
    }
}

static bool was_written(const struct survey *survey, uint64_t address)
{
    for (size_t index = survey->written.count; index--;) /* a fence is written just before its wait */
        if (survey->written.at[index].start <= address && address < survey->written.at[index].end)
            return true;
    return false;
}

/* A wait that fails now, on a word that no earlier packet writes, needs the CPU or another queue. */
static void note_wait(struct survey *survey, const struct packet *packet, bool is_wide)
{
    uint64_t address = WAIT_REG_MEM_address(packet) / 4 * 4, size_bytes = is_wide ? 8 : 4, value = 0;
    uint64_t mask = is_wide ? WAIT_REG_MEM64_mask(packet) : WAIT_REG_MEM_mask(packet);
    uint64_t reference = is_wide ? WAIT_REG_MEM64_reference(packet) : WAIT_REG_MEM_reference(packet);
    name(survey, address, size_bytes);
    if (!address || survey->awaited || was_written(survey, address))
        return;
    if (read_gpu(survey->reader, &value, address, size_bytes) &&
        !passes(WAIT_REG_MEM_function(packet), value & mask, reference))
        survey->awaited = address;
}

static void note_packet(struct survey *survey, const struct packet *packet)
{
    switch (bits(packet, 0, 15, 8)) {
    case OP_INDIRECT_BUFFER:
    case OP_INDIRECT_BUFFER_CONST:
    case OP_INDIRECT_BUFFER_PRIV:
        name(survey, INDIRECT_BUFFER_compare_address(packet), 8);
        enter(survey, INDIRECT_BUFFER_fail_address(packet), INDIRECT_BUFFER_fail_dwords(packet));
        enter(survey, INDIRECT_BUFFER_pass_address(packet), INDIRECT_BUFFER_pass_dwords(packet));
        enter(survey, INDIRECT_BUFFER_address(packet), INDIRECT_BUFFER_size_dwords(packet));
        break;

    /* Conditions */
    case OP_SET_PREDICATION:
        name(survey, SET_PREDICATION_address(packet), predicate_bytes(survey, SET_PREDICATION_op(packet)));
        break;
    case OP_COND_EXEC:
        name(survey, COND_EXEC_address(packet), 4);
        break;
    case OP_COND_WRITE:
        name(survey, COND_WRITE_poll_address(packet), 4);
        note_write(survey, COND_WRITE_address(packet), 4);
        break;
    case OP_WAIT_REG_MEM:
        note_wait(survey, packet, false);
        break;
    case OP_WAIT_REG_MEM64:
        note_wait(survey, packet, true);
        break;

    /* Queries */
    case OP_EVENT_WRITE:
        note_event(survey, packet);
        break;
    case OP_EVENT_WRITE_ZPASS:
        note_occlusion(survey, EVENT_WRITE_ZPASS_address(packet));
        break;
    case OP_STREAMOUT_STATS_QUERY:
        note_counters(survey, STREAMOUT_STATS_QUERY_address(packet), COUNTER_PAIR_BYTES);
        break;
    case OP_OCCLUSION_QUERY:
        name(survey, OCCLUSION_QUERY_address(packet), slot_bytes(survey));
        note_write(survey, OCCLUSION_QUERY_destination(packet), 8);
        break;

    /* Indirect work */
    case OP_SET_BASE:
        if (SET_BASE_index(packet) == BASE_OF_ARGUMENTS)
            survey->argument_base = SET_BASE_address(packet);
        break;
    case OP_DRAW_INDIRECT:
        name_arguments(survey, DRAW_INDIRECT_offset_bytes(packet), DRAW_ARGUMENT_BYTES);
        break;
    case OP_DRAW_INDEX_INDIRECT:
        name_arguments(survey, DRAW_INDEX_INDIRECT_offset_bytes(packet), INDEXED_ARGUMENT_BYTES);
        break;
    case OP_DRAW_INDIRECT_MULTI:
    case OP_DRAW_INDIRECT_COUNT_MULTI:
        name_multi_draw(survey, packet, DRAW_ARGUMENT_BYTES);
        break;
    case OP_DRAW_INDEX_INDIRECT_MULTI:
    case OP_DRAW_INDEX_INDIRECT_COUNT_MULTI:
        name_multi_draw(survey, packet, INDEXED_ARGUMENT_BYTES);
        break;
    case OP_DISPATCH_MESH_INDIRECT_MULTI:
        name_arguments(survey, DISPATCH_MESH_INDIRECT_MULTI_offset_bytes(packet), DISPATCH_ARGUMENT_BYTES);
        if (DISPATCH_MESH_INDIRECT_MULTI_count_indirect(packet))
            name(survey, DISPATCH_MESH_INDIRECT_MULTI_count_address(packet), 4);
        break;
    case OP_DISPATCH_INDIRECT:
    case OP_DISPATCH_INDIRECT_INTERLEAVED:
        if (DISPATCH_INDIRECT_address(packet))
            name(survey, DISPATCH_INDIRECT_address(packet), DISPATCH_ARGUMENT_BYTES);
        else
            name_arguments(survey, DISPATCH_INDIRECT_offset_bytes(packet), DISPATCH_ARGUMENT_BYTES);
        break;

    /* Writes */
    case OP_COPY_DATA:
        note_copy(survey, COPY_DATA_source(packet), COPY_DATA_destination(packet),
                  COPY_DATA_count_sel(packet) ? 8 : 4);
        break;
    case OP_DMA_DATA:
        note_copy(survey, DMA_DATA_source(packet), DMA_DATA_destination(packet), DMA_DATA_size_bytes(packet));
        break;
    case OP_CP_DMA:
        note_copy(survey, CP_DMA_source(packet), CP_DMA_destination(packet), CP_DMA_size_bytes(packet));
        break;
    case OP_WRITE_DATA: /* its data follows four dwords */
        note_write(survey, WRITE_DATA_address(packet), 4 * (packet->size_dwords - 4));
        break;
    case OP_ATOMIC_MEM:
        note_write(survey, ATOMIC_MEM_address(packet), 8);
        break;
    case OP_RELEASE_MEM:
        note_write(survey, RELEASE_MEM_address(packet), RELEASE_MEM_data_sel(packet) > 1 ? 8 : 4);
        break;
    case OP_EVENT_WRITE_EOP:
        note_write(survey, EVENT_WRITE_EOP_address(packet), EVENT_WRITE_EOP_data_sel(packet) > 1 ? 8 : 4);
        break;
    case OP_EVENT_WRITE_EOS:
        note_write(survey, EVENT_WRITE_EOS_address(packet), 4);
        break;
    }
}

/* As size_dwords in pm4/header.py. */
static uint32_t packet_dwords(uint32_t header)
{
    uint32_t type = header >> 30;
    if (type == 1 || type == 2 || header >> 8 == ONE_DWORD_NOP >> 8)
        return 1;
    return (header >> 16 & 0x3fff) + 2;
}

void survey_ib(struct survey *survey, uint64_t address, uint32_t size_dwords)
{
    enter(survey, address, size_dwords);
    for (struct ib *ib; (ib = survey->current);) {
        if (ib->position >= ib->size_dwords) {
            survey->current = ib->caller;
            continue;
        }
        const uint32_t *dwords = ib->dwords + ib->position;
        struct packet packet = {dwords, packet_dwords(*dwords), 10 * survey->reader->device->chip.major};
        ib->position += packet.size_dwords;
        if (*dwords >> 30 == 3 && ib->position <= ib->size_dwords)
            note_packet(survey, &packet);
    }
}

/* Names the part of a copy's source that lands on the first `count` named ranges, which are merged. */
static void name_source(struct survey *survey, const struct copy *copy, size_t count)
{
    uint64_t copy_end = copy->destination + copy->size_bytes;
    size_t index = first_ending_after(survey->named.at, count, sizeof(struct range), copy->destination);
    for (; index < count && survey->named.at[index].start < copy_end; index++) {
        uint64_t start = MAX(survey->named.at[index].start, copy->destination);
        uint64_t end = MIN(survey->named.at[index].end, copy_end);
        name(survey, copy->source + (start - copy->destination), end - start);
    }
}

/* Adds what is copied into named memory. Every other copy is left alone: it may hold the program's data. */
void finish_survey(struct survey *survey)
{
    uint64_t named_bytes = merge_ranges(&survey->named), earlier_bytes = 0;
    for (int round = 0; round < MAX_COPIES_IN_A_ROW && named_bytes != earlier_bytes; round++) {
        size_t count = survey->named.count;
        EACH(copy, survey->copies)
            name_source(survey, copy, count);
        earlier_bytes = named_bytes;
        named_bytes = merge_ranges(&survey->named);
    }
    merge_ranges(&survey->counters);
    merge_ranges(&survey->written);
}

void free_survey(struct survey *survey)
{
    tdestroy(survey->ib_tree, free);
    free(survey->ibs.at);
    free(survey->named.at);
    free(survey->counters.at);
    free(survey->written.at);
    free(survey->copies.at);
}
