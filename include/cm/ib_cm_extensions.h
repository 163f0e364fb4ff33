/* SPDX-License-Identifier: GPL-2.0 */
/* What ib_cm offers rdma_cm beyond Linux's interface. */
#pragma once

#include <rdma/ib_cm.h>

/*
 * A prompt id's handler may be called straight from the port's receive callback. There it must
 * not wait for a send, a query or another MAD, or for a lock that is held across one. A new id
 * is not prompt, and neither is one that a request has just created.
 */
void cmxx_ib_cm_set_prompt(struct ib_cm_id* id);
/* ib_cm_insert_listen(), for a handler that takes its requests promptly. */
struct ib_cm_id* cmxx_ib_cm_listen_prompt(struct ib_device* device, ib_cm_handler handler,
                                          __be64 service_id);
/* In a handler: whether this call is free of the receive callback's limits. */
bool cmxx_ib_cm_may_block(struct ib_cm_id* id);

/*
 * Readies an id that has sent a REQ for another, with a new local id so that no answer to the first
 * can reach it. Fails unless the first has `failed`, or else is unanswered and can be withdrawn.
 */
int cmxx_ib_cm_start_over(struct ib_cm_id* id, bool failed);

/* How often the id's latest message that needs an answer has gone: zero while it waits its turn. */
u8 cmxx_ib_cm_count_sends(struct ib_cm_id* id);

/* A request that ib_cm has rejected or dropped by itself. */
struct cmxx_refusal {
    struct ib_device* device;
    u32 port;
    /* The GID table entry that it was sent to, or null. */
    const struct ib_gid_attr* source;
    u64 service_id;
    const void* private_data;
    bool is_look_up;
    enum cmxx_refusal_reason {
        CMXX_REFUSED_NO_LISTENER,
        CMXX_REFUSED_STALE,
        CMXX_REFUSED_PATH,
        CMXX_REFUSED_OVERLOAD,
    } reason;
};

/* There is one watcher, or none, and it must not sleep. This waits for the earlier one's calls. */
void cmxx_ib_cm_watch_refusals(void (*watcher)(const struct cmxx_refusal*));

/* What a prompt listener's handler may return besides zero and an errno. */
enum cmxx_request_verdict {
    /* Call again where the handler may block. */
    CMXX_REQUEST_RETRY_BLOCKING = 0x10000,
    /* From cmxx_lobby_enter(): call again when the lobby has a place for the request. */
    CMXX_REQUEST_PARKED,
};

/*
 * Says that more messages will follow at once, so that the port sends them together: at the flush,
 * or after half a millisecond. Neither call sleeps.
 */
void cmxx_ib_cm_cork(struct ib_device* device, u32 port);
void cmxx_ib_cm_flush(struct ib_device* device, u32 port);

/*
 * A lobby has a place for each request that a backlog allows, none at first. It holds the requests
 * that find no place, so that their senders need not retry.
 */
struct cmxx_lobby;
struct cmxx_lobby* cmxx_lobby_open(void);
void cmxx_lobby_resize(struct cmxx_lobby* lobby, u32 places);
/* `requests` are those that have a place or wait for one. Does not sleep. */
void cmxx_lobby_count(struct cmxx_lobby* lobby, u32* places, u32* requests);
/* Hands every waiting request back to the listener's handler. */
void cmxx_lobby_close(struct cmxx_lobby* lobby);
/*
 * Takes a place and returns zero, or returns what the request's handler must. Without a request,
 * which is one that cannot wait, that is -EBUSY. With no room to wait in, it is -ENOMEM.
 */
int cmxx_lobby_enter(struct cmxx_lobby* lobby, struct ib_cm_id* request);
/* Gives a place back. Does not sleep. */
void cmxx_lobby_leave(struct cmxx_lobby* lobby);
