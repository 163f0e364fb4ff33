// SPDX-License-Identifier: GPL-2.0
#include "host/capture.hpp"

#include "cmxx/error.hpp"

#include <fcntl.h>
#include <sys/time.h>

namespace cmxx::sim {
namespace {

constexpr size_t crc_size = 6;
constexpr int snapshot_length = 2 * max_payload;

} // namespace

Capture::Capture(Scheduler& scheduler, const std::string& path)
    : source_(check(pcap_open_dead(DLT_INFINIBAND, snapshot_length), "cannot start a capture")),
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
    std::vector<u8> wire = serialize(packet);
    wire.resize(wire.size() + crc_size);
    pcap_pkthdr header{};
    gettimeofday(&header.ts, nullptr);
    header.caplen = header.len = wire.size();
    pcap_dump(reinterpret_cast<u_char*>(file_.get()), &header, wire.data());
    flusher_.start();
}

} // namespace cmxx::sim
