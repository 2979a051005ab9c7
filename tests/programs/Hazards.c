/* What the manuals of ptrace and termios warn of. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* So many threads that stopping them all takes a while. */
enum { CROWD = 400, TELLTALE_FD = 100, RECORD = 10 };

long read_record(const char *terminal) {
    char record[RECORD];
    return read(dup2(open(terminal, O_RDWR | O_NOCTTY), TELLTALE_FD), record, sizeof record);
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static _Atomic int first_of_crowd;

static void *lead_crowd(void *unused) {
    first_of_crowd = gettid();
    return idle(unused);
}

static void *exec_once_traced(void *unused) {
    char text[1024] = "";
    while (!first_of_crowd)
        continue;
    snprintf(text, sizeof text, "/proc/self/task/%d/status", first_of_crowd);
    int status = open(text, O_RDONLY);
    while (pread(status, text, sizeof text - 1, 0) > 0 && strstr(text, "TracerPid:\t0\n"))
        continue;
    execlp("cat", "cat", NULL);
    return unused;
}

void start_crowd(void) {
    pthread_t thread;
    for (int i = 0; i <= CROWD; i++)
        pthread_create(&thread, NULL, !i ? lead_crowd : i < CROWD ? idle : exec_once_traced, NULL);
}
