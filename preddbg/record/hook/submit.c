/* One submit: write its packets and memory, send it, wait for it, and write its memory again. */
#include "hook.h"

enum { MAX_CHUNKS = 4096 }; /* far more than the kernel takes */

#define WAIT_NS (WAIT_MS * UINT64_C(1000000))

struct submit {
    struct reader reader;
    struct survey survey;
    LIST(struct cs_ib) ibs;
    struct fence fence;
    unsigned number;   /* among all that its device has begun */
    unsigned sequence; /* among those in the journal */
    bool is_alone;     /* nothing else changes its memory, so it is worth taking and waiting for */
};

atomic_uint unfinished_count;

/* Threads take turns, so that each submit runs alone. That only makes more memory known: the counts in the
 * device tell whether it did. So a thread may go without its turn, as it must if the kernel is holding
 * another thread's submit until it gets this one. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_turn_stuck;

static bool take_turn(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += is_turn_stuck ? 0 : 2; /* the kernel gives up after 5 s */
    is_turn_stuck = pthread_mutex_timedlock(&turn, &deadline) != 0;
    return !is_turn_stuck;
}

void forget_submits_after_fork(void)
{
    pthread_mutex_init(&turn, NULL);
    unfinished_count = 0;
}

/* ---- Fences ---- */

enum state { BUSY, FINISHED, FAILED, LOST };

static void mark(const struct fence *fence, const char *suffix)
{
    if (fence->name)
        write_entry(fence->name, suffix, NULL);
}

static enum state wait_for(int fd, struct fence *fence, uint64_t deadline_ns)
{
    union wait_cs wait = fence->wait;
    wait.in.deadline_ns = deadline_ns;
    if (!ASK(fd, CALL_WAIT_CS, &wait)) {
        if (errno == EINVAL) /* its context has been freed */
            return LOST;
        mark(fence, ENTRY_FAILED);
        return FAILED;
    }
    if (!wait.is_busy)
        return FINISHED;
    if (!fence->is_overdue && now_ns() >= fence->sent_ns + WAIT_NS) {
        fence->is_overdue = true;
        mark(fence, ENTRY_OVERDUE);
    }
    return BUSY;
}

static void keep_unfinished(struct device *device, const struct fence *fence)
{
    pthread_mutex_lock(&tables_lock);
    APPEND(device->unfinished, *fence);
    unfinished_count++;
    pthread_mutex_unlock(&tables_lock);
}

/* Notes which of the submits that were left running have ended, and waits for them until the deadline. */
void check_unfinished(struct device *device, int fd, uint64_t deadline_ns)
{
    pthread_mutex_lock(&tables_lock);
    fence_list fences = device->unfinished;
    device->unfinished = (fence_list){0};
    unfinished_count -= fences.count;
    pthread_mutex_unlock(&tables_lock);
    EACH(fence, fences) {
        enum state state = wait_for(fd, fence, fence->is_blocked ? 0 : deadline_ns);
        if (state == FINISHED)
            mark(fence, ENTRY_LATE);
        if (state != BUSY) {
            device->in_flight--;
            continue;
        }
        keep_unfinished(device, fence);
        if (fence->is_blocked) /* the later ones may be queued behind it */
            deadline_ns = 0;
    }
    free(fences.at);
}

/* ---- The files of one submit ---- */

static void add_span(byte_list *file, uint32_t kind, uint64_t address, uint64_t size_bytes)
{
    struct span span = {.address = address, .size_bytes = size_bytes, .kind = kind};
    add_bytes(file, &span, sizeof span);
}

static void add_ranges(byte_list *file, uint32_t kind, const range_list *ranges)
{
    EACH(range, *ranges)
        add_span(file, kind, range->start, range->end - range->start);
}

