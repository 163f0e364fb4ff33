// SPDX-License-Identifier: GPL-2.0
/// Backing the card's tables with memory.
#pragma once

#include "hw/core/commands.hpp"
#include "hw/core/numbers.hpp"
#include "hw/core/profile.hpp"

namespace cmxx::hermon {

/// Memory that the card keeps for itself: the firmware area, or ICM's page tables.
class Loan : Pinned {
public:
    Loan(Commands& commands, prm::Command map, prm::Command unmap)
        : commands_(commands), map_(map), unmap_(unmap)
    {
    }
    ~Loan();

    Result<> open(device& owner, u64 pages);

private:
    Commands& commands_;
    prm::Command map_;
    prm::Command unmap_;
    DmaBuffer memory_;
    bool lent_ = false;
};

/// A table that is mapped in chunks, while they have users.
class IcmTable : Pinned {
public:
    IcmTable(Chip& chip, Commands& commands) : chip_(chip), commands_(commands) {}
    ~IcmTable();

    /// Maps the reserved entries. Chunks are as large as one command maps, or have `most_per_chunk`
    /// entries, a power of two, if that is less.
    Result<> open(const TableLayout& layout, u32 most_per_chunk = ~0U);

    Result<> hold(u32 first, u32 count);
    void drop(u32 first, u32 count);

    /// The first column from a held entry on, as far as it is contiguous.
    std::span<u8> memory_at(u32 index) const;

private:
    struct Chunk;

    u32 chunk_after(u32 first, u32 count) const;
    Result<> enter(u32 index);
    void leave(u32 first_chunk, u32 end_chunk);

    Chip& chip_;
    Commands& commands_;
    TableLayout layout_;
    unsigned log_chunk_entries_ = 0;
    Mutex lock_{lock_class<"hermon.icm">};
    Array<Chunk*> chunks_;
    /// The chunk that lost its users last stays mapped, since the next one will likely want it.
    Chunk* spare_ = nullptr;
};

/// Numbers whose entries in ICM are mapped while they are taken.
class ContextTable : Pinned {
public:
    ContextTable(Chip& chip, Commands& commands) : icm_(chip, commands) {}

    Result<> open(const TableLayout& layout);
    Result<u32> take_next();
    void give_back(u32 number);

    u32 capacity() const { return numbers_.capacity(); }

private:
    IcmTable icm_;
    Numbers numbers_;
};

/// Of an MPT, QP, CQ or SRQ.
using ContextNumber = NumberFrom<ContextTable>;

} // namespace cmxx::hermon
