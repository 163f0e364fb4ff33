/* SPDX-License-Identifier: GPL-2.0 */
/* Generic netlink, processes and per-CPU counters: what rdma_cm needs to explain itself. */
#pragma once

#include <linux/cred.h>
#include <linux/percpu.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <net/genetlink.h>
#include <net/sock.h>
#include <rdma/ib_verbs.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(struct genl_family);
CMXX_TYPE(struct genl_ops);
CMXX_SYMBOL(genl_register_family);
CMXX_SYMBOL(genl_unregister_family);
CMXX_SYMBOL(nla_put);
CMXX_INLINE(genlmsg_cancel);
CMXX_INLINE(genlmsg_end);
CMXX_HELPER(void*, begin_dump_message,
            (struct sk_buff * reply, struct netlink_callback* dump,
             const struct genl_family* family, u8 command),
            return genlmsg_put(reply, NETLINK_CB(dump->skb).portid, dump->nlh->nlmsg_seq, family,
                               NLM_F_MULTI, command));
/* Zeros at first, and kept from one part of a dump to the next. */
CMXX_HELPER(void*, dump_state, (struct netlink_callback * dump), return dump->ctx);
CMXX_VALUE(DUMP_STATE_SIZE, sizeof_field(struct netlink_callback, ctx));
CMXX_HELPER(struct net*, dump_net, (struct netlink_callback * dump),
            return sock_net(dump->skb->sk));
CMXX_HELPER(u32, dump_uid, (struct netlink_callback * dump),
            return __kuid_val(NETLINK_CB(dump->skb).creds.uid));
CMXX_HELPER(bool, dump_is_for_administrator, (struct netlink_callback * dump),
            return netlink_net_capable(dump->skb, CAP_NET_ADMIN));

CMXX_SYMBOL(pid_vnr);
CMXX_INLINE(get_pid);
CMXX_SYMBOL(put_pid);
CMXX_HELPER(struct task_struct*, current_task, (void), return current);
CMXX_HELPER(struct pid*, process_of, (struct task_struct * task),
            return get_task_pid(task, PIDTYPE_TGID));
CMXX_HELPER(u32, uid_of, (struct task_struct * task), return __kuid_val(task_uid(task)));
CMXX_HELPER(const char*, name_of_task, (struct task_struct * task), return task->comm);
CMXX_HELPER(u32, uid_as_seen_here, (u32 uid),
            return from_kuid_munged(current_user_ns(), KUIDT_INIT(uid)));
CMXX_HELPER(void, copy_text, (char* to, const char* from, size_t size),
            strscpy_pad(to, from, size));

/* C++ knows a per-CPU address as a number, since it must not read through one. */
CMXX_HELPER(unsigned long, allocate_per_cpu, (size_t size),
            return (__force unsigned long)__alloc_percpu(size, sizeof(u64)));
CMXX_HELPER(void, free_per_cpu, (unsigned long address), free_percpu((void __percpu*)address));
CMXX_HELPER(void, add_on_this_cpu, (unsigned long counter, u64 amount),
            this_cpu_add(*(u64 __percpu*)counter, amount));
CMXX_HELPER(u64, sum_over_cpus, (unsigned long counter), u64 sum = 0; int cpu;
            for_each_possible_cpu(cpu) sum += *per_cpu_ptr((u64 __percpu*)counter, cpu);
            return sum);

CMXX_INLINE(ktime_get_ns);
CMXX_SYMBOL(ib_device_put);
CMXX_HELPER(struct ib_device*, device_attached_to, (struct net_device * interface),
            return ib_device_get_by_netdev(interface, RDMA_DRIVER_UNKNOWN));
