#include "base/headroom.h"

#include "base/bytes.h"
#include "base/file.h"

#include <stdlib.h>

#define UNLIMITED ((uint64_t)1 << 62)

typedef struct cgroup_files {
    const char *controller; /* as it appears in /proc/self/cgroup */
    const char *mount, *limit, *usage, *reclaimable;
    const char *throttle;  /* a lesser limit, past which the whole group is slowed to a crawl */
    const char *inherited; /* in memory.stat: the least limit of all ancestors, even those out of sight */
} cgroup_files;

static const cgroup_files CGROUP_VERSIONS[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file ", "memory.high", NULL},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file ", NULL, "hierarchical_memory_limit "},
};

/* Lowers `least` by what the group in `folder` allows. */
typedef uint64_t group_measure(const cgroup_files *files, const char *folder, uint64_t least);

static uint64_t least_with(const char *folder, const char *file, uint64_t least) {
    char text[32];
    hw_read_text(text, sizeof text, "%s/%s", folder, file);
    uint64_t limit = strtoull(text, NULL, 10); /* "max" reads as 0 */
    return limit ? hw_min(limit, least) : least;
}

static uint64_t limit_of_group(const cgroup_files *files, const char *folder, uint64_t least) {
    char text[4096];
    uint64_t inherited = files->inherited && hw_read_text(text, sizeof text, "%s/memory.stat", folder)
                             ? hw_field_number(text, files->inherited)
                             : 0;
    return least_with(folder, files->limit, inherited ? hw_min(inherited, least) : least);
}

static uint64_t free_in_group(const cgroup_files *files, const char *folder, uint64_t least) {
    char text[4096];
    uint64_t limit = limit_of_group(files, folder, UNLIMITED);
    limit = files->throttle ? least_with(folder, files->throttle, limit) : limit;
    if (limit == UNLIMITED || !hw_read_text(text, sizeof text, "%s/%s", folder, files->usage))
        return least;
    uint64_t usage = strtoull(text, NULL, 10);
    if (limit >= usage + least)
        return least;
    if (hw_read_text(text, sizeof text, "%s/memory.stat", folder))
        usage -= hw_min(usage, hw_field_number(text, files->reclaimable));
    return hw_min(least, limit - hw_min(limit, usage));
}

/* Any ancestor's limit binds too. Inside a container only the last of them, the mount itself, may exist. */
static uint64_t least_over_groups(const char *process, group_measure *measure, uint64_t least) {
    char groups[4096], folder[sizeof groups + 64];
    hw_read_text(groups, sizeof groups, "/proc/%s/cgroup", process);
    for (const cgroup_files *files = CGROUP_VERSIONS; files < CGROUP_VERSIONS + HW_COUNT(CGROUP_VERSIONS);
         files++) {
        const char *group = strstr(groups, files->controller);
        if (!group)
            continue;
        group += strlen(files->controller);
        /* A group outside our own container shows only in that process's mount. */
        if (!strncmp(group, "/..", 3)) {
            snprintf(folder, sizeof folder, "/proc/%s/root%s", process, files->mount);
            least = measure(files, folder, least);
            continue;
        }
        snprintf(folder, sizeof folder, "%s%.*s", files->mount, (int)strcspn(group, "\n"), group);
        for (char *end = folder + strlen(folder); end >= folder + strlen(files->mount);
             end = strrchr(folder, '/')) {
            *end = '\0';
            least = measure(files, folder, least);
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
