// SPDX-License-Identifier: GPL-2.0
#include "hw/core/icm.hpp"

namespace cmxx::hermon {
namespace {

/// Gathers runs of pages for one of the mapping commands.
class Lender {
public:
    static constexpr size_t runs_per_command = 32;

    Lender(Commands& commands, prm::Command opcode) : commands_(commands), opcode_(opcode) {}

    /// The firmware area and the page tables have no address in ICM.
    Result<> lend(const DmaBuffer& memory, u64 icm_address)
    {
        for (size_t offset = 0; offset < memory.size();) {
            const size_t size = min(memory.block_size(), std::bit_floor(memory.size() - offset));
            prm::PageMapping& run = runs_[count_++];
            run.icm_address = opcode_ == prm::Command::map_icm ? icm_address + offset : 0;
            run.first_page = memory.bus_address(offset) >> prm::log_page_size;
            run.log_pages = std::countr_zero(size) - prm::log_page_size;
            offset += size;
            if (count_ == runs_per_command || offset == memory.size())
                TRY(send());
        }
        return {};
    }

    /// Even if lend() failed later.
    bool has_lent() const { return has_lent_; }

private:
    Result<> send()
    {
        const u32 count = std::exchange(count_, 0);
        TRY(commands_.run({.opcode = opcode_,
                           .modifier = count,
                           .input = bytes_of(runs_).first(count * sizeof(prm::PageMapping))}));
        has_lent_ = true;
        return {};
    }

    Commands& commands_;
    prm::Command opcode_;
    bool has_lent_ = false;
    u32 count_ = 0;
    std::array<prm::PageMapping, runs_per_command> runs_{};
};

/// One command maps it even in single pages, so it is never left half mapped.
constexpr u32 largest_chunk_column = Lender::runs_per_command * prm::page_size;

} // namespace

Loan::~Loan()
{
    if (lent_)
        commands_.take_back({.opcode = unmap_});
}

Result<> Loan::open(device& owner, u64 pages)
{
    if (!pages)
        return {};
    TRY(require(pages < totalram_pages(), ENOMEM));
    TRY(memory_.open(owner, pages * prm::page_size));
    Lender lender(commands_, map_);
    const Result<> result = lender.lend(memory_, 0);
    lent_ = lender.has_lent();
    return result;
}

/// The same entries of each column.
struct IcmTable::Chunk : Pinned {
    Chunk(const IcmTable& owner, u32 position) : table(owner), index(position) {}

    ~Chunk()
    {
        while (mapped--) {
            const u32 pages = columns[mapped].size() / prm::page_size;
            table.commands_.take_back(
                {.opcode = prm::Command::unmap_icm, .modifier = pages, .value = address(mapped)});
        }
    }

    Result<> open()
    {
        for (; mapped < table.layout_.column_count; ++mapped) {
            TRY(columns[mapped].open(table.chip_.device(), size(mapped)));
            Lender lender(table.commands_, prm::Command::map_icm);
            TRY(lender.lend(columns[mapped], address(mapped)));
        }
        return {};
    }

    size_t size(size_t column) const
    {
        return size_t{table.layout_.columns[column].entry_size} << table.log_chunk_entries_;
    }

    u64 address(size_t column) const
    {
        return table.layout_.columns[column].address + u64{index} * size(column);
    }

    const IcmTable& table;
    const u32 index;
    u32 users = 0;
    size_t mapped = 0;
    std::array<DmaBuffer, TableLayout::most_columns> columns;
};

IcmTable::~IcmTable()
{
    for (Chunk* chunk : chunks_)
        deallocate(chunk);
}

Result<> IcmTable::open(const TableLayout& layout, u32 most_per_chunk)
{
    u32 narrowest = ~0U;
    u32 widest = 1;
    for (const Column& column : layout.used()) {
        narrowest = min(narrowest, column.entry_size);
        widest = max(widest, column.entry_size);
    }
    const u32 entries = min(largest_chunk_column / widest, most_per_chunk);
    TRY(require(entries * narrowest >= prm::page_size, ENODEV));

    layout_ = layout;
    log_chunk_entries_ = min<unsigned>(std::countr_zero(entries), layout.log_entries);
    TRY(chunks_.open(layout.entries() >> log_chunk_entries_));
    return hold(0, layout.reserved);
}

Result<> IcmTable::hold(u32 first, u32 count)
{
    const auto guard = lock_.lock();
    const u32 first_chunk = first >> log_chunk_entries_;
    for (u32 index = first_chunk; index < chunk_after(first, count); ++index) {
        if (const Result<> entered = enter(index); !entered) {
            leave(first_chunk, index);
            return entered;
        }
    }
    return {};
}

void IcmTable::drop(u32 first, u32 count)
{
    const auto guard = lock_.lock();
    leave(first >> log_chunk_entries_, chunk_after(first, count));
}

u32 IcmTable::chunk_after(u32 first, u32 count) const
{
    return ((first + count - 1) >> log_chunk_entries_) + 1;
}

Result<> IcmTable::enter(u32 index)
{
    if (!chunks_[index]) [[unlikely]] {
        auto chunk = TRY(Box<Chunk>::make(GFP_KERNEL, *this, index));
        TRY(chunk->open());
        chunks_[index] = chunk.leak();
    }
    if (chunks_[index] == spare_)
        spare_ = nullptr;
    ++chunks_[index]->users;
    return {};
}

/// Goes downwards, so that the spare is the lowest.
void IcmTable::leave(u32 first_chunk, u32 end_chunk)
{
    while (end_chunk-- > first_chunk) {
        Chunk* chunk = chunks_[end_chunk];
        if (--chunk->users)
            continue;
        if (const Chunk* old = std::exchange(spare_, chunk))
            deallocate(std::exchange(chunks_[old->index], nullptr));
    }
}

std::span<u8> IcmTable::memory_at(u32 index) const
{
    const DmaBuffer& memory = chunks_[index >> log_chunk_entries_]->columns[0];
    const size_t offset =
        size_t{index % (1U << log_chunk_entries_)} * layout_.columns[0].entry_size;
    return {memory.at(offset), memory.block_size() - offset % memory.block_size()};
}

Result<> ContextTable::open(const TableLayout& layout)
{
    // Enough for the cost of mapping to vanish, and few enough for an idle table to stay small.
    constexpr u32 most_per_chunk = 512;
    TRY(icm_.open(layout, most_per_chunk));
    return numbers_.open(layout.reserved, layout.entries());
}

Result<u32> ContextTable::take_next()
{
    const u32 number = TRY(numbers_.take_next());
    Undo untake([&] { numbers_.give_back(number); });
    TRY(icm_.hold(number, 1));
    untake.dismiss();
    return number;
}

void ContextTable::give_back(u32 number)
{
    icm_.drop(number, 1);
    numbers_.give_back(number);
}

} // namespace cmxx::hermon
