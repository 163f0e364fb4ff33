// SPDX-License-Identifier: GPL-2.0
/// Memory that a device and the CPU share. Its owner stops the device's use of it first.
#pragma once

#include "kernel/array.hpp"

namespace cmxx {

/// Zeroed, coherent memory in equal blocks. Each block is contiguous on the bus, and aligned to its
/// size, which is a power of two and at least a page.
class DmaBuffer : Pinned {
public:
    ~DmaBuffer() { close(); }

    /// Takes large blocks when they are easy to get, and single pages otherwise.
    Result<> open(device& owner, size_t size)
    {
        device_ = &owner;
        size_ = round_up(size, PAGE_SIZE);
        log_block_size_ = std::bit_width(min(size_, largest_block)) - 1;
        while (round_up(size_, block_size()) - size_ > size_ / 8)
            --log_block_size_;

        for (;; --log_block_size_) {
            const Result<> result = allocate_blocks();
            if (result)
                return {};
            close();
            if (block_size() == PAGE_SIZE)
                return result;
        }
    }

    /// What was asked for, in whole pages.
    size_t size() const { return size_; }
    unsigned log_block_size() const { return log_block_size_; }
    size_t block_size() const { return size_t{1} << log_block_size_; }
    size_t block_count() const { return blocks_.size(); }

    /// The object must not cross a page.
    template <class T = u8> T* at(size_t offset) const
    {
        return reinterpret_cast<T*>(block_of(offset).memory + offset % block_size());
    }

    u64 bus_address(size_t offset) const
    {
        return block_of(offset).bus_address + offset % block_size();
    }

private:
    static constexpr size_t largest_block = size_t{128} << 10;

    struct Block {
        u8* memory;
        u64 bus_address;
    };

    const Block& block_of(size_t offset) const { return blocks_[offset >> log_block_size_]; }

    Result<> allocate_blocks()
    {
        const Gfp flags = block_size() > PAGE_SIZE ? GFP_KERNEL_IF_EASY : GFP_KERNEL;
        TRY(blocks_.open(round_up(size_, block_size()) >> log_block_size_));
        for (Block& block : blocks_) {
            block.memory = static_cast<u8*>(
                dma_alloc_coherent(device_, block_size(), &block.bus_address, flags));
            TRY(require(block.memory, ENOMEM));
        }
        return {};
    }

    void close()
    {
        for (const Block& block : blocks_) {
            if (block.memory)
                dma_free_coherent(device_, block_size(), block.memory, block.bus_address);
        }
        blocks_.clear();
    }

    Array<Block> blocks_;
    unsigned log_block_size_ = 0;
    size_t size_ = 0;
    device* device_ = nullptr;
};

/// Small pieces of coherent memory, each in a cache line of its own.
class DmaPool : Pinned {
public:
    static constexpr size_t piece_size = SMP_CACHE_BYTES;

    ~DmaPool() { dma_pool_destroy(pool_); }

    Result<> open(device& owner, const char* name)
    {
        pool_ = dma_pool_create(name, &owner, piece_size, piece_size, 0);
        return require(pool_, ENOMEM);
    }

private:
    template <class T> friend class DmaRecord;

    dma_pool* pool_ = nullptr;
};

/// A T from a DmaPool. It starts as zeros.
template <class T> class DmaRecord : Pinned {
public:
    ~DmaRecord()
    {
        if (record_)
            dma_pool_free(pool_, record_, bus_address_);
    }

    Result<> open(DmaPool& pool)
    {
        static_assert(sizeof(T) <= DmaPool::piece_size);
        pool_ = pool.pool_;
        void* memory = dma_pool_alloc(pool_, GFP_KERNEL, &bus_address_);
        TRY(require(memory, ENOMEM));
        record_ = new (memory) T{};
        return {};
    }

    const T& operator*() const { return *record_; }
    u64 bus_address() const { return bus_address_; }

    /// Stores 32 bits at once, so that the device never sees half of a change.
    void store(const auto& word, size_t offset = 0)
    {
        __atomic_store_n(reinterpret_cast<u32*>(record_) + offset / sizeof(u32),
                         std::bit_cast<u32>(word), __ATOMIC_RELAXED);
    }

private:
    T* record_ = nullptr;
    u64 bus_address_ = 0;
    dma_pool* pool_ = nullptr;
};

} // namespace cmxx
