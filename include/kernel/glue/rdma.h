/* SPDX-License-Identifier: GPL-2.0 */
/* ib_core: devices, GIDs, addresses, path records and QPs. */
#pragma once

#include <rdma/ib.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_verbs.h>
#include <rdma/opa_addr.h>

#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

/* ib_core exports these without a public prototype. */
void rdma_copy_src_l2_addr(struct rdma_dev_addr* to, const struct net_device* from);
unsigned long roce_gid_type_mask_support(struct ib_device* device, u32 port);

CMXX_TYPE(struct ib_client);
CMXX_TYPE(struct ib_device);
CMXX_TYPE(struct ib_device_attr);
CMXX_TYPE(struct ib_device_ops);
CMXX_CONST(RDMA_NODE_IB_CA);
CMXX_CONST(RDMA_NODE_RNIC);
CMXX_CONST(RDMA_NODE_UNSPECIFIED);
CMXX_SYMBOL(ib_register_client);
CMXX_SYMBOL(ib_unregister_client);
CMXX_SYMBOL(ib_set_client_data);
CMXX_SYMBOL(ib_get_cached_port_state);
CMXX_SYMBOL(rdma_dev_access_netns);
CMXX_SYMBOL(rdma_node_get_transport);
CMXX_INLINE(ib_get_client_data);
CMXX_INLINE(rdma_start_port);
CMXX_INLINE(rdma_end_port);
CMXX_INLINE(rdma_cap_af_ib);
CMXX_INLINE(rdma_cap_ib_cm);
CMXX_INLINE(rdma_cap_ib_sa);
CMXX_INLINE(rdma_cap_iw_cm);
CMXX_INLINE(rdma_cap_opa_ah);
CMXX_INLINE(rdma_protocol_ib);
CMXX_INLINE(rdma_protocol_iwarp);
CMXX_INLINE(rdma_protocol_roce);
CMXX_INLINE(rdma_protocol_roce_eth_encap);
CMXX_INLINE(rdma_protocol_roce_udp_encap);
/* Not dev_name(), which a rename frees under its readers. */
CMXX_HELPER(const char*, ib_device_name, (struct ib_device * device), return device->name);
CMXX_HELPER(int, gid_table_length, (struct ib_device * device, u32 port),
            return device->port_data[port].immutable.gid_tbl_len);

CMXX_TYPE(union ib_gid);
CMXX_TYPE(struct ib_gid_attr);
CMXX_SYMBOL(ib_find_cached_pkey);
CMXX_SYMBOL(ib_get_cached_pkey);
CMXX_SYMBOL(rdma_find_gid);
CMXX_SYMBOL(rdma_find_gid_by_port);
CMXX_SYMBOL(rdma_get_gid_attr);
CMXX_SYMBOL(rdma_hold_gid_attr);
CMXX_SYMBOL(rdma_put_gid_attr);
CMXX_SYMBOL(rdma_query_gid);
CMXX_SYMBOL(rdma_read_gid_attr_ndev_rcu);
CMXX_SYMBOL(rdma_read_gid_l2_fields);
CMXX_SYMBOL(roce_gid_type_mask_support);
CMXX_INLINE(ib_network_to_gid_type);

CMXX_TYPE(struct rdma_dev_addr);
CMXX_SYMBOL(rdma_addr_cancel);
CMXX_SYMBOL(rdma_copy_src_l2_addr);
CMXX_SYMBOL(rdma_resolve_ip);
CMXX_SYMBOL(rdma_translate_ip);
CMXX_INLINE(ib_addr_get_mgid);
CMXX_INLINE(ib_addr_get_pkey);
CMXX_INLINE(ib_addr_set_pkey);
CMXX_INLINE(iboe_get_mtu);
CMXX_INLINE(rdma_addr_get_dgid);
CMXX_INLINE(rdma_addr_get_sgid);
CMXX_INLINE(rdma_addr_set_dgid);
CMXX_INLINE(rdma_addr_set_sgid);

CMXX_TYPE(struct sa_path_rec);
CMXX_TYPE(struct sa_path_rec_ib);
CMXX_TYPE(struct sa_path_rec_opa);
CMXX_TYPE(struct sa_path_rec_roce);
CMXX_TYPE(enum ib_sa_selector);
CMXX_TYPE(enum ib_rate);
CMXX_SYMBOL(ib_init_ah_attr_from_path);
CMXX_INLINE(sa_conv_gid_to_pathrec_type);
CMXX_INLINE(sa_conv_pathrec_to_gid_type);

CMXX_TYPE(struct rdma_ah_attr);
CMXX_TYPE(struct ib_global_route);
CMXX_TYPE(struct ib_ah_attr);
CMXX_TYPE(struct opa_ah_attr);
CMXX_TYPE(struct roce_ah_attr);
CMXX_TYPE(enum ib_ah_flags);
CMXX_SYMBOL(rdma_destroy_ah_attr);

CMXX_TYPE(struct ib_pd);
CMXX_TYPE(struct ib_qp);
CMXX_TYPE(struct ib_qp_attr);
CMXX_TYPE(struct ib_qp_init_attr);
CMXX_TYPE(struct ib_qp_cap);
CMXX_TYPE(enum ib_qp_attr_mask);
CMXX_TYPE(enum ib_access_flags);
CMXX_SYMBOL(ib_modify_qp);
CMXX_INLINE(ib_create_qp);
CMXX_INLINE(ib_destroy_qp);
#if CMXX_SINCE(6, 2)
CMXX_VALUE(DEVICE_CAN_FLUSH, (u64)(IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT));
CMXX_VALUE(ACCESS_FLUSH, (int)(IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT));
#else
CMXX_VALUE(DEVICE_CAN_FLUSH, (u64)0);
CMXX_VALUE(ACCESS_FLUSH, 0);
#endif
