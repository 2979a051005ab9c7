/* Sends one request to a server that this process runs on loopback. Input that starts with a slash is what
 * follows the token in a sound request. Any other is sent as it is, with the token for its first '@'. */
#include "fuzz.h"

#include "server/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static struct {
    server *server;
    hw_explorer *explorer;
    struct sockaddr_in address;
    const char *token; /* between slashes */
    sem_t ready;
} site;

static bool announce(const void *context) {
    (void)context;
    /* The fuzzer, not the server, is to end on these. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    return !sem_post(&site.ready);
}

static void *serve(void *context) {
    server_run(site.server, site.explorer, announce, context);
    fuzz_fail("the server runs on");
}

static void start_server(void) {
    FUZZ_REQUIRE((site.server = server_open(0)));
    hw_page_options options = {
        .with_values = true, .limit = 20, .meanwhile = server_take_turn, .meanwhile_context = site.server};
    FUZZ_REQUIRE(!hw_explorer_open(fuzz_open_sound("ghc/threads"), &options, &site.explorer));
    char *path;
    uint16_t port = (uint16_t)strtoul(strrchr(server_url(site.server), ':') + 1, &path, 10);
    site.address = (struct sockaddr_in){AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    site.token = path;
    pthread_t thread;
    FUZZ_REQUIRE(!sem_init(&site.ready, 0, 0) && !pthread_create(&thread, NULL, serve, NULL));
    TEMP_FAILURE_RETRY(sem_wait(&site.ready));
}

static void put_request(FILE *out, const uint8_t *bytes, size_t size) {
    if (*bytes == '/') {
        fprintf(out, "GET %s", site.token);
        for (size_t i = 1; i < size; i++)
            fprintf(out, bytes[i] > ' ' && bytes[i] < 0x7f ? "%c" : "%%%02x", bytes[i]);
        fputs(" HTTP/1.0\r\nHost: localhost\r\n\r\n", out);
        return;
    }
    const uint8_t *mark = memchr(bytes, '@', size);
    fwrite(bytes, 1, mark ? (size_t)(mark - bytes) : size, out);
    if (mark) {
        fputs(site.token, out);
        fwrite(mark + 1, 1, size - (size_t)(mark + 1 - bytes), out);
    }
}

void fuzz_read_request(const uint8_t *bytes, size_t size) {
    if (!site.server)
        start_server();
    if (!size)
        return;
    HW_SCOPED_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Or closed connections would use up the ports. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    FUZZ_REQUIRE(!TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&site.address, sizeof site.address)));
    HW_SCOPED_MEMORY char *request = NULL, *reply = NULL;
    size_t length;
    FILE *out = open_memstream(&request, &length);
    put_request(out, bytes, size);
    fclose(out);
    send(fd, request, length, MSG_NOSIGNAL);
    if (*bytes != '/')
        shutdown(fd, SHUT_WR);

    out = open_memstream(&reply, &length);
    char part[1 << 14];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, part, sizeof part))) > 0;)
        fwrite(part, 1, (size_t)got, out);
    fclose(out);
    if (getenv("FUZZ_VERBOSE"))
        fprintf(stderr, "%.2000s\n", reply);
    const char *body = strstr(reply, "\r\n\r\n"), *type = strstr(reply, "Content-Type: application/json");
    FUZZ_REQUIRE(*bytes != '/' || body);
    if (*bytes == '/' && type && type < body)
        fuzz_check_json(body, length - (size_t)(body - reply));
}
