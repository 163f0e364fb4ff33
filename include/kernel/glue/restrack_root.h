/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Linux's symbol versions hash this private type of ib_core, member names included. genksyms
 * overlooks a definition in the file that it is run on, so it has a header to itself.
 */
struct rdma_restrack_root {
    struct xarray xa;
    u32 next_id;
};
