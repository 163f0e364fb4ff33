/* SPDX-License-Identifier: GPL-2.0 */
/* configfs, and the text forms of the settings kept there. */
#pragma once

#include <linux/configfs.h>
#include <linux/kstrtox.h>
#include <rdma/ib_verbs.h>

#include "kernel/glue/bind.h"

CMXX_TYPE(struct config_item);
CMXX_TYPE(struct config_group);
CMXX_TYPE(struct config_item_type);
CMXX_TYPE(struct configfs_attribute);
CMXX_TYPE(struct configfs_item_operations);
CMXX_TYPE(struct configfs_group_operations);
CMXX_TYPE(struct configfs_subsystem);
CMXX_SYMBOL(config_group_init_type_name);
CMXX_SYMBOL(config_item_put);
CMXX_SYMBOL(configfs_register_subsystem);
CMXX_SYMBOL(configfs_unregister_subsystem);
CMXX_SYMBOL(configfs_remove_default_groups);
CMXX_INLINE(configfs_add_default_group);
CMXX_SYMBOL(kstrtou8);
CMXX_SYMBOL(snprintf);

/* ib_core exports these without a public prototype. */
int ib_cache_gid_parse_type_str(const char* text);
const char* ib_cache_gid_type_str(enum ib_gid_type type);
CMXX_SYMBOL(ib_cache_gid_parse_type_str);
CMXX_SYMBOL(ib_cache_gid_type_str);
