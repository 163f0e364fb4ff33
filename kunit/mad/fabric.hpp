// SPDX-License-Identifier: GPL-2.0
/// Devices whose one port talks to itself. Each test adds one, and removes it again.
#pragma once

#include "kernel/memory.hpp"
#include "kernel/route.hpp"
#include "kunit/mad/captured.hpp"
#include "kunit/test.hpp"

namespace cmxx::test {

using wire::Attribute;
using wire::Mad;

class Fabric : Pinned {
public:
    /// A file under the port's folder in sysfs, such as "cm_rx_drops/malformed".
    u32 counter(const char* name) const;
    bool counts(const char* name, u32 least) const
    {
        return eventually([&] { return counter(name) >= least; });
    }

    /// Sends the first `size` bytes through the device, on behalf of nobody.
    Result<> inject(const Mad& mad, size_t size = wire::mad_size);

    ib_device* device = nullptr;
    sa_path_rec path{};
    GidEntry source;
};

/// Set up as it was for captured.hpp.
class Rxe : public Fabric {
public:
    Result<> open();
    ~Rxe();
};

/// An InfiniBand port that has only a GSI QP. It can lose packets, and remembers what it was given.
class FakeInfiniband : public Fabric {
public:
    /// The port has four LIDs from this one up.
    static constexpr u16 base_lid = 0x10;

    struct Sent {
        Mad mad;
        u16 lid;
        u32 count;
    };

    Result<> open();
    ~FakeInfiniband() { remove(); }
    void remove();

    static ib_gid gid(int index);
    void lose(Attribute attribute, u32 count) { wire_.lock()->losses[index_of(attribute)] = count; }
    /// While it is stalled the device reports no completion.
    void stall(bool stalled);
    Sent latest(Attribute attribute) { return wire_.lock()->latest[index_of(attribute)]; }
    bool sends(Attribute attribute, u32 least)
    {
        return eventually([&] { return latest(attribute).count >= least; });
    }

private:
    template <class T> struct Ring {
        void push(const T& item) { items[added++ % items.size()] = item; }
        T pop() { return items[taken++ % items.size()]; }
        bool empty() const { return added == taken; }

        std::array<T, 1024> items{};
        u32 added = 0;
        u32 taken = 0;
    };

    struct Wire {
        Ring<std::pair<ib_cqe*, u8*>> buffers;
        Ring<ib_wc> completions;
        std::array<u32, wire::attribute_count> losses{};
        std::array<Sent, wire::attribute_count> latest{};
        bool stalled = false;
    };

    static void describe_port(ib_device_ops& operations);
    static void provide_verbs(ib_device_ops& operations);
    void transmit(ib_qp& qp, const ib_ud_wr& request);

    ib_cq* completions_ = nullptr;
    Guarded<Wire> wire_{lock_class<"test.fake_infiniband">};
};

} // namespace cmxx::test
