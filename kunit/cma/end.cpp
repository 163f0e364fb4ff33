// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/end.hpp"

#include "core_layout.hpp"

namespace cmxx::test {
namespace {

constinit Atomic<u32> next_qp_number{1 << 20};

constexpr auto pattern_bytes = [] {
    std::array<u8, 512> bytes{};
    for (size_t index = 0; index < bytes.size(); ++index)
        bytes[index] = 1 + index % 251;
    return bytes;
}();

} // namespace

/// Carries what a handler has made to the test, and owns what is never read.
template <class T, ListHook T::* Hook> class Inbox {
public:
    Inbox() { init_completion(&arrivals_); }
    ~Inbox() { clear(); }

    void post(T& item)
    {
        items_.lock()->push_back(item);
        complete(&arrivals_);
    }

    /// Null if nothing comes.
    T* take()
    {
        const bool arrived = wait_for_completion_timeout(&arrivals_, 10UL * HZ) != 0;
        return EXPECT(arrived) ? items_.lock()->pop_front() : nullptr;
    }

    const T* peek() { return items_.lock()->front(); }

    // NOLINTNEXTLINE(misc-no-recursion): one level, since a request has no requests of its own.
    void clear()
    {
        while (T* item = items_.lock()->pop_front()) {
            item->~T();
            kfree(item);
        }
    }

private:
    Guarded<List<T, Hook>> items_{lock_class<"test inbox">};
    completion arrivals_{};
};

Bytes pattern(size_t size, size_t start)
{
    return Bytes(pattern_bytes).subspan(start, size);
}

bool Event::carries(Bytes expected) const
{
    return EXPECT_EQ(private_data().first(min(private_data().size(), expected.size())), expected);
}

struct End::Mail {
    Inbox<Event, &Event::hook> events;
    Inbox<End, &End::hook_> requests;
    Inbox<End, &End::hook_> read_requests;
};

End::End(bool is_prompt, ib_qp_type qp_type, const void* owner)
    : prompt_(is_prompt), is_datagram_(qp_type == IB_QPT_UD), owner_(owner),
      mail_(Box<Mail>::make(GFP_KERNEL).take())
{
    parameters.qp_num = next_qp_number.add(1);
}

End::End(const Kind& kind) : End(kind.prompt, kind.qp_type, current_task())
{
    id_.store(kind.prompt
                  ? cmxx_rdma_create_prompt_id(on_event, this, kind.port_space, kind.qp_type)
                  : __rdma_create_kernel_id(kind.network, on_event, this, kind.port_space,
                                            kind.qp_type, "test_cma"));
    EXPECT(!is_error_pointer(id_.load()));
}

End::End(rdma_cm_id& id, const End& listener) : End(listener.prompt_, id.qp_type, listener.owner_)
{
    habits = listener.habits;
    habits.stalls_on = Habits::never;
    id_.store(&id);
    id.context = this;
}

void End::destroy_id()
{
    if (rdma_cm_id* id = id_.exchange(nullptr))
        rdma_destroy_id(id);
    EXPECT(!handling_.load());
    destroyed_.store(true);
}

End::~End() // NOLINT(misc-no-recursion)
{
    destroy();
}

void End::destroy() // NOLINT(misc-no-recursion)
{
    destroy_id();
    free_verbs();
    mail_->requests.clear();
    mail_->read_requests.clear();
}

State End::state() const
{
    const auto* bytes = reinterpret_cast<const u8*>(id_.load());
    return *reinterpret_cast<const State*>(bytes - core_layout::id + core_layout::state);
}

int End::resolve(const Address& to) const
{
    // veth answers ARP before ib_core waits for it, so a cold neighbour takes all of this time.
    constexpr unsigned long patience_ms = 200;
    return rdma_resolve_addr(*this, nullptr, to.raw(), patience_ms);
}

bool End::reach(const Address& to)
{
    return EXPECT_EQ(resolve(to), 0) && sees(RDMA_CM_EVENT_ADDR_RESOLVED) &&
           EXPECT_EQ(resolve_route(), 0) && sees(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

int End::create_qp()
{
    // The verbs objects outlive the id, so they need their own hold on the device.
    ib_device* device = id_.load()->device;
    if (!device || !ib_device_try_get(device))
        return -ENODEV;
    domain_ = make_domain(device);
    completions_ = make_completion_queue(device);
    EXPECT(!is_error_pointer(domain_) && !is_error_pointer(completions_));

    ib_qp_init_attr wanted{};
    wanted.send_cq = wanted.recv_cq = completions_;
    wanted.qp_type = id_.load()->qp_type;
    wanted.cap.max_send_wr = wanted.cap.max_recv_wr = 2;
    wanted.cap.max_send_sge = wanted.cap.max_recv_sge = 1;
    const int status = rdma_create_qp(*this, domain_, &wanted);
    qp_ = id_.load()->qp;
    return status;
}

void End::free_verbs()
{
    if (!domain_)
        return;
    ib_device* device = domain_->device;
    if (qp_)
        ib_destroy_qp(std::exchange(qp_, nullptr));
    ib_free_cq(completions_);
    ib_dealloc_pd(std::exchange(domain_, nullptr));
    ib_device_put(device);
}

void End::destroy_qp()
{
    rdma_destroy_qp(*this);
    qp_ = nullptr;
}

void End::break_qp()
{
    ib_qp_attr attributes{};
    attributes.qp_state = IB_QPS_ERR;
    EXPECT_EQ(ib_modify_qp(qp_, &attributes, IB_QP_STATE), 0);
}

rdma_conn_param End::parameters_with(Bytes private_data) const
{
    rdma_conn_param whole = parameters;
    whole.private_data = private_data.data();
    whole.private_data_len = private_data.size();
    return whole;
}

int End::connect(Bytes private_data) const
{
    rdma_conn_param request = parameters_with(private_data);
    return rdma_connect(*this, &request);
}

int End::answer(rdma_conn_param* reply) const
{
    rdma_cm_id* id = *this;
    rdma_lock_handler(id);
    const int status = rdma_accept(id, reply);
    rdma_unlock_handler(id);
    return status;
}

int End::accept(Bytes private_data) const
{
    rdma_conn_param reply = parameters_with(private_data);
    return answer(&reply);
}

int End::reject(Bytes private_data) const
{
    return rdma_reject(*this, private_data.data(), private_data.size(), IB_CM_REJ_CONSUMER_DEFINED);
}

int End::join(Address group, void* context, int join_state) const
{
    return rdma_join_multicast(*this, group.raw(), 1 << join_state, context);
}

ib_qp_attr End::qp() const
{
    ib_qp_attr attributes{};
    ib_qp_init_attr initial{};
    EXPECT_EQ(ib_query_qp(qp_, &attributes, IB_QP_STATE, &initial), 0);
    return attributes;
}

ib_qp_attr End::advice(ib_qp_state state) const
{
    ib_qp_attr attributes{};
    attributes.qp_state = state;
    int mask = 0;
    EXPECT_EQ(rdma_init_qp_attr(*this, &attributes, &mask), 0);
    return attributes;
}

bool End::has_event() const
{
    return mail_->events.peek();
}

bool End::has_request() const
{
    return mail_->requests.peek();
}

const rdma_cm_event* End::next_event()
{
    last_ = Box<Event>::adopt(mail_->events.take());
    return last_ ? &last_->raw : nullptr;
}

bool End::sees(rdma_cm_event_type type, int status)
{
    const Note note(rdma_event_msg(type), status);
    return next_event() && EXPECT_EQ(rdma_event_msg(last_->raw.event), rdma_event_msg(type)) &&
           EXPECT_EQ(last_->raw.status, status);
}

bool End::is_destroyed_by(rdma_cm_event_type type, int status)
{
    return sees(type, status) && EXPECT(last_->port) && EXPECT(eventually([this] {
               return End({last_->port_space}).bind(at("::", last_->port)) == 0;
           }));
}

bool End::sees_nothing()
{
    msleep(10);
    const Event* unread = mail_->events.peek();
    const char* next = unread ? rdma_event_msg(unread->raw.event) : "nothing";
    return EXPECT_EQ(next, "nothing") && EXPECT(!has_request());
}

End* End::next_request()
{
    End* request = mail_->requests.take();
    if (!request)
        return nullptr;
    mail_->read_requests.post(*request);
    return request->sees(RDMA_CM_EVENT_CONNECT_REQUEST) ? request : nullptr;
}

bool End::is_stalled() const
{
    return eventually([this] { return stalled_.load(); });
}

int End::on_event(rdma_cm_id* id, rdma_cm_event* event)
{
    End& self = *static_cast<End*>(id->context);
    EXPECT(!self.destroyed_.load());
    // A removal is announced by whichever thread removes the device.
    if (!self.prompt_ && event->event != RDMA_CM_EVENT_DEVICE_REMOVAL)
        EXPECT(current_task() != self.owner_);
    return event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? self.on_request(*id, *event)
                                                         : self.handle(*id, *event);
}

int End::on_request(rdma_cm_id& id, const rdma_cm_event& event)
{
    End* request = allocate<End>(GFP_KERNEL, id, *this);
    if (!EXPECT(request))
        return -ENOMEM;
    stall_if_due(event);
    const int verdict = request->handle(id, event);
    mail_->requests.post(*request);
    return verdict;
}

void End::stall_if_due(const rdma_cm_event& event)
{
    if (static_cast<int>(event.event) != habits.stalls_on)
        return;
    stalled_.store(true);
    EXPECT(eventually([this] { return !stalled_.load(); }));
}

int End::handle(rdma_cm_id& id, const rdma_cm_event& event)
{
    auto* kept = allocate<Event>(GFP_KERNEL);
    if (!EXPECT(kept))
        return 0;
    EXPECT(!handling_.exchange(true));
    kept->raw = event;
    kept->port_space = id.ps;
    kept->port = Address::of(id.route.addr.src_addr).port();
    const rdma_conn_param& connection = event.param.conn;
    // A group's event has the join's context there.
    if (!one_of(event.event, RDMA_CM_EVENT_MULTICAST_JOIN, RDMA_CM_EVENT_MULTICAST_ERROR))
        EXPECT(
            copy_into(kept->data, bytes_at(connection.private_data, connection.private_data_len)));
    if (is_datagram_ && event.param.ud.ah_attr.grh.sgid_attr)
        kept->gid_type = event.param.ud.ah_attr.grh.sgid_attr->gid_type;

    stall_if_due(event);
    if (habits.reaction)
        habits.reaction(&id, event);
    // Unless the test has begun to destroy the id itself.
    const bool refuses = static_cast<int>(event.event) == habits.refuses && id_.exchange(nullptr);
    const int verdict = refuses ? habits.verdict : 0;
    if (refuses)
        destroyed_.store(true);
    handling_.store(false);
    mail_->events.post(*kept);
    return verdict;
}

} // namespace cmxx::test
