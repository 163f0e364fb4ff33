// SPDX-License-Identifier: GPL-2.0
// cmxx-rogue-peer MISDEED HOST PORT: connects to a cmxx as its partner, breaks one rule of the
// protocol, and prints how the connection ended.
#include "signals.hpp"
#include "transfer/link.hpp"

#include <poll.h>

#include <functional>
#include <map>

namespace {

using namespace cmxx;
using namespace cmxx::transfer;
using Kind = Message::Kind;

struct Misdeed {
    Job job;
    std::function<void(Lane&, Window)> commit;
};

Misdeed saying(Job job, const Message& message, unsigned times = 1)
{
    return {job, [=](Lane& lane, Window) {
                for (unsigned said = 0; said < times; ++said)
                    lane.send(message);
            }};
}

Misdeed writing_at(Job job, std::int64_t offset)
{
    return {job, [=](Lane& lane, Window window) {
                lane.write({.length = 2}, {window.address + offset, window.key}, {});
            }};
}

Misdeed reading_at(std::int64_t offset)
{
    return {Job::read, [=](Lane& lane, Window window) {
                lane.read({.length = 2}, {window.address + offset, window.key});
            }};
}

std::map<std::string, Misdeed> misdeeds()
{
    return {
        {"huge-chunk", saying(Job::write, {.kind = Kind::chunk, .size = (1ULL << 32) + 1})},
        {"missing-payload", saying(Job::send, {.kind = Kind::chunk, .size = 5})},
        {"wrong-checksum", saying(Job::send, {.kind = Kind::end, .checksum = 1})},
        {"unknown-kind", saying(Job::send, {.kind = static_cast<Kind>(99)})},
        {"second-hello", saying(Job::send, {.kind = Kind::hello})},
        {"escape-codes", saying(Job::send, {.kind = Kind::abort, .reason = "\033[2J\nbye"})},
        {"overdraft", saying(Job::write, {.kind = Kind::chunk, .size = chunk_size(1)},
                             credits_per_connection + 1)},
        {"spare-credits", saying(Job::read, {.kind = Kind::credit}, 2)},
        {"early-confirmation", saying(Job::read, {.kind = Kind::verified})},
        {"write-before", writing_at(Job::write, -1)},
        {"write-beyond", writing_at(Job::write, ring_size - 1)},
        {"write-as-reader", writing_at(Job::read, 0)},
        {"read-beyond", reading_at(ring_size - 1)},
    };
}

/// Exchanges messages until the peer's of that kind. Fails if the connection does.
Message await(const Link& link, Kind kind)
{
    Endpoint& endpoint = *link.endpoint;
    endpoint.lanes().front().flush();
    for (pollfd event = {link.channel->raw()->fd, POLLIN, 0}; !event.revents;) {
        poll(&event, 1, 10);
        for (ibv_wc completion = {}; endpoint.next_completion(completion);) {
            if (completion.status != IBV_WC_SUCCESS)
                fail("{}", ibv_wc_status_str(completion.status));
            const auto tag = std::bit_cast<Lane::Tag>(completion.wr_id);
            if (tag.work != Lane::Work::receive)
                continue;
            Message message = endpoint.lanes().front().received(tag.slot);
            endpoint.lanes().front().post_receive(tag.slot);
            if (message.kind == kind)
                return message;
        }
    }
    fail("disconnected");
}

} // namespace

int main(int argc, char** argv)
{
    try {
        if (argc != 4)
            fail("usage: cmxx-rogue-peer MISDEED HOST PORT");
        const Misdeed misdeed = misdeeds().at(argv[1]);
        Options options;
        options.job = misdeed.job;
        options.server_address = argv[2];
        options.listen_port = std::stoi(argv[3]);
        start_ticking();

        const Link link = connect_to_server(options, nullptr);
        Lane& lane = link.endpoint->lanes().front();
        lane.send({.kind = Kind::hello});
        misdeed.commit(lane, await(link, Kind::hello).window);
        fail("abort: {}", await(link, Kind::abort).reason);
    } catch (const std::exception& ending) {
        std::puts(ending.what());
    }
}
