// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/handshake.hpp"
#include "bench/timing.hpp"
#include "rdma/devices.hpp"

#include <array>
#include <optional>
#include <span>
#include <string>

namespace cmxx::bench {

enum class Step : std::uint8_t {
    create,
    resolve_address,
    resolve_route,
    create_qp,
    connect,
    disconnect,
    destroy,
};
inline constexpr std::array step_names = {
    "create", "resolve_address", "resolve_route", "create_qp", "connect", "disconnect", "destroy",
};

/// The client's end of one connection, and how long each of its steps took.
struct Life {
    enum class State : std::uint8_t { unborn, opening, open, closing, complete, failed };

    void finish(Step step) { steps[static_cast<std::size_t>(step)] = watch.lap(); }

    rdma::Id id;
    State state = State::unborn;
    Stopwatch watch;
    std::array<Duration, step_names.size()> steps = {};
};

/// Drives lives from one event loop, at most `window` of them at a time. After a failure it
/// finishes those under way and opens no more. It must outlive the lives.
class Client {
public:
    Client(const LifeOptions& options, const rdma::Address& server);

    /// Connects, and keeps the connections.
    void open(std::span<Life> lives, std::size_t window);
    /// Disconnects and destroys those that are open.
    void close(std::span<Life> lives, std::size_t window);
    /// Closes each connection as soon as it is open.
    void cycle(std::span<Life> lives, std::size_t window);

    [[nodiscard]] unsigned failures() const { return failures_; }
    [[nodiscard]] const std::string& first_failure() const { return first_failure_; }

private:
    void drive(std::span<Life> lives, std::size_t window, void (Client::*begin)(Life&));
    void attempt(Life& life, auto&& action);
    void begin_opening(Life& life);
    void begin_closing(Life& life);
    void handle(Life& life, rdma::Event event);
    void connect(Life& life);
    void connected(Life& life);
    void destroy(Life& life);
    void enter(Life& life, Life::State state);

    const LifeOptions& options_;
    rdma::Address server_;
    std::optional<rdma::Address> source_;
    rdma::Channel channel_;
    rdma::Devices devices_;
    QpNumbers qp_numbers_{QpNumbers::Side::client};
    bool keep_open_ = false;
    std::size_t under_way_ = 0;
    unsigned failures_ = 0;
    std::string first_failure_;
};

} // namespace cmxx::bench
