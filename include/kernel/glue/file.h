/* SPDX-License-Identifier: GPL-2.0 */
/* The character device, and the structs that cross it. */
#pragma once

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/uaccess.h>
#include <rdma/ib.h>
#include <rdma/ib_marshall.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_user_cm.h>

#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

CMXX_TYPE(struct file_operations);
CMXX_TYPE(struct miscdevice);
CMXX_TYPE(struct device_attribute);
CMXX_CONST(MISC_DYNAMIC_MINOR);
CMXX_VALUE(POLL_READABLE, EPOLLIN | EPOLLRDNORM);
CMXX_SYMBOL(misc_register);
CMXX_SYMBOL(misc_deregister);
CMXX_SYMBOL(stream_open);
CMXX_SYMBOL(fget);
CMXX_SYMBOL(fput);
CMXX_INLINE(ib_safe_file_access);
CMXX_HELPER(void**, file_private, (struct file * file), return &file->private_data);
CMXX_HELPER(const struct file_operations*, operations_of, (struct file * file), return file->f_op);
CMXX_HELPER(bool, file_is_nonblocking, (struct file * file), return file->f_flags & O_NONBLOCK);
CMXX_HELPER(size_t, array_index_nospec, (size_t index, size_t size),
            return array_index_nospec(index, size));
/*
 * The callers pass whole objects, so the run-time check of the size would add nothing. An
 * architecture that copies inline, as User-Mode Linux does, has no functions without it.
 */
#if defined(INLINE_COPY_FROM_USER) || defined(INLINE_COPY_USER)
#define CMXX_USER_COPY(direction) copy_##direction##_user
#else
#define CMXX_USER_COPY(direction) _copy_##direction##_user
#endif
CMXX_HELPER(bool, read_user, (void* to, u64 from, size_t size),
            return !CMXX_USER_COPY(from)(to, u64_to_user_ptr(from), size));
CMXX_HELPER(bool, write_user, (u64 to, const void* from, size_t size),
            return !CMXX_USER_COPY(to)(u64_to_user_ptr(to), from, size));
CMXX_HELPER(bool, write_resident_user, (u64 to, const void* from, size_t size),
            return !copy_to_user_nofault(u64_to_user_ptr(to), from, size));

CMXX_TYPE(wait_queue_head_t);
CMXX_HELPER(void, init_waitqueue_head, (wait_queue_head_t * queue), init_waitqueue_head(queue));
CMXX_HELPER(void, poll_wait, (struct file * file, wait_queue_head_t* queue, poll_table* table),
            poll_wait(file, queue, table));
CMXX_HELPER(void, wake_up_readers, (wait_queue_head_t * queue),
            wake_up_interruptible_poll(queue, EPOLLIN | EPOLLRDNORM));
CMXX_HELPER(int, wait_until_nonzero, (wait_queue_head_t * queue, const unsigned int* count),
            return wait_event_interruptible(*queue, READ_ONCE(*count)));

/* Private to ib_core, which passes it to a client's get_global_nl_info. */
struct ib_client_nl_info {
    struct sk_buff* message;
    struct device* character_device;
    u32 port;
    u64 abi_version;
};
CMXX_TYPE(struct ib_client_nl_info);

CMXX_CONST(RDMA_USER_CM_ABI_VERSION);
CMXX_TYPE(struct rdma_ucm_cmd_hdr);
CMXX_TYPE(struct rdma_ucm_create_id);
CMXX_TYPE(struct rdma_ucm_destroy_id);
CMXX_TYPE(struct rdma_ucm_bind_ip);
CMXX_TYPE(struct rdma_ucm_bind);
CMXX_TYPE(struct rdma_ucm_resolve_ip);
CMXX_TYPE(struct rdma_ucm_resolve_addr);
CMXX_TYPE(struct rdma_ucm_resolve_route);
CMXX_TYPE(struct rdma_ucm_query);
CMXX_TYPE(struct rdma_ucm_query_route_resp);
CMXX_TYPE(struct rdma_ucm_query_addr_resp);
CMXX_TYPE(struct rdma_ucm_conn_param);
CMXX_TYPE(struct rdma_ucm_ud_param);
CMXX_TYPE(struct rdma_ucm_connect);
CMXX_TYPE(struct rdma_ucm_listen);
CMXX_TYPE(struct rdma_ucm_accept);
CMXX_TYPE(struct rdma_ucm_reject);
CMXX_TYPE(struct rdma_ucm_disconnect);
CMXX_TYPE(struct rdma_ucm_init_qp_attr);
CMXX_TYPE(struct rdma_ucm_notify);
CMXX_TYPE(struct rdma_ucm_join_ip_mcast);
CMXX_TYPE(struct rdma_ucm_join_mcast);
CMXX_TYPE(struct rdma_ucm_get_event);
CMXX_TYPE(struct rdma_ucm_event_resp);
CMXX_TYPE(struct rdma_ucm_set_option);
CMXX_TYPE(struct rdma_ucm_migrate_id);
#if !CMXX_USER_EVENTS
/* Just enough for the C++ to compile. KERNEL_HAS_USER_EVENTS keeps that code from running. */
struct rdma_ucm_write_cm_event {
    u32 id, event, status;
    union {
        u64 arg;
    } param;
};
CMXX_VALUE(RDMA_CM_EVENT_USER, (enum rdma_cm_event_type)18);
CMXX_VALUE(RDMA_CM_EVENT_INTERNAL, (enum rdma_cm_event_type)19);
#endif
CMXX_VALUE(KERNEL_HAS_USER_EVENTS, (bool)CMXX_USER_EVENTS);
CMXX_TYPE(struct rdma_ucm_write_cm_event);
CMXX_TYPE(struct ib_path_rec_data);
CMXX_TYPE(struct ib_user_path_rec);
CMXX_TYPE(struct ib_uverbs_qp_attr);
CMXX_CONST(RDMA_USER_CM_QUERY_ADDR);
CMXX_CONST(RDMA_USER_CM_QUERY_PATH);
CMXX_CONST(RDMA_USER_CM_QUERY_GID);
CMXX_CONST(RDMA_OPTION_ID);
CMXX_CONST(RDMA_OPTION_ID_TOS);
CMXX_CONST(RDMA_OPTION_ID_REUSEADDR);
CMXX_CONST(RDMA_OPTION_ID_AFONLY);
CMXX_CONST(RDMA_OPTION_ID_ACK_TIMEOUT);
CMXX_CONST(RDMA_OPTION_IB);
CMXX_CONST(RDMA_OPTION_IB_PATH);
CMXX_CONST(RDMA_MC_JOIN_FLAG_FULLMEMBER);
CMXX_CONST(RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER);
CMXX_SYMBOL(ib_copy_ah_attr_to_user);
CMXX_SYMBOL(ib_copy_path_rec_to_user);
CMXX_SYMBOL(ib_copy_qp_attr_to_user);
CMXX_SYMBOL(ib_sa_unpack_path);
CMXX_INLINE(sa_convert_path_ib_to_opa);
CMXX_INLINE(sa_convert_path_opa_to_ib);
