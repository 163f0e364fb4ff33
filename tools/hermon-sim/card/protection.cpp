// SPDX-License-Identifier: GPL-2.0
#include "card/protection.hpp"

namespace cmxx::sim {
namespace {

using prm::MptStatus;
namespace right = prm::right;

void check_rights(const prm::Mpt& mpt, u32 key, u8 needed)
{
    static constexpr std::array names{"local read",   "local write", "remote read",
                                      "remote write", "atomic",      "bind"};
    if (const u8 missing = needed & ~mpt.rights)
        refuse(Violation::access, "key {:#x} lacks the {} right", key,
               names.at(std::countr_zero(missing)));
}

void check_bounds(const prm::Mpt& mpt, u64 start, const KeyedRange& range)
{
    const u64 offset = range.address - start;
    insist(mpt.covers_everything || (range.address >= start && offset <= mpt.length &&
                                     range.length <= mpt.length - offset),
           Violation::bounds, "{} bytes at {:#x} are outside key {:#x}, which has {} at {:#x}",
           range.length, range.address, range.key, mpt.length, start);
}

void check_domain(const prm::Mpt& mpt, const Accessor& who, u32 key)
{
    insist(mpt.pd == who.pd, Violation::domain, "key {:#x} is in PD {:#x}, not {:#x}", key, mpt.pd,
           who.pd);
}

/// A peer may not write where the owner may not.
u8 local_rights_behind(u8 remote_rights)
{
    return remote_rights & (right::remote_write | right::atomic) ? right::local_write : 0;
}

/// A bound window keeps its place in its region in `start`, and reaches memory through that
/// region. The flag for an explicit first byte marks it as zero-based.
bool is_zero_based(const prm::Mpt& window)
{
    return window.has_first_byte_offset;
}

} // namespace

Protection::Protection(const Icm& icm, const prm::HcaParameters& parameters)
    : icm_(icm), mpts_(icm, limits::mpts, parameters.mpts, parameters.log_mpts),
      mtts_(parameters.mtts), windows_enabled_(parameters.memory_windows)
{
    icm.require(mtts_, sizeof(prm::Mtt) << limits::mtts.log_reserved, "firmware's MTT");
}

Protection::Entry Protection::at(u32 index) const
{
    const u64 address = mpts_.locate(index);
    return {icm_.load<prm::Mpt>(address), address};
}

void Protection::save(const Entry& entry)
{
    icm_.store(entry.address, static_cast<const prm::Mpt&>(entry));
}

bool Protection::is_enabled(const Entry& entry, u32 index) const
{
    // A blank entry has the status "valid", but not its own index in its key.
    return entry.status != MptStatus::software && (entry.key & mpts_.index_mask()) == index;
}

Protection::Entry Protection::named_by(u32 key) const
{
    const u32 index = prm::stored_key(key) & mpts_.index_mask();
    try {
        if (const Entry entry = at(index); is_enabled(entry, index))
            return entry;
    } catch (const Refusal& refusal) {
        refuse(Violation::key, "key {:#x} names no region or window: {}", key, refusal.reason);
    }
    refuse(Violation::key, "key {:#x} names no region or window", key);
}

Protection::Entry Protection::unlocked_by(const Accessor& who, u32 key) const
{
    const Entry entry = named_by(key);
    insist(entry.key == prm::stored_key(key), Violation::key, "key {:#x} is not the current {:#x}",
           key, prm::public_key(entry.key));
    insist(entry.status == MptStatus::valid, Violation::key, "key {:#x} is not valid now", key);
    check_domain(entry, who, key);
    insist(entry.is_region || !entry.type_2 || entry.qpn == who.qpn, Violation::domain,
           "window {:#x} is bound through QP {:#x}", key, entry.qpn);
    return entry;
}

Buffer Protection::translate(const prm::Mpt& region, u64 address) const
{
    if (region.physical)
        return {icm_, address};
    Buffer::check_page_size(region.log_page_size);
    const u64 first_byte = region.has_first_byte_offset
                               ? u64{region.first_byte_offset}
                               : region.start % (1ULL << region.log_page_size);
    return {icm_, mtts_ + region.mtt_offset, region.log_page_size,
            first_byte + (address - region.start)};
}

Buffer Protection::open(const Accessor& who, const KeyedRange& range, u8 right) const
{
    const bool by_peer = right & right::remote;
    if (range.key == limits::reserved_lkey && !by_peer) {
        insist(who.may_use_reserved_lkey, Violation::key, "this QP may not use the reserved lkey");
        return {icm_, range.address};
    }

    const Entry entry = unlocked_by(who, range.key);
    insist(entry.is_region || by_peer, Violation::key, "window {:#x} is no lkey", range.key);
    insist(entry.is_region || entry.length, Violation::key, "window {:#x} is not bound", range.key);
    check_rights(entry, range.key, right);
    if (entry.is_region) {
        check_bounds(entry, entry.start, range);
        return translate(entry, range.address);
    }

    const u64 start = is_zero_based(entry) ? 0 : u64{entry.start};
    check_bounds(entry, start, range);
    return translate(unlocked_by(who, prm::public_key(entry.region_key)),
                     entry.start + (range.address - start));
}

Buffer Protection::open_queue(const prm::QueuePages& pages, u64 start) const
{
    return {icm_, mtts_ + pages.mtt_offset, prm::log_page_size + pages.log_page_size, start};
}

void Protection::enable(u32 index, prm::Mpt mpt)
{
    const Entry present = at(index);
    insist(!is_enabled(present, index), Violation::ownership, "the card owns MPT {:#x} already",
           index);
    insist((mpt.key & mpts_.index_mask()) == index, Violation::key,
           "key {:#x} does not belong in MPT {:#x}", prm::public_key(mpt.key), index);
    insist(mpt.is_region || windows_enabled_, Violation::order, "INIT_HCA did not enable windows");

    if (mpt.status != MptStatus::free)
        mpt.status = MptStatus::valid;
    if (mpt.is_region && !mpt.physical && mpt.status == MptStatus::valid)
        Buffer::check_page_size(mpt.log_page_size);
    if (!mpt.is_region)
        mpt.length = 0;
    mpt.windows = 0;
    save({mpt, present.address});
}

prm::Mpt Protection::query(u32 index) const
{
    const Entry entry = at(index);
    insist(is_enabled(entry, index), Violation::ownership, "the card does not own MPT {:#x}",
           index);
    return static_cast<const prm::Mpt&>(entry);
}

void Protection::disable(u32 index)
{
    Entry entry{query(index), mpts_.locate(index)};
    insist(!entry.windows, Verdict{Violation::state, prm::Status::region_has_windows},
           "{} windows are bound to region {:#x}", entry.windows, prm::public_key(entry.key));
    if (!entry.is_region)
        unbind(entry);
    entry.status = MptStatus::software;
    save(entry);
}

void Protection::write_mtts(u64 offset, Bytes entries)
{
    insist(offset % sizeof(prm::Mtt) == 0 && offset / sizeof(prm::Mtt) >> limits::mtts.log_reserved,
           Violation::bounds, "no MTT of the driver's starts at {:#x}", offset);
    icm_.write(mtts_ + offset, entries);
}

void Protection::unbind(Entry& window)
{
    if (!window.length)
        return;
    Entry region = named_by(prm::public_key(window.region_key));
    region.windows = max<u32>(region.windows, 1) - 1;
    save(region);
    window.length = 0;
}

void Protection::bind(const Accessor& who, const prm::BindSegment& request)
{
    const u32 key = request.new_rkey;
    Entry window = named_by(key);
    insist(!window.is_region, Violation::key, "key {:#x} names a region, not a window", key);
    check_domain(window, who, key);
    insist(window.type_2 == request.type_2, Violation::format, "window {:#x} is of type {}", key,
           1 + window.type_2);
    if (window.type_2) {
        insist(window.status == MptStatus::free, Violation::state, "window {:#x} is still bound",
               prm::public_key(window.key));
        insist(request.length, Violation::bounds, "a type 2 window cannot be empty");
    } else {
        insist(!request.zero_based, Violation::format, "a type 1 window cannot be zero-based");
    }

    const u8 rights = request.grant.rights & right::remote;
    const KeyedRange range{request.region_lkey, request.address, request.length};
    if (range.length) {
        const Entry region = unlocked_by(who, range.key);
        insist(region.is_region, Violation::key, "window {:#x} is no lkey", range.key);
        check_rights(region, range.key, right::bind | local_rights_behind(rights));
        check_bounds(region, region.start, range);
    }

    unbind(window);
    if (range.length) {
        // Read anew: it may be the region that the window has just left.
        Entry region = named_by(range.key);
        region.windows = region.windows + 1;
        save(region);
    }
    window.status = MptStatus::valid;
    window.key = prm::stored_key(key);
    window.qpn = who.qpn;
    window.rights = rights;
    window.region_key = prm::stored_key(range.key);
    window.start = range.address;
    window.length = range.length;
    window.has_first_byte_offset = request.zero_based;
    save(window);
}

void Protection::fast_register(const Accessor& who, const prm::FastRegisterSegment& request)
{
    const u32 key = request.key;
    const u8 rights = request.grant.rights;
    Entry region = named_by(key);
    check_domain(region, who, key);
    insist(region.is_region && region.fast_registration, Violation::access,
           "key {:#x} is not for fast registration", key);
    insist(region.status == MptStatus::free, Violation::state, "region {:#x} is still valid",
           prm::public_key(region.key));
    insist(region.may_grant_remote || !(rights & right::remote), Violation::access,
           "region {:#x} may not grant remote rights", key);
    insist(!(local_rights_behind(rights) & ~rights), Violation::access,
           "region {:#x} may not be written remotely but not locally", key);
    insist(request.page_list % request.list_alignment == 0, Violation::format,
           "the page list at {:#x} is misaligned", request.page_list);

    Buffer::check_page_size(request.log_page_size);
    const u64 page_size = 1ULL << request.log_page_size;
    const u64 first_byte = request.start % page_size;
    const u64 capacity = min<u32>(region.mtt_capacity, request.max_pages);
    insist(capacity && request.length <= capacity * page_size - first_byte, Violation::bounds,
           "{} bytes do not fit the {} pages of region {:#x}", request.length, capacity, key);

    std::vector<u8> list((first_byte + request.length + page_size - 1) / page_size *
                         sizeof(prm::Mtt));
    icm_.board.read(request.page_list, list);
    write_mtts(region.mtt_offset, list);

    region.status = MptStatus::valid;
    region.key = prm::stored_key(key);
    region.rights = rights | (region.rights & right::bind);
    region.start = request.start;
    region.length = request.length;
    region.log_page_size = request.log_page_size;
    save(region);
}

void Protection::invalidate(const Accessor& who, u32 key, bool by_peer)
{
    Entry entry = named_by(key);
    check_domain(entry, who, key);
    insist(entry.may_invalidate && (!by_peer || entry.may_invalidate_remotely), Violation::access,
           "key {:#x} may not be invalidated", key);
    if (entry.status == MptStatus::free)
        return;

    // The owner may invalidate a window through any QP of the domain; a peer only through its own.
    unlocked_by({who.pd, by_peer ? who.qpn : u32{entry.qpn}, false}, key);
    insist(!entry.windows, Violation::state, "{} windows are bound to region {:#x}", entry.windows,
           key);
    if (!entry.is_region)
        unbind(entry);
    entry.status = MptStatus::free;
    save(entry);
}

} // namespace cmxx::sim
