// SPDX-License-Identifier: GPL-2.0
// Makes the librdmacm calls that its arguments name, in order, and prints how each went. A test
// can so stop both ends of a connection in any state, or make one call fail.
#include "error.hpp"
#include "rdma/devices.hpp"

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <functional>

namespace cmxx {
namespace {

using rdma::Address;

class Steps {
public:
    explicit Steps(std::deque<std::string> words) : words_(std::move(words)) {}

    void run()
    {
        while (!words_.empty()) {
            const std::string step = word();
            if (!steps_.contains(step))
                fail("no step is called '{}'", step);
            if (steps_.at(step)() != 0)
                fmt::print("{}: {}\n", step, std::strerror(errno));
        }
    }

private:
    std::string word()
    {
        if (words_.empty())
            fail("the last step lacks an argument");
        std::string first = std::move(words_.front());
        words_.pop_front();
        return first;
    }

    int number() { return std::stoi(word()); }

    /// A host, and then a port.
    Address address()
    {
        const std::string host = word();
        const int family = host.contains(':') ? AF_INET6 : AF_INET;
        ibv_gid gid = {};
        const bool is_gid = id()->ps == RDMA_PS_IB && inet_pton(AF_INET6, host.c_str(), &gid) == 1;
        return (is_gid ? Address::of_gid(gid) : Address::parse(host, family)).with_port(number());
    }

    rdma_cm_id* id() { return ids_.at(current_).raw(); }

    int add(rdma::Id made)
    {
        current_ = ids_.size();
        ids_.push_back(std::move(made));
        qp_number_ = (getpid() << 8) + current_;
        return 0;
    }

    /// Each has a channel of its own, which only its requests share.
    int create(rdma_port_space space) { return add(rdma::Id(channels_.emplace_back(), space)); }

    /// A request's id becomes the current one.
    int await_event()
    {
        rdma_cm_event* raw = nullptr;
        check(rdma_get_cm_event(id()->channel, &raw), "cannot read an event");
        const rdma::Event event(raw);
        fmt::print("{} {}\n", rdma_event_str(event->event), event->status);
        return event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? add(rdma::Id(event->id)) : 0;
    }

    int resolve(int timeout_ms)
    {
        return rdma_resolve_addr(id(), nullptr, address().raw(), timeout_ms) || await_event();
    }

    int send(int (*call)(rdma_cm_id*, rdma_conn_param*))
    {
        const std::string data(UINT8_MAX, '?');
        rdma_conn_param parameters = {};
        parameters.qp_num = qp_number_;
        parameters.private_data = data.data();
        parameters.private_data_len = std::exchange(private_data_size_, 0);
        return call(id(), &parameters);
    }

    static int hold()
    {
        fmt::print("holding {}\n", getpid());
        return pause();
    }

    std::deque<std::string> words_;
    std::deque<rdma::Channel> channels_;
    rdma::Devices devices_;
    std::vector<rdma::Id> ids_;
    std::size_t current_ = 0;
    std::uint32_t qp_number_ = 0;
    std::uint8_t private_data_size_ = 0;

    const std::map<std::string, std::function<int()>> steps_ = {
        {"tcp", [this] { return create(RDMA_PS_TCP); }},
        {"udp", [this] { return create(RDMA_PS_UDP); }},
        {"ib", [this] { return create(RDMA_PS_IB); }},
        {"ipoib", [this] { return create(RDMA_PS_IPOIB); }},
        // Ids count from zero, in the order of their making.
        {"use", [this] { return current_ = number(), 0; }},
        {"bind", [this] { return rdma_bind_addr(id(), address().raw()); }},
        {"listen", [this] { return rdma_listen(id(), number()); }},
        {"resolve", [this] { return resolve(30'000); }},
        {"resolve-briefly", [this] { return resolve(200); }},
        {"route", [this] { return rdma_resolve_route(id(), 2000) || await_event(); }},
        {"qp", [this] { return devices_.create_qp(ids_.at(current_)), 0; }},
        {"qp-number", [this] { return qp_number_ = number(), 0; }},
        {"private-data", [this] { return private_data_size_ = number(), 0; }},
        {"connect", [this] { return send(rdma_connect); }},
        {"accept", [this] { return send(rdma_accept); }},
        {"reject", [this] { return rdma_reject(id(), nullptr, 0); }},
        {"establish", [this] { return rdma_establish(id()); }},
        {"disconnect", [this] { return rdma_disconnect(id()); }},
        {"join", [this] { return rdma_join_multicast(id(), address().raw(), nullptr); }},
        {"destroy", [this] { return ids_.at(current_).destroy(), 0; }},
        {"event", [this] { return await_event(); }},
        {"name", [this] { return prctl(PR_SET_NAME, word().c_str()); }},
        {"user", [this] { return setuid(number()); }},
        {"shell", [this] { return std::system(word().c_str()); }},
        {"hold", hold},
    };
};

} // namespace
} // namespace cmxx

int main(int argc, char** argv)
try {
    setlinebuf(stdout);
    cmxx::Steps({argv + 1, argv + argc}).run();
    return 0;
} catch (const std::exception& error) {
    fmt::print(stderr, "cmxx-steps: {}\n", error.what());
    return 1;
}
