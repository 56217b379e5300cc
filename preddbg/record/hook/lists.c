/* Growing arrays, and sets of address ranges. */
#include "hook.h"

void *grown(void *items, size_t *room, size_t wanted, size_t item_bytes)
{
    if (wanted <= *room)
        return items;
    char *larger = wanted < SIZE_MAX / 2 / item_bytes ? realloc(items, 2 * wanted * item_bytes) : NULL;
    if (!larger) {
        stop_recording(ENOMEM);
        return items;
    }
    *room = 2 * wanted;
    return larger;
}

/* Adds whole dwords. Address 0 is what a packet's field reads as where it names no memory. */
void add_range(range_list *ranges, uint64_t address, uint64_t size_bytes)
{
    address &= ADDRESS_MASK;
    uint64_t end = MIN(address + size_bytes, ADDRESS_MASK);
    if (address && size_bytes)
        APPEND(*ranges, (struct range){address / 4 * 4, (end + 3) / 4 * 4});
}

static int by_start(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

/* Sorts the ranges and joins those that touch. Returns the bytes that they cover. */
uint64_t merge_ranges(range_list *ranges)
{
    if (!ranges->count)
        return 0;
    qsort(ranges->at, ranges->count, sizeof *ranges->at, by_start);
    struct range *last = ranges->at;
    EACH(range, *ranges) {
        if (range->start <= last->end)
            last->end = MAX(last->end, range->end);
        else
            *++last = *range;
    }
    ranges->count = last - ranges->at + 1;
    uint64_t total_bytes = 0;
    EACH(range, *ranges)
        total_bytes += range->end - range->start;
    return total_bytes;
}

/* Searches sorted items that each begin with a range. Returns `count` if none ends after the address. */
size_t first_ending_after(const void *items, size_t count, size_t item_bytes, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct range *range = (const void *)((const char *)items + middle * item_bytes);
        if (range->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
