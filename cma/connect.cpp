// SPDX-License-Identifier: GPL-2.0
/// The steps of a connection that are the same on every transport.
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

using Id = rdma_id_private;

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
    auto step = TRY(state.advance(State::route_resolved, State::connect));
    note_qp(*this, parameters);
    Undo close([&] {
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
    TRY(require(state.is(State::connect), EINVAL));
    if (parameters)
        note_qp(*this, *parameters);
    const Result<> accepted = backend().accept(*this, parameters);
    if (!accepted) {
        // This flushes the receives that the consumer has posted.
        ignore(qp_to_error());
        ignore(reject({}, IB_CM_REJ_CONSUMER_DEFINED));
    }
    return accepted;
}

Result<> Id::reject(Bytes private_data, u8 reason)
{
    TRY(require(transport, EINVAL));
    return backend().reject(*this, private_data, reason);
}

} // namespace cmxx::cma
