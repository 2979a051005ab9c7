/* For LD_PRELOAD: makes requests for memory and threads fail.
 *
 * SHORTAGE=N fails the Nth of them, and SHORTAGE=N+ all from there on. With SHORTAGE=0 none fails, and the
 * file SHORTAGE_LOG gets a line for each: its number, and a hash of the calls that led to it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static atomic_long requests;
static long first_failure;
static bool lasts;
static int log_fd = -1;
static int (*create_thread)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

__attribute__((constructor)) static void begin(void) {
    char *rest;
    create_thread = dlsym(RTLD_NEXT, "pthread_create");
    unsetenv("LD_PRELOAD");        /* a command that is run is not meant */
    backtrace(&(void *){NULL}, 1); /* allocates the first time */
    requests = 0;
    const char *shortage = getenv("SHORTAGE"), *log = getenv("SHORTAGE_LOG");
    first_failure = strtol(shortage ? shortage : "0", &rest, 10);
    lasts = *rest == '+';
    if (!first_failure && log)
        log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
}

static void log_request(long number) {
    void *calls[7];
    unsigned long hash = 0;
    for (int i = backtrace(calls, 7); i--;)
        hash = hash * 4099 + (unsigned long)calls[i] % 4096;
    char line[64];
    if (write(log_fd, line, (size_t)snprintf(line, sizeof line, "%ld %lx\n", number, hash)) < 0)
        abort();
}

static bool fails(void) {
    long number = ++requests;
    if (log_fd >= 0)
        log_request(number);
    if (!first_failure || (lasts ? number < first_failure : number != first_failure))
        return false;
    errno = ENOMEM;
    return true;
}

/* libdw 0.188 does not check the allocation of a unit's table of abbreviations, which is small. */
static bool is_spared(size_t size, void *caller) {
    Dl_info from;
    return size > 512 && size < 1024 && dladdr(caller, &from) && strstr(from.dli_fname, "/libdw.");
}

void *malloc(size_t size) {
    return !is_spared(size, __builtin_return_address(0)) && fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) { return fails() ? NULL : __libc_calloc(count, size); }
void *realloc(void *memory, size_t size) { return size && fails() ? NULL : __libc_realloc(memory, size); }

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    return fails() ? MAP_FAILED : (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    return fails() ? EAGAIN : create_thread(thread, attributes, run, argument);
}
