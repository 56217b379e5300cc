/* The scenes of raw_scene.c, and more in the same manner. usage: scenes NAME [NUMBER] */
#define main raw_main
#include "raw_scene.c"
#undef main
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#define SLOT_BYTES 512
#define CALLED (DATA + (1 << 20))
enum { ZPASS = 1, BOOL64 = 3 };
static int number;

static void run(struct gpu *g) { finish(g, send(g, AMDGPU_HW_IP_GFX)); }

static void query(struct gpu *g, u64 slot, int is_visible)
{
    PACKET(g, 0x69, 0, g->count_control, 0x11000102);
    PACKET(g, 0x46, 0, 0x115, SPLIT(g, slot));
    draw(g, 4000 + is_visible, 0);
    PACKET(g, 0x46, 0, 0x115, SPLIT(g, slot + 8));
}

static void copy(struct gpu *g, u64 from, u64 to, u32 bytes)
{
    PACKET(g, 0x50, 0, 1u << 31, SPLIT(g, from), SPLIT(g, to), bytes);
}

/* Each frame zeroes two slots, fills them in one submit and tests them in the next. */
static void frames(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    u32 *slots = buffer(g, DATA, PAGE, NULL);
    for (int frame = 0; frame < 3; frame++) {
        memset(slots, 0, PAGE);
        for (int object = 0; object < 2; object++)
            query(g, DATA + object * SLOT_BYTES, (frame + object) % 2);
        run(g);
        for (int object = 0; object < 2; object++)
            draw_if(g, ZPASS, DATA + object * SLOT_BYTES, (frame + object) % 2);
        run(g);
    }
}

/* Predicates that are copied twice, from among private data which is copied too. */
static void copies(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    u32 *words = buffer(g, DATA, 3 * PAGE, NULL);
    for (int i = 0; i < PAGE / 4; i++)
        memcpy(words + i, "MINE", 4);
    words[10] = words[11] = words[21] = 0;
    words[20] = 5;
    copy(g, DATA, DATA + PAGE, PAGE);
    copy(g, DATA + PAGE, DATA + 2 * PAGE, PAGE);
    PACKET(g, 0x42, 0, 0);
    draw_if(g, BOOL64, DATA + 2 * PAGE + 40, 0);
    draw_if(g, BOOL64, DATA + 2 * PAGE + 80, 1);
    run(g);
}

/* A call with a COND_EXEC in it, then a chain to a multi-draw with its count in memory. */
static void calls(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu, called = gpu;
    u32 *words = buffer(g, DATA, PAGE, NULL);
    called.ib = buffer(g, CALLED, PAGE, NULL);
    words[1] = 1, words[2] = 2, words[64] = 3000, words[72] = 3003, words[80] = 3006;
    for (int item = 0; item < 2; item++) {
        PACKET(&called, 0x22, 0, SPLIT(g, DATA + 4 * item), 0, 3);
        draw(&called, item, 0);
        dprintf(1, "expect %d %d\n", item, item);
    }
    u32 first = called.used;
    PACKET(&called, 0x11, 0, 1, SPLIT(g, DATA));
    PACKET(&called, 0x2c, 0, 256, 0, 0, 1 << 30, 3, SPLIT(g, DATA + 8), 32, 2);
    PACKET(g, 0x3f, 0, SPLIT(g, CALLED), first | 1 << 23);
    PACKET(g, 0x3f, 0, SPLIT(g, CALLED + 4 * first), (called.used - first) | 1 << 23 | 1 << 20);
    run(g);
}

/* The GPU rewrites an IB before it is called. */
static void generated(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu, called = gpu;
    called.ib = buffer(g, CALLED, PAGE, NULL);
    draw(&called, 0, 0);
    PACKET(g, 0x47, 0, 0x528, (u32)(CALLED + 4), 3u << 29, 0, 0);   /* a clock */
    PACKET(g, 0x3f, 0, SPLIT(g, CALLED), called.used | 1 << 23);
    run(g);
}

/* A packet overwrites a query's slot, and then the CPU puts the counters back. */
static void restored(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    u32 *slot = buffer(g, DATA, PAGE, NULL), kept[PAGE / 4];
    query(g, DATA, 1);
    run(g);
    memcpy(kept, slot, PAGE);
    PACKET(g, 0x50, 0, 3u << 30, 0x80000000, 0, SPLIT(g, DATA), SLOT_BYTES);
    run(g);
    memcpy(slot, kept, PAGE);
    draw_if(g, ZPASS, DATA, 1);
    run(g);
}

