/* SPDX-License-Identifier: GPL-2.0 */
/* What the fake device and the fake port mapper need. */
#pragma once

#include <linux/cred.h>
#include <rdma/ib_verbs.h>

#include "kunit/cma/netlink_glue.h"

CMXX_TYPE(struct ib_port_data);
CMXX_HELPER(void, name_fake_device, (struct ib_device * device, const char* name),
            strscpy(device->name, name, sizeof(device->name)));
CMXX_HELPER(unsigned int, count_device_users, (struct ib_device * device),
            return refcount_read(&device->refcount));

/* For the rest of this thread's life. */
CMXX_HELPER(void, drop_net_admin, (void), struct cred* lesser = prepare_creds();
            cap_lower(lesser->cap_effective, CAP_NET_ADMIN); commit_creds(lesser));
CMXX_VALUE(NOT_PERMITTED, EPERM);
