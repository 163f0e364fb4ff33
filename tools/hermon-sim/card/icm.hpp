// SPDX-License-Identifier: GPL-2.0
/// InfiniHost context memory: an address space of the card's own, backed by pages of the host.
#pragma once

#include "card/board.hpp"
#include "hw/prm/memory.hpp"

namespace cmxx::sim {

/// Host pages, as a command lends them.
struct Loan {
    /// Refuses pages that are misaligned, or not RAM.
    Loan(const Board& board, const prm::PageMapping& mapping);

    u64 bus_address;
    u64 size;
};

class Icm : public Addressable<Icm>, Pinned {
public:
    explicit Icm(const Board& board) : board(board) {}

    /// Clears the pages: drivers count on empty tables.
    void map(u64 address, const Loan& pages);
    /// The range may have holes, since drivers round it up.
    void unmap(u64 address, u64 size);
    bool empty() const { return runs_.empty(); }

    /// Refuses a range that is not all mapped. `what` names it.
    void require(u64 address, u64 size, std::string_view what) const;
    void read(u64 address, std::span<u8> to) const;
    void write(u64 address, Bytes from) const;

    const Board& board;

private:
    struct Run {
        u64 bus_address;
        u64 size;
    };

    /// From `address` to the end of its run, and no longer than `size`.
    Run locate(u64 address, u64 size, std::string_view what) const;
    void split_at(u64 address);

    std::map<u64, Run> runs_;
};

/// Bytes of the host that a run of MTTs strings together. The MTTs are read on every access.
class Buffer : public Addressable<Buffer> {
public:
    Buffer(const Icm& icm, u64 first_mtt, unsigned log_page_size, u64 start);
    /// Without translation.
    Buffer(const Icm& icm, u64 bus_address) : icm_(&icm), start_(bus_address) {}

    void read(u64 offset, std::span<u8> to) const;
    void write(u64 offset, Bytes from) const;

    static void check_page_size(u32 log_page_size);

private:
    /// The bus address of `offset`, and how many of `size` bytes follow it there.
    std::pair<u64, size_t> locate(u64 offset, size_t size) const;

    const Icm* icm_;
    std::optional<u64> first_mtt_;
    unsigned log_page_size_ = 0;
    u64 start_;
};

} // namespace cmxx::sim