/* NUMBER submits, or no end of them, each with a word that the CPU has just changed. */
static void many(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    u32 *word = buffer(g, DATA, PAGE, NULL);
    for (int i = 0; i != number; i++) {
        g->item = i % 4000;
        check(g, DATA, *word = i % 3 == 0);
    }
}

static void endless(void) { number = -1, many(); }
static void stubborn(void) { signal(SIGTERM, SIG_IGN), endless(); }

/* It goes on submitting, and never waits. */
static void heedless(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    volatile u32 *word = buffer(g, DATA, PAGE, NULL);
    PACKET(g, 0x3c, 0, 0x113, SPLIT(g, DATA), 1, ~0u, 4);
    for (int i = 0; i < 8; i++) {
        draw_if(g, BOOL64, DATA + 8, word[2]);
        send(g, AMDGPU_HW_IP_GFX);
        usleep(i ? 0 : 510000);
    }
}

/* More opens than there are tags, and every descriptor is closed behind the hook's back. */
static void reopening(void)
{
    for (int i = 0; i < 70; i++) {
        struct gpu g = start(-1, 0x10000000, i);
        check(&g, DATA, *buffer(&g, DATA, PAGE, NULL) = i % 2);
        close(g.fd);
    }
    struct gpu g = start(-1, 0x10000000, 70);
    int next = dup(1);
    close(next);
    check(&g, DATA, *buffer(&g, DATA, PAGE, NULL) = 1);
    MUST(dup(1) == next);   /* the hook holds none */
}

