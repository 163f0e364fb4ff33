// SPDX-License-Identifier: GPL-2.0
/// One end of a connection, whose peer sends any MAD and whose consumer makes any call.
#include "cma/ip_header.hpp"
#include "tools/fuzz/fuzzer.hpp"
#include "mad/proto/machine.hpp"

namespace cmxx::fuzz {
namespace {

using namespace proto;
using cma::IpHeader;
using wire::Attribute;
using wire::Mad;

enum class Action : u8 {
    arrive,
    wait,
    // The consumer's calls.
    connect,
    accept,
    confirm,
    reject,
    acknowledge,
    disconnect,
    confirm_disconnect,
    assume_established,
    migrate,
    look_up,
    answer_look_up,
    abandon,
    count,
};

constexpr u64 guid = 0x0002c90300000101;
constexpr u32 largest_24_bits = 0xffffff;

bool is_request(const Mad& mad)
{
    return one_of(mad.attribute(), Attribute::req, Attribute::sidr_req);
}

void inspect_ip_header(Bytes private_data, u64 service_id)
{
    const auto header = Reader(private_data).take<IpHeader>();
    if (!header.is_present())
        return;
    const Address from = header.sender();
    const Address to = header.receiver(service_id);
    insist(from.is_ip() && from.family == to.family && to.port() == static_cast<u16>(service_id),
           "a header gives two IP addresses of one family");
    const IpHeader again = IpHeader::between(from, to);
    insist(again.is_present() && again.sender().same_host(from) &&
               again.sender().port() == from.port() && again.receiver(service_id).same_host(to),
           "a header survives being written");
}

void expect_answer_to(const Mad& stranger, const Mad& answer)
{
    insist(wire::is_well_formed(answer) && wire::addressee(answer) == ids_of(stranger).local &&
               answer.header.transaction_id == stranger.header.transaction_id,
           "a stranger gets an answer that it can match");
}

template <wire::Message T> void expect_info_to_fit(const Mad& mad)
{
    insist(mad.attribute() != T::attribute || mad.as<T>().info_length <= sizeof(T::info),
           "a length stays within its field");
}

void inspect(const Mad& mad)
{
    const Bytes data = wire::private_data(mad);
    insist(!data.empty() && data.data() >= &mad.payload[sizeof(wire::Ids)] &&
               data.data() + data.size() == mad.payload.end(),
           "private data lies within the message");
    expect_info_to_fit<wire::Reject>(mad);
    expect_info_to_fit<wire::AlternatePathResponse>(mad);
    expect_info_to_fit<wire::ServiceReply>(mad);

    Mad answer{};
    if (one_of(mad.attribute(), Attribute::req, Attribute::rep)) {
        wire::reject_stranger(mad, wire::Reason::invalid_service_id, answer);
        expect_answer_to(mad, answer);
    } else if (mad.attribute() == Attribute::dreq) {
        wire::confirm_stranger(mad, answer);
        expect_answer_to(mad, answer);
    }
    if (mad.attribute() == Attribute::sidr_req)
        inspect_ip_header(data, mad.as<wire::ServiceRequest>().service_id);
    if (mad.attribute() != Attribute::req)
        return;
    const auto& request = mad.as<wire::ConnectRequest>();
    inspect_ip_header(data, request.service_id);
    wire::ConnectRequest again{};
    wire::set_service(again, wire::service_of(request));
    insist(wire::service_of(request) == wire::Service::unknown ||
               wire::service_of(again) == wire::service_of(request),
           "a service type survives being written");
}

class End : Pinned {
public:
    ~End()
    {
        Turn turn{now_, pacer_};
        machine_.halt(turn);
    }

    /// Returns what the machine sends, which has no attribute if that is nothing.
    Mad run(const Step& step)
    {
        Reader reader(step.body);
        const auto action = step.action<Action>();
        if (action == Action::wait) {
            const Micros pause = from_exponent(reader.take<u8>() % 32);
            now_ = max(now_, min(now_ + pause, machine_.deadline()));
        }
        Turn turn{now_, pacer_};
        const State before = machine_.state();
        bool heeded = true;
        if (action == Action::arrive)
            heeded = arrive(reader.take<Mad>(), turn);
        else if (action == Action::wait)
            machine_.poll(turn);
        else if (!abandoned_)
            heeded = call(action, reader, turn);

        insist(heeded || (machine_.state() == before && turn.send == Attribute::none &&
                          turn.event == Event::none),
               "what is refused changes nothing");
        return finish(turn);
    }

    /// With the peer silent and the consumer gone.
    void expect_to_end()
    {
        constexpr unsigned most_timers = 1000;
        run({Action::abandon, {}});
        for (unsigned timers = 0; machine_.is_waiting(); ++timers) {
            insist(timers < most_timers && machine_.deadline() != never, "no id waits for ever");
            run({Action::wait, {bytes_of(u8{31})}});
        }
        insist(machine_.has_ended(), "an id that waits for nothing has ended");
    }

    State state() const { return machine_.state(); }

private:
    /// As ib_cm does: a request gets a new machine, and other messages go by the addressee.
    bool arrive(const Mad& mad, Turn& turn)
    {
        if (!wire::is_well_formed(mad))
            return false;
        inspect(mad);
        if (is_request(mad) && !used_ && !abandoned_) {
            machine_.begin(mad, turn);
            return true;
        }
        if (!machine_.is_from_peer(mad))
            return false;
        const Reception reception = machine_.receive(mad, turn);
        insist(reception == Reception::taken || turn.event == Event::none,
               "only a message that is taken raises an event");
        return reception != Reception::unexpected;
    }

