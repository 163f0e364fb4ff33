// SPDX-License-Identifier: GPL-2.0
// cmxx-raw-writes PORT [HOST BYTES]: the least that RDMA writes of so many bytes cost on a device,
// with no file, checksum or message. Without a host it is the target. Unlike perftest it sleeps
// while it waits, and so takes no CPU time from a software device.
#include "signals.hpp"
#include "transfer/link.hpp"

namespace {

using namespace cmxx;
using namespace cmxx::transfer;

Lane::Tag await_completion(Endpoint& endpoint)
{
    endpoint.lanes().front().flush();
    ibv_wc completion = {};
    while (!endpoint.next_completion(completion))
        endpoint.rearm();
    if (completion.status != IBV_WC_SUCCESS)
        fail("{}", ibv_wc_status_str(completion.status));
    const auto tag = std::bit_cast<Lane::Tag>(completion.wr_id);
    if (tag.work != Lane::Work::receive)
        endpoint.lanes().front().count_completion();
    return tag;
}

Message await_message(Endpoint& endpoint)
{
    for (;;) {
        if (const Lane::Tag tag = await_completion(endpoint); tag.work == Lane::Work::receive)
            return endpoint.lanes().front().received(tag.slot);
    }
}

void be_written_to(Link link)
{
    Endpoint& endpoint = *link.endpoint;
    for (int round = 0; round < 2; ++round) {
        await_message(endpoint);
        endpoint.lanes().front().send({.window = endpoint.ring().window()});
    }
    endpoint.lanes().front().flush();
    link.channel->next(); // The writer leaves first.
}

void write(Link link, std::uint64_t bytes)
{
    Endpoint& endpoint = *link.endpoint;
    Lane& lane = endpoint.lanes().front();
    lane.send({});
    const Window window = await_message(endpoint).window;
    for (unsigned turn = 0; bytes > 0; ++turn) {
        while (!lane.has_room())
            await_completion(endpoint);
        const std::uint32_t length = std::min<std::uint64_t>(bytes, endpoint.chunk_size());
        lane.write({turn % slots_per_connection, length}, window, {});
        bytes -= length;
    }
    lane.send({});
    await_message(endpoint);
}

} // namespace

int main(int argc, char** argv)
{
    try {
        if (argc != 2 && argc != 4)
            fail("usage: cmxx-raw-writes PORT [HOST BYTES]");
        Options options;
        options.listen_port = std::stoi(argv[1]);
        options.timeout_seconds = 10'000'000;
        if (argc == 2) {
            options.job = Job::respond;
            be_written_to(accept_client(options, nullptr));
        } else {
            options.job = Job::write;
            options.server_address = argv[2];
            Link link = connect_to_server(options, nullptr);
            start_ticking(options.timeout_seconds); // No tick may interrupt a wait.
            write(std::move(link), std::stoull(argv[3]));
        }
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "cmxx-raw-writes: %s\n", error.what());
        return 1;
    }
}