static void add_memory(byte_list *file, struct submit *submit)
{
    uint64_t room_bytes = MAX_TAKEN_BYTES;
    EACH(range, submit->survey.named) {
        uint64_t size_bytes = range->end - range->start;
        size_t contents_at = file->count + sizeof(struct span);
        bool is_read = size_bytes <= room_bytes && RESERVE(*file, contents_at + size_bytes) &&
                       read_gpu(&submit->reader, file->at + contents_at, range->start, size_bytes);
        add_span(file, is_read ? SPAN_MEMORY : SPAN_UNREADABLE, range->start, size_bytes);
        if (is_read) {
            file->count += size_bytes;
            room_bytes -= size_bytes;
        }
    }
}

static void write_sent(struct submit *submit)
{
    const struct device *device = submit->reader.device;
    const struct survey *survey = &submit->survey;
    byte_list file = {0};
    struct heading heading = {device->opened_ns, JOURNAL_VERSION, submit->sequence, device->chip};
    add_bytes(&file, &heading, sizeof heading);
    EACH(ib, submit->ibs) {
        struct span span = {ib->address & ADDRESS_MASK, ib->size_bytes, SPAN_SUBMITTED, ib->ip, ib->flags};
        add_bytes(&file, &span, sizeof span);
    }
    EACH(each, survey->ibs) {
        const struct ib *ib = *each;
        uint64_t size_bytes = 4 * (uint64_t)ib->size_dwords;
        add_span(&file, ib->is_readable ? SPAN_PACKETS : SPAN_UNREADABLE, ib->address, size_bytes);
        if (ib->is_readable)
            add_bytes(&file, ib->dwords, size_bytes);
    }
    if (submit->is_alone)
        add_memory(&file, submit);
    else
        add_ranges(&file, SPAN_UNSETTLED, &survey->named);
    add_ranges(&file, SPAN_COUNTERS, &survey->counters);
    add_ranges(&file, SPAN_WRITTEN, &survey->written);
    if (survey->awaited)
        add_span(&file, SPAN_AWAITED, survey->awaited, 4);
    write_entry(submit->fence.name, ENTRY_SENT, &file);
}

/* A shader can generate an IB that is then called. Our copy of that is not what ran. */
static bool has_changed(struct reader *reader, const struct ib *ib)
{
    uint32_t piece[1024];
    for (size_t index = 0; index < ib->size_dwords; index += sizeof piece / 4) {
        size_t size_bytes = MIN(sizeof piece, 4 * (ib->size_dwords - index));
        if (read_gpu(reader, piece, ib->address + 4 * index, size_bytes) &&
            memcmp(piece, ib->dwords + index, size_bytes))
            return true;
    }
    return false;
}

static void write_done(struct submit *submit)
{
    byte_list file = {0};
    add_memory(&file, submit);
    EACH(each, submit->survey.ibs) {
        const struct ib *ib = *each;
        if (ib->is_readable && !ib->is_submitted && has_changed(&submit->reader, ib))
            add_span(&file, SPAN_GENERATED, ib->address, 4 * ib->size_dwords);
    }
    if (submit->reader.device->begun == submit->number) {
        write_entry(submit->fence.name, ENTRY_DONE, &file);
    } else { /* another thread went without its turn */
        free(file.at);
        mark(&submit->fence, ENTRY_LATE);
    }
}

/* ---- The call ---- */

/* Returns false for a request that the kernel will refuse, and for the video queues. */
static bool read_request(struct submit *submit, const union cs *argument)
{
    struct reader *reader = &submit->reader;
    union cs request;
    if (!read_cpu(reader, &request, argument, sizeof request) || request.in.chunk_count > MAX_CHUNKS)
        return false;
    for (uint32_t index = 0; index < request.in.chunk_count; index++) {
        uint64_t pointer;
        struct cs_chunk chunk;
        struct cs_ib ib;
        const uint64_t *pointers = POINTER(request.in.chunks);
        if (!read_cpu(reader, &pointer, pointers + index, sizeof pointer) ||
            !read_cpu(reader, &chunk, POINTER(pointer), sizeof chunk))
            return false;
        if (chunk.id != CHUNK_IB)
            continue;
        if (!read_cpu(reader, &ib, POINTER(chunk.data), sizeof ib) || ib.ip > IP_DMA)
            return false;
        APPEND(submit->ibs, ib);
        /* With IBs for several queues, which wait for each other, the fence is the last one's. */
        submit->fence.is_blocked |= submit->ibs.count > 1 && ib.ip != submit->fence.wait.in.ip;
        submit->fence.wait = (union wait_cs){
            .in = {.ip = ib.ip, .instance = ib.instance, .ring = ib.ring, .context = request.in.context}};
    }
    return submit->ibs.count > 0;
}

