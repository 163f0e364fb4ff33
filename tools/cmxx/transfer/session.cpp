// SPDX-License-Identifier: GPL-2.0
#include "transfer/session.hpp"

#include "transfer/file.hpp"

#include <poll.h>

#include <algorithm>

namespace cmxx::transfer {
namespace {

using namespace std::chrono_literals;
using Kind = Message::Kind;

constexpr auto look_interval = 100ms;
constexpr auto silence_before_ping = 500ms;
/// Ticks come each second. A longer gap was this side's own stall, and not the peer's silence.
constexpr auto longest_gap = 1100ms;
constexpr auto farewell_time = 2s;

constexpr const char* peer_left = "the peer disconnected before the transfer was complete";

std::string explain(ibv_wc_status status)
{
    if (status == IBV_WC_WR_FLUSH_ERR)
        return peer_left;
    if (status == IBV_WC_RETRY_EXC_ERR)
        return "the peer stopped answering: it was killed, or the network is down";
    // A killed peer's memory can go before its connection does.
    return fmt::format("the peer was killed, or the connection failed: {}",
                       ibv_wc_status_str(status));
}

} // namespace

Chunk Session::Stream::next_chunk(std::uint32_t length)
{
    --credits;
    return {std::exchange(next_slot, (next_slot + 1) % slots_per_connection), length};
}

Session::Session(Link& link, const Options& options)
    : link_(link), endpoint_(*link.endpoint), role_(options.role()),
      patience_(options.timeout_seconds), immediate_(options.immediate)
{
    for (Lane& lane : endpoint_.lanes())
        streams_.push_back({lane});
}

const Message& Session::open(Message hello)
{
    if (responds(role_) && link_.channel)
        hello.window = endpoint_.ring().window();
    const auto all_greeted = [&] { return std::ranges::all_of(streams_, &Stream::greeted); };
    if (!link_.speaks_first)
        wait_until(all_greeted);
    for (Stream& stream : streams_)
        stream.lane.send(hello);
    wait_until(all_greeted);
    return peer_hello_;
}

std::span<char> Session::next_buffer()
{
    Stream& stream = current();
    wait_until([&] { return stream.credits > 0 && stream.lane.has_room(); });
    return endpoint_.ring().memory().draft(stream.lane.offset_of(stream.next_slot),
                                           endpoint_.chunk_size());
}

void Session::put(std::uint32_t length)
{
    Stream& stream = current();
    const Chunk chunk = stream.next_chunk(length);
    endpoint_.ring().memory().publish(stream.lane.offset_of(chunk.slot), length);

    const Message notice = {.kind = Kind::chunk, .size = length};
    const auto immediate = std::exchange(immediate_, std::nullopt);
    if (role_ == Role::send) {
        stream.lane.send(notice, chunk, immediate);
    } else {
        if (role_ == Role::write)
            stream.lane.write(chunk, window_, immediate);
        stream.lane.send(notice);
    }
    stream.lane.flush();
    ++turn_;
}

void Session::finish(std::uint64_t size, std::uint64_t checksum)
{
    current().lane.send({.kind = Kind::end, .size = size, .checksum = checksum});
    finished_ = true;
    wait_until([&] { return verified_; });
}

std::optional<std::string_view> Session::take()
{
    Stream& stream = current();
    wait_until([&] {
        return stream.arrived.empty()
                   ? stream.ended
                   : stream.arrived.size() > stream.being_read && stream.lane.has_room();
    });
    if (stream.arrived.empty())
        return {};
    const Chunk chunk = stream.arrived.front();
    return endpoint_.ring().memory().fetch(stream.lane.offset_of(chunk.slot), chunk.length);
}

void Session::release()
{
    Stream& stream = current();
    if (role_ == Role::receive)
        stream.lane.post_receive(stream.arrived.front().slot);
    stream.arrived.pop_front();
    ++stream.credits;
    stream.lane.send({.kind = Kind::credit});
    ++turn_;
}

void Session::confirm() noexcept
{
    say_last({.kind = Kind::verified});
}

void Session::abort(const std::string& reason) noexcept
{
    say_last({.kind = Kind::abort, .reason = reason});
}

void Session::attend()
{
    keep_time();
    flush();
    throw_if_failed();
}

void Session::flush()
{
    if (!failure_.empty())
        return; // A failed queue pair may refuse, and that would hide the cause.
    for (Stream& stream : streams_)
        stream.lane.flush();
}

/// What has already arrived counts, even if the connection failed just after it.
void Session::wait_until(const std::function<bool()>& condition)
{
    for (;;) {
        take_completions();
        keep_time();
        flush();
        if (condition())
            return;
        throw_if_failed();
        watch(-1);
    }
}

void Session::throw_if_failed()
{
    stop_if_requested();
    if (failure_.empty())
        return;
    take_completions(); // The peer's own account may be among them.
    fail("{}", failure_);
}

/// Returns for a completion, an event or a tick.
void Session::watch(int milliseconds)
{
    std::array<pollfd, 2> files = {{{endpoint_.wakeup_file(), POLLIN, 0},
                                    {link_.channel ? link_.channel->raw()->fd : -1, POLLIN, 0}}};
    if (poll(files.data(), files.size(), milliseconds) <= 0)
        return;
    if (const rdma::Event event = files[1].revents ? link_.channel->next() : nullptr) {
        const bool harmless = event->event == RDMA_CM_EVENT_TIMEWAIT_EXIT ||
                              event->event == RDMA_CM_EVENT_ADDR_CHANGE;
        if (!harmless && failure_.empty())
            failure_ =
                event->event == RDMA_CM_EVENT_DISCONNECTED ? peer_left : rdma::explain(*event);
    }
    if (files[0].revents)
        endpoint_.rearm();
}

void Session::take_completions()
{
    for (ibv_wc completion = {}; endpoint_.next_completion(completion);)
        on_completion(completion);
}

void Session::keep_time()
{
    const Clock::time_point now = Clock::now();
    if (now - last_look_ < look_interval)
        return;
    take_completions();
    const auto gap = std::min<Clock::duration>(now - std::exchange(last_look_, now), longest_gap);
    for (Stream& stream : streams_) {
        if (!failure_.empty())
            return;
        if (stream.silence >= patience_)
            failure_ = silence_of(patience_.count());
        stream.silence += gap;
        // One ping at a time, so that a stopped peer does not run out of receives.
        const bool may_speak = link_.speaks_first || stream.greeted;
        if (may_speak && stream.silence >= silence_before_ping &&
            !std::exchange(stream.pinged, true))
            stream.lane.send({.kind = Kind::ping});
    }
    watch(0);
    take_completions();
}

/// Waits until the peer has the message. On iWARP a completion does not yet mean that, and closing
/// could discard it, so the peer closes first.
void Session::say_last(const Message& message) noexcept
{
    if (!failure_.empty())
        return;
    try {
        Lane& lane = streams_.front().lane;
        lane.send(message);
        flush();
        const Clock::time_point deadline = Clock::now() + farewell_time;
        const auto delivered = [&] { return lane.is_idle() && !is_iwarp(endpoint_.device()); };
        while (failure_.empty() && !delivered() && Clock::now() < deadline) {
            watch(look_interval.count());
            take_completions();
            flush();
        }
    } catch (const std::exception&) {
        return; // The peer will see the connection close.
    }
}

void Session::on_completion(const ibv_wc& completion)
{
    if (completion.status != IBV_WC_SUCCESS) {
        if (failure_.empty())
            failure_ = explain(completion.status);
        return;
    }
    const auto tag = std::bit_cast<Lane::Tag>(completion.wr_id);
    Stream& stream = streams_.at(tag.lane);
    // The device of a stopped peer still acknowledges, so a finished send is no sign of life.
    if (tag.work != Lane::Work::other)
        stream.silence = {};
    if (tag.work == Lane::Work::receive) {
        on_receive(stream, tag.slot, completion);
        return;
    }
    stream.lane.count_completion();
    if (tag.work == Lane::Work::read)
        --stream.being_read;
}

void Session::on_receive(Stream& stream, unsigned slot, const ibv_wc& completion)
{
    if (completion.wc_flags & IBV_WC_WITH_IMM) {
        require_of_peer(!is_source(role_), "an immediate value from the side that gets the data");
        immediate_ = be32toh(completion.imm_data);
    }
    if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        stream.lane.post_receive(slot);
        return;
    }
    require_of_peer(completion.byte_len >= sizeof(Message::Bytes), "a short message");
    const Message message = stream.lane.received(slot);
    require_of_peer(message.kind >= Kind::ping || stream.greeted != (message.kind == Kind::hello),
                    "a missing or repeated hello");
    const bool is_chunk = message.kind == Kind::chunk;
    if (!is_chunk || role_ != Role::receive)
        stream.lane.post_receive(slot);
    if (is_chunk)
        on_chunk(stream, message.size, slot, completion.byte_len - sizeof(Message::Bytes));
    else
        on_message(stream, message);
}

