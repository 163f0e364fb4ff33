// SPDX-License-Identifier: GPL-2.0
/// The memory translation table (MTT), which lists the pages of regions and queues.
#pragma once

#include "hw/core/icm.hpp"
#include "hw/prm/memory.hpp"

namespace cmxx::hermon {

class TranslationTable : Pinned {
public:
    TranslationTable(Chip& chip, Commands& commands) : icm_(chip, commands) {}

    Result<> open(const TableLayout& layout);

private:
    friend class PageList;

    /// Entries are handed out by the cache line, since the card writes some of them.
    static constexpr u32 line = 8;

    IcmTable icm_;
    Numbers lines_;
};

/// A run of MTT entries. The driver writes them in ICM itself, which takes no command.
class PageList : Pinned {
public:
    /// Fills a list from its start. The command that hands the list to the card publishes it.
    class Writer {
    public:
        explicit Writer(const PageList& list) : list_(list) {}

        /// No more often than the list has entries.
        void append(u64 bus_address)
        {
            if (room_.empty())
                room_ = list_.entries_from(written_);
            room_.front().point_at(bus_address);
            room_ = room_.subspan(1);
            ++written_;
        }

    private:
        const PageList& list_;
        std::span<prm::Mtt> room_;
        u32 written_ = 0;
    };

    ~PageList();

    /// `log_page_size` is of bytes.
    Result<> open(TranslationTable& table, u64 entries, unsigned log_page_size);
    /// Lists the blocks of a buffer.
    Result<> open(TranslationTable& table, const DmaBuffer& buffer);

    u64 mtt_offset() const { return u64{first_} * sizeof(prm::Mtt); }
    unsigned log_page_size() const { return log_page_size_; }

    void describe(prm::QueuePages& pages) const
    {
        pages.log_page_size = log_page_size_ - prm::log_page_size;
        pages.mtt_offset = mtt_offset();
    }

private:
    std::span<prm::Mtt> entries_from(u32 index) const;

    TranslationTable* table_ = nullptr;
    u32 first_ = 0;
    u32 count_ = 0;
    unsigned log_page_size_ = 0;
};

} // namespace cmxx::hermon
