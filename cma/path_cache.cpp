// SPDX-License-Identifier: GPL-2.0
#include "cma/path_cache.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {

Path::Path(const PathKey& key, unsigned long timeout_ms)
    : key_(key), serial_(manager->paths.queries_.next_serial()), asked_at_(coarse_now()),
      timeout_ms_(timeout_ms)
{
}

std::optional<bool> Path::serve(PathClaim& waiter, bool from_memory)
{
    const u64 age = coarse_now() - asked_at_;
    const auto guard = lock_.lock();
    const bool known =
        phase_ == Phase::ended && from_memory && status_ == 0 && age < PathCache::lifetime_us;
    // ib_core sends a query 11 times, a tenth of its time-out apart. Whoever joins before the
    // second send is retried for as often, and waits as long, as they asked.
    const bool joins = phase_ == Phase::asking && waiter.timeout_ms == timeout_ms_ &&
                       (age / 100 <= timeout_ms_ || waiters_.empty());
    if (!known && !joins)
        return {};
    waiter.path = share(*this);
    if (joins)
        waiters_.push_back(*share(waiter).leak());
    return joins;
}

void Path::stop_waiting(PathClaim& waiter)
{
    const auto guard = lock_.lock();
    if (!waiter.hook.linked())
        return;
    waiter.hook.unlink();
    waiter.release();
    if (phase_ == Phase::asking && waiters_.empty()) {
        phase_ = Phase::cancelled;
        ib_sa_cancel_query(query_id_, query_);
    }
}

Result<> Path::ask()
{
    sa_path_rec wanted{};
    const bool omni_path = rdma_cap_opa_ah(key_.device, key_.port);
    wanted.rec_type = omni_path ? SA_PATH_REC_TYPE_OPA : SA_PATH_REC_TYPE_IB;
    wanted.sgid = key_.source.as<ib_gid>();
    wanted.dgid = key_.destination.as<ib_gid>();
    wanted.service_id = network_order(key_.service_id);
    wanted.pkey = network_order(key_.pkey);
    wanted.reversible = wanted.numb_path = 1;
    u64 fields = PATH_QUERY_ENDS | PATH_QUERY_KIND;
    if (key_.is_ipv4) {
        wanted.qos_class = network_order<u16>(key_.service_class);
        fields |= IB_SA_PATH_REC_QOS_CLASS;
    } else {
        wanted.traffic_class = key_.service_class;
        fields |= IB_SA_PATH_REC_TRAFFIC_CLASS;
    }

    const auto answered = [](int status, sa_path_rec* answers, auto count, void* ticket) {
        if (const Ref<Path> path = manager->paths.queries_.close(ticket))
            path->end(status ?: path->store({answers, static_cast<size_t>(count)}).status(), true);
    };
    void* ticket = manager->paths.queries_.open(*this);
    query_id_ = ib_sa_path_rec_get(&manager->subnet_client.entry, key_.device, key_.port, &wanted,
                                   fields, timeout_ms_, GFP_KERNEL, answered, ticket, &query_);
    if (query_id_ >= 0)
        return {};
    manager->paths.queries_.close(ticket);
    const auto guard = lock_.lock();
    phase_ = Phase::cancelled;
    return check(query_id_);
}

Result<> Path::store(std::span<const sa_path_rec> answers)
{
    bool has_primary = false;
    for (const sa_path_rec& answer : answers) {
        const bool is_primary = !answer.flags || answer.flags & IB_PATH_GMP;
        TRY(require(is_primary || count_ < records_.size(), EINVAL));
        records_[is_primary ? 0 : count_++] = answer;
        has_primary |= is_primary;
    }
    return require(has_primary, EINVAL);
}

bool Path::has_ended()
{
    const auto guard = lock_.lock();
    return phase_ == Phase::ended;
}

void Path::end(int status, bool may_call_handlers)
{
    status_ = status;
    if (status) {
        auto slot = manager->paths.table_.lock(key_);
        PathCache::drop(slot, *this);
    }
    for (;;) {
        Ref<PathClaim> waiter;
        {
            const auto guard = lock_.lock();
            phase_ = Phase::ended;
            waiter = Ref<PathClaim>::adopt(waiters_.pop_front());
        }
        if (!waiter)
            return;
        waiter->on_answer(may_call_handlers);
        cond_resched();
    }
}

void PathCache::drop(Paths::Slot& slot, Path& path)
{
    if (slot.erase(path))
        path.release();
}

void PathCache::add(Paths::Slot& slot, Path& path)
{
    while (Path* outdated = slot.find_if([](Path& other) { return other.has_ended(); }))
        drop(slot, *outdated);
    u32 alike = 0;
    if (!slot.find_if([&](Path&) { return ++alike == most_alike; }))
        slot.insert(*share(path).leak());
}

Result<bool> PathCache::find(const PathKey& key, PathClaim& waiter, bool from_memory)
{
    Ref<Path> made;
    for (;;) {
        {
            auto slot = table_.lock(key);
            std::optional<bool> waits;
            slot.find_if([&](Path& known) {
                waits = known.serve(waiter, from_memory);
                return waits.has_value();
            });
            if (waits)
                return *waits;
            if (made) {
                add(slot, *made);
                made->serve(waiter, false);
                break;
            }
        }
        made = TRY(make_ref<Path>(GFP_KERNEL, key, waiter.timeout_ms));
        if (made->serial() % most_paths == most_paths - 1)
            forget_all(nullptr);
    }
    const Result<> asked = made->ask();
    if (asked)
        return true;
    // The caller hears at once, and any who have joined since hear from a work item.
    made->stop_waiting(waiter);
    made->end(asked.status(), false);
    return asked.error();
}

void PathCache::forget(Path& path)
{
    auto slot = table_.lock(path.key_);
    if (path.hook.linked())
        while (Path* alike = slot.find())
            drop(slot, *alike);
}

void PathCache::forget_all(const ib_device* device)
{
    table_.sweep([&](Path& path) {
        return device && path.key_.device != device ? Ref<Path>() : Ref<Path>::adopt(&path);
    });
}

} // namespace cmxx::cma
