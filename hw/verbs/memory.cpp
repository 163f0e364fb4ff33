// SPDX-License-Identifier: GPL-2.0
#include "hw/verbs/memory.hpp"

#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {

Result<> UserMemory::pin(ib_device* core, u64 address, u64 length, int access)
{
    pinned_ = TRY(check(pin_user_memory(core, address, length, access)));
    return {};
}

Result<> UserMemory::list(ib_device* core, u64 length, u64 iova)
{
    Device& device = Device::of(core);
    TRY(require(length && iova + (length - 1) >= iova, EINVAL));
    const u64 sizes = device.limits.page_size_cap & -PAGE_SIZE;
    const u64 page_size = ib_umem_find_best_pgsz(pinned_, sizes, iova);
    TRY(require(page_size, EINVAL));
    const u64 count = (iova % page_size + length + page_size - 1) / page_size;
    TRY(pages_.open(device.card.mtts, count, std::countr_zero(page_size)));

    PageList::Writer writer(pages_);
    ib_block_iter block;
    start_umem_blocks(&block, pinned_, page_size);
    for (u64 written = 0; written < count; ++written) {
        // An entry that is left out would keep the page of whoever had it before.
        TRY(require(__rdma_block_iter_next(&block), EFAULT));
        writer.append(rdma_block_iter_dma_address(&block));
    }
    return {};
}

Result<> UserMemory::open_ring(ib_device* core, u64 address, u64 length, int access)
{
    TRY(require(address % PAGE_SIZE == 0, EINVAL));
    TRY(pin(core, address, length, access));
    return list(core, length, 0);
}

} // namespace cmxx::hermon::verbs
