// SPDX-License-Identifier: GPL-2.0
#include "card/icm.hpp"

namespace cmxx::sim {
namespace {

/// Bounds what a guest can make the model remember.
constexpr size_t max_runs = 1 << 20;
constexpr unsigned max_log_loan_pages = 20;

} // namespace

Loan::Loan(const Board& board, const prm::PageMapping& mapping)
    : bus_address(mapping.first_page << prm::log_page_size)
{
    insist(mapping.log_pages <= max_log_loan_pages, Violation::format, "a run of 2^{} pages",
           mapping.log_pages);
    size = u64{prm::page_size} << mapping.log_pages;
    insist(bus_address % size == 0, Violation::format, "{:#x} is not aligned to its size, {:#x}",
           bus_address, size);
    insist(board.slot.memory.contains(bus_address, size), Violation::mapping,
           "{:#x} bytes at {:#x} are not RAM", size, bus_address);
}

void Icm::map(u64 address, const Loan& pages)
{
    insist(address % prm::page_size == 0 && address <= limits::icm_size - pages.size,
           Violation::format, "{:#x} is not a page of ICM", address);
    insist(runs_.size() < max_runs, Violation::overrun, "too many runs of ICM");
    if (auto after = runs_.lower_bound(address + pages.size); after != runs_.begin()) {
        const auto& [start, run] = *std::prev(after);
        insist(start + run.size <= address, Verdict{Violation::order, prm::Status::bad_parameter},
               "ICM at {:#x} is mapped already", address);
    }

    static constexpr std::array<u8, prm::page_size> blank{};
    for (u64 done = 0; done < pages.size; done += blank.size())
        board.write(pages.bus_address + done, blank);
    runs_.emplace(address, Run{pages.bus_address, pages.size});
}

void Icm::unmap(u64 address, u64 size)
{
    insist(address % prm::page_size == 0 && address < limits::icm_size, Violation::format,
           "{:#x} is not a page of ICM", address);
    split_at(address);
    split_at(address + size);
    runs_.erase(runs_.lower_bound(address), runs_.lower_bound(address + size));
}

void Icm::split_at(u64 address)
{
    auto after = runs_.lower_bound(address);
    if (after == runs_.begin())
        return;
    auto& [start, run] = *std::prev(after);
    if (const u64 head = address - start; head < run.size) {
        runs_.emplace(address, Run{run.bus_address + head, run.size - head});
        run.size = head;
    }
}

Icm::Run Icm::locate(u64 address, u64 size, std::string_view what) const
{
    if (auto after = runs_.upper_bound(address); after != runs_.begin()) {
        const auto& [start, run] = *std::prev(after);
        if (const u64 offset = address - start; offset < run.size)
            return {run.bus_address + offset, min(size, run.size - offset)};
    }
    refuse(Violation::mapping, "the {} at {:#x} in ICM is not mapped", what, address);
}

void Icm::require(u64 address, u64 size, std::string_view what) const
{
    for (u64 done = 0; done < size;)
        done += locate(address + done, size - done, what).size;
}

void Icm::read(u64 address, std::span<u8> to) const
{
    for (u64 done = 0; done < to.size();) {
        const Run run = locate(address + done, to.size() - done, "entry");
        board.read(run.bus_address, to.subspan(done, run.size));
        done += run.size;
    }
}

void Icm::write(u64 address, Bytes from) const
{
    for (u64 done = 0; done < from.size();) {
        const Run run = locate(address + done, from.size() - done, "entry");
        board.write(run.bus_address, from.subspan(done, run.size));
        done += run.size;
    }
}

Buffer::Buffer(const Icm& icm, u64 first_mtt, unsigned log_page_size, u64 start)
    : icm_(&icm), first_mtt_(first_mtt), log_page_size_(log_page_size), start_(start)
{
    check_page_size(log_page_size);
}

void Buffer::check_page_size(u32 log_page_size)
{
    insist(log_page_size >= 9 && log_page_size <= 40, Violation::format, "pages of 2^{} bytes",
           log_page_size);
}

std::pair<u64, size_t> Buffer::locate(u64 offset, size_t size) const
{
    const u64 position = start_ + offset;
    if (!first_mtt_)
        return {position, size};

    const u64 entry = *first_mtt_ + (position >> log_page_size_) * sizeof(prm::Mtt);
    const auto mtt = icm_->load<prm::Mtt>(entry);
    insist(mtt.present, Violation::mapping, "the MTT at {:#x} in ICM is not present", entry);
    const u64 page_size = 1ULL << log_page_size_;
    const u64 within = position % page_size;
    return {mtt.address() + within, min(size, page_size - within)};
}

void Buffer::read(u64 offset, std::span<u8> to) const
{
    for (size_t done = 0; done < to.size();) {
        const auto [address, size] = locate(offset + done, to.size() - done);
        icm_->board.read(address, to.subspan(done, size));
        done += size;
    }
}

void Buffer::write(u64 offset, Bytes from) const
{
    for (size_t done = 0; done < from.size();) {
        const auto [address, size] = locate(offset + done, from.size() - done);
        icm_->board.write(address, from.subspan(done, size));
        done += size;
    }
}

} // namespace cmxx::sim
