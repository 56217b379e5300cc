/* Tells which open() of an amdgpu device a descriptor belongs to.
 *
 * Descriptor numbers are duplicated and reused, so each open is tagged with F_SETSIG. Duplicates share that
 * setting, a new open has 0, and it has no effect without O_ASYNC. */
#include "hook.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { LAST_TAG = 64 }; /* the highest signal number */

pthread_mutex_t tables_lock = PTHREAD_MUTEX_INITIALIZER;
static struct device devices[LAST_TAG + 1];

static bool is_amdgpu(int fd)
{
    char name[16] = "";
    struct drm_version version = {.name = name, .name_bytes = sizeof name - 1};
    if (!ASK(fd, CALL_VERSION, &version))
        return false;
    if (!strcmp(name, "radeon"))
        leave_note(NOTE_RADEON);
    return !strcmp(name, "amdgpu");
}

static void ask_info(int fd, uint32_t query, uint32_t subject, void *answer, uint32_t answer_bytes)
{
    struct info_request request = {(uintptr_t)answer, answer_bytes, query, subject, {0}};
    ASK(fd, CALL_INFO, &request);
}

static struct chip chip_of(int fd)
{
    struct info_device device = {0};
    struct info_hw_ip gfx = {0};
    struct info_firmware pfp = {0}, me = {0};
    ask_info(fd, INFO_DEVICE, 0, &device, sizeof device);
    ask_info(fd, INFO_HW_IP, IP_GFX, &gfx, sizeof gfx);
    ask_info(fd, INFO_FIRMWARE, FIRMWARE_PFP, &pfp, sizeof pfp);
    ask_info(fd, INFO_FIRMWARE, FIRMWARE_ME, &me, sizeof me);
    return (struct chip){
        .family = device.family,
        .revision = device.external_revision,
        .major = gfx.major,
        .minor = gfx.minor,
        .db_count = device.rb_count,
        .db_mask = device.rb_mask,
        .pfp_feature = pfp.feature,
        .me_feature = me.feature,
    };
}

static int tag_of(int fd)
{
    int tag = fcntl(fd, F_GETSIG);
    return tag > 0 && tag <= LAST_TAG ? tag : 0;
}

static void release_device(struct device *device)
{
    EACH(buffer, device->buffers)
        release_buffer(buffer);
    free(device->buffers.at);
    free(device->mappings.at);
    free(device->unfinished.at);
    unfinished_count -= device->unfinished.count;
    memset(device, 0, sizeof *device);
}

/* Releases the devices that have been closed, and returns a tag that no descriptor has, or 0. */
static int free_tag(void)
{
    bool is_open[LAST_TAG + 1] = {0};
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors) {
        for (struct dirent *entry; (entry = readdir(descriptors));)
            is_open[tag_of(atoi(entry->d_name))] = true;
        closedir(descriptors);
        for (int tag = 1; tag <= LAST_TAG; tag++) {
            bool is_submitting = devices[tag].in_flight > devices[tag].unfinished.count;
            if (!is_open[tag] && !is_submitting)
                release_device(&devices[tag]);
        }
    }
    for (int tag = 1; tag <= LAST_TAG; tag++)
        if (!is_open[tag] && !devices[tag].opened_ns)
            return tag;
    return 0;
}

/* A descriptor that was inherited has a tag already, which its first owner still relies on. */
static struct device *add_device(int fd, int tag)
{
    if (!tag) {
        tag = free_tag();
        if (!tag || fcntl(fd, F_SETSIG, tag)) {
            stop_recording(EMFILE);
            return NULL;
        }
    }
    devices[tag].opened_ns = now_ns();
    devices[tag].chip = chip_of(fd);
    leave_note(NOTE_AMDGPU);
    return &devices[tag];
}

/* Returns NULL if this is not an amdgpu device, or there is no reason to follow it. */
struct device *find_device(int fd)
{
    struct stat status;
    if (fstat(fd, &status) || !S_ISCHR(status.st_mode) || major(status.st_rdev) != DRM_MAJOR)
        return NULL;
    pthread_mutex_lock(&tables_lock);
    int tag = tag_of(fd);
    struct device *device = &devices[tag];
    if (!device->opened_ns)
        device = !has_stopped() && is_amdgpu(fd) ? add_device(fd, tag) : NULL;
    pthread_mutex_unlock(&tables_lock);
    return device;
}

/* Another thread may have been halfway through a change, so the child starts afresh and frees nothing. */
void forget_devices_after_fork(void)
{
    pthread_mutex_init(&tables_lock, NULL);
    memset(devices, 0, sizeof devices);
}