    bool call(Action action, Reader& reader, Turn& turn)
    {
        switch (action) {
        case Action::connect:
            draft_ = reader.take<Mad>();
            return machine_.connect(draft_.as<wire::ConnectRequest>(), {.packet_lifetime = 13},
                                    turn);
        case Action::accept:
            draft_ = reader.take<Mad>();
            return machine_.accept(draft_.as<wire::ConnectReply>(), turn);
        case Action::confirm:
            return machine_.confirm(turn);
        case Action::reject:
            return machine_.reject(reader.take<wire::Reason>(), turn);
        case Action::acknowledge:
            return machine_.acknowledge(Machine::default_service_timeout, !reader.take<u8>(), turn);
        case Action::disconnect:
            return machine_.disconnect(turn);
        case Action::confirm_disconnect:
            return machine_.confirm_disconnect(turn);
        case Action::assume_established:
            return machine_.assume_established(turn);
        case Action::migrate:
            return machine_.migrate();
        case Action::look_up:
            draft_ = reader.take<Mad>();
            return machine_.look_up({second, 3}, turn);
        case Action::answer_look_up:
            return machine_.answer_look_up(wire::ServiceStatus::found, turn);
        default:
            abandoned_ = true;
            machine_.abandon(reader.take<u8>(), turn);
            return true;
        }
    }

    Mad finish(const Turn& turn)
    {
        used_ |= machine_.state() != State::idle;
        const Agreement& agreed = machine_.agreement();
        insist((agreed.local_qpn | agreed.remote_qpn | agreed.send_psn | agreed.receive_psn) <=
                       largest_24_bits &&
                   (agreed.ack_timeout | agreed.alternate_ack_timeout) < 32 &&
                   (agreed.retry_count | agreed.rnr_retry_count) < 8,
               "what is agreed fits a QP's fields");
        insist(!abandoned_ || turn.event == Event::none, "no event follows the destroy");
        insist(machine_.deadline() != never ||
                   !one_of(machine_.state(), State::req_sent, State::mra_req_received,
                           State::rep_sent, State::mra_rep_received, State::dreq_sent,
                           State::sidr_req_sent),
               "whoever waits for the peer has a deadline");
        if (turn.send == Attribute::none)
            return {};
        const bool drafted = draft_.attribute() == turn.send &&
                             one_of(turn.send, Attribute::req, Attribute::rep, Attribute::sidr_req);
        Mad mad = drafted ? draft_ : Mad{};
        machine_.stamp(turn.send, guid, mad);
        insist(wire::is_well_formed(mad), "what we send is well-formed");
        return mad;
    }

    Micros now_ = second;
    Pacer pacer_{1};
    Machine machine_{0x01020304};
    Mad draft_{};
    bool used_ = false;
    bool abandoned_ = false;
};

/// Two ends that talk to each other. What each goes through is a seed.
struct Conversation {
    void run(size_t side, const Step& step)
    {
        for (Step next = step;; side ^= 1) {
            scripts[side].push_back(next);
            const Mad sent = ends[side].run(next);
            if (sent.attribute() == Attribute::none)
                return;
            next = {Action::arrive, {bytes_of(sent)}};
        }
    }

    std::array<End, 2> ends;
    std::array<Script, 2> scripts;
};

template <wire::Message T> Mad request_over(u16 family)
{
    Address from = Address::any(family);
    from.set_loopback();
    from.ip_port = 40000;
    Mad mad{};
    T& request = mad.make<T>();
    request.service_id = u64{RDMA_PS_TCP} << 16 | 7000;
    static_cast<void>(copy_into(request.private_data, bytes_of(IpHeader::between(from, from))));
    return mad;
}

void add_conversations(u16 family, std::vector<Script>& all)
{
    using enum Action;
    using Move = std::pair<size_t, Step>;
    const auto add = [&](State reached, std::initializer_list<Move> moves) {
        Conversation conversation;
        for (const auto& [side, step] : moves)
            conversation.run(side, step);
        insist(conversation.ends[0].state() == reached, "a seed is a whole conversation");
        all.insert(all.end(), conversation.scripts.begin(), conversation.scripts.end());
    };
    const auto by = [](size_t side, Action action) { return Move{side, {action, {}}}; };

    Mad request = request_over<wire::ConnectRequest>(family);
    request.as<wire::ConnectRequest>().local_qpn = 17;
    request.as<wire::ConnectRequest>().max_cm_retries = 3;
    Mad reply{};
    reply.make<wire::ConnectReply>().local_qpn = 18;
    Mad path{};
    path.stamp(Attribute::lap, 1);
    ids_of(path).local = ids_of(path).remote = 0x01020304;
    const Move ask{0, {connect, {bytes_of(request)}}};
    const Move agree{1, {accept, {bytes_of(reply)}}};
    const Move retry{0, {wait, {bytes_of(u8{31})}}};

    add(State::timewait,
        {ask, agree, by(0, confirm), by(0, disconnect), by(1, confirm_disconnect)});
    add(State::established, {ask,
                             retry,
                             retry,
                             agree,
                             by(0, acknowledge),
                             by(1, assume_established),
                             by(0, confirm),
                             {1, {arrive, {bytes_of(path)}}},
                             by(1, acknowledge),
                             by(0, migrate)});
    add(State::idle, {ask, by(1, reject)});
    add(State::idle, {ask, agree, by(0, abandon)});
    add(State::idle, {{0, {look_up, {bytes_of(request_over<wire::ServiceRequest>(family))}}},
                      by(1, answer_look_up)});
}

} // namespace

void play(const Script& script)
{
    End end;
    for (const Step& step : script)
        end.run(step);
    end.expect_to_end();
}

std::vector<Script> seeds()
{
    std::vector<Script> all;
    add_conversations(AF_INET, all);
    add_conversations(AF_INET6, all);
    return all;
}

} // namespace cmxx::fuzz
