// SPDX-License-Identifier: GPL-2.0
#include "hw/verbs/region.hpp"

#include "hw/verbs/device.hpp"

namespace cmxx::hermon::verbs {
namespace {

prm::Mpt region_entry(int access)
{
    prm::Mpt entry{};
    entry.status = prm::MptStatus::software;
    entry.is_region = 1;
    entry.translated_io = 1;
    entry.rights = rights_of(access);
    entry.may_invalidate = 1;
    entry.may_invalidate_remotely = 1;
    return entry;
}

/// The process binds it, with a work request.
class Window : public Extension<Window, ib_mw> {
public:
    Result<> open(ib_udata*)
    {
        Device& device = Device::of(core().device);
        const bool type_2 = core().type == IB_MW_TYPE_2;
        TRY(require(type_2 || core().type == IB_MW_TYPE_1, EINVAL));
        const u64 needed = type_2 ? IB_DEVICE_MEM_WINDOW_TYPE_2A | IB_DEVICE_MEM_WINDOW_TYPE_2B
                                  : IB_DEVICE_MEM_WINDOW;
        TRY(require(device.limits.device_cap_flags & needed, EOPNOTSUPP));

        prm::Mpt entry{};
        if (type_2) {
            entry.status = prm::MptStatus::free;
            entry.type_2 = 1;
            entry.may_invalidate = 1;
            entry.may_invalidate_remotely = 1;
        }
        TRY(key_.open(device.card));
        core().rkey = key_.value();
        return key_.enable(core().pd, entry);
    }

private:
    Key key_;
};

} // namespace

Result<> Key::open(Card& card)
{
    TRY(index_.open(card.mpts));
    card_ = &card;
    stored_ = (get_random_u32() & ~prm::mask24) | index_.value();
    return {};
}

Result<> Key::enable(ib_pd* domain, prm::Mpt& entry)
{
    entry.key = stored_;
    entry.pd = ProtectionDomain::of(domain).number();
    TRY(card_->commands.run({.opcode = prm::Command::enable_mpt,
                             .modifier = index_.value(),
                             .input = bytes_of(entry)}));
    enabled_ = true;
    return {};
}

Result<> Key::disable()
{
    if (enabled_)
        enabled_ = !card_->commands.take_back(disabling(prm::Command::disable_mpt, index_.value()));
    return require(!enabled_, EBUSY);
}

template <auto Open> ib_mr* Region::make(ib_pd* domain, auto... arguments)
{
    const auto made = [&]() -> Result<ib_mr*> {
        void* memory = kmalloc(joint_size(), GFP_KERNEL_ACCOUNT);
        TRY(require(memory, ENOMEM));
        auto* core = new (memory) ib_mr{};
        Region& region = *new (&of(core)) Region;
        Undo discard([core] { deregister(core, nullptr); });

        TRY(region.key_.open(Device::of(domain->device).card));
        core->lkey = core->rkey = region.key_.value();
        TRY((region.*Open)(domain, arguments...));
        discard.dismiss();
        return core;
    };
    return pointer_or_error(made());
}

int Region::deregister(ib_mr* core, ib_udata*)
{
    const Result<> disabled = of(core).key_.disable();
    if (disabled) {
        destroy(core);
        kfree(core);
    }
    return disabled.status();
}

Result<> Region::open_physical(ib_pd* domain, int access)
{
    prm::Mpt entry = region_entry(access);
    entry.physical = 1;
    entry.length = ~0ULL;
    return key_.enable(domain, entry);
}

Result<Box<Region::Range>> Region::pin(ib_pd* domain, u64 address, u64 length, u64 iova, int access)
{
    auto range = TRY(Box<Range>::make(GFP_KERNEL_ACCOUNT));
    // Writable if it can be, since a re-registration may add that right but not change the pages.
    const Result<> writable =
        range->memory.pin(domain->device, address, length, access | IB_ACCESS_LOCAL_WRITE);
    if (!writable)
        TRY(ib_access_writable(access)
                ? writable
                : range->memory.pin(domain->device, address, length, access));
    TRY(range->memory.list(domain->device, length, iova));
    range->length = length;
    range->iova = iova;
    range->writable = bool(writable);
    return range;
}

Result<> Region::enable(ib_pd* domain, const Range& range, int access)
{
    prm::Mpt entry = region_entry(access);
    entry.start = range.iova;
    entry.length = range.length;
    entry.mtt_offset = range.memory.pages().mtt_offset();
    entry.log_page_size = range.memory.pages().log_page_size();
    TRY(key_.enable(domain, entry));
    access_ = access;
    core().page_size = 1U << entry.log_page_size;
    return {};
}

Result<> Region::open_user(ib_pd* domain, u64 address, u64 length, u64 iova, int access)
{
    range_ = TRY(pin(domain, address, length, iova, access));
    return enable(domain, *range_, access);
}

/// The region is unchanged if the new memory is bad, and unusable if the card refuses it.
Result<> Region::reregister(int changes, u64 address, u64 length, u64 iova, int access,
                            ib_pd* domain)
{
    if (!(changes & IB_MR_REREG_ACCESS))
        access = access_;
    Box<Range> next;
    if (changes & IB_MR_REREG_TRANS)
        next = TRY(pin(domain, address, length, iova, access));
    else
        TRY(require(range_->writable || !ib_access_writable(access), EPERM));

    TRY(key_.disable());
    TRY(enable(domain, next ? *next : *range_, access));
    if (next)
        range_ = std::move(next);
    return {};
}

Result<> Region::open_fast(ib_pd* domain, ib_mr_type type, u32 pages)
{
    Device& device = Device::of(domain->device);
    TRY(require(device.limits.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS, EOPNOTSUPP));
    TRY(require(type == IB_MR_TYPE_MEM_REG && pages &&
                    pages <= device.limits.max_fast_reg_page_list_len,
                EINVAL));

    fast_ = TRY(Box<FastPages>::make(GFP_KERNEL));
    fast_->capacity = pages;
    TRY(fast_->list.open(device.card.chip.device(), pages * sizeof(prm::Mtt)));
    // The card wants a power of two.
    const u32 entries = std::bit_ceil(pages);
    TRY(fast_->entries.open(device.card.mtts, entries, prm::log_page_size));

    prm::Mpt entry = region_entry(0);
    entry.status = prm::MptStatus::free;
    entry.fast_registration = 1;
    entry.may_grant_remote = 1;
    entry.mtt_offset = fast_->entries.mtt_offset();
    entry.mtt_capacity = entries;
    return key_.enable(domain, entry);
}

Result<> Region::append(u64 page)
{
    TRY(require(fast_->count < fast_->capacity, ENOMEM));
    fast_->list.at<prm::Mtt>(0)[fast_->count++].point_at(page);
    return {};
}

int Region::map(scatterlist* list, int count, unsigned* offset)
{
    if (!fast_)
        return -EINVAL;
    fast_->count = 0;
    return ib_sg_to_pages(&core(), list, count, offset, verb<Region, &Region::append>);
}

void provide_regions(ib_device_ops& operations)
{
    operations.get_dma_mr = Region::make<&Region::open_physical>;
    // Newer kernels also pass a DMA handle, which only a driver that makes them can get.
    operations.reg_user_mr = [](ib_pd* domain, u64 address, u64 length, u64 iova, int access,
                                auto...) {
        return Region::make<&Region::open_user>(domain, address, length, iova, access);
    };
    operations.alloc_mr = Region::make<&Region::open_fast>;
    operations.dereg_mr = Region::deregister;
    operations.map_mr_sg = [](ib_mr* core, auto... list) { return Region::of(core).map(list...); };
    // Null, which is no error, says that the region is still the same object.
    operations.rereg_user_mr = [](ib_mr* core, int changes, u64 address, u64 length, u64 iova,
                                  int access, ib_pd* domain, ib_udata*) {
        return pointer_or_error<ib_mr>(
            Region::of(core).reregister(changes, address, length, iova, access, domain).error());
    };

    operations.size_ib_mw = Window::joint_size();
    operations.alloc_mw = Window::create;
    operations.dealloc_mw = Window::destroy;
}

} // namespace cmxx::hermon::verbs
