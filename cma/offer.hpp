// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cma/inspect/refusals.hpp"

namespace cmxx::cma {

/// A request on its way to a listener's consumer. It holds the listener's handler mutex and the new
/// id's, and destroys that id unless the consumer takes it.
class Offer : Pinned {
public:
    explicit Offer(rdma_id_private& listener)
        : listener_(listener), listener_handler_(listener.handler_mutex.lock())
    {
    }

    ~Offer()
    {
        if (taken_)
            return;
        if (place_)
            cmxx_lobby_leave(place_);
        if (!child_handler_)
            return;
        listener_handler_.unlock();
        // The transport destroys its own id when its handler fails.
        child_->transport = nullptr;
        child_->destroy(*child_handler_);
    }

    /// Finds room in the backlog. Returns zero, or what the transport's handler must return.
    /// Without `request`, it does not wait for room. `visitor()` describes the request.
    int reserve(ib_cm_id* request, const auto& visitor)
    {
        if (!listener_.state.is(State::listen))
            return -ECONNABORTED;
        cmxx_lobby* lobby = listener_.listening->lobby;
        const int verdict = lobby ? cmxx_lobby_enter(lobby, request) : 0;
        place_ = verdict ? nullptr : lobby;
        if (verdict)
            visitor().record(verdict == CMXX_REQUEST_PARKED ? abi::Cause::backlog_full
                                                            : abi::Cause::backlog_overflow,
                             &listener_);
        return verdict;
    }

    Result<rdma_id_private*> make_child(ib_qp_type qp_type)
    {
        const auto spawn = [&](Gfp flags) {
            return listener_.spawn(flags, listener_.role, qp_type);
        };
        child_ = share(*TRY(listener_.is_user() ? listener_.listening->account.pay_for(spawn)
                                                : spawn(GFP_KERNEL)));
        child_handler_.emplace(child_->handler_mutex.lock_nested());
        child_->state.force(State::connect);
        return child_.get();
    }

    /// For a child that has its device and its transport. Returns the handler's result.
    int make(rdma_cm_event& event)
    {
        child_->publish();
        const int verdict = child_->call_handler(event);
        taken_ = verdict == 0;
        if (!taken_)
            child_->history.on_refusal(verdict);
        return verdict;
    }

private:
    rdma_id_private& listener_;
    Mutex::Guard listener_handler_;
    Ref<rdma_id_private> child_;
    std::optional<Mutex::Guard> child_handler_;
    cmxx_lobby* place_ = nullptr;
    bool taken_ = false;
};

} // namespace cmxx::cma
