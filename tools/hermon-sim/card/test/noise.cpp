// SPDX-License-Identifier: GPL-2.0
/// Pure noise is refused at the first check, so most of this is sense with a little noise in it.
#include "card/test/cases.hpp"

namespace cmxx::sim::test {
namespace {

using namespace std::chrono_literals;
using prm::Command;
using prm::SendOpcode;

constexpr unsigned lives = 40;
constexpr unsigned steps_per_life = 300;

class Noise {
public:
    explicit Noise(Machine& machine)
        : machine_(machine), driver_(machine), qps_(driver_.connect_every_kind())
    {
    }

    void step()
    {
        static constexpr std::array actions{
            &Noise::post,   &Noise::post,   &Noise::post,     &Noise::receive, &Noise::command,
            &Noise::access, &Noise::packet, &Noise::scribble, &Noise::recover, &Noise::poll};
        (this->*pick(actions))();
        machine_.scheduler.run_due();
    }

private:
    u64 below(u64 bound) { return machine_.random() % bound; }
    template <class List> auto pick(List&& list) -> decltype(*std::begin(list))
    {
        return std::begin(list)[below(std::size(list))];
    }

    /// Of any magnitude, and now and then just below zero.
    u64 value()
    {
        const u64 magnitude = machine_.random() >> below(64);
        return below(8) ? magnitude : -magnitude;
    }

    u32 key() { return pick(std::array{Driver::key, Driver::window_key, Driver::fast_key}); }

    void spoil(std::span<u8> bytes)
    {
        while (below(3) == 0)
            pick(bytes) ^= 1 << below(8);
    }

    void append(std::vector<u8>& wqe, const auto& segment)
    {
        const Bytes bytes = bytes_at(&segment, sizeof segment);
        wqe.insert(wqe.end(), bytes.begin(), bytes.end());
    }

    void append_local(std::vector<u8>& wqe, SendOpcode opcode)
    {
        if (opcode == SendOpcode::bind_window) {
            prm::BindSegment bind{};
            bind.grant.rights = below(32);
            bind.type_2 = 1;
            bind.zero_based = below(2);
            bind.new_rkey = Driver::window_key;
            bind.region_lkey = key();
            bind.length = below(Driver::region_size);
            append(wqe, bind);
        } else if (opcode == SendOpcode::fast_register) {
            prm::FastRegisterSegment region{};
            region.grant.rights = below(32);
            region.key = Driver::fast_key;
            region.page_list = driver_.region;
            region.length = below(5ULL * prm::page_size);
            region.log_page_size = prm::log_page_size;
            append(wqe, region);
        } else {
            prm::InvalidateSegment invalidate{};
            invalidate.key = key();
            append(wqe, invalidate);
        }
    }

    void append_transfer(std::vector<u8>& wqe, SendOpcode opcode)
    {
        const bool atomic = one_of(opcode, SendOpcode::compare_and_swap, SendOpcode::fetch_and_add);
        if (atomic ||
            one_of(opcode, SendOpcode::read, SendOpcode::write, SendOpcode::write_with_immediate)) {
            prm::RemoteSegment remote{};
            remote.address = below(1024) * 8;
            remote.rkey = below(4) ? Driver::key : key();
            append(wqe, remote);
        }
        if (atomic)
            append(wqe, prm::AtomicSegment{});
        append(wqe, Driver::segment(below(4096), atomic ? 8 : 1 + below(1ULL << below(15))));
    }

    void post()
    {
        using enum SendOpcode;
        const size_t index = below(qps_.size());
        const bool is_datagram = index / 2 == 2;
        const SendOpcode opcode =
            is_datagram
                ? send
                : pick(std::array{send, send_with_immediate, send_with_invalidate, write,
                                  write_with_immediate, read, compare_and_swap, fetch_and_add,
                                  bind_window, fast_register, local_invalidate});
        std::vector<u8> wqe;
        if (is_datagram) {
            prm::DatagramSegment datagram{};
            datagram.address.pd = Driver::pd;
            datagram.address.remote_lid = 2 - index % 2;
            datagram.address.has_grh = below(4) == 0;
            datagram.remote_qpn = qps_[index ^ 1].number;
            datagram.q_key = Driver::q_key;
            append(wqe, datagram);
        }
        if (opcode >= bind_window)
            append_local(wqe, opcode);
        else
            append_transfer(wqe, opcode);

        prm::ControlSegment control{};
        control.opcode = opcode;
        control.size = 1 + wqe.size() / prm::wqe_size_unit;
        control.completion = below(4);
        control.fence = below(2);
        control.key_to_invalidate = key();
        if (below(3) == 0) {
            spoil(wqe);
            spoil({reinterpret_cast<u8*>(&control), sizeof control});
        }
        receive_on(qps_[index ^ 1]);
        driver_.post(qps_[index], control, wqe);
    }

    void receive_on(Driver::Qp& qp) { driver_.post_receive(qp, Driver::segment(0, 1 << 15)); }
    void receive() { receive_on(pick(qps_)); }

