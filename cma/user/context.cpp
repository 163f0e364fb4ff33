// SPDX-License-Identifier: GPL-2.0
#include "cma/user/context.hpp"

#include "cma/user/module.hpp"

namespace cmxx::user {

Event::~Event() = default;

Result<Box<Event>> Event::make(Context& owner, const rdma_cm_id& id, const rdma_cm_event& from)
{
    // Both kinds of parameters begin with the private data.
    const rdma_conn_param& connection = from.param.conn;
    const Bytes data = bytes_at(connection.private_data, connection.private_data_len);
    void* memory = owner.memory_for(from, data.size());
    TRY(require(memory, ENOMEM));
    auto event = Box<Event>::adopt(new (memory) Event(owner));
    event->kind = from.event;
    event->status = from.status;
    event->ece = from.ece;
    event->private_data_size = static_cast<u8>(data.size());
    if (!data.empty())
        __builtin_memcpy(event->private_data(), data.data(), data.size());

    // librdmacm reads a request's parameters by its listener's type, which may differ from its own.
    event->is_datagram = id.qp_type == IB_QPT_UD;
    if (event->is_datagram) {
        rdma_ah_attr vector = from.param.ud.ah_attr;
        ib_uverbs_ah_attr address{};
        ib_copy_ah_attr_to_user(id.device, &address, &vector);
        event->qp_num = from.param.ud.qp_num;
        event->datagram = {from.param.ud.qkey, std::bit_cast<decltype(datagram.address)>(address)};
    } else {
        event->qp_num = connection.qp_num;
        event->connection = {
            connection.srq,          connection.responder_resources, connection.initiator_depth,
            connection.flow_control, connection.retry_count,         connection.rnr_retry_count};
    }
    return event;
}

void Event::write(rdma_ucm_event_resp& response) const
{
    response.uid = uid;
    response.id = handle;
    response.event = kind;
    response.status = status;
    if (is_programs_own(kind)) {
        __builtin_memcpy(&response.param, &argument, sizeof(argument));
        return;
    }
    response.ece = ece;
    const auto write_common = [&](auto& parameters) {
        parameters.qp_num = qp_num;
        parameters.private_data_len = private_data_size;
        if (private_data_size)
            __builtin_memcpy(parameters.private_data, private_data(), private_data_size);
    };
    if (is_datagram) {
        write_common(response.param.ud);
        response.param.ud.qkey = datagram.qkey;
        response.param.ud.ah_attr = std::bit_cast<ib_uverbs_ah_attr>(datagram.address);
        return;
    }
    rdma_ucm_conn_param& out = response.param.conn;
    write_common(out);
    out.srq = connection.srq;
    out.responder_resources = connection.responder_resources;
    out.initiator_depth = connection.initiator_depth;
    out.flow_control = connection.flow_control;
    out.retry_count = connection.retry_count;
    out.rnr_retry_count = connection.rnr_retry_count;
}

Context::Context() = default;

Context::~Context()
{
    kfree(prepaid_event_.load());
}

void Context::dispose(Context* context)
{
    manager->context_slab.free(context);
}

/// The table holds a reference.
Result<Ref<Context>> Context::make(Gfp flags)
{
    auto made = Ref<Context>::adopt(TRY(manager->context_slab.make(flags)));
    manager->contexts.add(*share(*made).leak(), made->handle_);
    return made;
}

Result<Ref<Context>> Context::create(u64 uid, rdma_ucm_port_space port_space, ib_qp_type qp_type)
{
    auto made = TRY(make(GFP_KERNEL));
    Undo destroy([&] { made->destroy(); });
    made->uid_ = uid;
    made->id_ = TRY(check(cmxx_rdma_create_prompt_id(on_event, made.get(), port_space, qp_type)));
    destroy.dismiss();
    return made;
}

namespace {

Result<Context*> owned_by(Context* found, const Channel* owner, const Channel& asker)
{
    TRY(require(found && owner, ENOENT));
    TRY(require(owner == &asker, EINVAL));
    return found;
}

} // namespace

Result<Ref<Context>> Context::find(Channel& channel, u32 handle)
{
    const auto slot = manager->contexts.lock(handle);
    Context* found = slot.find();
    return share(*TRY(owned_by(found, found ? found->channel_.get() : nullptr, channel)));
}

Result<Context::Locked> Context::lock(Channel& channel, u32 handle)
{
    Locked locked(TRY(find(channel, handle)));
    // It may have been destroyed or migrated while we waited.
    TRY(owned_by(locked->by_handle.linked() ? &*locked : nullptr, locked->channel_.get(), channel));
    TRY(require(locked.id(), ENXIO));
    return locked;
}

Result<Context::Locked> Context::lock_attached(Channel& channel, u32 handle)
{
    Locked locked = TRY(lock(channel, handle));
    TRY(require(locked.id()->device, EINVAL));
    return locked;
}

Result<u32> Context::destroy(Channel& channel, u32 handle)
{
    const Ref<Context> context = TRY(find(channel, handle));
    TRY(require(manager->contexts.erase(*context), ENOENT));
    return context->finish();
}

// NOLINTBEGIN(misc-no-recursion): one level deep, since an unread request cannot listen.
void Context::destroy()
{
    if (manager->contexts.erase(*this))
        finish();
}

/// For whoever took it out of the table, and so has the table's reference.
u32 Context::finish()
{
    const auto self = Ref<Context>::adopt(this);
    Channel::Events unread;
    {
        const auto guard = mutex_.lock();
        close_id();
        if (channel_)
            channel_->remove(*this, unread);
        while (Group* group = groups.pop_front()) {
            manager->groups.erase(*group);
            deallocate(group);
        }
    }
    while (Event* next = unread.pop_front()) {
        const auto event = Box<Event>::adopt(next);
        if (event->request)
            event->request->destroy();
    }
    return events_reported_;
}
// NOLINTEND(misc-no-recursion)

void Context::close_id()
{
    // Reading a request's event asks the listener's id for another.
    if (listening_)
        set_listening(false);
    if (id_)
        rdma_destroy_id(id_);
    // Only now: a request's handler reads it, and the destroy waits for those.
    id_ = nullptr;
}

void Context::close_evicted()
{
    manager->evicted.drain([](Ref<Context> context) { Locked(std::move(context))->close_id(); });
}

void Context::set_listening(bool listening)
{
    channel_->set_listening(*this, listening);
}

u32 Context::migrate(Channel& to)
{
    const HandlerLock handler(id_);
    Channel::Events unread;
    const u32 reported = channel_->remove(*this, unread);
    to.adopt(*this, unread);
    return reported;
}

Result<> Context::prepay_event()
{
    if (!prepaid_event_.load()) {
        void* memory = kmalloc(sizeof(Event), GFP_KERNEL_ACCOUNT);
        TRY(require(memory, ENOMEM));
        if (!prepaid_event_.replace(nullptr, memory))
            kfree(memory);
    }
    return {};
}

void* Context::memory_for(const rdma_cm_event& event, size_t data_size)
{
    if (void* prepaid = data_size ? nullptr : prepaid_event_.exchange(nullptr))
        return prepaid;
    const size_t size = sizeof(Event) + data_size;
    void* memory = channel_->account.pay_for([&](Gfp flags) { return kmalloc(size, flags); });
    // A request's sender tries again. Any other event is told once, and a program waits for it.
    if (memory || event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
        return memory;
    return kmalloc(size, GFP_KERNEL | __GFP_NOFAIL);
}

int Context::on_event(rdma_cm_id* id, rdma_cm_event* event)
{
    return static_cast<Context*>(id->context)->report(*id, *event);
}

int Context::report(rdma_cm_id& id, const rdma_cm_event& from)
{
    if (from.event == RDMA_CM_EVENT_CONNECT_REQUEST)
        return report_request(id, from).status();

    // A command may hold our mutex and be waiting for this handler, so the id goes later.
    if (from.event == RDMA_CM_EVENT_DEVICE_REMOVAL)
        manager->evicted.add(share(*this));
    if (!uid_ || !channel_)
        return 0;
    // A neighbour can change its MAC for ever, and saying so twice tells the program nothing.
    if (one_of(from.event, RDMA_CM_EVENT_UNREACHABLE, RDMA_CM_EVENT_ADDR_CHANGE) &&
        channel_->has_unread(*this, from.event, from.status))
        return 0;
    auto made = Event::make(*this, id, from);
    if (!made)
        return 0;
    Box<Event> event = made.take();
    event->uid = uid_;
    event->handle = handle_;
    if (one_of(from.event, RDMA_CM_EVENT_MULTICAST_JOIN, RDMA_CM_EVENT_MULTICAST_ERROR)) {
        event->group = static_cast<Group*>(const_cast<void*>(from.param.ud.private_data));
        event->uid = event->group->uid;
        event->handle = event->group->handle;
    }
    channel_->post(std::move(event));
    return 0;
}

Result<> Context::post_own(u32 kind, int status, u64 argument)
{
    TRY(require(uid_, EINVAL));
    // An id's events are walked under its channel's lock. Only this call adds to the count.
    constexpr u16 most_unread = 16384;
    TRY(require(__atomic_load_n(&own_events_unread_, __ATOMIC_RELAXED) < most_unread, ENOBUFS));
    Box<Event> event = TRY(Box<Event>::make(GFP_KERNEL_ACCOUNT, *this));
    event->uid = uid_;
    event->handle = handle_;
    event->kind = kind;
    event->status = status;
    event->argument = std::bit_cast<decltype(event->argument)>(argument);
    channel_->post(std::move(event));
    return {};
}

/// The listener's handler mutex is held too, so its requests come one at a time.
Result<> Context::report_request(rdma_cm_id& child, const rdma_cm_event& from)
{
    Box<Event> event = TRY(Event::make(*this, *id_, from));
    event->request = TRY(channel_->account.pay_for(make));
    event->request->id_ = &child;
    child.context = event->request.get();
    event->uid = uid_;
    event->handle = event->request->handle_;
    channel_->post(std::move(event));
    return {};
}

} // namespace cmxx::user
