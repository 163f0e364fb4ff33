// SPDX-License-Identifier: GPL-2.0
/// Each operation that a life asks of its device fails in turn.
#include "kunit/cma/fabric.hpp"
#include "kunit/cma/faulty_siw.hpp"
#include "kunit/cma/trial.hpp"
#include "kunit/counter.hpp"

using namespace cmxx;
using namespace cmxx::test;
using Duration = Faults::Duration;

namespace {

constexpr u64 service = u64{RDMA_PS_IB} << 16 | 7000;
constexpr auto converse = [](Trial& trial) { trial.converse(); };

Setting on_roce(Kind kind = {})
{
    return {.client = kind,
            .server = {kind.port_space, kind.qp_type, false, &far_network()},
            .listen_on = at("203.0.113.101", 0, far_network()),
            .to = at("203.0.113.101")};
}

Setting on_infiniband(ib_qp_type qp_type = IB_QPT_RC)
{
    const Address server = at_gid("fec0::2:1", service);
    return {{RDMA_PS_IB, qp_type}, {RDMA_PS_IB, qp_type}, true, server, server};
}

Setting on_iwarp()
{
    return {.listen_on = at(on_siw), .to = at(on_siw)};
}

/// Fails the first operation, then the second, and so on until a life meets no fault.
void sweep(Faults& faults, Duration duration, const Setting& setting, auto live, auto is_clean)
{
    u32 nth = 0;
    do {
        const Note note("operation", ++nth);
        faults.arm(nth, duration);
        live(*MUST(Box<Trial>::make(GFP_KERNEL, setting, faults)));
        faults.disarm();
        ASSERT(eventually(is_clean));
    } while (faults.has_struck());
    remark("lives with a fault", nth - 1);
}

void sweep(Fabric& fabric, const Setting& setting, auto live)
{
    const int administrators_handles = fabric.handles.load();
    sweep(fabric.faults, Duration::once, setting, live, [&] {
        // Each life is to make its own handles and ask for its own path.
        fabric.near.outdate_caches();
        fabric.far.outdate_caches();
        msleep(1);
        return fabric.handles.load() == administrators_handles && fabric.qps.load() == 0 &&
               ids_on("near0") + ids_on("far0") == 0;
    });
}

void sweep(FaultySiw& siw, const Setting& setting)
{
    for (const Duration duration : {Duration::once, Duration::lasting})
        sweep(siw.faults, duration, setting, converse,
              [&] { return siw.qps() == 0 && ids_on("siw0") + ids_on("rxe0") == 0; });
}

void expect_struck(const Faults& faults, std::initializer_list<Operation> operations)
{
    for (const Operation operation : operations) {
        const Note note("kind of operation", number(operation));
        EXPECT(faults.count(operation) > 0);
    }
}

void expect_failed_sends_counted(const Fabric& fabric)
{
    const auto expect = [&](const char* counter, Operation operation) {
        const Note note(counter);
        expect_struck(fabric.faults, {operation});
        EXPECT_EQ(port_counter(*fabric.near.raw(), counter) +
                      port_counter(*fabric.far.raw(), counter),
                  fabric.faults.count(operation));
    };
    expect("cm_tx_failures/no_resources", Operation::address_handle);
    expect("cm_tx_failures/not_posted", Operation::post);
    expect("cm_tx_failures/completed_in_error", Operation::completion);
}

/// The membership that IPoIB would hold, from which every other group takes its parameters.
class BroadcastGroup : Pinned {
public:
    explicit BroadcastGroup(ib_device& device)
    {
        ib_sa_register_client(&client_);
        ib_sa_mcmember_rec record{};
        record.mgid = gid.as<ib_gid>();
        record.pkey = 0xffff;
        record.join_state = 1 << FULLMEMBER_JOIN;
        const auto on_joined = [](int status, ib_sa_multicast* membership) {
            EXPECT_EQ(status, 0);
            static_cast<Completion*>(membership->context)->signal();
            return 0;
        };
        membership_ = MUST(check(ib_sa_join_multicast(
            &client_, &device, 1, &record, JOIN_MEMBERSHIP, GFP_KERNEL, on_joined, &joined_)));
        joined_.wait();
    }

    ~BroadcastGroup()
    {
        if (membership_)
            ib_sa_free_multicast(membership_);
        ib_sa_unregister_client(&client_);
    }

    const Gid gid = at("ff12:401b:ffff::ffff:ffff").host();

private:
    ib_sa_client client_{};
    Completion joined_;
    ib_sa_multicast* membership_ = nullptr;
};

} // namespace

TEST(a_roce_connection)
{
    const auto fabric = MUST(Fabric::roce());
    sweep(*fabric, on_roce(), converse);
    expect_struck(fabric->faults, {Operation::qp_creation, Operation::qp_transition});
    expect_failed_sends_counted(*fabric);
}

TEST(a_rejection_by_a_wildcard_listener_on_roce)
{
    const auto fabric = MUST(Fabric::roce());
    Setting setting = on_roce();
    setting.listen_on.assign(at("0.0.0.0"));
    setting.server_rejects = true;
    sweep(*fabric, setting, converse);
    expect_failed_sends_counted(*fabric);
}

TEST(a_look_up_on_roce)
{
    const auto fabric = MUST(Fabric::roce());
    sweep(*fabric, on_roce(datagram), converse);
    expect_struck(fabric->faults, {Operation::qp_transition});
    expect_failed_sends_counted(*fabric);
}

TEST(a_programs_connection_on_infiniband)
{
    const auto fabric = MUST(Fabric::infiniband());
    Setting setting = on_infiniband();
    setting.client.prompt = setting.server.prompt = true;
    setting.qps = false;
    sweep(*fabric, setting, converse);
    expect_struck(fabric->faults, {Operation::path_query});
    expect_failed_sends_counted(*fabric);
}

TEST(a_refused_look_up_on_infiniband)
{
    const auto fabric = MUST(Fabric::infiniband());
    Setting setting = on_infiniband(IB_QPT_UD);
    setting.server_rejects = true;
    setting.qps = false;
    sweep(*fabric, setting, converse);
    expect_struck(fabric->faults, {Operation::path_query});
    expect_failed_sends_counted(*fabric);
}

TEST(a_multicast_group_on_infiniband)
{
    const auto fabric = MUST(Fabric::infiniband());
    const BroadcastGroup broadcast(*fabric->far.raw());
    sweep(*fabric, on_infiniband(IB_QPT_UD),
          [&](Trial& trial) { trial.join(at_gid("ff12:401b:ffff::7"), broadcast.gid); });
    expect_struck(fabric->faults, {Operation::membership});
}

TEST(an_iwarp_connection)
{
    const auto siw = MUST(Box<FaultySiw>::make(GFP_KERNEL));
    sweep(*siw, on_iwarp());
    expect_struck(siw->faults, {Operation::listen, Operation::connect, Operation::accept,
                                Operation::qp_creation, Operation::qp_transition});
}

TEST(a_rejection_by_a_wildcard_listener_on_iwarp)
{
    const auto siw = MUST(Box<FaultySiw>::make(GFP_KERNEL));
    Setting setting = on_iwarp();
    setting.listen_on.assign(at("0.0.0.0"));
    setting.server_rejects = true;
    // Only a lack of memory on one device fails the whole listen.
    for (const int error : {EIO, ENOMEM}) {
        siw->error = error;
        sweep(*siw, setting);
    }
    expect_struck(siw->faults, {Operation::listen, Operation::reject});
}

SUITE("rdma_cm_faults");
