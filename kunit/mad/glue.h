/* SPDX-License-Identifier: GPL-2.0 */
/* What ib_cm's tests need to make devices, send raw packets and read counters. */
#pragma once

#include <linux/fs.h>
#include <linux/umh.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include "kernel/glue/bind.h"

CMXX_HELPER(int, run_in_shell, (const char* script),
            char* arguments[] = {"sh", "-ec", (char*)script, NULL};
            char* environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
            return call_usermodehelper("/bin/sh", arguments, environment, UMH_WAIT_PROC));
CMXX_HELPER(long, read_small_file, (const char* path, char* text, size_t size),
            struct file* file = filp_open(path, O_RDONLY, 0);
            loff_t at = 0; long got; if (IS_ERR(file)) return PTR_ERR(file);
            got = kernel_read(file, text, size, &at); filp_close(file, NULL); return got);
CMXX_SYMBOL(kstrtouint);

CMXX_TYPE(struct ib_ah);
CMXX_TYPE(struct ib_cq);
CMXX_TYPE(struct ib_cqe);
CMXX_TYPE(struct ib_port_attr);
CMXX_TYPE(struct ib_port_immutable);
CMXX_TYPE(struct ib_recv_wr);
CMXX_TYPE(struct ib_send_wr);
CMXX_TYPE(struct ib_sge);
CMXX_TYPE(struct ib_ud_wr);
CMXX_TYPE(struct rdma_ah_init_attr);
CMXX_TYPE(enum ib_kernel_cap_flags);
CMXX_TYPE(enum ib_send_flags);
CMXX_VALUE(MANAGEMENT_QKEY, (u32)IB_QP1_QKEY);
CMXX_VALUE(CHANNEL_ADAPTER_NODE, (u8)RDMA_NODE_IB_CA);
/* An InfiniBand port with no subnet manager or administrator to talk to. */
CMXX_VALUE(BARE_INFINIBAND_PORT,
           (u32)(RDMA_CORE_CAP_PROT_IB | RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_CM));
CMXX_SYMBOL(_ib_alloc_device);
CMXX_SYMBOL(ib_dealloc_device);
CMXX_SYMBOL(ib_device_get_by_netdev);
CMXX_SYMBOL(ib_device_put);
CMXX_SYMBOL(ib_register_device);
CMXX_SYMBOL(ib_unregister_device);
CMXX_SYMBOL(dev_get_by_name);
