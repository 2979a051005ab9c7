/* The runtime's own account of its heap. It is taken in C, so that no Haskell code runs between the
   collection, the figures and the stop. */
#include <Rts.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static RTSStats statistics(void) {
    RTSStats stats;
    getRTSStats(&stats);
    return stats;
}

void report_and_stop(void) {
    RTSStats stats = statistics();
    printf("live_bytes=%llu collections=%u major_collections=%u\n", (unsigned long long)stats.gc.live_bytes,
           stats.gcs, stats.major_gcs);
    fflush(stdout);
    raise(SIGSTOP);
}

/* Finalizers and the I/O managers have work to finish; it shows as allocation. */
static void collect_until_quiet(void) {
    for (int quiet_rounds = 0; quiet_rounds < 3;) {
        uint64_t before = statistics().allocated_bytes;
        usleep(10000);
        performMajorGC();
        quiet_rounds = statistics().allocated_bytes == before ? quiet_rounds + 1 : 0;
    }
}

void collect_and_stop(void) {
    collect_until_quiet();
    Time interval = RtsFlags.ProfFlags.heapProfileInterval;
    RtsFlags.ProfFlags.heapProfileInterval = 0; /* as -i0: under -hT, this collection takes a census */
    performMajorGC();
    RtsFlags.ProfFlags.heapProfileInterval = interval;
    fflush(NULL);
    report_and_stop();
}
