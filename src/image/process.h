/* Reading a running process, without stopping it. */
#ifndef HW_IMAGE_PROCESS_H
#define HW_IMAGE_PROCESS_H

#include "image/image.h"

#include <sys/uio.h>

typedef struct hw_process {
    int pid;
    int stand_in; /* the thread that it is read through, if its first has exited; else 0 */
    int memory_fd, page_map_fd;
    bool through_file; /* process_vm_readv is denied, as some sandboxes do */
} hw_process;

/* A thread's id stands for its process. Close it whether or not this fails. */
hw_error *hw_process_open(int pid, hw_process *process);
void hw_process_close(hw_process *process);

/* The entry in /proc that shows its memory and its files. */
static inline int hw_process_entry(const hw_process *process) {
    return process->stand_in ? process->stand_in : process->pid;
}

/* A file in that entry. NULL, with errno, on failure. */
FILE *hw_process_open_lines(const hw_process *process, const char *name);

/* Fails once the program that was opened is gone: by an exit, whoever has the pid now, or by an exec. */
hw_error *hw_process_check(const hw_process *process);

bool hw_process_read(const hw_process *process, uint64_t address, void *out, uint64_t size);

/* Copies each remote piece to its local twin, passing over the pages that cannot be read. */
hw_error *hw_process_gather(const hw_process *process, const struct iovec *local, const struct iovec *remote,
                            size_t count);

/* Replaces the image's mappings. */
hw_error *hw_process_mappings(const hw_process *process, hw_image *image);

/* The very file that is mapped, or -1. */
int hw_process_open_file(const hw_process *process, const hw_mapping *mapping, bool *is_executable);

/* Gives the image the command line, the auxiliary vector and the time. */
void hw_process_describe(const hw_process *process, hw_image *image);

#endif
