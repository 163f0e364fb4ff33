// SPDX-License-Identifier: GPL-2.0
#include "hw/core/translation.hpp"

namespace cmxx::hermon {

Result<> TranslationTable::open(const TableLayout& layout)
{
    // 32 MiB of pages.
    constexpr u32 most_per_chunk = 8192;
    TRY(icm_.open(layout, most_per_chunk));
    return lines_.open(round_up(layout.reserved, line) / line, layout.entries() / line);
}

PageList::~PageList()
{
    if (!table_)
        return;
    table_->icm_.drop(first_, count_);
    table_->lines_.give_back(first_ / TranslationTable::line, count_ / TranslationTable::line);
}

Result<> PageList::open(TranslationTable& table, u64 entries, unsigned log_page_size)
{
    constexpr u32 line = TranslationTable::line;
    TRY(require(entries, EINVAL));
    TRY(require(entries <= u64{table.lines_.capacity()} * line, ENOMEM));
    count_ = round_up(entries, line);
    first_ = TRY(table.lines_.take_lowest(count_ / line)) * line;
    Undo untake([&] { table.lines_.give_back(first_ / line, count_ / line); });
    TRY(table.icm_.hold(first_, count_));
    untake.dismiss();
    table_ = &table;
    log_page_size_ = log_page_size;
    return {};
}

Result<> PageList::open(TranslationTable& table, const DmaBuffer& buffer)
{
    TRY(open(table, buffer.block_count(), buffer.log_block_size()));
    Writer writer(*this);
    for (size_t block = 0; block < buffer.block_count(); ++block)
        writer.append(buffer.bus_address(block * buffer.block_size()));
    return {};
}

std::span<prm::Mtt> PageList::entries_from(u32 index) const
{
    const std::span<u8> memory = table_->icm_.memory_at(first_ + index);
    return {reinterpret_cast<prm::Mtt*>(memory.data()), memory.size() / sizeof(prm::Mtt)};
}

} // namespace cmxx::hermon
