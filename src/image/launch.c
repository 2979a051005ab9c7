#include "image/launch.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/glob.h"
#include "image/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define WRAPPERS "cabal|stack"
#define TOOLS "@(" WRAPPERS "|ghc|ghc-[0-9]*|ghc-pkg*|setup|Setup|alex|happy|hsc2hs*|haddock*)"

static const int PASSED_ON[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
static struct sigaction displaced[HW_COUNT(PASSED_ON)];
static volatile sig_atomic_t recipient;

/* What the terminal sends, it sends to the whole process group. */
static void pass_on(int number, siginfo_t *details, void *context) {
    (void)context;
    int saved = errno;
    if (recipient && details->si_code != SI_KERNEL)
        kill(recipient, number);
    errno = saved;
}

static void tell(int fd, int news) {
    if (write(fd, &news, sizeof news) != sizeof news)
        _exit(1);
}

static bool hear(int fd, int *news) {
    return TEMP_FAILURE_RETRY(read(fd, news, sizeof *news)) == sizeof *news;
}

/* Tells the command's pid or a negated errno, and later its status. All signals are blocked. */
static _Noreturn void keep(char *const *command, const sigset_t *mask, int news_fd) {
    struct sigaction reaping;
    int failure[2], cause = 0;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &reaping);
    prctl(PR_SET_CHILD_SUBREAPER, 1UL);
    int pid = pipe2(failure, O_CLOEXEC) ? -1 : fork();
    if (!pid) {
        sigaction(SIGCHLD, &reaping, NULL);
        pthread_sigmask(SIG_SETMASK, mask, NULL);
        execvp(command[0], command);
        tell(failure[1], errno);
        _exit(1);
    }
    if (pid < 0)
        cause = errno;
    else if (!close(failure[1]))
        hear(failure[0], &cause);
    /* There is no exec to close the caller's files, and one held here would keep a pipe from ending. */
    news_fd = dup2(news_fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    tell(news_fd, cause ? -cause : pid);
    for (int status, ended; !cause && (ended = wait(&status)) > 0;)
        if (ended == pid) {
            tell(news_fd, status);
            break;
        }
    _exit(0);
}

hw_error *hw_launch(char *const *command, hw_child *child) {
    const char *slash = strrchr(command[0], '/');
    *child = (hw_child){.news_fd = -1, .name = slash ? slash + 1 : command[0]};
    int news[2], pid = -ECHILD;
    if (recipient)
        return hw_fail(HW_ERROR_USAGE, "cannot run %s: another command is still running", command[0]);
    if (pipe2(news, O_CLOEXEC))
        return hw_fail(HW_ERROR_RESOURCES, "cannot run %s: %m", command[0]);
    child->news_fd = news[0];
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    child->keeper = fork();
    if (!child->keeper)
        keep(command, &mask, news[1]);
    pid = child->keeper < 0 ? -errno : pid;
    close(news[1]);
    hear(child->news_fd, &pid);
    if (pid > 0) {
        recipient = child->pid = pid;
        struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
        for (size_t i = 0; i < HW_COUNT(PASSED_ON); i++)
            sigaction(PASSED_ON[i], &action, &displaced[i]);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return pid > 0 ? NULL : hw_fail(HW_ERROR_TARGET, "cannot run %s: %s", command[0], strerror(-pid));
}

bool hw_child_wait(hw_child *child, double seconds) {
    struct timespec length = hw_timespec(seconds);
    struct pollfd news = {child->news_fd, POLLIN, 0};
    if (child->has_ended || (seconds >= 0 && ppoll(&news, 1, &length, NULL) <= 0))
        return child->has_ended;
    if (!hear(child->news_fd, &child->wait_status))
        child->wait_status = SIGKILL; /* only that silences the keeper */
    recipient = 0;
    for (size_t i = 0; i < HW_COUNT(PASSED_ON); i++)
        sigaction(PASSED_ON[i], &displaced[i], NULL);
    return child->has_ended = true;
}

void hw_child_release(hw_child *child) {
    if (child->pid)
        hw_child_wait(child, -1);
    if (child->keeper > 0)
        TEMP_FAILURE_RETRY(waitpid(child->keeper, NULL, 0));
    hw_release_fd(&child->news_fd);
    child->pid = child->keeper = 0;
    child->news_fd = -1;
}

/* A compiler that was asked for by name is no mere tool. */
static bool is_tool(const hw_child *child, int pid) {
    char name[32];
    hw_read_text(name, sizeof name, "/proc/%d/comm", pid);
    name[strcspn(name, "\n")] = '\0';
    return hw_fits_known(TOOLS, name) &&
           (hw_fits_known("@(" WRAPPERS ")", name) || !hw_fits_known(TOOLS, child->name) ||
            hw_fits_known("@(" WRAPPERS ")", child->name));
}

/* Not every kernel lists a process's children, but each process names its parent. */
static hw_error *list_parents(hw_u64s *pairs) {
    HW_SCOPED_DIRECTORY DIR *all = opendir("/proc");
    if (!all)
        return hw_fail(HW_ERROR_TARGET, "cannot list processes in /proc: %m");
    for (struct dirent *entry; (entry = readdir(all));) {
        char text[128];
        uint64_t pid = strtoull(entry->d_name, NULL, 10);
        const char *rest = pid && hw_read_text(text, sizeof text, "/proc/%s/stat", entry->d_name)
                               ? strrchr(text, ')')
                               : NULL;
        if (rest && strlen(rest) > 4)
            HW_TRY(HW_APPEND(pairs, (uint64_t)strtoull(rest + 4, NULL, 10) << 32 | pid));
    }
    HW_SORT(pairs, hw_compare_keys);
    return NULL;
}

static int compare_descendants(const void *a, const void *b) {
    const hw_descendant *left = a, *right = b;
    int order = left->is_tool - right->is_tool;
    return order ? order : hw_compare(right->resident, left->resident);
}

hw_error *hw_child_descendants(const hw_child *child, hw_descendants *found) {
    HW_SCOPED_ARRAY hw_u64s pairs = {0};
    HW_TRY(list_parents(&pairs));
    found->count = 0;
    for (size_t next = 0; next <= found->count && found->count < pairs.count; next++) {
        uint64_t parent = (uint64_t)(next ? found->at[next - 1].pid : child->keeper);
        for (size_t i = HW_COUNT_BELOW(&pairs, parent << 32); i < pairs.count && pairs.at[i] >> 32 == parent;
             i++) {
            int pid = (int)(uint32_t)pairs.at[i];
            HW_TRY(HW_APPEND(found, (hw_descendant){pid, hw_resident_size(pid), is_tool(child, pid)}));
        }
    }
    HW_SORT(found, compare_descendants);
    return NULL;
}
