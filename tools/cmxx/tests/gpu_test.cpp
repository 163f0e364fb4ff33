// SPDX-License-Identifier: GPL-2.0
// cmxx-gpu-test [PCI-ADDRESS]: runs cmxx's CUDA code on a GPU, with no RDMA device.
#include "error.hpp"
#include "text.hpp"
#include "transfer/gpu.hpp"
#include "transfer/protocol.hpp"

#include <algorithm>
#include <array>

namespace {

using namespace cmxx;
using namespace cmxx::transfer;

void require(bool passed, const char* claim)
{
    if (!passed)
        fail("it is not so that {}", claim);
    fmt::print("ok: {}\n", claim);
}

/// Has no period that a slot's size is a multiple of.
std::string pattern(unsigned seed)
{
    std::string bytes(ring_size, '\0');
    for (char& byte : bytes) {
        seed = seed * 1664525 + 1013904223;
        byte = static_cast<char>(seed >> 24);
    }
    return bytes;
}

/// Covers the ring with pieces that are empty, odd and whole chunks.
void for_each_piece(const std::function<void(std::size_t offset, std::size_t length)>& visit)
{
    constexpr std::array<std::size_t, 4> lengths = {0, 1, 4097, chunk_size(1)};
    for (std::size_t offset = 0, turn = 0; offset < ring_size; ++turn) {
        const std::size_t length = std::min(lengths.at(turn % lengths.size()), ring_size - offset);
        visit(offset, length);
        offset += length;
    }
}

void publish(GpuMemory& memory, const std::string& bytes)
{
    for_each_piece([&](std::size_t offset, std::size_t length) {
        const std::span<char> draft = memory.draft(offset, length);
        bytes.copy(draft.data(), length, offset);
        memory.publish(offset, length);
        std::ranges::fill(draft, '\0'); // From now on only the GPU can supply the bytes.
    });
}

std::string fetch(GpuMemory& memory)
{
    std::string bytes;
    for_each_piece(
        [&](std::size_t offset, std::size_t length) { bytes += memory.fetch(offset, length); });
    return bytes;
}

void test(const std::string& address)
{
    GpuMemory memory(address, ring_size);
    fmt::print("ok: allocated {} on {}\n", size_in_words(ring_size), memory.name());
    require(fetch(memory) == std::string(ring_size, '\0'), "new memory is zeroed");
    publish(memory, pattern(1));
    require(fetch(memory) == pattern(1), "the GPU keeps what is published");

    try {
        const FileDescriptor exported = memory.export_dma_buf();
        fmt::print("dma-buf: exported, {} bytes\n", lseek(exported.get(), 0, SEEK_END));
    } catch (const std::runtime_error& obstacle) {
        fmt::print("dma-buf: {}\n", obstacle.what());
    }

    const std::span<char> staged = memory.stage();
    publish(memory, pattern(2));
    require(std::ranges::equal(staged, pattern(2)), "staging carries data out through the GPU");
    std::ranges::copy(pattern(3), staged.begin());
    require(fetch(memory) == pattern(3), "staging carries data in through the GPU");
}

} // namespace

int main(int argc, char** argv)
{
    try {
        const std::vector<std::string> chosen =
            argc > 1 ? std::vector<std::string>(argv + 1, argv + argc) : gpu_addresses();
        if (chosen.empty())
            fail("this host has no GPU");
        for (const std::string& typed : chosen) {
            const auto address = pci_address(typed);
            if (!address)
                fail("'{}' is not a PCI address; usage: cmxx-gpu-test [PCI-ADDRESS]", typed);
            test(*address);
        }
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "cmxx-gpu-test: %s\n", error.what());
        return 1;
    }
}
