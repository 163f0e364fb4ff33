// SPDX-License-Identifier: GPL-2.0
/// An intrusive hash table with no lock over the whole.
///
/// rhashtable would do for look-ups, but its objects must outlive an RCU grace period, and before
/// Linux 6.2 it cannot be changed with interrupts masked.
#pragma once

#include "kernel/lock.hpp"

namespace cmxx {

/// An object's place in a Table.
class TableHook : Pinned {
public:
    bool linked() const { return link_ != nullptr; }

private:
    template <class T, TableHook T::*, auto, class> friend class Table;

    void link_at(TableHook*& head)
    {
        next_ = head;
        if (next_)
            next_->link_ = &next_;
        head = this;
        link_ = &head;
    }

    void unlink()
    {
        *link_ = next_;
        if (next_)
            next_->link_ = link_;
        link_ = nullptr;
    }

    TableHook* next_ = nullptr;
    TableHook** link_ = nullptr;
};

/// `KeyOf` is a member function that gives an element's key, which must not change while the
/// element is in the table. Several elements may have the same key. The table owns none of them.
template <class T, TableHook T::* Hook, auto KeyOf, class Lock = SpinLock> class Table : Pinned {
    struct Shard;

public:
    using Key = std::invoke_result_t<decltype(KeyOf), const T&>;

    /// The elements with one key, locked.
    class [[nodiscard]] Slot {
    public:
        Slot(Table& table, const Key& key)
            : table_(table), key_(key), hash_(table.hash(key)), shard_(table.shard_of(hash_)),
              guard_(shard_.lock)
        {
        }

        T* find_if(auto&& wanted) const
        {
            for (TableHook* at = shard_.bucket(hash_); at; at = at->next_) {
                T& element = owner_of(Hook, *at);
                if ((element.*KeyOf)() == key_ && wanted(element))
                    return &element;
            }
            return nullptr;
        }

        T* find() const
        {
            return find_if([](const T&) { return true; });
        }

        void insert(T& element)
        {
            if (++shard_.size > 2 * (shard_.mask + 1))
                table_.grow(shard_);
            (element.*Hook).link_at(shard_.bucket(hash_));
        }

        /// Returns whether it was in the table.
        bool erase(T& element) { return shard_.erase(element); }

    private:
        Table& table_;
        Key key_;
        u64 hash_;
        Shard& shard_;
        typename Lock::Guard guard_;
    };

    explicit Table(LockClass kind) : Table(kind, std::make_index_sequence<shard_count>()) {}

    Slot lock(const Key& key) { return Slot(*this, key); }
    void insert(T& element) { lock((element.*KeyOf)()).insert(element); }
    bool erase(T& element) { return lock((element.*KeyOf)()).erase(element); }

    /// Calls `visit` on every element, with that element's part of the table locked. Where its
    /// result is true the element leaves the table; the result is destroyed after that.
    void sweep(auto&& visit)
    {
        for (Shard& shard : shards_) {
            auto guard = shard.lock.lock();
            shard.for_each([&](TableHook& hook) {
                if (const auto leaving = visit(owner_of(Hook, hook)))
                    shard.erase(owner_of(Hook, hook));
            });
        }
    }

    /// Offers `take` each element from `position` on, with its part of the table locked. Returns
    /// whether that was all. If `take` refuses an element, the next walk begins with that one.
    /// A position is a hash and starts at zero, so nothing is held or missed between walks.
    bool walk(u64& position, auto&& take)
    {
        do {
            cond_resched();
            Shard& shard = shard_of(position);
            const auto guard = shard.lock.lock();
            const u64 end_of_bucket = position | ((1ULL << shard.shift) - 1);
            u64 next = end_of_bucket;
            for (TableHook* at = shard.bucket(position); at; at = at->next_)
                if (const u64 place = hash_of(*at); place >= position)
                    next = min(next, place);
            position = next;
            for (TableHook* at = shard.bucket(position); at; at = at->next_)
                if (hash_of(*at) == position && !take(owner_of(Hook, *at)))
                    return false;
        } while (++position != 0);
        return true;
    }

private:
    /// A hash's top bits choose the shard and the next the bucket, so growth keeps their order.
    static constexpr u32 shard_shift = 58;
    static constexpr size_t shard_count = 1ULL << (64 - shard_shift);
    /// Keeps a shard's buckets within what can be allocated without sleeping.
    static constexpr u32 most_buckets = 4096;

    struct alignas(SMP_CACHE_BYTES) Shard : Pinned {
        Shard(LockClass kind) : lock(kind) {}
        ~Shard() { free_buckets(); }

        TableHook*& bucket(u64 hash) { return buckets[hash >> shift & mask]; }

        bool erase(T& element)
        {
            if (!(element.*Hook).linked())
                return false;
            (element.*Hook).unlink();
            --size;
            return true;
        }

        void for_each(auto&& visit)
        {
            for (u32 index = 0; index <= mask; ++index)
                for (TableHook* at = buckets[index]; at;)
                    visit(*std::exchange(at, at->next_));
        }

        void free_buckets()
        {
            if (buckets != &only_bucket)
                kfree(static_cast<void*>(buckets));
        }

        Lock lock;
        u32 size = 0;
        u32 mask = 0;
        u32 shift = shard_shift;
        TableHook* only_bucket = nullptr;
        TableHook** buckets = &only_bucket;
    };

    template <size_t... Index>
    Table(LockClass kind, std::index_sequence<Index...>) : shards_{(void(Index), kind)...}
    {
    }

    Shard& shard_of(u64 hash) { return shards_[hash >> shard_shift]; }
    u64 hash_of(TableHook& hook) const { return hash((owner_of(Hook, hook).*KeyOf)()); }

    /// Keyed, because peers choose some keys and must not be able to aim at one bucket.
    u64 hash(const Key& key) const
    {
        static_assert(std::has_unique_object_representations_v<Key>);
        std::array<u64, (sizeof(Key) + 7) / 8> words{};
        __builtin_memcpy(words.data(), &key, sizeof(Key));
        u64 state = secret_[0];
        for (const u64 word : words)
            state = mix(state ^ word);
        return mix(state);
    }

    u64 mix(u64 value) const
    {
        const auto product = static_cast<unsigned __int128>(value) * secret_[1];
        return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
    }

    /// When memory is short the chains just get longer.
    [[gnu::noinline]] void grow(Shard& shard)
    {
        const u32 count = 2 * (shard.mask + 1);
        if (count > most_buckets)
            return;
        auto** buckets =
            static_cast<TableHook**>(kmalloc(count * sizeof(TableHook*), GFP_OPPORTUNISTIC));
        if (!buckets)
            return;
        __builtin_memset(static_cast<void*>(buckets), 0, count * sizeof(TableHook*));
        --shard.shift;
        shard.for_each([&](TableHook& hook) {
            hook.link_at(buckets[(hash_of(hook) >> shard.shift) % count]);
        });
        shard.free_buckets();
        shard.buckets = buckets;
        shard.mask = count - 1;
    }

    std::array<u64, 2> secret_{get_random_u64(), get_random_u64() | 1 | 1ULL << 63};
    Shard shards_[shard_count];
};

} // namespace cmxx
