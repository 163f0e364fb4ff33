// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "transfer/link.hpp"

#include <chrono>
#include <deque>
#include <functional>

namespace cmxx::transfer {

/// The protocol over a link, for every role: an ordered stream of chunks from source to sink.
/// Each call throws if the peer or the link fails, or the user interrupts.
class Session {
public:
    Session(Link& link, const Options& options);

    /// Exchanges hellos, and returns the peer's.
    const Message& open(Message hello);
    /// Keeps the connections alive while the caller waits for something else.
    void attend();
    /// Tells the peer why this side stops, if it can still be told.
    void abort(const std::string& reason) noexcept;

    // For the source.
    /// Waits for a credit, and returns where the next chunk goes.
    std::span<char> next_buffer();
    void put(std::uint32_t length);
    /// Returns once the sink has verified and stored everything.
    void finish(std::uint64_t size, std::uint64_t checksum);

    // For the sink.
    /// Waits for the next chunk, which lasts until release(). None at the end.
    std::optional<std::string_view> take();
    void release();
    [[nodiscard]] const Message& end() const { return end_; }
    [[nodiscard]] std::optional<std::uint32_t> immediate() const { return immediate_; }
    /// Tells the source that all is stored. It does not throw: nothing can undo that.
    void confirm() noexcept;

private:
    using Clock = std::chrono::steady_clock;

    /// The protocol's state on one lane.
    struct Stream {
        Lane& lane;
        bool greeted = false;
        bool pinged = false;
        Clock::duration silence = {};
        unsigned next_slot = 0;
        unsigned credits = credits_per_connection; // the source's, as this side knows them
        std::deque<Chunk> arrived = {};
        unsigned being_read = 0; // the last of those that have arrived
        bool ended = false;

        Chunk next_chunk(std::uint32_t length);
    };

    Stream& current() { return streams_[turn_ % streams_.size()]; }

    void wait_until(const std::function<bool()>& condition);
    void watch(int milliseconds);
    void take_completions();
    void flush();
    void keep_time();
    void throw_if_failed();
    void say_last(const Message& message) noexcept;

    void on_completion(const ibv_wc& completion);
    void on_receive(Stream& stream, unsigned slot, const ibv_wc& completion);
    void on_message(Stream& stream, const Message& message);
    void on_chunk(Stream& stream, std::uint64_t size, unsigned slot, std::size_t payload);

    Link& link_;
    Endpoint& endpoint_;
    Role role_;
    std::chrono::seconds patience_;
    std::vector<Stream> streams_;
    std::uint64_t turn_ = 0;
    Clock::time_point last_look_ = Clock::now();

    std::optional<std::uint32_t> immediate_; // to go with the first chunk, or as it came
    Window window_;
    Message peer_hello_;
    Message end_;
    bool finished_ = false;
    bool verified_ = false;
    std::string failure_; // why the peer can no longer be talked to
};

} // namespace cmxx::transfer
