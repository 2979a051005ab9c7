/* A run reads a thousandth of an image, and most of that in a few loops. So patches choose a place in our
 * code first, and then something that it read.
 *
 * To learn those, the seed is mapped unreadable. Each fault is noted, its page opened, and the page closed
 * again after one instruction. For a site that has been seen enough, it is closed at the next fault. */
#include "fuzz.h"

#include "base/map.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { MAX_VIEWS = 1024, MAX_OPEN = 64, MAX_SITES = 8192, SLOTS = 4 * MAX_SITES, ENOUGH = 64, CALLERS = 2 };

typedef struct view {
    char *start;
    size_t size, offset;
    int protection;
} view;

static struct {
    fuzz_seed *seed; /* NULL unless learning */
    ino_t inode;
    uintptr_t stack_top, last_pc;
    view views[MAX_VIEWS];
    char *open[MAX_OPEN];
    size_t view_count, open_count;
    struct slot {
        uint64_t key;
        uint32_t site, hits;
    } slots[SLOTS];
} watch;

#define UNWATCHED __attribute__((no_sanitize("address", "undefined")))

UNWATCHED static void close_pages(void) {
    while (watch.open_count)
        mprotect(watch.open[--watch.open_count], HW_PAGE, PROT_NONE);
}

FUZZ_WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    struct stat file;
    if (!watch.seed || fd < 0 || fstat(fd, &file) || file.st_ino != watch.inode ||
        watch.view_count == MAX_VIEWS)
        return __real_mmap(address, size, protection, flags, fd, offset);
    char *start = __real_mmap(address, size, PROT_NONE, flags, fd, offset);
    if (start != MAP_FAILED)
        watch.views[watch.view_count++] = (view){start, size, (size_t)offset, protection};
    return start;
}

FUZZ_WRAP(int, munmap, void *address, size_t size) {
    close_pages();
    for (size_t i = watch.view_count; i--;)
        if ((uintptr_t)watch.views[i].start - (uintptr_t)address < size)
            watch.views[i] = watch.views[--watch.view_count];
    return __real_munmap(address, size);
}

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100 };

/* True while the site is still of interest. */
UNWATCHED static bool note(const greg_t *registers, size_t offset) {
    uint64_t key = (uint64_t)registers[REG_RIP];
    uintptr_t frame = (uintptr_t)registers[REG_RBP];
    for (int i = 0; i < CALLERS && frame >= (uintptr_t)registers[REG_RSP] && frame < watch.stack_top; i++) {
        key = key * 0x100000001b3 + ((const uint64_t *)frame)[1];
        frame = *(const uint64_t *)frame;
    }
    size_t index = hw_hash(key);
    while (watch.slots[index % SLOTS].hits && watch.slots[index % SLOTS].key != key)
        index++;
    struct slot *slot = &watch.slots[index % SLOTS];
    if (offset >= watch.seed->size || (!slot->hits && watch.seed->sites.count == MAX_SITES))
        return false;
    if (!slot->hits) {
        *slot = (struct slot){.key = key, .site = (uint32_t)watch.seed->sites.count++};
        watch.seed->sites.at[slot->site] = (fuzz_site){.question = fuzz.question};
    }
    fuzz_site *site = &watch.seed->sites.at[slot->site];
    uint64_t place = site->count < FUZZ_AIMS ? site->count++ : fuzz_below(slot->hits);
    if (place < FUZZ_AIMS)
        site->offsets[place] = (uint32_t)offset;
    return ++slot->hits < ENOUGH;
}

UNWATCHED static void on_signal(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_EFL] &= ~TRAP_FLAG;
    /* One instruction may need two pages. */
    if (number == SIGTRAP || (uintptr_t)registers[REG_RIP] != watch.last_pc || watch.open_count == MAX_OPEN)
        close_pages();
    if (number == SIGTRAP)
        return;
    watch.last_pc = (uintptr_t)registers[REG_RIP];
    for (const view *each = watch.views; each < watch.views + watch.view_count; each++) {
        size_t at = (uintptr_t)info->si_addr - (uintptr_t)each->start;
        if (at >= hw_round_up(each->size, HW_PAGE))
            continue;
        char *page = watch.open[watch.open_count++] = each->start + hw_round_down(at, HW_PAGE);
        mprotect(page, HW_PAGE, each->protection);
        registers[REG_EFL] |= note(registers, each->offset + at) ? TRAP_FLAG : 0;
        return;
    }
    abort();
}

void fuzz_learn_aims(fuzz_seed *seed) {
    struct stat file;
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, fault, trap;
    FUZZ_REQUIRE(!fstat(seed->fd, &file) && HW_RESERVE(&seed->sites, MAX_SITES));
    memset(&watch, 0, sizeof watch);
    watch.seed = seed;
    watch.inode = file.st_ino;
    watch.stack_top = (uintptr_t)__builtin_frame_address(0);
    sigaction(SIGSEGV, &ours, &fault);
    sigaction(SIGTRAP, &ours, &trap);
    fuzz.target->read_seed(seed, UINT32_MAX);
    sigaction(SIGSEGV, &fault, NULL);
    sigaction(SIGTRAP, &trap, NULL);
    watch.seed = NULL;
}
#else
/* Only x86 lets a program step through itself. Patches then fall anywhere. */
void fuzz_learn_aims(fuzz_seed *seed) { (void)seed; }
#endif
