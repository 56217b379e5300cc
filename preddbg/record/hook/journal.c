/* Writes the journal's files, which journal.py describes. */
#include "hook.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/resource.h>

enum { NAME_BYTES = 64 };
struct path { char text[PATH_MAX + NAME_BYTES]; };

unsigned options;
static char folder[PATH_MAX];
static atomic_bool is_stopped;
static atomic_bool has_failed; /* so what is being put together may lack a part */

void start_journal(void)
{
    const char *given_folder = getenv(FOLDER_VARIABLE), *given_options = getenv(OPTIONS_VARIABLE);
    is_stopped = !given_folder || !given_options;
    if (is_stopped)
        return;
    snprintf(folder, sizeof folder, "%s", given_folder);
    options = atoi(given_options);
}

static const char *path_of(struct path *path, const char *name)
{
    snprintf(path->text, sizeof path->text, "%s/%s", folder, name);
    return path->text;
}

static const char *entry_path(struct path *path, uint64_t name, const char *suffix)
{
    snprintf(path->text, sizeof path->text, "%s/%" PRIu64 "-%d.%s", folder, name, getpid(), suffix);
    return path->text;
}

bool has_stopped(void)
{
    return is_stopped;
}

/* Stops every process, and says why. A rename needs neither a free block nor a free descriptor. */
void stop_recording(int error)
{
    struct path from, to;
    char name[NAME_BYTES];
    snprintf(name, sizeof name, NOTE_STOPPED "%d", error);
    has_failed = true;
    if (!atomic_exchange(&is_stopped, true))
        rename(path_of(&from, LOCK_NAME), path_of(&to, name));
}

/* The recorder holds a lock for as long as it wants submits. Without it, nobody would delete old ones. */
bool is_recording(void)
{
    if (is_stopped)
        return false;
    struct path path;
    int fd = open(path_of(&path, LOCK_NAME), O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        stop_recording(errno);
        return false;
    }
    if (!flock(fd, LOCK_SH | LOCK_NB))
        is_stopped = true;
    close(fd);
    return !is_stopped;
}

static bool write_all(int fd, const char *data, size_t size_bytes)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && size_bytes > limit.rlim_cur) { /* SIGXFSZ would be fatal */
        errno = EFBIG;
        return false;
    }
    for (size_t done = 0; done < size_bytes;) {
        ssize_t moved = write(fd, data + done, size_bytes - done);
        if (moved < 0 && errno != EINTR)
            return false;
        done += MAX(moved, 0);
    }
    return true;
}

static void sync_folder(void)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

static void write_file(const char *path, const char *data, size_t size_bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) {
        stop_recording(errno);
        return;
    }
    if (!write_all(fd, data, size_bytes)) {
        stop_recording(errno); /* what was written fails its checksum, but a `done` still says so by name */
    } else if (options & OPTION_SYNC) {
        fdatasync(fd);
        sync_folder();
    }
    close(fd);
}

void leave_note(const char *name)
{
    struct path path;
    if (!is_stopped)
        write_file(path_of(&path, name), NULL, 0);
}

void add_bytes(byte_list *file, const void *data, size_t size_bytes)
{
    if (RESERVE(*file, file->count + size_bytes)) {
        memcpy(file->at + file->count, data, size_bytes);
        file->count += size_bytes;
    }
}

/* Writes a file with its checksum, and frees it. With no file, the suffix alone is the message. */
void write_entry(uint64_t name, const char *suffix, byte_list *file)
{
    struct path path;
    entry_path(&path, name, suffix);
    if (!file) {
        write_file(path.text, NULL, 0);
        return;
    }
    uint64_t checksum = file->count;
    for (size_t index = 0; index < file->count / 4; index++)
        checksum += ((const uint32_t *)file->at)[index];
    add_bytes(file, &checksum, sizeof checksum);
    write_file(path.text, file->at, has_failed ? 0 : file->count);
    free(file->at);
}

void remove_entry(uint64_t name, const char *suffix)
{
    struct path path;
    unlink(entry_path(&path, name, suffix));
}
