/* The parts of Linux's drm.h and amdgpu_drm.h that the hook uses, so that building it needs no DRM headers.
 * Newer kernels only add fields at the end of a structure. */
#pragma once
#include <linux/ioctl.h>
#include <stddef.h>
#include <stdint.h>

enum { DRM_TYPE = 'd', DRM_MAJOR = 226 };

/* The kernel picks a call by its number alone. The size in a request varies with the caller's headers. */
enum call {
    CALL_VERSION = 0x00,
    CALL_GEM_CLOSE = 0x09,
    CALL_GEM_CREATE = 0x40,
    CALL_GEM_MMAP = 0x41,
    CALL_CS = 0x44,
    CALL_INFO = 0x45,
    CALL_GEM_VA = 0x48,
    CALL_WAIT_CS = 0x49,
    CALL_GEM_USERPTR = 0x51,
    CALL_USERQ = 0x56,
};

struct drm_version {
    int major, minor, patch;
    size_t name_bytes;
    char *name;
    size_t date_bytes;
    char *date;
    size_t description_bytes;
    char *description;
};

struct gem_close { uint32_t handle, pad; };

enum { GEM_CREATE_NO_CPU_ACCESS = 1 << 1 };
struct gem_create { uint64_t size_bytes, alignment, domains, flags; };

struct gem_userptr {
    uint64_t address, size_bytes;
    uint32_t flags, handle;
};

union gem_mmap {
    uint32_t handle;
    uint64_t offset; /* the answer */
};

enum { VA_MAP = 1, VA_UNMAP, VA_CLEAR, VA_REPLACE };
enum { VA_SPARSE = 1 << 4 };
struct gem_va {
    uint32_t handle, pad, operation, flags;
    uint64_t address, offset_bytes, size_bytes;
};

union cs {
    struct {
        uint32_t context, buffer_list, chunk_count, flags;
        uint64_t chunks; /* points to pointers to struct cs_chunk */
    } in;
    uint64_t sequence; /* the answer */
};

enum { CHUNK_IB = 1 };
struct cs_chunk {
    uint32_t id, size_dwords;
    uint64_t data;
};

enum { IP_GFX, IP_COMPUTE, IP_DMA };
struct cs_ib {
    uint32_t pad, flags;
    uint64_t address;
    uint32_t size_bytes, ip, instance, ring;
};

union wait_cs {
    struct {
        uint64_t sequence, deadline_ns; /* on CLOCK_MONOTONIC */
        uint32_t ip, instance, ring, context;
    } in;
    uint64_t is_busy; /* the answer */
};

enum { INFO_HW_IP = 0x02, INFO_FIRMWARE = 0x0e, INFO_DEVICE = 0x16 };
enum { FIRMWARE_ME = 4, FIRMWARE_PFP = 5 };
struct info_request {
    uint64_t answer;
    uint32_t answer_bytes, query, subject, pad[3];
};
struct info_hw_ip { uint32_t major, minor; };
struct info_firmware { uint32_t version, feature; };
struct info_device {
    uint32_t device_id, chip_revision, external_revision, pci_revision, family;
    uint32_t engines_clocks_and_compute_units[25];
    uint32_t rb_mask, rb_count;
};
