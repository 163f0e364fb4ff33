// SPDX-License-Identifier: GPL-2.0
/// A node from a boot to the next crash: its stack, and a program that may do anything at any time.
#pragma once

#include "tools/simulator/chaos/world.hpp"
#include "tools/simulator/ticking_host.hpp"

namespace cmxx::simulator::chaos {

class Life final : public TickingHost {
public:
    Life(World& world, u32 node, const Settings& settings);

    void call(u32 peer);
    void receive(const Flight& flight);
    void crash();
    void destroy_all();
    void check_nothing_is_held() const;

private:
    void send(const Packet& packet) override;
    bool has_backlog_room() const override { return unread_ < world_.conditions.backlog; }
    void offer(Id id, u32 call) override;
    void raise(Id id, Event event) override;
    void on_shortage(Shortage shortage) override;

    Party* find(Id id) const { return id < parties_.size() ? parties_[id] : nullptr; }
    Party& join(Call& call, Id id);
    void take_qp(Party& party);
    void leave(Party& party);
    Party& call_with(Id id, u32 peer);
    void call_again(Party& party);

    void after_thought(std::function<void()> action);
    void plan(Party& party);
    void act(Party& party);
    std::optional<Verb> next_step(const Party& party);
    Verb whim(const Party& party);
    void perform(Party& party, Verb verb, u32 peer = 0);

    World& world_;
    Dice64& dice_;
    u32 node_;
    Site& site_;
    bool ours_;
    /// By id.
    std::vector<Party*> parties_;
    const Flight* arriving_ = nullptr;
    u32 unread_ = 0;
};

} // namespace cmxx::simulator::chaos
