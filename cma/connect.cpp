// SPDX-License-Identifier: GPL-2.0
/// The steps of a connection that are the same on every transport.
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

/// A consumer that manages its own QP names it in each call.
void note_qp(Id& id, const rdma_conn_param& parameters)
{
    if (id.id.qp)
        return;
    id.qp_num = parameters.qp_num;
    id.options.srq = parameters.srq;
}

} // namespace

Result<> Id::connect(const rdma_conn_param& parameters)
{
    auto step = TRY(advance(State::route_resolved, State::connect));
    note_qp(*this, parameters);
    history.on_connect();
    Undo close([&] {
        history.on_failure();
        if (transport)
            backend().close(*this);
    });
    TRY(backend().connect(*this, parameters));
    close.dismiss();
    step.commit();
    return {};
}

Result<> Id::accept(const rdma_conn_param* parameters)
{
    TRY(history.blame(require(state.is(State::connect), EINVAL), abi::Cause::wrong_state));
    if (parameters)
        note_qp(*this, *parameters);
    // Not every consumer holds off the events, whose handler may destroy the id.
    const auto self = share(*this);
    const Result<> accepted = backend().accept(*this, parameters);
    if (accepted) {
        history.on_accepted();
    } else {
        history.on_failure();
        // This flushes the receives that the consumer has posted.
        ignore(qp_to_error());
        ignore(backend().reject(*this, {}, IB_CM_REJ_CONSUMER_DEFINED));
    }
    return accepted;
}

Result<> Id::reject(Bytes private_data, u8 reason)
{
    TRY(history.blame(require(transport, EINVAL), abi::Cause::wrong_state));
    // The sender's answer may have a handler destroy the id.
    const auto self = share(*this);
    TRY(backend().reject(*this, private_data, reason));
    history.on_refusal(0);
    return {};
}

} // namespace cmxx::cma