    /// The mailbox is what the last query returned, so it is often a context that makes sense.
    void command()
    {
        const u32 index = below(2) + pick(std::array{0U, Driver::eqn, Driver::first_mpt,
                                                     Driver::cqn, Driver::srqn, pick(qps_).number});
        machine_.command(pick(std::array{Command::query_qp, Command::query_cq, Command::query_eq,
                                         Command::query_srq, Command::query_mpt}),
                         index);
        spoil({&machine_.ram[Machine::output_mailbox], 1ULL << (4 + below(5))});
        const auto opcode = static_cast<Command>(below(50) ? 9 + below(0x40) : 0xff6 + below(10));
        machine_.command(opcode, below(8) ? index + below(2) : value(),
                         below(8) ? Machine::output_mailbox : value(), below(4));
    }

    void access()
    {
        const unsigned bar = pick(std::array{prm::control_bar, prm::doorbell_bar});
        const unsigned size = 1U << below(4);
        const u64 blueflame = machine_.card.bar_size(prm::doorbell_bar) / 2;
        const u64 page = u64{Driver::uar} * prm::page_size;
        const u64 near = pick(std::array<u64, 5>{value(), page, blueflame + page, 0x7c000,
                                                 prm::uar::eq_doorbell(Driver::eqn)});
        const u64 offset = (near + below(16) * 4) % (machine_.card.bar_size(bar) - size);
        machine_.card.read_bar(bar, offset, size);
        machine_.card.write_bar(bar, offset, size, value());
        machine_.card.write_config(8 + below(300), min(size, 4), value());
        machine_.card.read_config(value(), min(size, 4));
    }

    void packet()
    {
        const size_t index = below(qps_.size());
        machine_.command(Command::query_qp, qps_[index].number);
        const auto& context = machine_.at<prm::QpMailbox>(Machine::output_mailbox).context;
        Packet packet;
        packet.lrh.source = context.path.remote_lid;
        packet.lrh.destination = below(8) ? 1 + index % 2 : first_multicast_lid;
        packet.bth.service = static_cast<Service>(prm::Service{context.service});
        packet.bth.operation = static_cast<Operation>(below(0x18));
        packet.bth.destination_qp = below(8) ? qps_[index].number : multicast_qp;
        packet.bth.psn =
            (below(2) ? context.next_receive_psn : context.last_acked_psn + 1) + below(3) - 1;
        packet.bth.ack_request = below(2);
        if (below(8) == 0)
            packet.grh = Grh{};
        packet.deth.qkey = Driver::q_key;
        packet.payload.resize(pick(std::array<u64, 3>{0, 1024, below(max_payload)}));
        packet.reth = {value(), key(), static_cast<u32>(value())};
        packet.atomic = {value() * 8, key(), value(), value()};
        packet.aeth = {static_cast<Aeth::Kind>(below(4)), static_cast<u8>(below(32))};
        if (std::optional<Packet> valid = parse(serialize(packet)))
            machine_.adapter.port(1 + index % 2).loop_back(std::move(*valid));
    }

    /// The rings, and the MPTs and MTTs in use.
    void scribble()
    {
        const u64 start = pick(
            std::array{pick(qps_).rings, driver_.mpt_table() + Driver::first_mpt * sizeof(prm::Mpt),
                       driver_.mtt_table()});
        if (below(4) == 0)
            spoil({&machine_.ram[start], 256});
    }

    /// Most noise stops a QP, so they are replaced.
    void recover()
    {
        const size_t first = below(3) * 2;
        if (replaced_++ >= 40)
            return;
        try {
            const auto pair = driver_.connect(
                std::array{prm::Service::rc, prm::Service::uc, prm::Service::ud}.at(first / 2));
            std::copy(pair.begin(), pair.end(), &qps_[first]);
        } catch (const std::runtime_error&) {
            replaced_ = 40; // the card is past helping
        }
    }

    void poll()
    {
        for (unsigned i = 0; i < 256; ++i) {
            driver_.poll();
            driver_.next_event();
        }
        machine_.run_until([] { return false; }, below(2) * 150ms);
    }

    Machine& machine_;
    Driver driver_;
    std::vector<Driver::Qp> qps_;
    unsigned replaced_ = 0;
};

} // namespace

void survives_noise(Machine& machine)
{
    for (unsigned life = 0; life < lives; ++life) {
        machine.card.delay_completions(life % 2 * 100us);
        Noise noise(machine);
        for (unsigned step = 0; step < steps_per_life; ++step)
            noise.step();
        machine.reset_card();
    }

    // The noise has to have got somewhere.
    for (const char* kind : {"key", "domain", "access", "bounds", "state", "ownership", "order",
                             "length", "format", "mapping"})
        expect(machine.count(fmt::format("violations.{}", kind)) > 0);
    expect(machine.count("completions") > 1000);
    survives_loss(machine);
}

} // namespace cmxx::sim::test
