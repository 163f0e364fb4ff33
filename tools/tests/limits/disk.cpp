// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <random>
#include <thread>

#include "programs.hpp"
#include "tools/cmxx/error.hpp"

namespace cmxx::limits {
namespace {

constexpr size_t page_size = 4096;
/// Too large to travel inside a command, so the target fetches it with an RDMA read.
constexpr size_t block_size = 8 * page_size;
constexpr size_t block_count = 256;
constexpr unsigned checks_between_reports = 2;
/// Leaves most of an emulated CPU to the connections.
constexpr std::chrono::milliseconds rest{100};

volatile std::sig_atomic_t stopping = 0;

struct alignas(page_size) Block {
    /// No two versions have the same word in the same place.
    static Block of_version(uint64_t version)
    {
        Block block;
        uint64_t word = version << 32;
        for (uint64_t& place : block.words)
            place = ++word * 0x9e3779b97f4a7c15;
        return block;
    }

    std::array<uint64_t, block_size / sizeof(uint64_t)> words;
};

class Disk {
public:
    explicit Disk(const std::string& path) : file_(open(path.c_str(), O_RDWR | O_DIRECT))
    {
        check(file_, "opening the disk");
    }

    void write(size_t index)
    {
        const Block block = Block::of_version(versions_[index] = ++last_version_);
        check_whole(pwrite(file_, &block, block_size, offset_of(index)), "writing");
    }

    /// Passes over a block that has not been written yet.
    void verify(size_t index)
    {
        if (!versions_[index])
            return;
        Block block{};
        check_whole(pread(file_, &block, block_size, offset_of(index)), "reading");
        if (block.words != Block::of_version(versions_[index]).words)
            fail("block {} is not what was last written there", index);
        if (++checked_ % checks_between_reports == 0)
            report();
    }

    void report() const { fmt::print("{}\n", checked_); }

private:
    static off_t offset_of(size_t index) { return static_cast<off_t>(index * block_size); }

    static void check_whole(ssize_t moved, const char* action)
    {
        check(moved, action);
        if (moved != block_size)
            fail("{} moved only {} bytes", action, moved);
    }

    int file_;
    std::array<uint64_t, block_count> versions_{};
    uint64_t last_version_ = 0;
    uint64_t checked_ = 0;
};

} // namespace

void exercise_disk(const std::string& path, uint32_t seed)
{
    if (std::signal(SIGTERM, [](int) { stopping = 1; }) == SIG_ERR)
        fail("cannot catch SIGTERM");
    Disk disk(path);
    std::minstd_rand dice(seed);
    while (!stopping) {
        // The old contents may have been there since before a reconnection.
        const size_t index = dice() % block_count;
        disk.verify(index);
        disk.write(index);
        disk.verify(index);
        std::this_thread::sleep_for(rest);
    }
    for (size_t index = 0; index < block_count; ++index)
        disk.verify(index);
    disk.report();
}

} // namespace cmxx::limits
