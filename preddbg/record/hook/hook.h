/* The library that `preddbg record` preloads into a program. It writes each amdgpu submit to a journal.
 *
 * It is a guest, so it keeps no descriptor open between calls, handles no signal, does nothing at load or
 * exit, and never waits without a limit. If anything fails it stops recording and lets the program run on. */
#pragma once
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "kernel.h"

struct packet {
    const uint32_t *dwords;
    uint32_t size_dwords;
    uint32_t generation; /* 90 for gfx9 */
};

/* Bits [high:low] from a dword on. Bits above 31 lie in the next dword. */
static inline uint64_t bits(const struct packet *packet, unsigned dword, unsigned high, unsigned low)
{
    uint64_t value = packet->dwords[dword];
    if (high > 31)
        value |= (uint64_t)packet->dwords[dword + 1] << 32;
    return (value & UINT64_MAX >> (63 - high)) >> low;
}

#include "tables.h" /* written by tables.py */

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define POINTER(number) ((void *)(uintptr_t)(number))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* ---- lists.c ---- */

/* A growing array. Where there is no memory to grow it, the recording stops and the item is dropped. */
#define LIST(type) struct { type *at; size_t count, room; }
#define RESERVE(list, wanted) \
    ((list).at = grown((list).at, &(list).room, wanted, sizeof *(list).at), (list).room >= (wanted))
#define APPEND(list, ...) \
    do { if (RESERVE(list, (list).count + 1)) (list).at[(list).count++] = (__VA_ARGS__); } while (0)
#define EACH(item, list) \
    for (__typeof__(*(list).at) *item = (list).at; item != (list).at + (list).count; item++)
void *grown(void *items, size_t *room, size_t wanted, size_t item_bytes);

struct range { uint64_t start, end; };
typedef LIST(struct range) range_list;
void add_range(range_list *ranges, uint64_t address, uint64_t size_bytes);
uint64_t merge_ranges(range_list *ranges);
size_t first_ending_after(const void *items, size_t count, size_t item_bytes, uint64_t address);

/* ---- devices.c ---- */

struct chip { uint32_t family, revision, major, minor, db_count, db_mask, pfp_feature, me_feature; };

struct buffer {
    char *contents; /* the program's own memory, or our mapping; NULL until it is first read */
    size_t size_bytes;
    bool is_user_memory;
};

struct mapping {
    struct range range;
    uint64_t offset_bytes;
    uint32_t handle;
};

struct fence {
    union wait_cs wait;
    uint64_t name;   /* of its submit in the journal; 0 if that is not recorded */
    uint64_t sent_ns;
    bool is_blocked; /* it waits for something that comes only after its ioctl has returned */
    bool is_overdue;
};
typedef LIST(struct fence) fence_list;

/* One open() of an amdgpu device, which has handles and an address space of its own. */
struct device {
    uint64_t opened_ns; /* 0 if this entry is free */
    struct chip chip;
    LIST(struct buffer) buffers;   /* indexed by handle */
    LIST(struct mapping) mappings; /* sorted */
    fence_list unfinished;         /* of submits that the program has gone on from */
    atomic_uint begun, in_flight, recorded; /* counts of submits */
};

/* Guards the devices' lists. It is never held while waiting for the GPU. */
extern pthread_mutex_t tables_lock;
struct device *find_device(int fd);
void forget_devices_after_fork(void);

/* ---- memory.c ---- */

struct reader {
    struct device *device;
    int fd, pipe[2];
};
bool open_reader(struct reader *reader, struct device *device, int fd);
void close_reader(struct reader *reader);
bool read_cpu(struct reader *reader, void *to, const void *from, size_t size_bytes);
bool read_gpu(struct reader *reader, void *to, uint64_t address, size_t size_bytes);
void note_user_memory(struct device *device, const struct gem_userptr *made);
void note_mapping(struct device *device, const struct gem_va *change);
void forget_buffer(struct device *device, uint32_t handle);
void release_buffer(struct buffer *buffer);

/* ---- packets.c ---- */

struct ib {
    uint64_t address;
    uint32_t size_dwords, position;
    bool is_readable, is_submitted;
    struct ib *caller;
    uint32_t dwords[];
};

struct copy { uint64_t source, destination, size_bytes; };

/* What the packets of one submit say. */
struct survey {
    struct reader *reader;
    LIST(struct ib *) ibs; /* each is copied once */
    void *ib_tree;         /* the same, for tsearch */
    struct ib *current;
    uint64_t ib_bytes, argument_base;
    range_list named;    /* the memory to take */
    range_list counters; /* the part of it that counter dumps fill */
    range_list written;  /* by any packet */
    LIST(struct copy) copies;
    uint64_t awaited; /* a word that someone else has yet to write, or 0 */
};
void survey_ib(struct survey *survey, uint64_t address, uint32_t size_dwords);
void finish_survey(struct survey *survey);
void free_survey(struct survey *survey);

/* ---- journal.c. journal.py describes the files. ---- */

struct span {
    uint64_t address, size_bytes;
    uint32_t kind;
    uint16_t ip, flags; /* of a submitted IB */
};

struct heading {
    uint64_t opened_ns;
    uint32_t version, sequence;
    struct chip chip;
};

typedef LIST(char) byte_list;
extern unsigned options;
void start_journal(void);
bool has_stopped(void);
bool is_recording(void);
void stop_recording(int error);
void leave_note(const char *name);
void add_bytes(byte_list *file, const void *data, size_t size_bytes);
void write_entry(uint64_t name, const char *suffix, byte_list *file);
void remove_entry(uint64_t name, const char *suffix);

/* ---- submit.c ---- */

extern atomic_uint unfinished_count; /* over all devices */
int record_submit(struct device *device, int fd, unsigned long request, union cs *argument);
void check_unfinished(struct device *device, int fd, uint64_t deadline_ns);
void forget_submits_after_fork(void);

/* ---- ioctl.c ---- */

extern int (*real_ioctl)(int fd, unsigned long request, ...);
#define ASK(fd, call, argument) ask(fd, _IOWR(DRM_TYPE, call, *(argument)), argument)
bool ask(int fd, unsigned long request, void *argument);
uint64_t now_ns(void);
