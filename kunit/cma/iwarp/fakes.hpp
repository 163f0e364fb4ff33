// SPDX-License-Identifier: GPL-2.0
/// An iWARP driver and a consumer that do only what a test tells them to.
#pragma once

#include "kernel/address.hpp"
#include "kernel/memory.hpp"
#include "kunit/test.hpp"

namespace cmxx::test {

using Storage = __kernel_sockaddr_storage;

/// 192.0.2.`host`, or the wildcard for zero.
Storage ipv4(u8 host, u16 port);
/// fe80::`host`, on interface 7.
Storage ipv6(u8 host, u16 port);
Bytes bytes_of(const Storage& address);

/// Long enough for a work item that should not exist to have run.
inline void let_work_run()
{
    msleep(10);
}

class FakeDriver : Pinned {
public:
    static constexpr u32 qp_number = 77;

    FakeDriver();
    /// Lets go of the ids that it was given, and checks that the QP and the device are free.
    ~FakeDriver();

    /// With interrupts masked, as hardware drivers may.
    int raise(iw_cm_id* id, iw_cm_event event);
    int raise(iw_cm_id* id, iw_cm_event_type type, int status = 0);
    /// From 192.0.2.2, with `tag` as its port and its provider data.
    int request(iw_cm_id* listener, u16 tag = 1);
    void hold(iw_cm_id* id);

    ib_device device{};
    /// What listen, connect, accept and reject return, and an event that they raise first.
    int result = 0;
    iw_cm_event_type raises{};

    Atomic<int> listens, stopped_listens, connects, accepts, rejects, qp_holds;
    Atomic<int> graceful_closes, abrupt_closes;
    int backlog = 0;
    std::array<u8, 255> rejection{};
    size_t rejection_size = 0;

private:
    struct Held {
        std::array<iw_cm_id*, 8> ids;
        size_t count;
    };

    static FakeDriver& of(ib_device* device) { return owner_of(&FakeDriver::device, *device); }
    int begin(iw_cm_id* id, Atomic<int>& counter);

    std::array<ib_port_data, 2> ports_{};
    ib_qp qp_{};
    SpinLock interrupt_{lock_class<"fake interrupt">};
    Guarded<Held> held_{lock_class<"fake driver">};
};

class FakeConsumer : Pinned {
public:
    struct Seen {
        Bytes private_data() const { return bytes_at(data.data(), event.private_data_len); }

        iw_cm_id* id;
        iw_cm_event event;
        std::array<u8, 255> data;
    };

    static int handle(iw_cm_id* id, iw_cm_event* event);

    /// Waits until exactly this many events have been handled.
    bool has_handled(int count) const;
    /// Waits until the handler is stuck, with `paused` set.
    bool is_stuck() const;

    /// Runs inside the handler, and gives its result.
    int (*reaction)(iw_cm_id*, const iw_cm_event&) = nullptr;
    Atomic<bool> paused;
    /// The first few events.
    std::array<Seen, 8> seen{};
    Atomic<int> begun, handled;
};

/// Destroys its id when the scope ends.
class OwnedId : Pinned {
public:
    explicit OwnedId(iw_cm_id* id) : id_(id) {}
    ~OwnedId() { destroy(); }

    void destroy()
    {
        if (id_)
            iw_destroy_cm_id(leak());
    }
    iw_cm_id* leak() { return std::exchange(id_, nullptr); }

    operator iw_cm_id*() const { return id_; }
    iw_cm_id* operator->() const { return id_; }

private:
    iw_cm_id* id_;
};

/// Each function gives an id in the state that it names, with its events handled.
struct Bench {
    static Result<Box<Bench>> make() { return Box<Bench>::make(GFP_KERNEL); }

    /// From 192.0.2.1:1000 to 192.0.2.2:2000.
    iw_cm_id* idle();
    iw_cm_id* listening(int backlog = 4);
    iw_cm_id* connecting();
    iw_cm_id* established();
    /// These outlive their listener.
    iw_cm_id* requested();
    iw_cm_id* accepting();

    FakeDriver driver;
    FakeConsumer consumer;
};

int connect(iw_cm_id* id, u32 qp_number = FakeDriver::qp_number);
int accept(iw_cm_id* id, u32 qp_number = FakeDriver::qp_number);

} // namespace cmxx::test
