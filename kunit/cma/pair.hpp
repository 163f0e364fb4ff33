// SPDX-License-Identifier: GPL-2.0
/// A listener, a client, and the steps of a connection between them.
#pragma once

#include "kunit/cma/end.hpp"

namespace cmxx::test {

struct Plan {
    const char* to = on_rxe;
    /// The client's address, unless routing is to choose it.
    const char* from = nullptr;
    /// The listener's address, unless it is `to`.
    const char* listen_on = nullptr;
    bool far = false;
    /// Whether rdma_cm manages a QP for each end, as iWARP needs.
    bool qps = false;
    Kind kind{};
};

inline constexpr Plan over_rxe{.to = on_rxe, .qps = true};
inline constexpr Plan over_siw{.to = on_siw, .qps = true};
inline constexpr std::array software_transports{over_rxe, over_siw};

/// Each step takes those before it that have not been taken, and says whether all went well.
class Pair : Pinned {
public:
    explicit Pair(const Plan& plan = {})
        : client(plan.kind), listener(listener_kind(plan)), plan_(plan), note_(plan.to)
    {
    }

    /// For a test whose frame would be too large with its pairs in it.
    static Box<Pair> on_heap(const Plan& plan) { return Box<Pair>::make(GFP_KERNEL, plan).take(); }

    bool listen()
    {
        net& space = plan_.far ? far_network() : init_net;
        return listener.state() == State::listen ||
               EXPECT_EQ(listener.listen(at(plan_.listen_on ?: plan_.to, 0, space)), 0);
    }

    Address server_address() const { return at(plan_.to, listener.port()); }

    /// The client is ready to connect.
    bool reach()
    {
        return client.state() == State::route_resolved ||
               (listen() && (!plan_.from || EXPECT_EQ(client.bind(at(plan_.from)), 0)) &&
                client.reach(server_address()) && equip(client));
    }

    /// The server has the request.
    bool request(Bytes private_data = {})
    {
        return server || (reach() && EXPECT_EQ(client.connect(private_data), 0) &&
                          (server = listener.next_request()) && equip(*server));
    }

    /// The client has the answer.
    bool accept(Bytes private_data = {})
    {
        return request() && EXPECT_EQ(server->accept(private_data), 0) &&
               client.sees(is_self_completing() ? RDMA_CM_EVENT_ESTABLISHED
                                                : RDMA_CM_EVENT_CONNECT_RESPONSE);
    }

    bool establish(Bytes private_data = {})
    {
        return accept(private_data) && (is_self_completing() || EXPECT_EQ(client.establish(), 0)) &&
               (is_look_up() || server->sees(RDMA_CM_EVENT_ESTABLISHED));
    }

    bool disconnect()
    {
        return EXPECT_EQ(rdma_disconnect(client), 0) && server->sees(RDMA_CM_EVENT_DISCONNECTED) &&
               EXPECT_EQ(rdma_disconnect(*server), 0) && client.sees(RDMA_CM_EVENT_DISCONNECTED);
    }

    /// The status with which the client hears that the server has rejected it.
    int rejection() const
    {
        return rdma_protocol_iwarp(listener->device, 1) ? -ECONNRESET
                                                        : int{IB_CM_REJ_CONSUMER_DEFINED};
    }

    /// In this order: siw keeps a client's QP until its request is answered or the server is gone.
    End client;
    End listener;
    /// The listener owns it.
    End* server = nullptr;

private:
    static Kind listener_kind(const Plan& plan)
    {
        Kind kind = plan.kind;
        // Only a kernel consumer can name its namespace.
        if (plan.far)
            kind = {kind.port_space, kind.qp_type, false, &far_network()};
        return kind;
    }

    bool is_look_up() const { return plan_.kind.qp_type == IB_QPT_UD; }
    bool is_self_completing() const { return plan_.qps || is_look_up(); }
    bool equip(End& end) const { return !plan_.qps || !end || EXPECT_EQ(end.create_qp(), 0); }

    const Plan plan_;
    const Note note_;
};

} // namespace cmxx::test
