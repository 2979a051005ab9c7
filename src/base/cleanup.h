/* Scope guards. */
#ifndef HW_BASE_CLEANUP_H
#define HW_BASE_CLEANUP_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HW_SCOPED(release) __attribute__((cleanup(release)))
#define HW_SCOPED_MEMORY HW_SCOPED(hw_release_memory)
#define HW_SCOPED_FD HW_SCOPED(hw_release_fd)
#define HW_SCOPED_FILE HW_SCOPED(hw_release_file)
#define HW_SCOPED_DIRECTORY HW_SCOPED(hw_release_directory)

/* Moves a pointer out of its guard. */
#define HW_TAKE(pointer)                                                                                     \
    ({                                                                                                       \
        __typeof__(pointer) hw_taken = (pointer);                                                            \
        (pointer) = NULL;                                                                                    \
        hw_taken;                                                                                            \
    })

static inline void hw_release_memory(void *variable) {
    void *memory;
    memcpy(&memory, variable, sizeof memory);
    free(memory);
}

static inline void hw_release_fd(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

static inline void hw_release_file(FILE **file) {
    if (*file)
        fclose(*file);
}

static inline void hw_release_directory(DIR **directory) {
    if (*directory)
        closedir(*directory);
}

#endif
