// SPDX-License-Identifier: GPL-2.0
/// Whose turn it is to fail.
///
/// An operation is known by its chain of calls within the five modules, and by how often that chain
/// has come before in this life. Counting all operations alike would skip some, because work items
/// take them in another order each time.
#include "kernel/lock.hpp"

extern "C" {
#include "kunit/starve/turns.h"
}

using namespace cmxx;

namespace {

struct Chain {
    Atomic<u64> digest;
    Atomic<u32> met_in_life;
    Atomic<u32> failed_in_sweep;
};

constinit std::array<Chain, 4096> chains;
constinit Atomic<u32> most_repeats;
constinit Atomic<int> failures_left;
constinit Atomic<bool> has_struck;

bool is_among(const char* name, std::initializer_list<const char*> names)
{
    for (const char* each : names)
        if (__builtin_strcmp(name, each) == 0)
            return true;
    return false;
}

struct Origin {
    /// Null if the operation is not done for one of the five.
    const char* module = nullptr;
    unsigned long caller = 0;
    u64 digest = 0;
};

Origin origin_of(std::span<const unsigned long> frames)
{
    Origin origin;
    u32 depth = 0;
    for (const unsigned long frame : frames) {
        unsigned long offset = 0;
        const char* module = turns_module_at(frame, &offset);
        if (!module || is_among(module, {"fail_each", "ib_core", "ib_uverbs"}))
            continue;
        if (!is_among(module, {"ib_cm", "iw_cm", "rdma_cm", "rdma_ucm", "hermon"})) {
            // How another driver copes is its own affair.
            if (!origin.module)
                return {};
            continue;
        }
        origin.module = origin.module ?: module;
        // The innermost frame is often only the glue's.
        if (depth++ < 2)
            origin.caller = frame;
        origin.digest = ((origin.digest ^ offset) * 0x9e3779b97f4a7c15 + module[1]) | 1;
    }
    return origin;
}

Chain* chain_of(u64 digest)
{
    for (size_t tried = 0; tried < chains.size(); ++tried) {
        Chain& chain = chains[((digest >> 32) + tried) % chains.size()];
        if (chain.digest.replace(0, digest) || chain.digest.load() == digest)
            return &chain;
    }
    return nullptr;
}

/// The first operation of a life that has never failed does.
bool has_turn(const Origin& origin)
{
    Chain* chain = chain_of(origin.digest);
    if (!chain)
        return false;
    const u32 repeat = chain->met_in_life.add(1);
    if (repeat < chain->failed_in_sweep.load() || repeat >= most_repeats.load() ||
        has_struck.exchange(true))
        return false;
    chain->failed_in_sweep.add(1);
    turns_report(origin.module, origin.digest, origin.caller);
    return true;
}

} // namespace

void turns_begin_sweep(unsigned repeats)
{
    most_repeats.store(repeats);
    for (Chain& chain : chains)
        chain.failed_in_sweep.store(0);
}

void turns_begin_life(unsigned burst)
{
    if (burst) {
        for (Chain& chain : chains)
            chain.met_in_life.store(0);
        has_struck.store(false);
    }
    failures_left.store(static_cast<int>(burst));
}

bool turns_is_living()
{
    return failures_left.load() > 0;
}

bool turns_strikes(const unsigned long* frames, unsigned count)
{
    const Origin origin = origin_of({frames, count});
    return origin.module && (has_struck.load() || has_turn(origin)) &&
           failures_left.subtract(1) > 0;
}
