/* Other users of the machine can reach loopback, and so can any site that the user visits. The token keeps
 * both out. It is in the path, not in a cookie, since browsers send those to every port of a host.
 *
 * There is one thread. An SQL statement may run for minutes, so it runs outside the event loop, and turns
 * that loop as it goes. */
#include "server/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

enum { TOKEN_BYTES = 16, PREFIX_LENGTH = 2 * TOKEN_BYTES + 2, FORBIDDEN = 403 };
enum { MAX_REQUEST = 1 << 17, IDLE_SECONDS = 60 };

struct server {
    struct event_base *events;
    struct evhttp *http;
    hw_explorer *explorer;
    struct evhttp_request *next_statement;
    bool must_stop_statement, is_ending;
    char prefix[PREFIX_LENGTH + 1]; /* "/TOKEN/" */
    char url[PREFIX_LENGTH + 32];
};

/* A site that has pointed its own name at loopback still sends that name. The port is free, so that a
 * tunnel may end on another. */
static bool is_for_loopback(const char *host) {
    static const char *const NAMES[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < sizeof NAMES / sizeof *NAMES; i++) {
        if (strncasecmp(host, NAMES[i], strlen(NAMES[i])) != 0)
            continue;
        const char *port = host + strlen(NAMES[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

/* A browser names the page that asks whenever that is another site's. */
static bool is_own_origin(const char *origin, const char *host) {
    static const char SCHEME[] = "http://";
    return !origin ||
           (!strncmp(origin, SCHEME, strlen(SCHEME)) && !strcasecmp(origin + strlen(SCHEME), host));
}

/* Takes as long wherever the first difference is. */
static bool has_token(const server *self, const char *path) {
    if (!path || strlen(path) < PREFIX_LENGTH)
        return false;
    volatile int difference = 0;
    for (size_t i = 0; i < PREFIX_LENGTH; i++)
        difference |= path[i] ^ self->prefix[i];
    return !difference;
}

static void reply(struct evhttp_request *request, int status, const char *type, const char *body,
                  size_t length) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Content-Security-Policy", "frame-ancestors 'none'");
    evhttp_add_header(headers, "Cross-Origin-Resource-Policy", "same-origin");
    if (evbuffer_add(evhttp_request_get_output_buffer(request), body, length))
        status = HTTP_INTERNAL;
    evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int status, const char *reason) {
    reply(request, status, "text/plain; charset=utf-8", reason, strlen(reason));
}

static void reply_json(struct evhttp_request *request, const char *json) {
    reply(request, HTTP_OK, "application/json", json, strlen(json));
}

static void answer_with(server *self, struct evhttp_request *request, const char *question,
                        const struct evkeyvalq *parameters) {
    const char *offset = evhttp_find_header(parameters, "offset");
    char *json = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&json, &length);
    if (!stream) {
        refuse(request, HTTP_INTERNAL, "out of memory\n");
        return;
    }
    hw_error *error = hw_explorer_answer(self->explorer, question, evhttp_find_header(parameters, "what"),
                                         offset ? strtoull(offset, NULL, 10) : 0, stream);
    /* When memory runs out, the stream drops bytes without an error. */
    bool is_whole = !fclose(stream) && json && length > 2 && !strcmp(json + length - 2, "}\n");
    if (error || !is_whole)
        refuse(request, HTTP_INTERNAL, error ? error->message : "out of memory\n");
    else
        reply_json(request, json);
    hw_error_free(error);
    free(json);
}

static void answer(server *self, struct evhttp_request *request) {
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *query = evhttp_uri_get_query(uri);
    struct evkeyvalq parameters;
    if (evhttp_parse_query_str(query ? query : "", &parameters)) {
        refuse(request, HTTP_BADREQUEST, "The query is malformed.\n");
        return;
    }
    answer_with(self, request, evhttp_uri_get_path(uri) + PREFIX_LENGTH, &parameters);
    evhttp_clear_headers(&parameters);
}

/* Stops the statement that runs or waits. `next` may be NULL. */
static void replace_statement(server *self, struct evhttp_request *next) {
    if (self->next_statement)
        reply_json(self->next_statement, "{\"schema\":1,\"error\":\"the statement was interrupted\"}\n");
    self->next_statement = next;
    self->must_stop_statement = true;
}

static void handle(struct evhttp_request *request, void *context) {
    server *self = context;
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *host = evhttp_find_header(headers, "Host");
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (!is_for_loopback(host)) {
        refuse(request, FORBIDDEN, "This server answers only as 127.0.0.1 or localhost.\n");
    } else if (!is_own_origin(evhttp_find_header(headers, "Origin"), host)) {
        refuse(request, FORBIDDEN, "This server answers only its own page.\n");
    } else if (!has_token(self, path)) {
        refuse(request, FORBIDDEN, "Open the whole address that heapwright printed.\n");
    } else if (!path[PREFIX_LENGTH]) {
        size_t length;
        const char *page = hw_explorer_page(self->explorer, &length);
        reply(request, HTTP_OK, "text/html; charset=utf-8", page, length);
    } else if (!strcmp(path + PREFIX_LENGTH, "sql")) {
        replace_statement(self, request);
    } else if (!strcmp(path + PREFIX_LENGTH, "stop")) {
        replace_statement(self, NULL);
        reply_json(request, "{\"schema\":1}\n");
    } else {
        answer(self, request);
    }
}

/* With no descriptor to spare, the connection stays in the queue, and would keep a CPU busy. */
static void rest(struct evconnlistener *listener, void *context) {
    (void)listener, (void)context;
    nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

static void stay_quiet(int severity, const char *message) { (void)severity, (void)message; }

static bool listen_on(server *self, uint16_t port) {
    uint8_t token[TOKEN_BYTES];
    event_set_log_callback(stay_quiet);
    if (getrandom(token, sizeof token, 0) != sizeof token || !(self->events = event_base_new()) ||
        !(self->http = evhttp_new(self->events)))
        return false;
    self->prefix[0] = '/';
    for (size_t i = 0; i < TOKEN_BYTES; i++)
        snprintf(self->prefix + 1 + 2 * i, 4, "%02x/", token[i]);
    evhttp_set_allowed_methods(self->http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(self->http, MAX_REQUEST);
    evhttp_set_max_body_size(self->http, 0);
    evhttp_set_timeout(self->http, IDLE_SECONDS);
    evhttp_set_gencb(self->http, handle, self);

    struct evhttp_bound_socket *socket = evhttp_bind_socket_with_handle(self->http, "127.0.0.1", port);
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    if (!socket || getsockname(evhttp_bound_socket_get_fd(socket), (struct sockaddr *)&address, &size))
        return false;
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(socket), rest);
    snprintf(self->url, sizeof self->url, "http://127.0.0.1:%u%s", ntohs(address.sin_port), self->prefix);
    return true;
}

server *server_open(uint16_t port) {
    server *self = calloc(1, sizeof *self);
    if (!self || listen_on(self, port))
        return self;
    int cause = errno;
    server_close(self);
    errno = cause;
    return NULL;
}

void server_close(server *self) {
    if (self->http)
        evhttp_free(self->http);
    if (self->events)
        event_base_free(self->events);
    free(self);
}

const char *server_url(const server *self) { return self->url; }

bool server_take_turn(void *context, const char *step) {
    (void)step;
    server *self = context;
    event_base_loop(self->events, EVLOOP_NONBLOCK);
    return !self->must_stop_statement && !self->is_ending;
}

static bool serve(server *self) {
    while (!self->is_ending) {
        struct evhttp_request *statement = self->next_statement;
        self->next_statement = NULL;
        self->must_stop_statement = false;
        if (statement)
            answer(self, statement);
        else if (event_base_loop(self->events, EVLOOP_ONCE) < 0)
            break;
    }
    replace_statement(self, NULL);
    return self->is_ending;
}

static void end(evutil_socket_t number, short what, void *self) {
    (void)number, (void)what;
    ((server *)self)->is_ending = true;
}

bool server_run(server *self, hw_explorer *explorer, bool (*announce)(const void *), const void *context) {
    self->explorer = explorer;
    struct event *ends[] = {evsignal_new(self->events, SIGINT, end, self),
                            evsignal_new(self->events, SIGTERM, end, self)};
    bool has_served = ends[0] && ends[1] && !event_add(ends[0], NULL) && !event_add(ends[1], NULL) &&
                      announce(context) && signal(SIGPIPE, SIG_IGN) != SIG_ERR && serve(self);
    for (size_t i = 0; i < sizeof ends / sizeof(struct event *); i++)
        if (ends[i])
            event_free(ends[i]);
    return has_served;
}
