// SPDX-License-Identifier: GPL-2.0
/// Threads that start, disturb and destroy the tenants' ids for as long as the module is loaded.
#include "kernel/memory.hpp"
#include "kernel/work.hpp"
#include "kunit/stress/glue.hpp"
#include "kunit/stress/tenant.hpp"

namespace cmxx::stress {
namespace {

class Consumer : Pinned {
public:
    ~Consumer()
    {
        stopping_.store(true);
        if (queue_.get())
            queue_.flush();
        // A listener can fill a place that has just been cleared.
        while (!clear_once())
            msleep(1);
        // Nothing tells when a handler that has refused its id has returned.
        msleep(100);
        house_.counts.report();
    }

    Result<> start()
    {
        TRY(queue_.open("cm_stress", WQ_UNBOUND, 0));
        for (work_struct& thread : threads_) {
            init_work(&thread, [](work_struct*) { play(); });
            queue_.queue(thread);
        }
        return {};
    }

private:
    static void play();

    void step()
    {
        const u64 started = coarse_now();
        for (Tenant& tenant : house_.tenants)
            if (tenant.is_doomed())
                visit(tenant, false);
        visit(house_.tenants[house_.dice.below(house_.tenants.size())], true);
        // On a slow machine this leaves time for the programs and the devices.
        const u64 spent_ms = (coarse_now() - started) / 1000;
        msleep(house_.dice.below(10 + min(4 * spent_ms, u64{500})));
    }

    void visit(Tenant& tenant, bool may_act)
    {
        if (!tenant.claim())
            return;
        if (tenant.is_doomed())
            tenant.vacate();
        else if (may_act)
            tenant.is_vacant() ? tenant.start(house_) : tenant.disturb();
        tenant.release();
    }

    /// Returns whether there was nothing to clear.
    bool clear_once()
    {
        bool was_empty = true;
        for (Tenant& tenant : house_.tenants) {
            while (!tenant.claim())
                msleep(1);
            was_empty &= tenant.is_vacant();
            tenant.vacate();
            tenant.release();
        }
        return was_empty;
    }

    House house_{cm_stress_seed()};
    Atomic<bool> stopping_;
    std::array<work_struct, 3> threads_;
    WorkQueue queue_;
};

constinit Global<Consumer> consumer;

void Consumer::play()
{
    while (!consumer->stopping_.load())
        consumer->step();
}

} // namespace
} // namespace cmxx::stress

int cmxx_module_start()
{
    return cmxx::stress::consumer.start().status();
}

void cmxx_module_stop()
{
    cmxx::stress::consumer.stop();
}
