// SPDX-License-Identifier: GPL-2.0
/// The model of the card, under a driver that writes any command and any WQE.
#include "tools/fuzz/card.hpp"

namespace cmxx::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr size_t qp_count = 8;

/// Clearing it takes a fraction of the time that getting new pages does.
std::vector<u8> spare_ram;

class Bench {
public:
    Bench() : machine_(1, std::move(spare_ram)) { bring_up(); }
    ~Bench() { spare_ram = std::move(machine_.ram); }

    void run(const Step& step)
    {
        Reader reader(step.body);
        switch (step.action<Action>()) {
        case Action::command:
            return command(reader);
        case Action::send:
            return send(reader);
        case Action::receive:
            return receive(reader);
        case Action::packet:
            return packet(reader);
        case Action::access:
            return access(reader.take<Access>());
        case Action::scribble:
            return scribble(reader);
        case Action::wait:
            return wait(reader);
        case Action::reset:
            return machine_.reset_card();
        default:
            return restart();
        }
    }

    void expect_to_answer_after_reset()
    {
        machine_.card.delay_completions({});
        machine_.reset_card();
        insist(machine_.command(Command::query_firmware) == prm::Status::ok,
               "a reset revives the card");
    }

private:
    void bring_up()
    {
        driver_ = std::make_unique<Driver>(machine_);
        qps_ = driver_->connect_every_kind();
    }

    Driver::Qp& qp(Reader& reader) { return qps_[reader.take<u8>() % qp_count]; }

    void command(Reader& reader)
    {
        const auto request = reader.take<Request>();
        const auto mailbox = reader.take<std::array<u8, prm::mailbox_size>>();
        sim::test::expect(machine_.memory.store(Machine::input_mailbox, mailbox));
        const u64 violations = machine_.count("violations");
        const auto status = machine_.command(static_cast<Command>(request.opcode), request.index,
                                             request.input, request.variant);
        insist(status.value_or(prm::Status::ok) == prm::Status::ok ||
                   machine_.count("violations") > violations,
               "the card says why it refuses a command");
    }

    void send(Reader& reader)
    {
        Driver::Qp& sender = qp(reader);
        const auto control = reader.take<prm::ControlSegment>();
        driver_->post(sender, control, reader.take(Driver::stride - sizeof(control)));
    }

    void receive(Reader& reader)
    {
        Driver::Qp& receiver = qp(reader);
        driver_->post_receive(receiver, reader.take<prm::DataSegment>());
    }

    void packet(Reader& reader)
    {
        sim::Port& port = machine_.adapter.port(1 + reader.take<u8>() % 2);
        std::optional<sim::Packet> parsed = sim::parse(reader.rest());
        if (!parsed)
            return;
        const std::vector<u8> wire = serialize(*parsed);
        const std::optional<sim::Packet> again = sim::parse(wire);
        insist(wire.size() == wire_size(*parsed) && again && serialize(*again) == wire,
               "a packet survives being written");
        port.loop_back(std::move(*parsed));
        machine_.scheduler.run_due();
    }

    void access(const Access& access)
    {
        const unsigned size = 1U << access.log_size % 4;
        if (access.to_configuration) {
            machine_.card.read_config(access.offset, min(size, 4));
            machine_.card.write_config(access.offset, min(size, 4), access.value);
        } else {
            const unsigned bar = access.to_doorbells ? prm::doorbell_bar : prm::control_bar;
            const u64 offset = access.offset % (machine_.card.bar_size(bar) - size + 1);
            machine_.card.read_bar(bar, offset, size);
            machine_.card.write_bar(bar, offset, size, access.value);
        }
        machine_.scheduler.run_due();
    }

    /// Over what the card reads from memory.
    void scribble(Reader& reader)
    {
        const Driver::Qp& owner = qp(reader);
        const std::array places{owner.rings, owner.rings + (Driver::stride << Driver::log_wqes),
                                owner.doorbell_record, driver_->mtt_table(),
                                driver_->mpt_table() + Driver::first_mpt * sizeof(prm::Mpt)};
        const u64 place = places[reader.take<u8>() % places.size()];
        const u64 offset = reader.take<u8>();
        sim::test::expect(machine_.memory.write(place + offset, reader.rest()));
    }

    void wait(Reader& reader)
    {
        machine_.card.delay_completions(reader.take<u8>() * 1us);
        for (unsigned entry = 0; entry < most_steps; ++entry) {
            driver_->poll();
            driver_->next_event();
        }
        machine_.run_until([] { return false; }, reader.take<u8>() * 1ms);
    }

    /// It is slow, so once is enough.
    void restart()
    {
        if (std::exchange(restarted_, true))
            return;
        expect_to_answer_after_reset();
        bring_up();
        machine_.at<u64>(driver_->region) = ~0ULL;
        driver_->post(qps_[0], prm::SendOpcode::write, 0, sizeof(u64), sizeof(u64));
        insist(driver_->wait().special != prm::SpecialCompletion::error &&
                   machine_.at<u64>(driver_->region + sizeof(u64)) == ~0ULL,
               "after a reset the card moves data");
    }

    Machine machine_;
    std::unique_ptr<Driver> driver_;
    std::vector<Driver::Qp> qps_;
    bool restarted_ = false;
};

} // namespace

void play(const Script& script)
{
    Bench bench;
    for (const Step& step : script)
        bench.run(step);
    bench.expect_to_answer_after_reset();
}

} // namespace cmxx::fuzz
