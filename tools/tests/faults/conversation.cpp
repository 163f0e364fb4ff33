// SPDX-License-Identifier: GPL-2.0
/// Lives through librdmacm. An end that is told of a failure is destroyed, and the life lasts until
/// the other end has heard of that too.
#include "tests/faults/lives.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <fstream>

namespace cmxx::faults {
namespace {

/// Many times what the retries after a few lost messages take, on a slow guest.
constexpr int patience_ms = 40'000;
constexpr int resolve_timeout_ms = 5000;
constexpr std::array<char, 8> greeting{"welcome"};

void destroy(rdma_cm_id* id)
{
    if (id->qp)
        rdma_destroy_qp(id);
    // The command itself may not have reached the kernel.
    if (rdma_destroy_id(id) != 0)
        rdma_destroy_id(id);
}

using Id = Owned<rdma_cm_id, destroy>;

sockaddr* raw(sockaddr_in& address)
{
    return reinterpret_cast<sockaddr*>(&address);
}

/// The group is 239.1.2.3.
bool is_in_igmp()
{
    std::ifstream groups("/proc/net/igmp");
    for (std::string word; groups >> word;)
        if (word == "030201EF")
            return true;
    return false;
}

class Conversation {
public:
    Conversation(const sockaddr_in& host, rdma_port_space space)
        : host_(host), space_(space),
          channel_(check(rdma_create_event_channel(), "cannot open a channel"))
    {
        check(fcntl(channel_->fd, F_SETFL, O_NONBLOCK), "cannot set the channel's flags");
    }

    void listen(bool rejects)
    {
        rejects_ = rejects;
        sockaddr_in local = rejects ? sockaddr_in{.sin_family = AF_INET} : host_;
        listener_ = make_id();
        check(rdma_bind_addr(listener_.get(), raw(local)), "cannot bind");
        check(rdma_listen(listener_.get(), 4), "cannot listen");
        host_.sin_port = rdma_get_src_port(listener_.get());
    }

    /// Without a listener, the client joins a group.
    void run()
    {
        client_ = make_id();
        std::uint8_t service_type = 0;
        check(rdma_set_option(client_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &service_type,
                              sizeof(service_type)),
              "cannot set an option");
        check(rdma_resolve_addr(client_.get(), nullptr, raw(host_), resolve_timeout_ms),
              "cannot resolve the address");
        while (client_ || server_)
            take_event();
        if (failure_)
            std::rethrow_exception(failure_);
    }

private:
    Id make_id()
    {
        rdma_cm_id* id = nullptr;
        check(rdma_create_id(channel_.get(), &id, nullptr, space_), "cannot create an id");
        return Id(id);
    }

    void take_event()
    {
        pollfd readable{.fd = channel_->fd, .events = POLLIN};
        if (poll(&readable, 1, patience_ms) != 1)
            fail("after {}, no event came to the {}", last_event_, client_ ? "client" : "server");
        rdma_cm_event* event = nullptr;
        if (rdma_get_cm_event(channel_.get(), &event) != 0)
            return;
        const rdma_cm_event copy = *event;
        rdma_ack_cm_event(event);
        last_event_ = rdma_event_str(copy.event);

        Id& end = copy.id == client_.get() ? client_ : server_;
        if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
            // A request is forgotten some time after an answer that ended it, even a lost one.
            if (server_ || established_)
                fail("one request made two connections");
            was_asked_ = true;
            server_.reset(copy.id);
        }
        try {
            handle(end, copy);
        } catch (const std::system_error&) {
            failure_ = failure_ ?: std::current_exception();
            end.reset();
        }
    }

    void handle(Id& end, const rdma_cm_event& event)
    {
        const bool is_refusal =
            event.event == RDMA_CM_EVENT_REJECTED || event.event == RDMA_CM_EVENT_UNREACHABLE;
        if (rejects_ && was_asked_ && is_refusal) {
            end.reset();
            return;
        }
        switch (event.event) {
        case RDMA_CM_EVENT_ADDR_RESOLVED:
            listener_ ? check(rdma_resolve_route(event.id, resolve_timeout_ms), "cannot route")
                      : join();
            break;
        case RDMA_CM_EVENT_ROUTE_RESOLVED:
            check(rdma_connect(event.id, equip(*event.id)), "cannot connect");
            break;
        case RDMA_CM_EVENT_CONNECT_REQUEST:
            answer();
            break;
        case RDMA_CM_EVENT_ESTABLISHED:
            if (space_ == RDMA_PS_UDP)
                end.reset();
            else if (++established_ == 2 && client_)
                disconnect(client_);
            break;
        case RDMA_CM_EVENT_DISCONNECTED:
            disconnect(end);
            end.reset();
            break;
        case RDMA_CM_EVENT_MULTICAST_JOIN:
            if (event.id->route.addr.addr.ibaddr.sgid.global.subnet_prefix == 0 && !is_in_igmp())
                fail("a join on RoCE succeeded without IGMP");
            check(rdma_leave_multicast(event.id, raw(group_)), "cannot leave the group");
            end.reset();
            break;
        default:
            throw std::system_error(std::abs(event.status), std::generic_category(), last_event_);
        }
    }

    rdma_conn_param* equip(rdma_cm_id& id)
    {
        ibv_qp_init_attr wanted{.cap = {1, 1, 1, 1}, .qp_type = id.qp_type};
        check(rdma_create_qp(&id, nullptr, &wanted), "cannot create a QP");
        return &parameters_;
    }

    void answer()
    {
        check(rejects_ ? rdma_reject(server_.get(), greeting.data(), greeting.size())
                       : rdma_accept(server_.get(), equip(*server_)),
              "cannot answer");
        if (rejects_ || space_ == RDMA_PS_UDP)
            server_.reset();
    }

    void disconnect(Id& end)
    {
        if (rdma_disconnect(end.get()) == 0)
            return;
        failure_ = failure_
                       ?: std::make_exception_ptr(std::system_error(errno, std::generic_category(),
                                                                    "cannot disconnect"));
        end.reset();
    }

    void join()
    {
        group_.sin_addr.s_addr = inet_addr("239.1.2.3");
        check(rdma_join_multicast(client_.get(), raw(group_), nullptr), "cannot join the group");
    }

    sockaddr_in host_;
    sockaddr_in group_{.sin_family = AF_INET};
    const rdma_port_space space_;
    rdma_conn_param parameters_{.private_data = greeting.data(),
                                .private_data_len = greeting.size()};
    const Owned<rdma_event_channel, rdma_destroy_event_channel> channel_;
    /// In this order: siw keeps a client's QP until its request is answered or the server is gone.
    Id client_, server_, listener_;
    bool rejects_ = false;
    bool was_asked_ = false;
    int established_ = 0;
    const char* last_event_ = "the start";
    std::exception_ptr failure_;
};

void converse(const sockaddr_in& host, rdma_port_space space, bool rejects)
{
    Conversation conversation(host, space);
    conversation.listen(rejects);
    conversation.run();
}

} // namespace

void connection(const sockaddr_in& host)
{
    converse(host, RDMA_PS_TCP, false);
}

void rejection(const sockaddr_in& host)
{
    converse(host, RDMA_PS_TCP, true);
}

void look_up(const sockaddr_in& host)
{
    converse(host, RDMA_PS_UDP, false);
}

void multicast(const sockaddr_in& host)
{
    Conversation(host, RDMA_PS_UDP).run();
}

} // namespace cmxx::faults
