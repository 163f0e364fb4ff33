// SPDX-License-Identifier: GPL-2.0
/// Where an id is in its life.
#pragma once

#include "kernel/linux.hpp"

namespace cmxx::cma {

/// ib_core hands these numbers to `rdma resource show`.
enum class State : u32 {
    idle,
    address_query,
    address_resolved,
    route_query,
    route_resolved,
    connect,
    disconnect,
    address_bound,
    listen,
    device_removal,
    destroying,
    service_query,
    service_resolved,
};

/// Calls on an id may race with its events, so the state moves by compare-and-swap.
class StateField {
public:
    /// A move that is undone at the end of the scope unless it is committed.
    class [[nodiscard]] Step {
    public:
        Step() = default;
        Step(StateField& field, State from, State to) : field_(&field), from_(from), to_(to) {}
        Step(Step&& other) noexcept
            : field_(std::exchange(other.field_, nullptr)), from_(other.from_), to_(other.to_)
        {
        }

        ~Step()
        {
            if (field_)
                field_->move(to_, from_);
        }

        void commit() { field_ = nullptr; }

    private:
        StateField* field_ = nullptr;
        State from_{};
        State to_{};
    };

    State get() const { return value_.load(); }
    bool is(auto... candidates) const { return one_of(get(), candidates...); }
    /// Whether the consumer may still get events.
    bool is_live() const { return !is(State::device_removal, State::destroying); }

    bool move(State from, State to) { return value_.replace(from, to); }
    /// From whatever it was. The caller holds the handler mutex.
    void force(State to) { value_.store(to); }

    Result<Step> advance(State from, State to)
    {
        TRY(require(move(from, to), EINVAL));
        return Step(*this, from, to);
    }

private:
    Atomic<State> value_;
};

} // namespace cmxx::cma
