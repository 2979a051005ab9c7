#include "base/headroom.h"

#include "base/bytes.h"
#include "base/file.h"

#include <stdlib.h>

typedef struct cgroup_files {
    const char *controller; /* as it appears in /proc/self/cgroup */
    const char *mount, *limit, *usage, *reclaimable;
} cgroup_files;

static const cgroup_files CGROUP_VERSIONS[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
};

static uint64_t free_in_group(const cgroup_files *files, const char *group, uint64_t known_free) {
    char text[4096];
    if (!hw_read_text(text, sizeof text, "%s%s/%s", files->mount, group, files->limit))
        return known_free;
    uint64_t limit = strtoull(text, NULL, 10); /* "max" reads as 0 */
    if (!limit || !hw_read_text(text, sizeof text, "%s%s/%s", files->mount, group, files->usage))
        return known_free;
    uint64_t usage = strtoull(text, NULL, 10);
    if (limit >= usage + known_free)
        return known_free;
    if (hw_read_text(text, sizeof text, "%s%s/memory.stat", files->mount, group))
        usage -= hw_min(usage, hw_field_number(text, files->reclaimable));
    return hw_min(known_free, limit - hw_min(limit, usage));
}

/* Any ancestor's limit binds too. Inside a container only the last of them, the mount itself, may exist. */
static uint64_t free_in_hierarchy(const cgroup_files *files, uint64_t known_free) {
    char groups[4096];
    char *group =
        hw_read_text(groups, sizeof groups, "/proc/self/cgroup") ? strstr(groups, files->controller) : NULL;
    if (!group)
        return known_free;
    group += strlen(files->controller);
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        known_free = free_in_group(files, group, known_free);
    }
    return known_free;
}

uint64_t hw_headroom(void) {
    char text[512];
    uint64_t available = UINT64_MAX / 4;
    if (hw_read_text(text, sizeof text, "/proc/meminfo") && hw_field(text, "MemAvailable:"))
        available = hw_field_number(text, "MemAvailable:") * HW_KIB;
    for (size_t i = 0; i < HW_COUNT(CGROUP_VERSIONS); i++)
        available = free_in_hierarchy(&CGROUP_VERSIONS[i], available);
    /* The target's next major collection may need as much again as we take. */
    return available / 2;
}

bool hw_headroom_allows(uint64_t bytes) { return bytes < 4 * HW_MIB || bytes <= hw_headroom(); }
