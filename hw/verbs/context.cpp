// SPDX-License-Identifier: GPL-2.0
#include "hw/verbs/context.hpp"

#include "hw/verbs/device.hpp"
#include "kernel/memory.hpp"

namespace cmxx::hermon::verbs {
namespace {

/// The pages of the device file.
enum class Mapping : u64 { doorbells, blueflame };

} // namespace

Result<> ProtectionDomain::open(ib_udata* user)
{
    TRY(number_.open(Device::of(core().device).card.pds));
    if (user)
        return write_response(*user, mlx4_ib_alloc_pd_resp{.pdn = number()});
    return {};
}

Result<> Context::open(ib_udata* user)
{
    Card& card = Device::of(core().device).card;
    TRY(require(!card.chip.halted(), EIO));
    TRY(uar_.open(card.uars));

    mlx4_ib_alloc_ucontext_resp response{};
    response.qp_tab_size = card.profile.qps.entries();
    response.cqe_size = sizeof(prm::Cqe);
    if (card.has_blueflame()) {
        response.bf_reg_size = 1U << card.capabilities.log_blueflame_register_size;
        response.bf_regs_per_page = prm::page_size / response.bf_reg_size;
    }
    return write_response(*user, response);
}

Result<> Context::map(vm_area_struct* area)
{
    const Card& card = Device::of(core().device).card;
    const Mapping wanted{vma_page_offset(area)};
    if (wanted == Mapping::doorbells)
        return check(map_uncached_page(&core(), area, card.uar_address(uar())));
    TRY(require(wanted == Mapping::blueflame && card.has_blueflame(), EINVAL));
    return check(map_write_combining_page(&core(), area, card.blueflame_address(uar())));
}

UserRecord::~UserRecord()
{
    if (!page_)
        return;
    const auto pages = context_->record_pages_.lock();
    if (--page_->users)
        return;
    page_->hook.unlink();
    ib_umem_release(page_->pinned);
    deallocate(page_);
}

Result<u64> UserRecord::open(Context& context, u64 address, size_t size)
{
    // Being aligned, it ends in the page where it starts.
    TRY(require(address % size == 0, EINVAL));
    const u64 offset = address % PAGE_SIZE;

    const auto pages = context.record_pages_.lock();
    for (Context::RecordPage& page : *pages) {
        if (page.address == address - offset) {
            page_ = &page;
            break;
        }
    }
    if (!page_) {
        auto page = TRY(Box<Context::RecordPage>::make(GFP_KERNEL_ACCOUNT));
        page->address = address - offset;
        page->pinned =
            TRY(check(pin_user_memory(context.core().device, page->address, PAGE_SIZE, 0)));
        page_ = page.leak();
        pages->push_front(*page_);
    }
    ++page_->users;
    context_ = &context;
    offset_ = offset;
    return umem_bus_address(page_->pinned) + offset;
}

void provide_contexts(ib_device_ops& operations)
{
    operations.size_ib_ucontext = Context::joint_size();
    operations.alloc_ucontext = Context::create;
    operations.dealloc_ucontext = [](ib_ucontext* core) { Context::destroy(core); };
    operations.mmap = verb<Context, &Context::map>;
    // With this, ib_core takes the pages and objects of processes away when the device goes.
    operations.disassociate_ucontext = [](ib_ucontext*) {};

    operations.size_ib_pd = ProtectionDomain::joint_size();
    operations.alloc_pd = ProtectionDomain::create;
    operations.dealloc_pd = ProtectionDomain::destroy;
}

} // namespace cmxx::hermon::verbs