/* The copy engine's IBs are not PM4. It is still waited for, since it may write a predicate. */
static void prepare(struct submit *submit)
{
    struct device *device = submit->reader.device;
    bool waits = !(options & OPTION_NO_WAIT), has_packets = false;
    check_unfinished(device, submit->reader.fd, waits ? now_ns() + WAIT_NS : 0);
    submit->number = ++device->begun;
    bool is_first = device->in_flight++ == 0;
    EACH(ib, submit->ibs) {
        if (ib->ip != IP_DMA) {
            survey_ib(&submit->survey, ib->address, ib->size_bytes / 4);
            has_packets = true;
        }
    }
    finish_survey(&submit->survey);
    submit->fence.is_blocked |= submit->survey.awaited != 0;
    submit->is_alone = waits && is_first && !submit->fence.is_blocked;
    if (has_packets) {
        submit->fence.name = now_ns();
        submit->sequence = device->recorded++;
        write_sent(submit);
    }
}

static void withdraw(struct submit *submit)
{
    struct device *device = submit->reader.device;
    device->in_flight--;
    if (submit->fence.name) {
        remove_entry(submit->fence.name, ENTRY_SENT);
        unsigned next = submit->sequence + 1;
        atomic_compare_exchange_strong(&device->recorded, &next, submit->sequence);
    }
}

/* The memory is read before the program gets control back, which is before it can reuse that memory. */
static void conclude(struct submit *submit, uint64_t sequence)
{
    struct fence *fence = &submit->fence;
    fence->wait.in.sequence = sequence;
    fence->sent_ns = now_ns();
    enum state state = submit->is_alone ? wait_for(submit->reader.fd, fence, fence->sent_ns + WAIT_NS) : BUSY;
    if (state == BUSY) {
        keep_unfinished(submit->reader.device, fence);
        return;
    }
    if (state == FINISHED && fence->name)
        write_done(submit);
    submit->reader.device->in_flight--;
}

static int send_recorded(struct submit *submit, unsigned long request, union cs *argument)
{
    bool has_turn = take_turn();
    prepare(submit); /* first, so that a crash or a hang loses nothing */
    if (has_turn && !submit->is_alone) { /* the kernel may hold this call until an earlier submit ends */
        pthread_mutex_unlock(&turn);
        has_turn = false;
    }
    int result = real_ioctl(submit->reader.fd, request, argument);
    int error = errno;
    if (result)
        withdraw(submit);
    else
        conclude(submit, argument->sequence);
    if (has_turn) {
        is_turn_stuck = false;
        pthread_mutex_unlock(&turn);
    }
    errno = error;
    return result;
}

int record_submit(struct device *device, int fd, unsigned long request, union cs *argument)
{
    struct submit submit = {.survey.reader = &submit.reader};
    if (!is_recording() || !open_reader(&submit.reader, device, fd))
        return real_ioctl(fd, request, argument);
    bool is_wanted = read_request(&submit, argument);
    int result = is_wanted ? send_recorded(&submit, request, argument) : real_ioctl(fd, request, argument);
    int error = errno;
    close_reader(&submit.reader);
    free_survey(&submit.survey);
    free(submit.ibs.at);
    errno = error;
    return result;
}
