// SPDX-License-Identifier: GPL-2.0
/// Two fake devices with two ports each, cabled port to port. They carry only MADs.
///
/// ib_core, ib_cm and rdma_cm are all real above them, so a frame shows where those would have had
/// hardware send it.
#pragma once

#include "base/list.hpp"
#include "kunit/cma/faults.hpp"
#include "kunit/cma/lab.hpp"
#include "mad/wire/mad.hpp"

namespace cmxx::test {

inline constexpr u16 untagged = 0xffff;

/// Where an address vector leads.
struct Frame {
    static Frame along(const rdma_ah_attr& vector);

    u32 port = 0;
    Mac from_mac{};
    Mac to_mac{};
    u16 vlan = untagged;
    ib_gid_type gid_type{};
    Gid from{};
    Gid to{};
    u16 to_lid = 0;
    u8 hop_limit = 0;
    u8 traffic_class = 0;
    u8 service_level = 0;
};

class Fabric;

class FakeDevice : Pinned {
public:
    FakeDevice(Fabric& fabric, u8 side) : fabric_(fabric), side_(side) {}
    ~FakeDevice() { remove(); }

    /// RoCE v1 and v2, on these interfaces.
    Result<> add_roce(const char* name, net& space, std::array<const char*, 2> interfaces);
    /// A port has the GID fec0::`side`:`port` and the LID 0x`side``port`.
    Result<> add_infiniband(const char* name);
    void remove();
    /// Soon afterwards ib_cm has dropped its address handles, and rdma_cm its paths.
    void outdate_caches() const;

    /// ib_core brings the GID table into line with the interfaces' addresses in its own time.
    bool comes_to_have(const char* host, u32 port) const;
    bool comes_to_lack(const char* host, u32 port) const;

    ib_device* raw() const { return device_; }
    /// Of the last such message. Its port is zero if there was none.
    Frame sent(wire::Attribute attribute);

private:
    friend class Fabric;
    friend struct Verbs;

    struct Work {
        ib_wc completion{};
        u8* buffer = nullptr;
        ListHook hook;
    };
    using Works = List<Work, &Work::hook>;

    struct Port {
        ib_qp* qp = nullptr;
        Works receives;
        Works completions;
    };

    Result<> allocate_device(u32 protocols);
    Port& port(u32 number) { return ports_[number - 1]; }
    bool is_roce() const { return protocols_ == PORT_OF_BOTH_ROCES; }
    u16 lid(u32 port) const { return side_ << 4 | port; }
    bool has_gid(const char* host, u32 port) const;
    void finish(Port& port, Work& work);
    void receive(const Frame& frame, u16 from_lid, const wire::Mad& mad);

    Fabric& fabric_;
    const u8 side_;
    u32 protocols_ = 0;
    ib_device* device_ = nullptr;
    Atomic<u32> next_qp_number_{2};
    /// The rest is under the fabric's lock.
    std::array<Port, 2> ports_;
    std::array<Frame, wire::attribute_count> sent_;
};

class Fabric : Pinned {
    SpinLock lock_{lock_class<"fake fabric">};

public:
    /// near0 on near1 and near2, and far0 on far1 and far2.
    static Result<Box<Fabric>> roce();
    /// near0 and far0, and a subnet administrator that knows the paths between their ports.
    static Result<Box<Fabric>> infiniband();

    /// Every frame is lost.
    Atomic<bool> unplugged;
    Atomic<bool> administrator_is_deaf;
    /// It arrives, and completes in error only after any answer to it.
    Atomic<bool> next_send_fails_late;
    /// Those sent, with their retries.
    Atomic<u32> path_queries;
    /// Unless it is zero, every path leads to this LID.
    Atomic<u16> wrong_lid;
    Faults faults;
    /// What both devices hold now. Their management QPs do not count.
    Atomic<int> handles, qps;

    FakeDevice near{*this, near_side};
    FakeDevice far{*this, far_side};

private:
    friend class FakeDevice;
    friend struct Verbs;

    /// What a failure counts as, if it strikes this MAD at `stage`.
    static Operation operation_for(const wire::Mad& mad, Operation stage);
    wire::Mad administer(const wire::Mad& query);
    void carry(FakeDevice& sender, const Frame& frame, const wire::Mad& mad);
};

/// For the first port of near0, through configfs.
bool make_near_default_to_roce_v1();

} // namespace cmxx::test
