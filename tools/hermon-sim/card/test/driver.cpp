// SPDX-License-Identifier: GPL-2.0
#include "card/test/driver.hpp"

namespace cmxx::sim::test {
namespace {

using namespace std::chrono_literals;
using prm::Command;

// Every table gets 256 entries and a part of ICM of this size. The control MPTs follow them.
constexpr u64 part = 0x10000;
constexpr unsigned log_table = 8;
enum Part : u8 { qps, auxiliaries, alternates, resources, srqs, cqs, eqs, mpts, mtts, groups };
constexpr u64 tables_size = 16 * part;

constexpr unsigned log_ring = 8;
constexpr u64 ring_size = sizeof(prm::Cqe) << log_ring;
/// Those above the table's index are the driver's to choose.
constexpr u32 free_qpn_bits = 0x5a0000;
constexpr u32 log_reads = 3;
constexpr u32 wqe_ring_size = Driver::stride << Driver::log_wqes;
constexpr u8 log_stride = std::countr_zero(Driver::stride) - prm::log_stride_unit;

void place(prm::TablePlacement& table, Part where, unsigned log_entries = log_table)
{
    table.address_over_32 = where * part / 32;
    table.log_entries = log_entries;
}

prm::HcaParameters parameters()
{
    prm::HcaParameters hca{};
    hca.version = hca.current_version;
    place(hca.qps, qps);
    place(hca.srqs, srqs);
    place(hca.cqs, cqs);
    place(hca.eqs, eqs);
    place(hca.responder_resources, resources, log_reads);
    hca.qp_auxiliaries = auxiliaries * part;
    hca.qp_alternate_paths = alternates * part;
    hca.groups = groups * part;
    hca.log_group_size = 6;
    hca.log_group_buckets = 1;
    hca.log_groups = log_table;
    hca.mpts = mpts * part;
    hca.log_mpts = log_table;
    hca.memory_windows = 1;
    hca.mtts = mtts * part;
    hca.control_mpts = tables_size;
    return hca;
}

} // namespace

Driver::Driver(Machine& machine) : machine(machine)
{
    start_firmware();
    create_queues();
    create_keys();
    for (u8 number = 1; number <= 2; ++number)
        expect(machine.command(Command::init_port, number) == prm::Status::ok);
    for (u8 number = 1; number <= 2; ++number) {
        Port& port = machine.adapter.port(number);
        port.settings.lid = number;
        expect(port.request_state(PortState::armed) && port.request_state(PortState::active));
    }
    while (next_event()) {
    }
}

void Driver::run(Command opcode, u32 index, const auto& mailbox)
{
    expect(machine.command_with(opcode, index, mailbox) == prm::Status::ok);
}

void Driver::lend(Command opcode, u64 icm_address, u64 address, u64 size)
{
    prm::PageMapping mapping{};
    mapping.icm_address = icm_address;
    mapping.first_page = address / prm::page_size;
    mapping.log_pages = std::countr_zero(size / prm::page_size);
    run(opcode, 1, mapping);
}

void Driver::start_firmware()
{
    // The card only counts the firmware's pages, so any will do.
    lend(Command::map_firmware_area, 0, 0, Machine::ram_size);
    expect(machine.command(Command::run_firmware) == prm::Status::ok);
    expect(machine.command(Command::query_capabilities) == prm::Status::ok);
    const u64 range_size =
        u64{machine.at<prm::Capabilities>(Machine::output_mailbox).entry_size.control_mpt}
        << prm::log_control_mpts_per_range;

    expect(machine.command(Command::set_icm_size, 0, tables_size + 4 * range_size) ==
           prm::Status::ok);
    lend(Command::map_icm_auxiliary, 0, 0, Machine::ram_size);
    icm_ = machine.allocate(tables_size);
    lend(Command::map_icm, 0, icm_, tables_size);
    for (u64 range = 0; range < 4; ++range)
        lend(Command::map_icm, tables_size + range * range_size, machine.allocate(part), part);
    run(Command::init_hca, 0, parameters());
}

u64 Driver::mpt_table() const
{
    return icm_ + mpts * part;
}

u64 Driver::mtt_table() const
{
    return icm_ + mtts * part;
}

prm::QueuePages Driver::list_pages(u64 address, u64 size)
{
    prm::QueuePages pages{};
    pages.mtt_offset = next_mtt_ * sizeof(prm::Mtt);
    for (u64 done = 0; done < size; done += prm::page_size) {
        auto& mtt = machine.at<prm::Mtt>(mtt_table() + next_mtt_++ * sizeof(prm::Mtt));
        mtt.address_over_8 = (address + done) / 8;
        mtt.present = 1;
    }
    return pages;
}

prm::CqContext Driver::cq_context() const
{
    prm::CqContext cq{};
    cq.log_entries = log_ring;
    cq.uar = uar;
    cq.eqn = eqn;
    cq.doorbell_record = cq_record_;
    prm::overwrite(cq.pages, completion_pages_);
    return cq;
}

void Driver::create_queues()
{
    events_ = machine.allocate(ring_size);
    prm::EqContext eq{};
    eq.state = prm::EqState::armed;
    eq.log_entries = log_ring;
    prm::overwrite(eq.pages, list_pages(events_, ring_size));
    run(Command::enable_eq, eqn, eq);
    expect(machine.command(Command::map_events, eqn, ~0ULL) == prm::Status::ok);

    completions_ = machine.allocate(ring_size);
    cq_record_ = machine.allocate(sizeof(prm::CqDoorbellRecord));
    prm::overwrite(completion_pages_, list_pages(completions_, ring_size));
    run(Command::enable_cq, cqn, cq_context());
}

void Driver::create_keys()
{
    region = machine.allocate(region_size);
    prm::Mpt mpt{};
    mpt.is_region = 1;
    mpt.rights = 0x3f;
    mpt.key = prm::stored_key(key);
    mpt.pd = pd;
    mpt.length = region_size;
    mpt.log_page_size = prm::log_page_size;
    mpt.mtt_offset = u64{list_pages(region, region_size).mtt_offset};
    run(Command::enable_mpt, first_mpt, mpt);

    mpt.status = prm::MptStatus::free;
    mpt.may_invalidate = 1;
    mpt.may_invalidate_remotely = 1;
    mpt.is_region = 0;
    mpt.type_2 = 1;
    mpt.key = prm::stored_key(window_key);
    run(Command::enable_mpt, first_mpt + 1, mpt);

    mpt.is_region = 1;
    mpt.type_2 = 0;
    mpt.fast_registration = 1;
    mpt.may_grant_remote = 1;
    mpt.mtt_capacity = 4;
    mpt.mtt_offset = u64{list_pages(region, 4ULL * prm::page_size).mtt_offset};
    mpt.key = prm::stored_key(fast_key);
    run(Command::enable_mpt, first_mpt + 2, mpt);
}

Driver::Qp Driver::create_qp(prm::Service service, bool shared_receives)
{
    const Qp qp{free_qpn_bits | next_qpn_++, machine.allocate(2ULL * wqe_ring_size),
                machine.allocate(4)};
    for (u32 offset = 0; offset < wqe_ring_size; offset += stride)
        machine.at<prm::ControlSegment>(qp.rings + offset).owner = 1;

    prm::QpMailbox mailbox{};
    prm::QpContext& context = mailbox.context;
    context.service = service;
    context.pd = pd;
    context.uar = uar;
    context.log_send_wqes = log_wqes;
    context.log_receive_wqes = log_wqes;
    context.log_send_stride = log_stride;
    context.log_receive_stride = log_stride;
    context.send_cqn = cqn;
    context.receive_cqn = cqn;
    context.allow_read = 1;
    context.allow_write = 1;
    context.allow_atomic = 1;
    context.may_fast_register = 1;
    context.q_key = q_key;
    context.doorbell_record = qp.doorbell_record;
    prm::overwrite(context.pages, list_pages(qp.rings, 2ULL * wqe_ring_size));

    if (shared_receives) {
        // The SRQ takes over the ring, with every link leading to its first WQE.
        prm::SrqContext srq{};
        srq.log_wqes = log_wqes;
        srq.log_stride = log_stride;
        srq.pd = pd;
        srq.doorbell_record = qp.doorbell_record;
        prm::overwrite(srq.pages, list_pages(qp.rings + wqe_ring_size, wqe_ring_size));
        run(Command::enable_srq, srqn, srq);
        context.has_srq = 1;
        context.srqn = srqn;
    }
    run(Command::qp_reset_to_init, qp.number, mailbox);
    return qp;
}

std::array<Driver::Qp, 2> Driver::connect(prm::Service service, bool shared_receives)
{
    const std::array pair{create_qp(service, false), create_qp(service, shared_receives)};
    for (u32 side = 0; side < 2; ++side) {
        prm::QpMailbox mailbox{};
        prm::QpContext& context = mailbox.context;
        context.mtu = 3;
        context.log_max_message = 30;
        context.remote_qpn = pair[1 - side].number;
        context.path.port_index = side;
        context.path.remote_lid = 2 - side;
        context.path.ack_timeout = 14;
        context.retry_count = 7;
        context.rnr_retry_count = 7;
        context.rnr_timer = 12;
        context.log_requester_reads = log_reads;
        context.log_responder_reads = log_reads;
        // Soon to wrap.
        context.next_send_psn = prm::mask24 - 100;
        context.next_receive_psn = prm::mask24 - 100;
        run(Command::qp_init_to_rtr, pair[side].number, mailbox);
        run(Command::qp_rtr_to_rts, pair[side].number, mailbox);
    }
    return pair;
}

std::vector<Driver::Qp> Driver::connect_every_kind()
{
    using enum prm::Service;
    std::vector<Qp> all;
    for (const auto& pair : {connect(rc), connect(uc), connect(ud), connect(rc, true)})
        all.insert(all.end(), pair.begin(), pair.end());
    return all;
}

prm::DataSegment Driver::segment(u64 address, u32 length)
{
    prm::DataSegment data{};
    data.byte_count = length;
    data.lkey = key;
    data.address = address;
    return data;
}

void Driver::ring(const Qp& qp, u32 page)
{
    prm::SendDoorbell doorbell{};
    doorbell.qpn = qp.number;
    machine.write(prm::doorbell_bar, page * prm::page_size + prm::uar::send_doorbell, doorbell);
}

void Driver::post(Qp& qp, prm::ControlSegment control, Bytes segments)
{
    if (machine.taps.send)
        machine.taps.send(qp.number, control, segments);
    const u64 address = qp.rings + qp.sends * stride % wqe_ring_size;
    control.owner = prm::owner_bit(qp.sends++, log_wqes);
    expect(machine.memory.store(address, control) &&
           machine.memory.write(address + sizeof control, segments));
    ring(qp);
}

void Driver::post(Qp& qp, prm::SendOpcode opcode, u64 local, u32 length, u64 remote)
{
    std::vector<u8> segments;
    const auto append = [&](const auto& one) {
        const Bytes bytes = bytes_at(&one, sizeof one);
        segments.insert(segments.end(), bytes.begin(), bytes.end());
    };
    if (opcode != prm::SendOpcode::send) {
        prm::RemoteSegment target{};
        target.address = remote;
        target.rkey = key;
        append(target);
    }
    if (opcode == prm::SendOpcode::fetch_and_add) {
        prm::AtomicSegment operands{};
        operands.swap_or_add = 1;
        append(operands);
    }
    append(segment(local, length));

    prm::ControlSegment control{};
    control.opcode = opcode;
    control.size = 1 + segments.size() / prm::wqe_size_unit;
    control.completion = control.signalled;
    post(qp, control, segments);
}

void Driver::post_receive(Qp& qp, const prm::DataSegment& segment)
{
    if (machine.taps.receive)
        machine.taps.receive(qp.number, segment);
    const u64 address = qp.rings + wqe_ring_size + qp.receives++ * stride % wqe_ring_size;
    expect(machine.memory.store(address, segment));
    machine.at<prm::DataSegment>(address + sizeof segment).lkey = prm::end_of_list_lkey;
    machine.at<prm::ReceiveDoorbellRecord>(qp.doorbell_record).posted = qp.receives;
}

std::optional<prm::Cqe> Driver::poll()
{
    const auto entry =
        machine.at<prm::Cqe>(completions_ + completions_read_ * sizeof(prm::Cqe) % ring_size);
    if (entry.owner != prm::owner_bit(completions_read_, log_ring))
        return {};
    machine.at<prm::CqDoorbellRecord>(cq_record_).consumer_counter = ++completions_read_;
    return entry;
}

prm::Cqe Driver::wait()
{
    prm::Cqe found{};
    const auto arrived = [&] {
        const std::optional<prm::Cqe> entry = poll();
        if (entry)
            prm::overwrite(found, *entry);
        return entry.has_value();
    };
    expect(machine.run_until(arrived, 10min));
    return found;
}

std::optional<prm::Eqe> Driver::next_event()
{
    const auto entry = machine.at<prm::Eqe>(events_ + events_read_ * sizeof(prm::Eqe) % ring_size);
    if (entry.owner != prm::owner_bit(events_read_, log_ring))
        return {};
    prm::EqDoorbell doorbell{};
    doorbell.consumer_counter = ++events_read_;
    machine.write(prm::doorbell_bar, prm::uar::eq_doorbell(eqn), doorbell);
    return entry;
}

} // namespace cmxx::sim::test
