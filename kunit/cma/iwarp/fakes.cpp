// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/iwarp/fakes.hpp"

namespace cmxx::test {

Storage ipv4(u8 host, u16 port)
{
    Storage storage{};
    Address& address = Address::of(storage);
    address.family = AF_INET;
    address.ipv4 = host ? 0xc0000200 + host : 0;
    address.ip_port = port;
    return storage;
}

Storage ipv6(u8 host, u16 port)
{
    Storage storage{};
    Address& address = Address::of(storage);
    address.family = AF_INET6;
    address.wide_host.high = 0xfe80ULL << 48;
    address.wide_host.low = host;
    address.ip_port = port;
    address.scope = 7;
    return storage;
}

Bytes bytes_of(const Storage& address)
{
    return bytes_at(&address, sizeof(address));
}

FakeDriver::FakeDriver()
{
    name_fake_device(&device, "fake0");
    __builtin_memcpy(device.iw_ifname, "eth9", sizeof("eth9"));
    refcount_init(&device.refcount);
    device.port_data = ports_.data();
    qp_.device = &device;
    qp_.real_qp = &qp_;
    qp_.qp_type = IB_QPT_RC;

    ib_device_ops& ops = device.ops;
    ops.iw_get_qp = [](ib_device* device, int number) {
        return number == qp_number ? &of(device).qp_ : nullptr;
    };
    ops.iw_add_ref = [](ib_qp* qp) { of(qp->device).qp_holds.add(1); };
    ops.iw_rem_ref = [](ib_qp* qp) { EXPECT(of(qp->device).qp_holds.subtract(1) > 0); };
    ops.modify_qp = [](ib_qp* qp, ib_qp_attr* attributes, int mask, ib_udata*) {
        FakeDriver& self = of(qp->device);
        EXPECT(self.qp_holds.load() > 0);
        EXPECT_EQ(mask, IB_QP_STATE);
        EXPECT(one_of(attributes->qp_state, IB_QPS_SQD, IB_QPS_ERR));
        (attributes->qp_state == IB_QPS_SQD ? self.graceful_closes : self.abrupt_closes).add(1);
        return 0;
    };
    ops.iw_create_listen = [](iw_cm_id* id, int backlog) {
        of(id->device).backlog = backlog;
        return of(id->device).begin(id, of(id->device).listens);
    };
    ops.iw_destroy_listen = [](iw_cm_id* id) {
        of(id->device).stopped_listens.add(1);
        return 0;
    };
    ops.iw_connect = [](iw_cm_id* id, iw_cm_conn_param*) {
        return of(id->device).begin(id, of(id->device).connects);
    };
    ops.iw_accept = [](iw_cm_id* id, iw_cm_conn_param*) {
        return of(id->device).begin(id, of(id->device).accepts);
    };
    ops.iw_reject = [](iw_cm_id* id, const void* data, u8 size) {
        FakeDriver& self = of(id->device);
        EXPECT(id->provider_data);
        EXPECT(copy_into(self.rejection, bytes_at(data, size)));
        self.rejection_size = size;
        self.rejects.add(1);
        return self.result;
    };
}

FakeDriver::~FakeDriver()
{
    EXPECT(eventually([this] { return count_device_users(&device) == 1; }));
    EXPECT_EQ(qp_holds.load(), 0);
    auto held = held_.lock();
    for (iw_cm_id* id : std::span(held->ids).first(held->count))
        id->rem_ref(id);
}

int FakeDriver::begin(iw_cm_id* id, Atomic<int>& counter)
{
    counter.add(1);
    hold(id);
    if (raises != iw_cm_event_type{}) {
        raise(id, raises);
        let_work_run();
    }
    return result;
}

void FakeDriver::hold(iw_cm_id* id)
{
    auto held = held_.lock();
    ASSERT(held->count < held->ids.size());
    id->add_ref(id);
    held->ids[held->count++] = id;
}

int FakeDriver::raise(iw_cm_id* id, iw_cm_event event)
{
    auto masked = interrupt_.lock();
    return id->event_handler(id, &event);
}

int FakeDriver::raise(iw_cm_id* id, iw_cm_event_type type, int status)
{
    iw_cm_event event{};
    event.event = type;
    event.status = status;
    event.provider_data = this;
    return raise(id, event);
}

int FakeDriver::request(iw_cm_id* listener, u16 tag)
{
    iw_cm_event event{};
    event.event = IW_CM_EVENT_CONNECT_REQUEST;
    event.local_addr = ipv4(1, Address::of(listener->m_local_addr).port());
    event.remote_addr = ipv4(2, tag);
    event.provider_data = reinterpret_cast<void*>(static_cast<unsigned long>(tag));
    return raise(listener, event);
}

int FakeConsumer::handle(iw_cm_id* id, iw_cm_event* event)
{
    auto& self = *static_cast<FakeConsumer*>(id->context);
    const size_t index = self.begun.add(1);
    // No test has events for two unrelated ids on one consumer at once.
    EXPECT_EQ(self.handled.load(), index);
    EXPECT(eventually([&] { return !self.paused.load(); }));
    if (index < self.seen.size()) {
        self.seen[index].id = id;
        self.seen[index].event = *event;
        EXPECT(copy_into(self.seen[index].data,
                         bytes_at(event->private_data, event->private_data_len)));
    }
    const int result = self.reaction ? self.reaction(id, *event) : 0;
    self.handled.add(1);
    return result;
}

bool FakeConsumer::has_handled(int count) const
{
    eventually([&] { return handled.load() >= count; });
    let_work_run();
    return EXPECT_EQ(begun.load(), count) && EXPECT_EQ(handled.load(), count);
}

bool FakeConsumer::is_stuck() const
{
    return eventually([this] { return begun.load() > handled.load(); });
}

iw_cm_id* Bench::idle()
{
    iw_cm_id* id = iw_create_cm_id(&driver.device, FakeConsumer::handle, &consumer);
    EXPECT(!is_error_pointer(id));
    id->local_addr = ipv4(1, 1000);
    id->remote_addr = ipv4(2, 2000);
    return id;
}

iw_cm_id* Bench::listening(int backlog)
{
    iw_cm_id* id = idle();
    EXPECT_EQ(iw_cm_listen(id, backlog), 0);
    return id;
}

iw_cm_id* Bench::connecting()
{
    iw_cm_id* id = idle();
    EXPECT_EQ(connect(id), 0);
    return id;
}

iw_cm_id* Bench::established()
{
    iw_cm_id* id = connecting();
    driver.raise(id, IW_CM_EVENT_CONNECT_REPLY);
    consumer.has_handled(1);
    return id;
}

iw_cm_id* Bench::requested()
{
    const OwnedId listener(listening());
    EXPECT_EQ(driver.request(listener), 0);
    return consumer.has_handled(1) ? consumer.seen[0].id : idle();
}

iw_cm_id* Bench::accepting()
{
    iw_cm_id* id = requested();
    EXPECT_EQ(accept(id), 0);
    return id;
}

int connect(iw_cm_id* id, u32 qp_number)
{
    iw_cm_conn_param parameters{};
    parameters.qpn = qp_number;
    return iw_cm_connect(id, &parameters);
}

int accept(iw_cm_id* id, u32 qp_number)
{
    iw_cm_conn_param parameters{};
    parameters.qpn = qp_number;
    return iw_cm_accept(id, &parameters);
}

} // namespace cmxx::test
