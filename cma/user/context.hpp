// SPDX-License-Identifier: GPL-2.0
/// A program's id, and the events that it has not read yet.
#pragma once

#include "base/list.hpp"
#include "kernel/address.hpp"
#include "kernel/memory.hpp"
#include "kernel/table.hpp"

namespace cmxx::user {

class Channel;
class Context;

/// Holds off an id's events.
class [[nodiscard]] HandlerLock : Pinned {
public:
    explicit HandlerLock(rdma_cm_id* id) : id_(id) { rdma_lock_handler(id_); }
    ~HandlerLock() { rdma_unlock_handler(id_); }

private:
    rdma_cm_id* id_;
};

/// A multicast group as a program knows it. It changes under its context's mutex.
struct Group {
    Group(Context& member, u64 name) : context(member), uid(name) {}
    u32 key() const { return handle; }

    Context& context;
    const u64 uid;
    u32 handle = 0;
    u32 events_reported = 0;
    ListHook hook;
    TableHook by_handle;
};

/// Its private data follows it in memory. Both hooks are under the channel's lock.
struct Event {
    static Result<Box<Event>> make(Context& owner, const rdma_cm_id& id, const rdma_cm_event& from);
    explicit Event(Context& context) : owner(context) {}
    ~Event();

    /// Whether a program may write events of this kind, which carry only an argument.
    static bool is_programs_own(u32 kind)
    {
        return one_of(kind, RDMA_CM_EVENT_USER, RDMA_CM_EVENT_INTERNAL);
    }

    void write(rdma_ucm_event_resp& response) const;
    u8* private_data() { return reinterpret_cast<u8*>(this + 1); }
    const u8* private_data() const { return reinterpret_cast<const u8*>(this + 1); }

    ListHook in_channel;
    ListHook in_context;
    /// For a connect request, the listener.
    Context& owner;
    /// The new id of a connect request. Until the event is read, only this leads to it.
    Ref<Context> request;
    Group* group = nullptr;

    u64 uid = 0;
    u32 handle = 0;
    u32 kind = 0;
    int status = 0;
    rdma_ucm_ece ece{};
    u32 qp_num = 0;
    u8 private_data_size = 0;
    bool is_datagram = false;
    union {
        struct {
            u8 srq;
            u8 responder_resources;
            u8 initiator_depth;
            u8 flow_control;
            u8 retry_count;
            u8 rnr_retry_count;
        } connection;
        struct {
            u32 qkey;
            /// An ib_uverbs_ah_attr.
            std::array<u32, sizeof(ib_uverbs_ah_attr) / sizeof(u32)> address;
        } datagram;
        std::array<u32, 2> argument;
    };
};

class Context : public Counted<Context> {
public:
    /// A context with its mutex held and its id alive.
    class Locked {
    public:
        Locked() = default;
        explicit Locked(Ref<Context> context)
            : context_(std::move(context)), guard_(context_->mutex_.lock())
        {
        }

        Context* operator->() const { return context_.get(); }
        Context& operator*() const { return *context_; }
        rdma_cm_id* id() const { return context_->id_; }

    private:
        Ref<Context> context_;
        Mutex::Guard guard_;
    };

    Context();
    ~Context();
    static void dispose(Context* context);

    /// It has a handle, but no command finds it until a channel has adopted it.
    static Result<Ref<Context>> create(u64 uid, rdma_ucm_port_space port_space, ib_qp_type qp_type);

    /// These fail with ENOENT for no such handle, EINVAL for another channel's, and ENXIO once the
    /// id has gone with its device. Nobody may touch user memory while holding the lock.
    static Result<Ref<Context>> find(Channel& channel, u32 handle);
    static Result<Locked> lock(Channel& channel, u32 handle);
    /// The same, and EINVAL for an id that has no device yet.
    static Result<Locked> lock_attached(Channel& channel, u32 handle);

    /// Returns how many of its events were read, which the program waits to have dealt with.
    static Result<u32> destroy(Channel& channel, u32 handle);
    /// Does nothing if another thread is already destroying it.
    void destroy();
    /// Destroys the ids of the contexts that have heard of a device's removal.
    static void close_evicted();

    /// Returns how many of its events were read. The caller holds the lock.
    u32 migrate(Channel& to);
    void set_listening(bool listening);
    /// The caller holds the id's handler mutex.
    void set_uid(u64 uid) { uid_ = uid; }
    /// For a command that ends in an event and can be repeated: the program waits for the memory
    /// now, since the event's source must not.
    Result<> prepay_event();
    int report(rdma_cm_id& id, const rdma_cm_event& event);
    /// Queues an event that the program wrote. The caller holds the lock.
    Result<> post_own(u32 kind, int status, u64 argument);

    u32 key() const { return handle_; }
    Channel& channel() const { return *channel_; }

    TableHook by_handle;
    Context* next_handed_off = nullptr;
    List<Group, &Group::hook> groups;

private:
    friend Channel;
    friend Event;

    static Result<Ref<Context>> make(Gfp flags);
    void* memory_for(const rdma_cm_event& event, size_t data_size);
    static int on_event(rdma_cm_id* id, rdma_cm_event* event);
    Result<> report_request(rdma_cm_id& child, const rdma_cm_event& event);
    void close_id();
    u32 finish();

    u32 handle_ = 0;
    /// Serialises the commands.
    Mutex mutex_{lock_class<"rdma_ucm.context">};
    rdma_cm_id* id_ = nullptr;
    /// Set under the handle table's lock. Later changes also hold the mutex and the id's handler's.
    Ref<Channel> channel_;
    /// Events for a request are dropped until accepting it gives it one.
    u64 uid_ = 0;
    Atomic<void*> prepaid_event_;

    // Under the channel's lock.
    ListHook in_channel_;
    List<Event, &Event::in_context> events_;
    u32 events_reported_ = 0;
    u16 own_events_unread_ = 0;
    /// Its id must be told when one of its requests is read.
    bool listening_ = false;
};

} // namespace cmxx::user
