/* System calls made once, with no retry, as careless C libraries make them. A ptrace stop would make
   the first fail with EINTR and the second return short. Each waits for the test to use a FIFO. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Lets the test tell these calls from the runtime's own. */
enum { TELLTALE_FD = 100 };

long wait_for_input(void) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = dup2(epoll_create1(0), TELLTALE_FD);
    epoll_ctl(poller, EPOLL_CTL_ADD, open("fifo", O_RDWR), &event);
    return epoll_wait(poller, &event, 1, -1);
}

long write_megabyte(void) {
    static char zeros[1000000];
    return write(dup2(open("fifo", O_RDWR), TELLTALE_FD), zeros, sizeof zeros);
}
