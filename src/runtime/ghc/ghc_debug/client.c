/* The stub's client is a process of its own, in a session of its own and deaf to signals, so that it ends the
 * conversation properly whatever becomes of us. */
#include "runtime/import.h"

#include "base/clock.h"
#include "runtime/ghc/ghc_debug/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

/* Seconds: the least wait for a first answer, and the wait for the last before the user is told. */
#define LEAST_PATIENCE 1.0
#define GRACE 2.0

/* Small enough to pass through a pipe whole. */
typedef struct verdict {
    hw_error_kind kind;
    char message[1024]; /* empty for success */
    double pause_seconds;
    uint64_t size;
} verdict;

bool hw_is_ghc_debug_stub(const char *name) {
    return !strncmp(name, "unix:", strlen("unix:")) || !strncmp(name, "tcp:", strlen("tcp:"));
}

hw_error *hw_stub_converse(stub_transcript *transcript) {
    hw_cursor reply;
    ghc_answers answers = {0};
    HW_TRY(hw_stub_begin_transcript(transcript));
    HW_TRY(hw_stub_call(transcript, GHC_ASK_VERSION, &reply));
    hw_ghc_read_version(&reply, &answers);
    hw_image image = {.program = transcript->link->name};
    ghc_runtime build = {.base.image = &image};
    HW_TRY(hw_ghc_take_answered_build(&build, &answers, &transcript->arena));
    HW_TRY(hw_stub_pause(transcript->link));
    return hw_stub_walk(transcript, &build);
}

/* Whoever reads our output must not wait for the client too. */
static void close_all_but(int a, int b, int c) {
    HW_SCOPED_DIRECTORY DIR *open_files = opendir("/proc/self/fd");
    for (const struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && fd != a && fd != b && fd != c && fd != dirfd(open_files))
            close(fd);
    }
}

static _Noreturn void be_client(stub_link *link, hw_spool spool, double patience) {
    int news_fd = link->listener_fd;
    prctl(PR_SET_NAME, "hw-stub-client"); /* killall is to miss it */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    close_all_but(link->fd, news_fd, spool.fd);
    link->deadline = hw_now() + patience;
    stub_transcript transcript = {.link = link, .spool = spool};
    hw_error *error = hw_stub_converse(&transcript);
    hw_error *unfinished = hw_stub_finish(link, link->must_resume ? GRACE : 0);
    bool must_stay = unfinished && link->owed && !link->is_broken;
    if (!error)
        error = unfinished ? unfinished : hw_stub_end_transcript(&transcript);

    verdict told = {.pause_seconds = link->resumed_at - link->paused_at, .size = transcript.spool.size};
    if (error) {
        told.kind = error->kind;
        snprintf(told.message, sizeof told.message, "%s%s", error->message,
                 !link->must_resume ? ""
                 : must_stay        ? "; it will be resumed as soon as its stub answers"
                                    : "; its program may be left paused");
    }
    bool is_told = write(news_fd, &told, sizeof told) == sizeof told;
    if (must_stay)
        hw_error_free(hw_stub_finish(link, INFINITY));
    _exit(!is_told);
}

/* By way of a child that exits at once, so that nobody has to wait for the client. */
static void detach_client(stub_link *link, hw_spool spool, double patience) {
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int child = fork();
    if (!child) {
        if (setsid() >= 0 && !fork())
            be_client(link, spool, patience);
        _exit(0);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

hw_error *hw_ask_ghc_debug_stub(const char *name, const hw_limits *limits, hw_work *work, hw_image *image,
                                hw_input *input) {
    *input = (hw_input){.name = name, .fd = -1};
    double patience = limits->max_wait > LEAST_PATIENCE ? limits->max_wait : LEAST_PATIENCE;
    HW_TRY(hw_begin_step(work, "asking the stub"));
    hw_spool spool;
    hw_error *error = hw_spool_open(&spool);
    input->fd = spool.fd;
    HW_TRY(error);
    HW_SCOPED_FD int fd = -1;
    HW_TRY(hw_stub_connect(name, patience, &fd));
    HW_SCOPED_MEMORY stub_link *link = calloc(1, sizeof *link);
    int news[2];
    if (!link || pipe2(news, O_CLOEXEC))
        return hw_fail(HW_ERROR_RESOURCES, "cannot speak to %s: %m", name);
    HW_SCOPED_FD int news_fd = news[0];
    link->name = name;
    link->fd = fd;
    link->listener_fd = news[1];
    link->max_pause = limits->max_pause;
    detach_client(link, spool, patience);
    close(news[1]);

    verdict told;
    if (TEMP_FAILURE_RETRY(read(news_fd, &told, sizeof told)) != sizeof told)
        return hw_fail(
            HW_ERROR_RESOURCES,
            "the process that speaks to %s was killed or could not start; the program may be left paused",
            name);
    if (*told.message)
        return hw_fail(told.kind, "%s", told.message);
    image->pause_seconds = told.pause_seconds;
    image->time = (uint64_t)time(NULL);
    input->size = told.size;
    return hw_input_map(input, image);
}
