/* SPDX-License-Identifier: GPL-2.0 */
/* Which parts of the connection manager's interface this kernel has. Each is 0 or 1. */
#pragma once

#include <linux/version.h>

/* A change whose release is not known is placed at the first supported series that has it. */
#define CMXX_SINCE(major, minor) (LINUX_VERSION_CODE >= KERNEL_VERSION(major, minor, 0))

#define CMXX_RXE_ON_TUNNELS CMXX_SINCE(6, 14)
/* ib_prepare_cm_mra() replaced ib_send_cm_mra(), and rdma_res_to_id() went. */
#define CMXX_PREPARES_MRA CMXX_SINCE(6, 16)
#define CMXX_IB_SERVICES CMXX_SINCE(6, 18)
#define CMXX_USER_EVENTS CMXX_SINCE(6, 18)
#define CMXX_NODE_TYPES CMXX_SINCE(7, 0)

/* KUnit runs on one kernel, so a build for it exports the functions of them all. */
#define CMXX_EXPORTS(wanted) ((wanted) || IS_ENABLED(CMXX_FOR_KUNIT))
