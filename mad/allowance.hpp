// SPDX-License-Identifier: GPL-2.0
/// Bounds on what peers can make a port hold.
#pragma once

#include "kernel/linux.hpp"

namespace cmxx::mad {

template <int Most> class Allowance {
public:
    [[nodiscard]] bool take()
    {
        if (used_.add(1) < Most)
            return true;
        give_back();
        return false;
    }

    void give_back() { used_.subtract(1); }
    bool is_half_used() const { return used_.load() > Most / 2; }

private:
    Atomic<int> used_;
};

/// A T for each host, by a digest of its address. Hosts are hashed, so that a new one costs no
/// memory, and two of them have the same T once in 512 times.
template <class T> class ForEachHost {
public:
    explicit ForEachHost(u64 secret) : multiplier_(secret | 1) {}
    T& operator[](u64 digest) { return all[digest * multiplier_ >> (64 - bits)]; }

    static constexpr int bits = 9;
    std::array<T, 1 << bits> all{};

private:
    const u64 multiplier_;
};

/// An allowance of which one sender gets only a share.
template <int Most, int MostEach> class SharedAllowance : Pinned {
public:
    class Share {
    public:
        void give_back()
        {
            own_.give_back();
            all_->give_back();
        }

        bool is_half_used() const { return own_.is_half_used() || all_->is_half_used(); }

    private:
        friend SharedAllowance;
        Allowance<MostEach> own_;
        Allowance<Most>* all_ = nullptr;
    };

    explicit SharedAllowance(u64 secret) : shares_(secret)
    {
        for (Share& share : shares_.all)
            share.all_ = &all_;
    }

    Result<Share*> take(u64 sender)
    {
        Share& share = shares_[sender];
        TRY(require(share.own_.take(), ENOMEM));
        if (all_.take())
            return &share;
        share.own_.give_back();
        return Error{ENOMEM};
    }

private:
    Allowance<Most> all_;
    ForEachHost<Share> shares_;
};

} // namespace cmxx::mad
