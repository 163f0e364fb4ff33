// SPDX-License-Identifier: GPL-2.0
// Stands in for a kernel that is newer than the command: it has every cause, state and transport
// and one more of each, records that are too long and too short, and hostile names.
#include "inspect/kernel.hpp"
#include "inspect/names.hpp"

#include <netinet/in.h>
#include <rdma/rdma_cma.h>

#include <vector>

namespace cmxx::inspect {
namespace {

constexpr u64 second = 1'000'000;

template <typename Record> Record typical()
{
    Record record = {};
    record.local = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 1}, AF_INET, 40000};
    record.remote = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 7}, AF_INET, 4420};
    record.owner = {.pid = 123, .uid = 0, .kind = abi::Owner::Kind::process, .name = {"client"}};
    record.device = {"rxe0"};
    record.interface = {"eth1"};
    record.port_space = RDMA_PS_TCP;
    record.port = 1;
    record.transport = abi::Transport::roce;
    record.sends = 16;
    return record;
}

void make_hostile(abi::Subject& subject)
{
    subject.owner.name = {"\033[2J\n\"{}\\\xff\xc2\x9b"};
    subject.device.fill('\a');
    subject.interface = {"\r\x7f\xc3"};
}

/// With a field more than the command knows.
std::vector<u8> grown(const auto& record)
{
    std::vector<u8> bytes(sizeof(record) + sizeof(u64), 0xee);
    std::memcpy(bytes.data(), &record, sizeof(record));
    return bytes;
}

void dump_ids(const std::function<void(Bytes)>& take)
{
    for (unsigned phase = 1; phase <= phase_count; ++phase) {
        auto id = typical<abi::Id>();
        id.phase = static_cast<abi::Phase>(phase);
        id.local.port += phase;
        id.age = phase * second;
        take(grown(id));
    }
    auto id = typical<abi::Id>();
    id.phase = abi::Phase::established;
    id.local = {{0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, AF_INET6, 7000};
    id.remote = {{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9}, AF_INET6, 7001};
    id.owner.pid = 456;
    id.owner.uid = 65534;
    id.age = second;
    make_hostile(id);
    take(bytes_at(&id, sizeof(abi::Subject)));
}

void dump_failures(const std::function<void(Bytes)>& take)
{
    auto failure = typical<abi::Failure>();
    failure.waited = 74 * second;
    failure.count = 1;
    failure.call = abi::Call::connect;
    failure.phase = abi::Phase::requesting;
    failure.status = -EIO;
    for (unsigned cause = 0; cause <= abi::cause_count; ++cause) {
        failure.cause = static_cast<abi::Cause>(cause);
        failure.first_ago = failure.last_ago = second * 60 * (cause + 1);
        take(grown(failure));
    }

    // Then each reject reason and look-up status, and one more, from another process.
    failure.cause = abi::Cause::peer_rejected_for_reason;
    failure.first_ago = failure.last_ago = 86400 * second;
    make_hostile(failure);
    for (const bool datagram : {false, true}) {
        failure.datagram = datagram;
        failure.owner.pid = datagram ? 457 : 456;
        for (failure.status = 1; failure.status <= (datagram ? 6 : 36); ++failure.status)
            take(grown(failure));
    }
}

/// Each dump comes two seconds and a hundred connections after the one before. The first hundred
/// are the fastest.
void dump_statistics(const std::function<void(Bytes)>& take)
{
    static u64 dumps = 0;
    ++dumps;
    for (const unsigned transport : {unsigned{number(abi::Transport::roce)}, 9U}) {
        abi::Statistics counts = {};
        counts.transport = static_cast<abi::Transport>(transport);
        counts.counted_for = (8 + (2 * dumps)) * second;
        counts.traffic.connects = counts.traffic.connected = 100 * dumps;
        counts.traffic.connect_time_sum = dumps * second;
        counts.traffic.connect_times[2] = 50;
        counts.traffic.connect_times[4] = 45 * dumps;
        counts.traffic.connect_times[6] = 50 * (dumps - 1);
        counts.traffic.connect_times.back() = 5 * dumps;
        counts.rejects[8] = counts.failures[number(abi::Cause::peer_has_no_listener)] = 3;
        take(grown(counts));
    }
}

} // namespace

void dump(abi::Command command, const std::function<void(Bytes)>& take)
{
    (command == abi::Command::ids        ? dump_ids
     : command == abi::Command::failures ? dump_failures
                                         : dump_statistics)(take);
}

} // namespace cmxx::inspect
