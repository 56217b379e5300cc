/* Follows which buffer lies at each GPU address, and reads memory with no risk of a fault. */
#include "hook.h"

#include <sys/mman.h>

bool open_reader(struct reader *reader, struct device *device, int fd)
{
    reader->device = device;
    reader->fd = fd;
    if (!pipe2(reader->pipe, O_CLOEXEC | O_NONBLOCK))
        return true;
    stop_recording(errno);
    return false;
}

void close_reader(struct reader *reader)
{
    close(reader->pipe[0]);
    close(reader->pipe[1]);
}

/* Copies through a pipe. The kernel answers EFAULT where memcpy would kill the program: for a bad pointer,
 * or for VRAM that cannot be moved into the CPU's reach. */
bool read_cpu(struct reader *reader, void *to, const void *from, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t moved = write(reader->pipe[1], (const char *)from + done, size_bytes - done);
        if (moved <= 0 || read(reader->pipe[0], (char *)to + done, moved) != moved)
            return false;
        done += moved;
    }
    return true;
}

static struct buffer *buffer_of(struct device *device, uint32_t handle)
{
    if (!RESERVE(device->buffers, (size_t)handle + 1))
        return NULL;
    while (device->buffers.count <= handle)
        device->buffers.at[device->buffers.count++] = (struct buffer){0};
    return &device->buffers.at[handle];
}

void release_buffer(struct buffer *buffer)
{
    if (buffer->contents && !buffer->is_user_memory)
        munmap(buffer->contents, buffer->size_bytes);
    *buffer = (struct buffer){0};
}

/* Returns where the CPU sees the start of a mapping, or NULL if it may not. */
static const char *contents_of(struct reader *reader, const struct mapping *mapping)
{
    struct buffer *buffer = buffer_of(reader->device, mapping->handle);
    uint64_t needed_bytes = mapping->offset_bytes + mapping->range.end - mapping->range.start;
    if (!buffer || needed_bytes != (size_t)needed_bytes)
        return NULL;
    if (buffer->size_bytes < needed_bytes) {
        union gem_mmap place = {.handle = mapping->handle};
        if (!ASK(reader->fd, CALL_GEM_MMAP, &place))
            return NULL;
        /* The kernel maps a buffer only from its start. */
        char *contents = mmap(NULL, needed_bytes, PROT_READ, MAP_SHARED, reader->fd, place.offset);
        if (contents == MAP_FAILED)
            return NULL;
        release_buffer(buffer);
        *buffer = (struct buffer){.contents = contents, .size_bytes = needed_bytes};
    }
    return buffer->contents + mapping->offset_bytes;
}

static size_t mapping_index(const struct device *device, uint64_t address)
{
    return first_ending_after(device->mappings.at, device->mappings.count, sizeof(struct mapping), address);
}

/* Reads as far as one mapping goes. Returns the number of bytes, which is 0 on failure. */
static size_t read_mapping(struct reader *reader, char *to, uint64_t address, size_t size_bytes)
{
    const struct device *device = reader->device;
    size_t index = mapping_index(device, address);
    if (index == device->mappings.count || device->mappings.at[index].range.start > address)
        return 0;
    const struct mapping *mapping = &device->mappings.at[index];
    const char *contents = contents_of(reader, mapping);
    size_bytes = MIN(size_bytes, mapping->range.end - address);
    if (!contents || !read_cpu(reader, to, contents + (address - mapping->range.start), size_bytes))
        return 0;
    return size_bytes;
}

bool read_gpu(struct reader *reader, void *to, uint64_t address, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        pthread_mutex_lock(&tables_lock);
        size_t moved = read_mapping(reader, (char *)to + done, address + done, size_bytes - done);
        pthread_mutex_unlock(&tables_lock);
        if (!moved)
            return false;
        done += moved;
    }
    return true;
}

void note_user_memory(struct device *device, const struct gem_userptr *made)
{
    pthread_mutex_lock(&tables_lock);
    struct buffer *buffer = buffer_of(device, made->handle);
    if (buffer)
        *buffer = (struct buffer){POINTER(made->address), made->size_bytes, .is_user_memory = true};
    pthread_mutex_unlock(&tables_lock);
}

static void insert_mapping(struct device *device, struct mapping mapping)
{
    size_t index = mapping_index(device, mapping.range.start);
    if (!RESERVE(device->mappings, device->mappings.count + 1))
        return;
    struct mapping *place = &device->mappings.at[index];
    memmove(place + 1, place, (device->mappings.count++ - index) * sizeof *place);
    *place = mapping;
}

/* Unmaps a range, and keeps the parts of mappings that stick out of it. */
static void clear_range(struct device *device, struct range cleared)
{
    size_t first = mapping_index(device, cleared.start), end = first;
    struct mapping *mappings = device->mappings.at;
    while (end < device->mappings.count && mappings[end].range.start < cleared.end)
        end++;
    if (first == end)
        return;
    struct mapping below = mappings[first], above = mappings[end - 1];
    memmove(mappings + first, mappings + end, (device->mappings.count - end) * sizeof *mappings);
    device->mappings.count -= end - first;
    if (below.range.start < cleared.start) {
        below.range.end = cleared.start;
        insert_mapping(device, below);
    }
    if (above.range.end > cleared.end) {
        above.offset_bytes += cleared.end - above.range.start;
        above.range.start = cleared.end;
        insert_mapping(device, above);
    }
}

void note_mapping(struct device *device, const struct gem_va *change)
{
    uint64_t start = change->address & ADDRESS_MASK;
    struct range range = {start, start + change->size_bytes};
    pthread_mutex_lock(&tables_lock);
    if (change->operation == VA_UNMAP) { /* the whole mapping that starts there goes, whatever the size */
        size_t index = mapping_index(device, start);
        if (index < device->mappings.count && device->mappings.at[index].range.start == start)
            clear_range(device, device->mappings.at[index].range);
    } else {
        clear_range(device, range);
        if (change->operation != VA_CLEAR && !(change->flags & VA_SPARSE))
            insert_mapping(device, (struct mapping){range, change->offset_bytes, change->handle});
    }
    pthread_mutex_unlock(&tables_lock);
}

/* Closing a handle also drops its mappings. */
void forget_buffer(struct device *device, uint32_t handle)
{
    pthread_mutex_lock(&tables_lock);
    if (handle < device->buffers.count)
        release_buffer(&device->buffers.at[handle]);
    size_t kept = 0;
    EACH(mapping, device->mappings)
        if (mapping->handle != handle)
            device->mappings.at[kept++] = *mapping;
    device->mappings.count = kept;
    pthread_mutex_unlock(&tables_lock);
}