/* A refused submit, errno, and a predicate in memory that would fault. */
static void refusals(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    *buffer(g, DATA, PAGE, NULL) = 1;
    struct drm_amdgpu_cs_chunk_ib ib = {.va_start = g->high | g->ib_va, .ib_bytes = 32};
    struct drm_amdgpu_cs_chunk chunk = {AMDGPU_CHUNK_ID_IB, sizeof ib / 4, (uintptr_t)&ib};
    u64 chunks = (uintptr_t)&chunk;
    MUST(CALL(g, AMDGPU_CS, (&(union drm_amdgpu_cs){.in = {g->context, 77, 1, 0, (uintptr_t)&chunks}})) && errno == ENOENT);
    MUST(CALL(g, AMDGPU_CS, (&(union drm_amdgpu_cs){.in = {77, 0, 1, 0, 8}})) && errno == EINVAL);
    union drm_amdgpu_gem_create empty = {.in = {0, PAGE, AMDGPU_GEM_DOMAIN_VRAM, AMDGPU_GEM_CREATE_NO_CPU_ACCESS}};
    MUST(CALL(g, AMDGPU_GEM_CREATE, &empty) && errno == EINVAL && empty.in.domain_flags == AMDGPU_GEM_CREATE_NO_CPU_ACCESS);

    void *user = mmap(0, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct drm_amdgpu_gem_userptr pin = {(uintptr_t)user, PAGE, AMDGPU_GEM_USERPTR_REGISTER};
    MUST(!CALL(g, AMDGPU_GEM_USERPTR, &pin) && !va_op(g, AMDGPU_VA_OP_MAP, pin.handle, 2 * DATA, 0, PAGE));
    PACKET(g, 0x22, 0, SPLIT(g, DATA + 8), 0, 5);   /* so that the GPU itself does not read it */
    PACKET(g, 0x22, 0, SPLIT(g, 2 * DATA), 0, 0);
    draw_if(g, BOOL64, DATA, 1);
    errno = EDOM;
    u64 sequence = send(g, AMDGPU_HW_IP_GFX);
    MUST(errno == EDOM);
    finish(g, sequence);
}

static u64 send_at_point(struct gpu *g, u32 chunk_id, u32 timeline)
{
    struct drm_amdgpu_cs_chunk_ib ib = {.va_start = g->high | g->ib_va, .ib_bytes = 4 * g->used};
    struct drm_amdgpu_cs_chunk_syncobj point = {timeline, DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT, 1};
    struct drm_amdgpu_cs_chunk chunks[] = {{AMDGPU_CHUNK_ID_IB, sizeof ib / 4, (uintptr_t)&ib}, {chunk_id, 4, (uintptr_t)&point}};
    u64 pointers[] = {(uintptr_t)&chunks[0], (uintptr_t)&chunks[1]};
    union drm_amdgpu_cs a = {.in = {g->context, 0, 2, 0, (uintptr_t)pointers}};
    MUST(!CALL(g, AMDGPU_CS, &a));
    return a.out.handle;
}
static void *signaller(void *timeline)
{
    struct gpu g = start(shared_fd, 0x20000000, 100);
    usleep(100000);
    PACKET(&g, 0x37, 0, 0x100500, SPLIT(&g, DATA), 1);
    finish(&g, send_at_point(&g, AMDGPU_CHUNK_ID_SYNCOBJ_TIMELINE_SIGNAL, *(u32 *)timeline));
    return NULL;
}
/* The kernel holds one thread's submit until another thread has sent the one that writes its predicate. */
static void timeline(void)
{
    struct gpu g = start(-1, 0x10000000, 0);
    struct drm_syncobj_create made = {0};
    pthread_t thread;
    shared_fd = g.fd;
    buffer(&g, DATA, PAGE, NULL);
    MUST(!CALL(&g, SYNCOBJ_CREATE, &made));
    pthread_create(&thread, NULL, signaller, &made.handle);
    draw_if(&g, BOOL64, DATA, 1);
    finish(&g, send_at_point(&g, AMDGPU_CHUNK_ID_SYNCOBJ_TIMELINE_WAIT, made.handle));
    pthread_join(thread, NULL);
}

/* Random packets, whose addresses often lead to memory and to each other. The fake must not run these. */
static void noise(void)
{
    static const u32 ops[] = {0x11, 0x16, 0x1f, 0x20, 0x22, 0x24, 0x2c, 0x37, 0x38, 0x3c, 0x3f, 0x40, 0x41, 0x45, 0x46, 0x49, 0x50, 0x93, 0xb1};
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    buffer(g, DATA, PAGE, NULL);
    srand(number);
    for (int submit = 0; submit < 20; submit++) {
        while (g->used < 400) {
            u32 body[15], size = 1 + rand() % 15;
            for (u32 i = 0; i < size; i++)
                body[i] = (u32[]){0, 0, rand() % 64, rand() % 0x2000, (u32)rand() << 19, DATA + rand() % 5000, g->ib_va + rand() % 2000}[rand() % 7];
            emit(g, ops[rand() % (sizeof ops / 4)], 0, body, size);
        }
        g->used -= rand() % 8;
        run(g);
    }
}

/* Prints the least CPU time, in nanoseconds, that sending 1,000 predicated objects took this thread. */
static void timed(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    g->ib = buffer(g, g->ib_va = 0x20000000, 32 * PAGE, NULL);
    buffer(g, DATA, 1000 * SLOT_BYTES, NULL);
    long least = 1L << 62;
    for (int submit = 0; submit < 20; submit++) {
        for (u64 slot = DATA; slot < DATA + 1000 * SLOT_BYTES; slot += SLOT_BYTES) {
            query(g, slot, 1);
            predicate(g, ZPASS, slot);
            draw(g, 0, 1);
        }
        struct timespec from, to;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &from);
        u64 sequence = send(g, AMDGPU_HW_IP_GFX);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &to);
        finish(g, sequence);
        long taken = (to.tv_sec - from.tv_sec) * 1000000000L + to.tv_nsec - from.tv_nsec;
        least = taken < least ? taken : least;
    }
    printf("%ld\n", least);
}

/* Submit NUMBER is larger than any file that this process may write. */
static void limited(void)
{
    struct gpu gpu = start(-1, 0x10000000, 0), *g = &gpu;
    MUST(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000, 2000}));
    *buffer(g, DATA, PAGE, NULL) = 1;
    for (int submit = 0; submit < 3; submit++) {
        while (submit == number && g->used < 1000)
            draw(g, 4000, 0);
        check(g, DATA, 1);
    }
}

int main(int argc, char **argv)
{
    number = argc > 2 ? atoi(argv[2]) : 0;
    SCENE(frames); SCENE(copies); SCENE(calls); SCENE(generated); SCENE(restored); SCENE(many); SCENE(endless);
    SCENE(stubborn); SCENE(heedless); SCENE(reopening); SCENE(refusals); SCENE(timeline); SCENE(noise);
    SCENE(timed); SCENE(limited);
    return raw_main(argc, argv);
}
