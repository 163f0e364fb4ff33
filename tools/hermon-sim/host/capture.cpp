// SPDX-License-Identifier: GPL-2.0
#include "host/capture.hpp"

#include "cmxx/error.hpp"

#include <fcntl.h>
#include <sys/time.h>

#include <cstring>

namespace cmxx::sim {
namespace {

constexpr size_t crc_size = 6;
constexpr int snapshot_length = 2 * max_payload;
constexpr u8 erf_infiniband = 21;
constexpr u8 erf_varying_length = 1 << 2;

/// Wireshark reads InfiniBand from a pcap file only in Endace's records.
struct ErfHeader {
    /// Seconds, with 32 bits of fraction. Unlike the rest it is little-endian.
    u64 time;
    u8 type;
    u8 flags;
    Be16 record_length;
    Be16 lost;
    Be16 wire_length;
};

} // namespace

Capture::Capture(Scheduler& scheduler, const std::string& path)
    : source_(check(pcap_open_dead(DLT_ERF, snapshot_length), "cannot start a capture")),
      file_(pcap_dump_open(source_.get(), path.c_str())),
      flusher_(scheduler, [this] { pcap_dump_flush(file_.get()); })
{
    if (!file_)
        fail("cannot write {}", pcap_geterr(source_.get()));
    fcntl(fileno(pcap_dump_file(file_.get())), F_SETFD, FD_CLOEXEC);
    flusher_.start();
}

void Capture::record(const Packet& packet)
{
    const std::vector<u8> wire = serialize(packet);
    std::vector<u8> record(sizeof(ErfHeader) + wire.size() + crc_size);
    pcap_pkthdr header{};
    gettimeofday(&header.ts, nullptr);
    header.caplen = header.len = record.size();

    ErfHeader erf{};
    erf.time = htole64((static_cast<u64>(header.ts.tv_sec) << 32) +
                       (header.ts.tv_usec << 32) / std::micro::den);
    erf.type = erf_infiniband;
    erf.flags = erf_varying_length;
    erf.record_length = record.size();
    erf.wire_length = wire.size() + crc_size;
    std::memcpy(record.data(), &erf, sizeof erf);
    std::copy(wire.begin(), wire.end(), record.begin() + sizeof erf);
    pcap_dump(reinterpret_cast<u_char*>(file_.get()), &header, record.data());
    flusher_.start();
}

} // namespace cmxx::sim
