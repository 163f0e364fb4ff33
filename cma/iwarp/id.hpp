// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cma/iwarp/held_qp.hpp"
#include "cma/iwarp/portmap/port_mapper.hpp"
#include "cma/iwarp/progress.hpp"

namespace cmxx::iwarp {

/// An iw_cm_id: a listener, or one end of a connection.
///
/// A driver's event changes the state at once, in whatever context the driver is in. The id's own
/// work item then calls the consumer's handler, with no lock held. No call waits for an event.
///
/// The first reference belongs to the consumer, or to the listener until the consumer has seen the
/// request, and is dropped by retire().
class Id : public Counted<Id>, private Request {
public:
    using Handler = decltype(iw_cm_id::cm_handler);

    static Result<Ref<Id>> create(Gfp flags, ib_device* device, Handler handler, void* context);
    Id(ib_device* device, Handler handler, void* context);
    static void dispose(Id* id);

    static Id& of(iw_cm_id* handle) { return owner_of(&Id::handle_, *handle); }
    iw_cm_id* handle() { return &handle_; }

    // The consumer's calls, in calls.cpp. The caller holds a reference of its own.
    Result<> listen(int backlog);
    Result<> connect(iw_cm_conn_param& parameters);
    Result<> accept(iw_cm_conn_param& parameters);
    Result<> reject(Bytes private_data);
    Result<> disconnect(HangUp how);
    Result<> describe_qp(ib_qp_attr& attributes, int& mask);
    u32 take_overflows() { return progress_.lock()->take_overflows(); }
    void destroy();

private:
    /// Its lock is held across every call into the driver, and never across the handler.
    struct Holdings {
        HeldQp qp;
        Box<Mapping> mapping;
    };

    const ib_device_ops& driver() const { return handle_.device->ops; }
    Result<> begin_handshake(Holdings& holdings, State from, State to, u32 qp_number);
    Result<> map_port(Holdings& holdings, Side side);
    Result<> give_up_unless(Result<> result, Holdings& holdings);
    void do_chores(Holdings& holdings);
    void retire();
    void refuse_unseen();

    // The driver's events and their delivery, in events.cpp.
    static int on_driver_event(iw_cm_id* handle, iw_cm_event* event);
    Result<> admit(const iw_cm_event& event);
    Result<> record(const iw_cm_event& event);
    void keep_details(const iw_cm_event& event);
    void schedule();
    void run();
    void introduce(Id& request);
    void call_handler(const Notice& notice);
    void end_turn();

    iw_cm_id handle_{};
    Guarded<Holdings, Mutex> holdings_{lock_class<"iw_cm.holdings">};
    Guarded<Progress> progress_{lock_class<"iw_cm.progress">};
    work_struct work_;
    /// Signalled if the id is destroyed during a turn, when that turn ends.
    Completion last_turn_;
    /// From the request or the reply. An id sees only one of them.
    u8 private_data_size_ = 0;
    std::array<u8, 255> private_data_;
};

} // namespace cmxx::iwarp