void Session::on_chunk(Stream& stream, std::uint64_t size, unsigned slot, std::size_t payload)
{
    require_of_peer(!is_source(role_) && !stream.ended, "a chunk out of turn");
    require_of_peer(stream.credits > 0, "more chunks than it had credits");
    require_of_peer(size <= endpoint_.chunk_size() &&
                        payload == (role_ == Role::receive ? size : 0),
                    "a chunk of the wrong size");
    Chunk chunk = stream.next_chunk(size);
    if (role_ == Role::receive)
        chunk.slot = slot;
    stream.arrived.push_back(chunk);
    if (role_ == Role::read) {
        stream.lane.read(chunk, window_);
        ++stream.being_read;
    }
}

void Session::on_message(Stream& stream, const Message& message)
{
    switch (message.kind) {
    case Kind::hello:
        require_of_peer(message.window.address <= UINT64_MAX - ring_size, "an impossible address");
        stream.greeted = true;
        peer_hello_ = message;
        window_ = link_.window.value_or(message.window);
        break;
    case Kind::credit:
        require_of_peer(is_source(role_) && stream.credits < credits_per_connection,
                        "a credit for no chunk");
        ++stream.credits;
        break;
    case Kind::end:
        require_of_peer(!is_source(role_) && !finished_, "an end out of turn");
        finished_ = stream.ended = true;
        end_ = message;
        break;
    case Kind::verified:
        require_of_peer(is_source(role_) && finished_, "a confirmation before the end");
        verified_ = true;
        break;
    case Kind::ping:
        stream.lane.send({.kind = Kind::pong});
        break;
    case Kind::pong:
        stream.pinged = false;
        break;
    default:
        failure_ = "the peer gave up: " + message.reason;
    }
}

} // namespace cmxx::transfer
