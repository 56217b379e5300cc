/* The one function that the hook replaces. Mesa reaches the kernel through it, with or without libdrm. */
#include "hook.h"

#include <dlfcn.h>
#include <stdarg.h>

int (*real_ioctl)(int fd, unsigned long request, ...);
static _Thread_local bool is_inside; /* so that a signal handler's call cannot wait for our own lock */

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* Makes a call of our own. */
bool ask(int fd, unsigned long request, void *argument)
{
    int result;
    do
        result = real_ioctl(fd, request, argument);
    while (result && errno == EINTR);
    return !result;
}

static bool read_argument(void *to, const void *argument, size_t size_bytes)
{
    struct reader reader;
    if (!open_reader(&reader, NULL, -1))
        return false;
    bool is_read = read_cpu(&reader, to, argument, size_bytes);
    close_reader(&reader);
    return is_read;
}

/* Queries and predicates may lie in a buffer that the driver asks never to map. */
static int create_mappable(int fd, unsigned long request, struct gem_create *argument)
{
    struct gem_create asked;
    if (options & OPTION_LEAVE_VRAM || !read_argument(&asked, argument, sizeof asked))
        return real_ioctl(fd, request, argument);
    argument->flags &= ~(uint64_t)GEM_CREATE_NO_CPU_ACCESS;
    int result = real_ioctl(fd, request, argument);
    if (result) /* on success the answer has replaced the request */
        argument->flags = asked.flags;
    return result;
}

static int close_buffer(struct device *device, int fd, unsigned long request, void *argument)
{
    /* Forget it first, since another thread can be given the handle as soon as the kernel has it back. */
    struct gem_close closed;
    if (read_argument(&closed, argument, sizeof closed))
        forget_buffer(device, closed.handle);
    return real_ioctl(fd, request, argument);
}

static bool is_followed(unsigned long request)
{
    size_t size_bytes = _IOC_SIZE(request);
    switch (_IOC_NR(request)) {
    case CALL_CS: return size_bytes >= sizeof(union cs);
    case CALL_GEM_CREATE: return size_bytes >= sizeof(struct gem_create);
    case CALL_GEM_CLOSE: return size_bytes >= sizeof(struct gem_close);
    case CALL_GEM_USERPTR: return size_bytes >= sizeof(struct gem_userptr);
    case CALL_GEM_VA: return size_bytes >= sizeof(struct gem_va);
    case CALL_USERQ: return true;
    default: return false;
    }
}

static int follow(struct device *device, int fd, unsigned long request, void *argument)
{
    enum call call = _IOC_NR(request);
    if (call == CALL_CS)
        return record_submit(device, fd, request, argument);
    if (call == CALL_GEM_CREATE)
        return create_mappable(fd, request, argument);
    if (call == CALL_GEM_CLOSE)
        return close_buffer(device, fd, request, argument);
    int result = real_ioctl(fd, request, argument);
    if (result)
        return result;
    if (call == CALL_GEM_USERPTR)
        note_user_memory(device, argument);
    else if (call == CALL_GEM_VA)
        note_mapping(device, argument);
    else
        leave_note(NOTE_USER_QUEUES);
    return 0;
}

static int drm_ioctl(int fd, unsigned long request, void *argument)
{
    int earlier_error = errno;
    bool follows = is_followed(request);
    struct device *device = follows || unfinished_count ? find_device(fd) : NULL;
    int result;
    if (device && follows)
        result = follow(device, fd, request, argument);
    else
        result = real_ioctl(fd, request, argument);
    int error = result < 0 ? errno : earlier_error;
    if (device && unfinished_count) /* the call may have been the program's own wait */
        check_unfinished(device, fd, 0);
    errno = error;
    return result;
}

static void after_fork(void)
{
    forget_devices_after_fork();
    forget_submits_after_fork();
}

static void start(void)
{
    int error = errno;
    real_ioctl = dlsym(RTLD_NEXT, "ioctl");
    start_journal();
    pthread_atfork(NULL, NULL, after_fork);
    errno = error;
}

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start);
    if (_IOC_TYPE(request) != DRM_TYPE || is_inside)
        return real_ioctl(fd, request, argument);

    int cancelling; /* ioctl is no cancellation point, but our reads and writes are */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    is_inside = true;
    int result = drm_ioctl(fd, request, argument);
    is_inside = false;
    pthread_setcancelstate(cancelling, NULL);
    return result;
}

#if __SIZEOF_LONG__ == 4 /* the name that a 32-bit program calls if it was built with 64-bit time */
__attribute__((visibility("default"), alias("ioctl"))) int __ioctl_time64(int fd, unsigned long request, ...);
#endif
