// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <functional>
#include <map>

#include "device.hpp"
#include "programs.hpp"
#include "tools/tests/ucm/endpoint.hpp"

namespace cmxx::limits {
namespace {

using namespace ucm;

constexpr uint16_t first_port = 9000;
constexpr uint32_t first_group = 0xef010000;
/// Long enough for a table of its pages to count.
constexpr size_t region_size = 16 << 12;

/// Runs each until one returns an errno.
int in_turn(auto... steps)
{
    int error = 0;
    (void)((error = steps()) || ...);
    return error;
}

/// Each `add` returns zero or an errno. All of it lasts until the process ends.
class Hoard {
public:
    int add_channel() { return open("/dev/infiniband/rdma_cm", O_RDWR) < 0 ? errno : 0; }

    int add_id() { return id_.create(); }

    int add_unread_event()
    {
        return in_turn([&] { return add_id(); },
                       [&] { return id_.resolve(Address::ip(host::own, first_port)); });
    }

    int add_listener()
    {
        return in_turn([&] { return add_id(); },
                       [&] { return id_.bind(Address::ip("0.0.0.0", first_port + count_++)); },
                       [&] { return id_.listen(); });
    }

    int add_join()
    {
        Address address = Address::ip("0.0.0.0");
        address.v4.sin_addr.s_addr = htobe32(first_group + count_);
        uint32_t group = 0;
        return in_turn([&] { return count_ ? 0 : id_.create(RDMA_PS_UDP); },
                       [&] { return count_ ? 0 : id_.bind(Address::ip(host::own)); },
                       [&] { return id_.join(address, ++count_, group); });
    }

    /// It takes the request out of the backlog, and does nothing else that would cost it memory.
    int add_read_request()
    {
        if (const int error = count_ ? 0 : add_listener())
            return error;
        return channel_.await_event(-1) && channel_.read_event() ? 0 : EIO;
    }

    int add_qp() { return device_.create_qp(IBV_QPT_RC) ? 0 : errno; }

    int add_region()
    {
        return ibv_reg_mr(device_.domain.get(), region_.data(), region_.size(), 0) ? 0 : errno;
    }

private:
    Device device_;
    std::vector<char> region_ = std::vector<char>(region_size);
    Channel channel_;
    Endpoint id_{&channel_};
    uint32_t count_ = 0;
};

} // namespace

void hoard(const std::string& kind, unsigned count)
{
    const std::map<std::string, int (Hoard::*)()> kinds{
        {"channels", &Hoard::add_channel},    {"ids", &Hoard::add_id},
        {"events", &Hoard::add_unread_event}, {"listeners", &Hoard::add_listener},
        {"joins", &Hoard::add_join},          {"qps", &Hoard::add_qp},
        {"regions", &Hoard::add_region},      {"requests", &Hoard::add_read_request}};
    if (!kinds.contains(kind))
        fail("cannot hoard {}", kind);
    const auto add = kinds.at(kind);
    Hoard hoard;
    // At the cgroup's limit a page fault would never end.
    check(mlockall(MCL_CURRENT), "locking memory");

    check(raise(SIGSTOP), "stopping");
    unsigned held = 0;
    int error = 0;
    while (held < count && (error = (hoard.*add)()) == 0)
        ++held;
    check(raise(SIGSTOP), "stopping");
    fmt::print("{} {}\n", held, outcome_text(error));
}

} // namespace cmxx::limits
