/* Serves an explorer on loopback, to whoever has its address. */
#ifndef HW_SERVER_SERVER_H
#define HW_SERVER_SERVER_H

#include "heapwright/page.h"

typedef struct server server;

/* Port 0 is any that is free. NULL, with errno set, if it cannot listen. */
server *server_open(uint16_t port);
void server_close(server *self);

/* The page's address, with the token that every request needs. */
const char *server_url(const server *self);

/* For the explorer's `meanwhile`, with the server as its context. */
hw_progress_fn server_take_turn;

/* Calls `announce` once an interrupt would be caught, and answers until there is one. False, with errno set,
 * if either failed. */
bool server_run(server *self, hw_explorer *explorer, bool (*announce)(const void *), const void *context);

#endif
