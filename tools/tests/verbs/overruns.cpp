// SPDX-License-Identifier: GPL-2.0
/// A process makes more events than hermon.ko's rings hold. For a guest with one CPU.
#include "hw/prm/registers.hpp"
#include "tests/verbs/fixture.hpp"

#include <infiniband/mlx4dv.h>
#include <poll.h>

#include <deque>
#include <fstream>

namespace cmxx::verbs {
namespace {

/// Masks or unmasks all of the card's vectors.
void toggle_interrupts(Device& device)
{
    constexpr int msix_control_high = 0x9f; // on hermon-sim's card
    constexpr int mask_all = 0x40;
    std::fstream config;
    config.rdbuf()->pubsetbuf(nullptr, 0);
    config.open(fmt::format("{}/device/config", device.context()->device->ibdev_path));
    const int control = config.seekg(msix_control_high).get();
    expect(config.seekp(msix_control_high).put(static_cast<char>(control ^ mask_all)).good(),
           "access to the PCI registers");
}

/// Each QP raises an event, and there are more than the driver's ring holds.
void thousands_fail_at_once(Device& device)
{
    SharedQueue shared(device, 8);
    const Memory memory(device.domain(), page_size);
    std::deque<QueuePair> crowd;
    for (int made = 0; made < 4200; ++made) {
        QueuePair& next = crowd.emplace_back(
            device, Shape{.depth = 1, .segments = 1, .completions = 1, .shared = &shared});
        next.connect(next);
    }
    toggle_interrupts(device);
    for (QueuePair& one : crowd)
        one.run(send_of(memory.with_key(0)), IBV_WC_LOC_PROT_ERR);
    toggle_interrupts(device);
    Pair(device).exchange(1);
}

/// A CQ whose doorbell the test rings itself.
class RawCq {
public:
    explicit RawCq(Device& device, ibv_comp_channel* channel = nullptr)
        : cq_(check(ibv_create_cq(device.context(), 1, nullptr, channel, 0), "cannot create a CQ"))
    {
        mlx4dv_obj wanted{.cq = {cq_.get(), &view_}};
        succeed(mlx4dv_init_obj(&wanted, MLX4DV_OBJ_CQ), "find the CQ's doorbell");
    }

    /// Arms it with a consumer counter that is one behind, which gives an event at once.
    void fire(uint32_t sequence)
    {
        prm::CqDoorbell doorbell{};
        doorbell.sequence = sequence;
        doorbell.notify = prm::Notify::next;
        doorbell.cqn = view_.cqn;
        doorbell.consumer_counter = prm::mask24;
        *view_.arm_db = std::bit_cast<std::array<uint32_t, 2>>(doorbell)[0];
        static_cast<volatile uint64_t*>(view_.cq_uar)[prm::uar::cq_doorbell / sizeof(uint64_t)] =
            std::bit_cast<uint64_t>(doorbell);
    }

private:
    Owned<ibv_cq, ibv_destroy_cq> cq_;
    mlx4dv_cq view_{.comp_mask = MLX4DV_CQ_MASK_UAR};
};

bool takes_event(ibv_comp_channel* channel, int seconds)
{
    pollfd ready{channel->fd, POLLIN};
    if (poll(&ready, 1, seconds * 1000) != 1)
        return false;
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    succeed(ibv_get_cq_event(channel, &cq, &context), "read the event");
    ibv_ack_cq_events(cq, 1);
    return true;
}

void an_overwritten_event_arrives_once(Device& device)
{
    constexpr uint32_t more_than_the_ring = 5000;
    const Owned<ibv_comp_channel, ibv_destroy_comp_channel> channel(
        check(ibv_create_comp_channel(device.context()), "cannot create a channel"));
    RawCq quiet(device, channel.get());
    RawCq noisy(device);
    const auto overrun_after = [&](const auto& first) {
        toggle_interrupts(device);
        first();
        for (uint32_t sequence = 0; sequence < more_than_the_ring; ++sequence)
            noisy.fire(sequence);
        toggle_interrupts(device);
    };

    overrun_after([&] { quiet.fire(1); });
    expect(takes_event(channel.get(), 20), "the event that was written over");
    overrun_after([] {});
    expect(!takes_event(channel.get(), 2), "no second event for one arm");
}

constexpr Case cases[] = {
    {"overruns", "thousands_fail_at_once", thousands_fail_at_once},
    {"overruns", "an_overwritten_event_arrives_once", an_overwritten_event_arrives_once},
};

} // namespace

std::span<const Case> overrun_cases()
{
    return cases;
}

} // namespace cmxx::verbs
