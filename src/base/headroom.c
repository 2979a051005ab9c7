#include "base/headroom.h"

#include "base/bytes.h"
#include "base/file.h"

#include <stdlib.h>

#define UNLIMITED ((uint64_t)1 << 62)

typedef struct cgroup_files {
    const char *controller; /* as it appears in /proc/self/cgroup */
    const char *mount, *limit, *usage, *reclaimable;
} cgroup_files;

static const cgroup_files CGROUP_VERSIONS[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
};

/* Lowers `least` by what one group allows. */
typedef uint64_t group_measure(const cgroup_files *files, const char *group, uint64_t least);

static uint64_t limit_of_group(const cgroup_files *files, const char *group, uint64_t least) {
    char text[32];
    hw_read_text(text, sizeof text, "%s%s/%s", files->mount, group, files->limit);
    uint64_t limit = strtoull(text, NULL, 10); /* "max" reads as 0 */
    return limit ? hw_min(limit, least) : least;
}

static uint64_t free_in_group(const cgroup_files *files, const char *group, uint64_t least) {
    char text[4096];
    uint64_t limit = limit_of_group(files, group, UNLIMITED);
    if (limit == UNLIMITED || !hw_read_text(text, sizeof text, "%s%s/%s", files->mount, group, files->usage))
        return least;
    uint64_t usage = strtoull(text, NULL, 10);
    if (limit >= usage + least)
        return least;
    if (hw_read_text(text, sizeof text, "%s%s/memory.stat", files->mount, group))
        usage -= hw_min(usage, hw_field_number(text, files->reclaimable));
    return hw_min(least, limit - hw_min(limit, usage));
}

/* Any ancestor's limit binds too. Inside a container only the last of them, the mount itself, may exist. */
static uint64_t least_over_groups(const char *process, group_measure *measure, uint64_t least) {
    for (const cgroup_files *files = CGROUP_VERSIONS; files < CGROUP_VERSIONS + HW_COUNT(CGROUP_VERSIONS);
         files++) {
        char groups[4096];
        hw_read_text(groups, sizeof groups, "/proc/%s/cgroup", process);
        char *group = strstr(groups, files->controller);
        if (!group)
            continue;
        group += strlen(files->controller);
        for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
            *end = '\0';
            least = measure(files, group, least);
        }
    }
    return least;
}

uint64_t hw_cgroup_limit(int pid) {
    char process[16];
    snprintf(process, sizeof process, "%d", pid);
    return least_over_groups(process, limit_of_group, UNLIMITED) % UNLIMITED;
}

uint64_t hw_headroom(void) {
    char text[512];
    uint64_t available = UNLIMITED;
    if (hw_read_text(text, sizeof text, "/proc/meminfo") && hw_field(text, "MemAvailable:"))
        available = hw_field_number(text, "MemAvailable:") * HW_KIB;
    available = least_over_groups("self", free_in_group, available);
    /* The target's next major collection may need as much again as we take. */
    return available / 2;
}

bool hw_headroom_allows(uint64_t bytes) { return bytes < 4 * HW_MIB || bytes <= hw_headroom(); }
