// SPDX-License-Identifier: GPL-2.0
#include "kunit/mad/consumer.hpp"

namespace cmxx::test {
namespace {

/// A shared listener has no context.
constinit Consumer* only = nullptr;

bool is_request(ib_cm_event_type kind)
{
    return one_of(kind, IB_CM_REQ_RECEIVED, IB_CM_SIDR_REQ_RECEIVED);
}

/// The private data ends the MAD, and the event points into the MAD.
const u8* mad_behind(const ib_cm_event& event)
{
    constexpr std::pair<ib_cm_event_type, size_t> sizes[] = {
        {IB_CM_REQ_RECEIVED, IB_CM_REQ_PRIVATE_DATA_SIZE},
        {IB_CM_MRA_RECEIVED, IB_CM_MRA_PRIVATE_DATA_SIZE},
        {IB_CM_REJ_RECEIVED, IB_CM_REJ_PRIVATE_DATA_SIZE},
        {IB_CM_REP_RECEIVED, IB_CM_REP_PRIVATE_DATA_SIZE},
        {IB_CM_RTU_RECEIVED, IB_CM_RTU_PRIVATE_DATA_SIZE},
        {IB_CM_DREQ_RECEIVED, IB_CM_DREQ_PRIVATE_DATA_SIZE},
        {IB_CM_DREP_RECEIVED, IB_CM_DREP_PRIVATE_DATA_SIZE},
        {IB_CM_LAP_RECEIVED, IB_CM_LAP_PRIVATE_DATA_SIZE},
        {IB_CM_SIDR_REQ_RECEIVED, IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE},
        {IB_CM_SIDR_REP_RECEIVED, IB_CM_SIDR_REP_PRIVATE_DATA_SIZE}};
    for (const auto& [kind, size] : sizes)
        if (kind == event.event)
            return static_cast<const u8*>(event.private_data) + size - wire::mad_size;
    return nullptr;
}

} // namespace

Consumer::Consumer(Fabric& fabric) : fabric_(fabric)
{
    only = this;
}

Consumer::~Consumer()
{
    released.store(true);
    // A listener may add children until it is gone itself.
    for (int pass = 0; pass < 2; ++pass)
        for (size_t at = 0; at < std::tuple_size_v<decltype(Journal::ids)>; ++at)
            if (ib_cm_id* id = std::exchange(journal_.lock()->ids[at], nullptr))
                ib_destroy_cm_id(id);
    if (lobby)
        cmxx_lobby_close(lobby);
}

ib_cm_req_param Consumer::request()
{
    ib_cm_req_param made{};
    made.primary_path = &fabric_.path;
    made.ppath_sgid_attr = fabric_.source.get();
    made.service_id = service;
    made.qp_num = 0xa1a2a3 + requests_++;
    made.qp_type = IB_QPT_RC;
    made.starting_psn = 0xb1b2b3;
    made.private_data = data;
    made.private_data_len = IB_CM_REQ_PRIVATE_DATA_SIZE;
    made.responder_resources = 4;
    made.initiator_depth = 9;
    made.remote_cm_response_timeout = 20;
    made.flow_control = 1;
    made.local_cm_response_timeout = 19;
    made.retry_count = 6;
    made.rnr_retry_count = 5;
    made.max_cm_retries = 13;
    made.srq = 1;
    made.ece = {0xc1c2c3, 0xd1d2d3d4};
    return made;
}

ib_cm_rep_param Consumer::reply()
{
    return {.qp_num = 0x515253 + replies_++,
            .starting_psn = 0x616263,
            .private_data = data,
            .private_data_len = IB_CM_REP_PRIVATE_DATA_SIZE,
            .responder_resources = 7,
            .initiator_depth = 3,
            .failover_accepted = 2,
            .flow_control = 1,
            .rnr_retry_count = 3,
            .srq = 1,
            .ece = {0x717273, 0x81828384}};
}

ib_cm_sidr_req_param Consumer::look_up()
{
    return {.path = &fabric_.path,
            .sgid_attr = fabric_.source.get(),
            .service_id = service,
            .timeout_ms = 4096,
            .private_data = data,
            .private_data_len = IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE,
            .max_cm_retries = 13};
}

bool Consumer::replace_id(ib_cm_id* from, ib_cm_id* to)
{
    const auto journal = journal_.lock();
    // A later id may have the same address.
    for (Heard& entry : std::span(journal->entries).first(journal->size))
        entry.taken |= entry.id == to;
    for (ib_cm_id*& id : journal->ids)
        if (id == from) {
            id = to;
            return true;
        }
    return false;
}

Result<ib_cm_id*> Consumer::own(ib_cm_id* id_or_error)
{
    EXPECT(replace_id(nullptr, TRY(check(id_or_error))));
    return id_or_error;
}

Result<ib_cm_id*> Consumer::create()
{
    return own(ib_create_cm_id(fabric_.device, handler, this));
}

void Consumer::destroy(ib_cm_id* id)
{
    if (EXPECT(replace_id(id, nullptr)))
        ib_destroy_cm_id(id);
}

Result<ib_cm_id*> Consumer::listen()
{
    ib_cm_id* id = TRY(create());
    TRY(check(ib_cm_listen(id, service)));
    return id;
}

Result<ib_cm_id*> Consumer::call(ib_cm_req_param parameters)
{
    ib_cm_id* id = TRY(create());
    TRY(check(ib_send_cm_req(id, &parameters)));
    return id;
}

Result<Ends> Consumer::offer(const ib_cm_req_param& parameters)
{
    ib_cm_id* active = TRY(call(parameters));
    return Ends{active, TRY(hear(nullptr, IB_CM_REQ_RECEIVED))->id};
}

Result<Ends> Consumer::accept(const ib_cm_req_param& parameters)
{
    const Ends ends = TRY(offer(parameters));
    ib_cm_rep_param answer = reply();
    TRY(check(ib_send_cm_rep(ends.passive, &answer)));
    TRY(hear(ends.active, IB_CM_REP_RECEIVED));
    return ends;
}

Result<Ends> Consumer::connect(const ib_cm_req_param& parameters)
{
    const Ends ends = TRY(accept(parameters));
    TRY(check(ib_send_cm_rtu(ends.active, nullptr, 0)));
    TRY(hear(ends.passive, IB_CM_RTU_RECEIVED));
    return ends;
}

Result<const Heard*> Consumer::hear(ib_cm_id* id, ib_cm_event_type kind)
{
    const Heard* next = nullptr;
    eventually([&] {
        const auto journal = journal_.lock();
        for (Heard& entry : std::span(journal->entries).first(journal->size)) {
            const ib_cm_event_type found = entry.event.event;
            if (entry.taken || (id ? entry.id != id : !is_request(found)))
                continue;
            entry.taken = true;
            if (found == IB_CM_MRA_RECEIVED && found != kind)
                continue;
            next = &entry;
            return true;
        }
        return false;
    });
    TRY(require(next, ETIMEDOUT));
    TRY(require(EXPECT_EQ(next->event.event, kind), EINVAL));
    return next;
}

/// Tests that make more events than fit only count them.
void Consumer::write(ib_cm_id* id, const ib_cm_event& event)
{
    const auto journal = journal_.lock();
    if (journal->size == journal->entries.size())
        return;
    Heard& entry = journal->entries[journal->size++];
    entry.id = id;
    entry.event = event;
    entry.may_block = cmxx_ib_cm_may_block(id);
    if (const u8* mad = mad_behind(event))
        __builtin_memcpy(&entry.mad, mad, wire::mad_size);
    if (event.event == IB_CM_LAP_RECEIVED)
        entry.alternate = *event.param.lap_rcvd.alternate_path;
    if (event.event != IB_CM_REQ_RECEIVED)
        return;
    entry.primary = *event.param.req_rcvd.primary_path;
    if (event.param.req_rcvd.alternate_path)
        entry.alternate = *event.param.req_rcvd.alternate_path;
}

int Consumer::handle(ib_cm_id* id, const ib_cm_event& event)
{
    const int verdict = react_ ? react_(reaction_, id, event) : 0;
    if (is_request(event.event) && verdict == 0)
        ignore(own(id));
    else if (!is_request(event.event) && verdict != 0)
        replace_id(id, nullptr);
    if (!is_request(event.event) || verdict == 0)
        write(id, event);
    counts_[event.event].add(1);
    return verdict;
}

int Consumer::handler(ib_cm_id* id, const ib_cm_event* event)
{
    return only->handle(id, *event);
}

} // namespace cmxx::test
